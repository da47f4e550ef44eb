"""One instance of a netlist, event by event, so that what stands still costs nothing.

This serves the emulator, whose traces follow each other in one circuit. Delays, storage and toggle
counts are those of the bit-parallel simulator.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fobos.hdl.netlist import AND, MUX, ONE, OR, XNOR, XOR, Netlist, Nets, Storage
from fobos.sim.circuit import LATCH_TIMES, MAX_DELAY, MAX_PASSES, NEVER_SETTLES
from fobos.sim.lanes import subroutine
from fobos.sim.storage import clock_wins_race
from fobos.util.jit import kernel

Bits = NDArray[np.uint8]
NetIndices = NDArray[np.uint32]

# Bit a + 2b + 4 select is the gate's output.
_TRUTH = {AND: 0x88, OR: 0xEE, XOR: 0x66, XNOR: 0x99, MUX: 0xCA}
_SLOTS = 4  # of the time wheel: a power of two above MAX_DELAY
_CHUNK = 8  # readers that are copied whether a net has so many or not, to spare a branch
assert _SLOTS > MAX_DELAY

# The fields of a net's word in `state`.
_OUTPUT, _DELAY, _TABLE = np.uint32(3), np.uint32(4), np.uint32(8)
_QUEUED = np.uint32(1 << 16)


class Machine(NamedTuple):
    storage: Storage
    values: Bits
    """Of every net, once settled."""
    state: NetIndices
    """For each net: its gate's three inputs, the output that they lead to, delay, truth table."""
    first_reader: NetIndices
    readers: NetIndices
    """net << 3 | the input's bit, for each gate input that a net feeds."""
    wheel: NetIndices
    """For each of the next times, the nets that toggle then."""
    filled: NetIndices
    """The end of each time's part of `wheel`."""
    touched: NetIndices
    clocks: Bits
    cells: Bits
    inner: NetIndices
    """Room for the inner nets of cells that are yet to be evaluated."""
    latches: Nets
    """Rows of (row of the storage's controls, its input's last value)."""
    waves: Bits
    """2 x latches x LATCH_TIMES: when each output toggles, and when each input was seen to."""
    before: NetIndices
    """If there are latches, `state` at the clock's last edge."""
    settled: Bits
    """Likewise, `values` once all has settled."""


def power_up(netlist: Netlist, delays: Nets) -> Machine:
    """Settled, with the inputs at zero. Delays are 1 or more, and 0 for inner nets."""
    count, first_gate, storage = netlist.net_count, netlist.first_gate, netlist.storage
    values = np.zeros(count, np.uint8)
    values[[ONE, *(storage.first_net + np.flatnonzero(netlist.initial))]] = 1
    state = delays.astype(np.uint32) << _DELAY
    for net, (kind, a, b, select) in enumerate(netlist.gates.tolist(), first_gate):
        inputs = int(values[a] | values[b] << 1 | values[select] << 2)
        values[net] = _TRUTH[kind] >> inputs & 1
        state[net] |= _TRUTH[kind] << _TABLE | inputs
    state |= values.astype(np.uint32) << _OUTPUT

    sources = netlist.gates[:, 1:].ravel()
    pins = (np.arange(first_gate, count)[:, None] << 3 | [1, 2, 4]).ravel()
    order = np.argsort(sources, kind="stable")
    latches = storage.latches
    return Machine(
        storage=storage,
        values=values,
        state=state,
        first_reader=np.searchsorted(sources[order], np.arange(count + 1)).astype(np.uint32),
        readers=np.pad(pins[order], (0, _CHUNK)).astype(np.uint32),
        wheel=np.zeros(_SLOTS * (count + 1), np.uint32),
        filled=np.arange(_SLOTS, dtype=np.uint32) * np.uint32(count + 1),
        touched=np.zeros(len(pins) + count + _CHUNK, np.uint32),
        clocks=np.append(
            values[storage.controls[:, 0]] ^ storage.controls[:, 1].astype(np.uint8),
            values[storage.data[: len(storage.controls)]],
        ),
        cells=np.zeros(storage.cell_count, np.uint8),
        inner=np.zeros(len(netlist.inner_nets), np.uint32),
        latches=np.column_stack([latches, np.zeros_like(latches)]),
        waves=np.zeros((2, len(latches), LATCH_TIMES), np.uint8),
        before=np.zeros(count if len(latches) else 0, np.uint32),
        settled=np.zeros(count if len(latches) else 0, np.uint8),
    )


