"""One clock cycle of a netlist for 512 traces at once, with every toggle counted.

Each net has a transport delay. Gates are visited once a cycle, in evaluation order, and each turns
the events of its inputs into its own; an event is a time and the lanes that toggle then. The walk
goes backwards in time from the settled values, so the values of the last cycle need not be kept.
With all delays zero, only the settled changes remain. A circuit that is `settled_only` keeps no
events and counts nothing, which is several times faster.

An open latch passes glitches. It may close a loop, so it has no place among the gates: the walk is
repeated, each time with the events that last reached the latch, until those stay the same.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fobos.hdl.netlist import AND, MUX, ONE, OR, XNOR, Netlist, Nets, Storage
from fobos.sim.lanes import Planes, any_lane, every_lane, load, new_planes, store, subroutine
from fobos.sim.storage import access_memories, sample_all, sample_triggered
from fobos.util.jit import kernel

DelayModel = Literal["glitch", "settled"]

COUNT_BITS = 32
NET_COUNT_BITS = 4
MAX_DELAY = 3
MAX_PASSES = 256  # through storage that triggers other storage, in one phase of the clock
LATCH_TIMES = 128  # at which events pass a latch; later ones merge, so no pulse circles forever
NEVER_SETTLES = "a loop through latches, resets or derived clocks never settles"

# An event is (time << 32 | row of `toggles`). A net's events stand latest first and end with a 0.
_TIME_SHIFT = 32
_ROW_MASK = (1 << _TIME_SHIFT) - 1
_ADDER_INPUTS = 8


class Circuit(NamedTuple):
    """The state of one simulation; each thread needs its own."""

    gates: Nets
    storage: Storage
    delays: Nets
    values: Planes
    """The settled value of each net."""
    driven: Planes
    """What the inputs and flip-flops become at the next edge. The caller sets the inputs."""
    first_event: Nets
    """For each net, an index into `events`; 0 if it stayed still."""
    events: NDArray[np.int64]
    toggles: Planes
    """Row 0 is always zero."""
    clocks: Planes
    """Unless the design is plain, the level at which each flip-flop last saw its clock, and in as
    many more rows, its data at that time."""
    cells: Planes
    """Of the memories."""
    watched: bool
    """Whether toggles are kept net by net, for `net_toggles`, and not summed over all nets."""
    counters: Planes
    """If watched and not plain, NET_COUNT_BITS planes a net, for this cycle's propagations."""
    settled_only: bool
    """Whether a cycle gives only the values of the nets, and no toggles."""
    halfway: Planes
    """If settled only and not plain, the value of each net before the clock last fell."""
    inner_nets: Nets
    latches: Nets
    """Rows of (row of the storage's controls, number of events that pass it)."""
    latch_times: Nets
    """LATCH_TIMES entries for each latch: the times of those events, latest first."""
    latch_toggles: Planes
    """Likewise, their lanes."""
    before: Planes
    """If there are latches, the inputs and storage as they were at the clock's last edge."""


def net_delays(netlist: Netlist, model: DelayModel, seed: int) -> Nets:
    """Unequal, since equal delays hide the glitches of balanced paths, but from a short range.

    Much of a glitch's leak comes from two edges that meet and cancel, and with delays of 1 to 7
    that is so rare that known faulty gadgets give half the t. A cell's delay is its output's.
    """
    if model == "settled":
        return np.zeros(netlist.net_count, np.int32)
    delays = (np.random.Philox(seed).random_raw(netlist.net_count) % MAX_DELAY + 1).astype(np.int32)
    delays[netlist.inner_nets] = 0
    return delays


def power_up(netlist: Netlist, delays: Nets, scramble: int | None = None) -> Circuit:
    """A settled circuit with its inputs at zero and its flip-flops at their initial values.

    With `scramble`, a seed, those to which the source gives no value start at random instead.
    """
    storage = netlist.storage
    latches = storage.latches
    capacity = _most_events(netlist.gates, delays, storage.first_net + latches) + 2 * _ADDER_INPUTS
    capacity += 2 * len(latches)  # for the entries that their waves replace
    circuit = Circuit(
        gates=netlist.gates,
        storage=storage,
        delays=delays,
        values=new_planes(netlist.net_count),
        driven=new_planes(netlist.first_gate),
        first_event=np.zeros(netlist.net_count, np.int32),
        events=np.zeros(capacity + netlist.net_count, np.int64),
        toggles=new_planes(capacity),
        clocks=new_planes(2 * len(storage.controls)),
        cells=new_planes(storage.cell_count),
        watched=False,
        counters=new_planes(0),
        settled_only=False,
        halfway=new_planes(0),
        inner_nets=netlist.inner_nets,
        latches=np.column_stack([latches, np.zeros_like(latches)]),
        latch_times=np.zeros(len(latches) * LATCH_TIMES, np.int32),
        latch_toggles=new_planes(len(latches) * LATCH_TIMES),
        before=new_planes(netlist.first_gate if len(latches) else 0),
    )
    high = [ONE, *(storage.first_net + np.flatnonzero(netlist.initial))]
    circuit.driven[high] = ~np.uint64(0)
    if scramble is not None:
        free = storage.first_net + np.flatnonzero(~netlist.initialised)
        noise = np.random.Philox(scramble).random_raw(circuit.driven[free].shape)
        circuit.driven[free] = noise
    settle(circuit, 0, len(circuit.driven))
    levels, data = np.split(circuit.clocks, 2)
    levels[:] = circuit.values[storage.controls[:, 0]]
    levels[storage.controls[:, 1] == ONE] ^= ~np.uint64(0)
    data[:] = circuit.values[storage.data[: len(data)]]
    return circuit