@kernel
def read(machine: Machine, nets: Nets) -> int:
    value = 0
    for bit in range(len(nets)):
        value |= machine.values[nets[bit]] << bit
    return value


@kernel
def edge(machine: Machine, rising: bool, nets: Nets, value: int) -> int:
    """An edge of clk, just after which those inputs take that value. Returns the toggles."""
    storage, toggles = machine.storage, 0
    if storage.clock >= 0:  # the clock runs through its gates before anything else changes
        _drive(machine, storage.clock, rising)
        toggles += _settle(machine, -1)
        for net in range(len(machine.before)):
            machine.before[net] = machine.state[net]
        _sample_triggered(machine)
    elif rising:
        values, data = machine.values, storage.data
        outputs = values[storage.first_net :]
        for index in range(len(data)):
            if values[np.uint32(data[index])] != outputs[index]:
                _drive(machine, storage.first_net + index, outputs[index] ^ 1)
    if rising:
        toggles += _access_memories(machine)
    for bit in range(len(nets)):
        _drive(machine, nets[bit], value >> bit & 1)
    settling = 0
    for _ in range(MAX_PASSES):
        settling += _settle(machine, -1)
        if not _sample_triggered(machine):
            return toggles + (_with_open_latches(machine) if len(machine.latches) else settling)
    raise RuntimeError(NEVER_SETTLES)


@subroutine
def _drive(machine: Machine, net: int, value: int, time: int = 0) -> None:
    word = machine.state[net]
    if word >> _OUTPUT & 1 != value:
        slot = time + (word >> _DELAY) & (_SLOTS - 1)
        machine.state[net] = word ^ 1 << _OUTPUT
        machine.wheel[machine.filled[slot]] = net
        machine.filled[slot] += 1


@subroutine
def _sample_triggered(machine: Machine) -> bool:
    storage, values, changes = machine.storage, machine.values, False
    for index, (clock, inverted, load, load_inverted, value) in enumerate(storage.controls):
        level, net = values[clock] ^ inverted, storage.first_net + index
        data, earlier = values[storage.data[index]], len(storage.controls) + index
        sampled = machine.clocks[earlier] if clock_wins_race(storage, index) else data
        machine.clocks[earlier] = data
        new = sampled if level > machine.clocks[index] else values[net]
        new = values[value] if values[load] != load_inverted else new
        machine.clocks[index] = level
        changes |= new != values[net]
        _drive(machine, net, new)
    return changes


@subroutine
def _with_open_latches(machine: Machine) -> int:
    """The toggles on the way from `before` to the settled values, in rounds as in circuit.py."""
    storage, values, settled = machine.storage, machine.values, machine.settled
    passing, seen = machine.waves[0], machine.waves[1]
    sources = storage.first_net + len(storage.data)
    for width in storage.memories[:, 0]:
        sources += width
    for net in range(len(values)):
        settled[net] = values[net]
    passing[:] = 0
    last_wave, differs, toggles = 0, True, 0
    while differs:
        for net in range(len(values)):
            machine.state[net] = machine.before[net]
            values[net] = machine.before[net] >> _OUTPUT & 1
        latch = 0
        for net in range(sources):
            value = settled[net]
            if latch < len(passing) and net == storage.first_net + machine.latches[latch, 0]:
                machine.latches[latch, 1] = values[storage.controls[net - storage.first_net, 4]]
                for time in range(last_wave + 1):
                    value ^= passing[latch, time]  # what the wave leaves to do is the opening
                latch += 1
            _drive(machine, net, value)
        seen[:] = 0
        toggles, last_wave, differs = _settle(machine, last_wave), 0, False
        for latch in range(len(passing)):
            _, _, enable, inverted, _ = storage.controls[machine.latches[latch, 0]]
            for time in range(LATCH_TIMES):
                passes = seen[latch, time] if settled[enable] != inverted else 0
                differs = differs or passes != passing[latch, time]
                passing[latch, time], last_wave = passes, max(last_wave, time * passes)
    return toggles