def watch(circuit: Circuit) -> Circuit:
    """The same circuit, on which `net_toggles` works."""
    nets = len(circuit.values) if circuit.storage.clock >= 0 else 0
    return circuit._replace(watched=True, counters=new_planes(nets * NET_COUNT_BITS))


def without_events(circuit: Circuit) -> Circuit:
    """The same circuit, whose cycles give settled values only."""
    nets = len(circuit.values) if circuit.storage.clock >= 0 else 0
    return circuit._replace(settled_only=True, halfway=new_planes(nets))


def restore(circuit: Circuit, driven: Planes, clocks: Planes, cells: Planes) -> None:
    """Brings a circuit to where another of its netlist stood at the end of a cycle."""
    circuit.driven[:] = driven
    circuit.clocks[:], circuit.cells[:] = clocks, cells
    settle(circuit, 0, len(circuit.driven))


@kernel
def clock(circuit: Circuit, count: Planes) -> None:
    """A cycle, from the rising edge at which the inputs change. Plane i is bit i of the count."""
    _, storage, _, values, driven, _, _, toggles, clocks, cells, _, counters = circuit[:12]
    count[:] = 0
    counters[:] = 0
    if len(storage.memories):
        _count_rows(toggles, access_memories(storage, values, driven, cells, toggles), count)
    if storage.clock < 0:
        sample_all(storage, values, driven)
        _apply(circuit, 0, len(driven), count)
        return
    for level in True, False:
        # The clock runs through its gates before anything else changes.
        store(driven, storage.clock, every_lane(level))
        _apply(circuit, storage.clock, storage.clock + 1, count)
        timed_later = len(circuit.latches) > 0 and not circuit.settled_only
        for net in range(len(circuit.before) * timed_later):
            store(circuit.before, net, load(values, net))
        passes = 0
        while sample_triggered(storage, values, driven, clocks) or (level and not passes):
            if timed_later:
                settle(circuit, 0, len(driven))
            else:
                _apply(circuit, 0, len(driven), count)
            passes += 1
            if passes == MAX_PASSES:
                raise RuntimeError(NEVER_SETTLES)
        if timed_later and passes:
            _count_with_open_latches(circuit, count)
        for net in range(len(circuit.halfway) * level):
            store(circuit.halfway, net, load(values, net))


@subroutine
def _apply(circuit: Circuit, first_source: int, last_source: int, count: Planes) -> None:
    """Lets that part of `driven` run through the gates."""
    if circuit.settled_only:
        settle(circuit, first_source, last_source)
    else:
        _count_toggles(circuit, _propagate(circuit, first_source, last_source), count)


@subroutine
def _count_with_open_latches(circuit: Circuit, count: Planes) -> None:
    """The way from `before` to the settled values. Each round gets at least one more time right."""
    while True:
        for net in range(len(circuit.before)):
            store(circuit.values, net, load(circuit.before, net))
        rows = _propagate(circuit, 0, len(circuit.driven))
        if not _enter_latches(circuit):
            break
    circuit.latches[:, 1] = 0
    _count_toggles(circuit, rows, count)


@subroutine
def _forget_inner_events(circuit: Circuit) -> None:
    first_event, events, toggles = circuit.first_event, circuit.events, circuit.toggles
    for net in circuit.inner_nets:
        at = np.uint64(first_event[np.uint32(net)])
        first_event[np.uint32(net)] = 0
        while events[at]:
            store(toggles, events[at] & _ROW_MASK, every_lane(False))
            at += np.uint64(1)


@subroutine
def _enter_latches(circuit: Circuit) -> bool:
    """Keeps the events at each latch's input, where it ends up open. Returns whether any is new."""
    events, times, kept = circuit.events, circuit.latch_times, circuit.latch_toggles
    differs = False
    for index in range(len(circuit.latches)):
        _, _, enable, inverted, value = circuit.storage.controls[circuit.latches[index, 0]]
        is_open = load(circuit.values, enable) ^ every_lane(inverted != 0)
        first = end = index * LATCH_TIMES
        at = circuit.first_event[value]
        # Without delays all events are at time 1, which is that of the opening.
        while events[at] >> _TIME_SHIFT > 1:
            time, lanes = min(events[at] >> _TIME_SHIFT, LATCH_TIMES), every_lane(False)
            while events[at] >> _TIME_SHIFT >= time:
                lanes = lanes ^ load(circuit.toggles, events[at] & _ROW_MASK) & is_open
                at += 1
            if any_lane(lanes):
                differs |= (times[end] != time) | any_lane(lanes ^ load(kept, end))
                times[end] = time
                store(kept, end, lanes)
                end += 1
        differs |= circuit.latches[index, 1] != end - first
        circuit.latches[index, 1] = end - first
    return differs


@subroutine
def _leave_latches(circuit: Circuit, row: int, end: int) -> tuple[int, int]:
    """Turns the kept events into the outputs'. What they leave of the change is the opening."""
    events, toggles = circuit.events, circuit.toggles
    for index in range(len(circuit.latches)):
        if not circuit.latches[index, 1]:
            continue
        net = circuit.storage.first_net + circuit.latches[index, 0]
        opening = events[circuit.first_event[net]] & _ROW_MASK
        if not opening:
            opening, row = row, row + 1
            store(toggles, opening, every_lane(False))
        circuit.first_event[net] = end
        for kept in range(index * LATCH_TIMES, index * LATCH_TIMES + circuit.latches[index, 1]):
            lanes = load(circuit.latch_toggles, kept)
            store(toggles, row, lanes)
            store(toggles, opening, load(toggles, opening) ^ lanes)
            time = np.int64(circuit.latch_times[kept]) + circuit.delays[net]
            events[end] = time << _TIME_SHIFT | row
            row, end = row + 1, end + 1
        events[end], events[end + 1] = (1 + circuit.delays[net]) << _TIME_SHIFT | opening, 0
        end += 2
    return row, end


@subroutine
def net_toggles(circuit: Circuit, net: int) -> tuple[Any, Any, Any, Any]:
    """The bits of how often a net of a watched circuit toggled in the last cycle, lowest first."""
    if len(circuit.counters):
        return _counter(circuit.counters, net)
    none = every_lane(False)
    return _add_events(circuit, net, (none, none, none, none))


@subroutine
def _counter(counters: Planes, net: int) -> tuple[Any, Any, Any, Any]:
    at = net * NET_COUNT_BITS
    return (
        load(counters, at),
        load(counters, at + 1),
        load(counters, at + 2),
        load(counters, at + 3),
    )


@subroutine
def _add_events(circuit: Circuit, net: int, bits: Any) -> tuple[Any, Any, Any, Any]:
    """A count stops at 14 or 15, so that its lowest bit still tells the settled change."""
    ones, twos, fours, eights = bits
    at = np.uint64(circuit.first_event[net])
    while circuit.events[at]:
        carry = load(circuit.toggles, circuit.events[at] & _ROW_MASK)
        ones, carry = ones ^ carry, ones & carry & ~(twos & fours & eights)
        twos, carry = twos ^ carry, twos & carry
        fours, eights = fours ^ carry, eights | fours & carry
        at += np.uint64(1)
    return ones, twos, fours, eights