@subroutine
def _through_latches(machine: Machine, time: int) -> None:
    """Passes on what reached each latch at this time of the last round, and notes what does now."""
    storage = machine.storage
    for latch, (index, before) in enumerate(machine.latches):
        if time < LATCH_TIMES and machine.waves[0, latch, time]:
            net = storage.first_net + index
            _drive(machine, net, ~machine.state[net] >> _OUTPUT & 1, time)
        if machine.values[storage.controls[index, 4]] != before:
            machine.waves[1, latch, min(time, LATCH_TIMES - 1)] ^= 1
            machine.latches[latch, 1] ^= 1


@subroutine
def _through_cells(machine: Machine, end: int) -> int:
    """Settles the inner nets among `touched` at once, and adds the other nets that they feed."""
    state, touched, pending = machine.state, machine.touched, machine.inner
    top, added = 0, end
    for place in range(end):
        net = touched[place] >> 3
        if not state[net] & (_QUEUED | _SLOTS - 1 << _DELAY):
            state[net] |= _QUEUED
            pending[top], top = net, top + 1
    while top:
        top -= 1
        net = pending[top]
        word = state[net] = state[net] ^ _QUEUED
        if not (word >> (_TABLE + (word & 7)) ^ word >> _OUTPUT) & 1:
            continue
        state[net] ^= 1 << _OUTPUT
        machine.values[net] ^= 1
        for pin in machine.readers[machine.first_reader[net] : machine.first_reader[net + 1]]:
            word = state[pin >> 3]
            state[pin >> 3] = word ^ pin & 7 | _QUEUED
            if word & _QUEUED:
                continue
            if word >> _DELAY & _SLOTS - 1:
                touched[added], added = pin, added + 1
            else:
                pending[top], top = pin >> 3, top + 1
    for place in range(end, added):
        state[touched[place] >> 3] ^= _QUEUED
    return added


@subroutine
def _access_memories(machine: Machine) -> int:
    storage, cells, flips = machine.storage, machine.cells, 0
    for width, address_bits, first_output, first_pin, first_cell in storage.memories:
        pins = storage.pins[first_pin + 1 :]
        first = first_cell + read(machine, pins[address_bits : 2 * address_bits]) * width
        for bit in range(width):
            if cells[first + bit] != machine.values[first_output + bit]:
                _drive(machine, first_output + bit, cells[first + bit])
        if machine.values[storage.pins[first_pin]]:
            first = first_cell + read(machine, pins[:address_bits]) * width
            for bit in range(width):
                value = machine.values[pins[2 * address_bits + bit]]
                flips += cells[first + bit] != value
                cells[first + bit] = value
    return flips


@subroutine
def _settle(machine: Machine, last_wave: int) -> int:
    """`last_wave` is the time until which events pass latches; -1 if those are not watched.

    Unsigned indices spare numba its check for negative ones; the inner loops never branch.
    """
    _, values, state, first_reader, readers, wheel, filled, touched = machine[:8]
    size, one = len(values) + 1, np.uint32(1)
    toggles, quiet, time = np.int64(0), 0, 0
    while quiet < _SLOTS or time < last_wave + _SLOTS:
        time += 1
        now = time % _SLOTS
        start, stop = np.uint64(now * size), np.uint64(filled[now])
        filled[now] = start
        quiet = quiet + 1 if start == stop else 0
        toggles += np.int64(stop - start)

        end = np.uint64(0)
        for place in range(start, stop):
            net = wheel[place]
            values[net] ^= np.uint8(1)
            first = np.uint64(first_reader[net])
            count = np.uint64(first_reader[np.uint32(net + one)] - first)
            for step in range(np.uint64(_CHUNK)):
                touched[end + step] = readers[first + step]
            for step in range(np.uint64(_CHUNK), count):
                touched[end + step] = readers[first + step]
            end += count
        for place in range(end):
            state[np.uint32(touched[place] >> 3)] ^= np.uint32(touched[place] & 7)
        if len(machine.inner):
            end = np.uint64(_through_cells(machine, np.int64(end)))  # type: ignore[arg-type]
        if last_wave >= 0:
            _through_latches(machine, time)
        for place in range(end):
            net = np.uint32(touched[place] >> 3)
            word = state[net]
            changed = np.uint32((word >> (_TABLE + (word & 7)) ^ word >> _OUTPUT) & 1)
            state[net] = word ^ changed << _OUTPUT
            slot = np.uint32((now + (word >> _DELAY)) & (_SLOTS - 1))
            wheel[filled[slot]] = net
            filled[slot] += changed
    return int(toggles)