@subroutine
def _count_toggles(circuit: Circuit, rows: int, count: Planes) -> None:
    """After a propagation. A plain design has only one a cycle, so its events can stay put."""
    _forget_inner_events(circuit)
    if not circuit.watched:
        _count_rows(circuit.toggles, rows, count)
    for net in range(len(circuit.counters) // NET_COUNT_BITS):
        if circuit.first_event[net]:
            for bit, lanes in enumerate(_add_events(circuit, net, _counter(circuit.counters, net))):
                store(circuit.counters, net * NET_COUNT_BITS + bit, lanes)


@subroutine
def _evaluate(kind: int, a: Any, b: Any, select: Any) -> Any:
    if kind == MUX:
        return a ^ (a ^ b) & select
    if kind == AND:
        return a & b
    if kind == OR:
        return a | b
    return a ^ b ^ every_lane(kind == XNOR)


@kernel
def settle(circuit: Circuit, first_source: int, last_source: int) -> None:
    """Applies that part of `driven`, and evaluates every gate."""
    gates, values, driven = circuit.gates, circuit.values, circuit.driven
    for net in range(first_source, last_source):
        store(values, net, load(driven, net))
    for index in range(len(gates)):
        a, b = load(values, gates[index, 1]), load(values, gates[index, 2])
        value = _evaluate(gates[index, 0], a, b, load(values, gates[index, 3]))
        store(values, len(driven) + index, value)


@subroutine
def _propagate(circuit: Circuit, first_source: int, last_source: int) -> int:
    """Applies that part of `driven`. Returns the number of rows of `toggles` in use."""
    gates, _, delays, values, driven, first_event, events, toggles = circuit[:8]
    row = end = 1  # the next free row of `toggles` and entry of `events`

    for net in range(len(driven)):
        change = load(driven, net) ^ load(values, net)
        first_event[net] = 0
        if any_lane(change) and first_source <= net < last_source:
            store(values, net, load(driven, net))
            store(toggles, row, change)
            first_event[net] = end
            events[end], events[end + 1] = (1 + delays[net]) << _TIME_SHIFT | row, 0
            row, end = row + 1, end + 2
    row, end = _leave_latches(circuit, row, end)

    # Unsigned indices spare numba its check for negative ones.
    for index in range(len(gates)):
        output = np.uint64(len(driven) + index)
        kind = gates[index, 0]
        net_a, net_b = np.uint32(gates[index, 1]), np.uint32(gates[index, 2])
        net_s = np.uint32(gates[index, 3])
        at_a, at_b = np.uint64(first_event[net_a]), np.uint64(first_event[net_b])
        at_s = np.uint64(first_event[net_s])
        first_event[output] = 0
        if not (at_a or at_b or at_s):
            continue

        a, b, select = load(values, net_a), load(values, net_b), load(values, net_s)
        later = _evaluate(kind, a, b, select)
        store(values, output, later)
        start = end
        while True:
            event_a, event_b, event_s = events[at_a], events[at_b], events[at_s]
            now = max(event_a, event_b, event_s) & ~_ROW_MASK
            if not now:
                break
            # An input that does not change now reads row 0. That avoids a branch no CPU can guess.
            a = a ^ load(toggles, (event_a & _ROW_MASK) * (event_a >= now))
            b = b ^ load(toggles, (event_b & _ROW_MASK) * (event_b >= now))
            select = select ^ load(toggles, (event_s & _ROW_MASK) * (event_s >= now))
            at_a += np.uint64(event_a >= now)
            at_b += np.uint64(event_b >= now)
            at_s += np.uint64(event_s >= now)

            earlier = _evaluate(kind, a, b, select)
            store(toggles, row, earlier ^ later)
            events[np.uint64(end)] = now + (delays[output] << _TIME_SHIFT) | row
            changed = any_lane(earlier ^ later)
            row, end, later = row + changed, end + changed, earlier
        events[np.uint64(end)] = 0
        first_event[output] = start * (end > start)
        end += end > start
    return row


@subroutine
def _add(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    return a ^ b ^ c, a & b | c & (a ^ b)


@subroutine
def _count_rows(toggles: Planes, rows: int, count: Planes) -> None:
    """Adds the ones of each lane to `count` with carry-save adders; `toggles` is used up.

    A pass adds the rows up eight at a time, and leaves the carries as rows for the next pass.
    """
    for bit in range(0, COUNT_BITS - 2, 3):
        toggles[rows : rows + _ADDER_INPUTS] = 0
        ones, twos, fours = load(count, bit), load(count, bit + 1), load(count, bit + 2)
        carries = 1
        for row in range(1, rows, _ADDER_INPUTS):
            ones, twos_a = _add(ones, load(toggles, row), load(toggles, row + 1))
            ones, twos_b = _add(ones, load(toggles, row + 2), load(toggles, row + 3))
            twos, fours_a = _add(twos, twos_a, twos_b)
            ones, twos_a = _add(ones, load(toggles, row + 4), load(toggles, row + 5))
            ones, twos_b = _add(ones, load(toggles, row + 6), load(toggles, row + 7))
            twos, fours_b = _add(twos, twos_a, twos_b)
            fours, eights = _add(fours, fours_a, fours_b)
            store(toggles, carries, eights)
            carries += 1
        store(count, bit, ones)
        store(count, bit + 1, twos)
        store(count, bit + 2, fours)
        rows = carries


@kernel
def _most_events(gates: Nets, delays: Nets, latches: Nets) -> int:
    """A net has no more events than its inputs together, nor than there are times for them."""
    first_gate = len(delays) - len(gates)
    events = np.ones(len(delays), np.int64)
    events[: ONE + 1] = 0
    earliest, latest = delays.astype(np.int64), delays.astype(np.int64)
    for net in latches:
        events[net] = LATCH_TIMES
        latest[net] += LATCH_TIMES - 1
    for index in range(len(gates)):
        net, inputs = first_gate + index, gates[index, 1:]
        total, start, stop = 0, _ROW_MASK, 0
        for source in inputs:
            if events[source]:
                total += events[source]
                start, stop = min(start, earliest[source]), max(stop, latest[source])
        events[net] = min(total, stop - start + 1) if total else 0
        earliest[net] += start
        latest[net] += stop
    return int(events.sum())
