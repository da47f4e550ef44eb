"""Tells the nets where a leak begins from those that only pass it on."""

import itertools

import numpy as np
from numpy.typing import NDArray

from fobos.hdl.netlist import Netlist, Nets, Storage
from fobos.util.jit import kernel

Flags = NDArray[np.bool_]

NEVER = np.iinfo(np.int32).max


def flip_flop_pins(storage: Storage) -> Nets:
    """A row for each: its data and, unless the design is plain, its clock, load and load value."""
    if len(storage.controls):
        return np.column_stack([storage.data, storage.controls[:, ::2]])
    return storage.data[:, None]


class Tracer:
    """Takes the cycles in order.

    A leaking net is a cause unless a leak reaches it through the gates of that cycle, or through
    the storage that it is the output of. It travels only through `active` nets: those that toggle
    or differ between traces. `timing_nets` are the handshakes that the design drives.
    """

    def __init__(self, netlist: Netlist, timing_nets: list[int]) -> None:
        self._netlist = netlist
        storage, nets = netlist.storage, netlist.net_count
        self._stored = slice(storage.first_net, storage.first_net + len(storage.data))
        self._read = slice(self._stored.stop, netlist.first_gate)
        self._pins = flip_flop_pins(storage)
        self._handshakes, self._inner = timing_nets, netlist.inner
        self._leaked = np.zeros(nets, np.bool_)
        self._value_leaked = np.zeros(nets, np.bool_)
        self._touched = np.zeros(nets, np.bool_)
        """Whether each net depends on one that has ever leaked, through any number of cycles."""
        self._memory_leaked = self._memory_touched = False
        self._first_value_leak = np.full(nets, NEVER, np.int32)

    def advance(
        self, cycle: int, leaks: Flags, value_leaks: Flags, active: Flags
    ) -> tuple[Flags, Flags]:
        """The causes of this cycle, and the nets whose leak may follow from an earlier one."""
        gates, storage = self._netlist.gates, self._netlist.storage
        if len(inner := self._netlist.inner_nets):  # these pass on what reaches their cell
            leaks, value_leaks, active = leaks.copy(), value_leaks.copy(), active | self._inner
            _into_cells(gates, inner, leaks)
            _into_cells(gates, inner, value_leaks)
        explained = self._value_leaked.copy()  # leaving a value that leaks is no new leak
        explained[self._stored] |= self._leaked[self._pins].any(axis=1)
        touched = np.zeros_like(explained)
        # Once a handshake leaks, the inputs arrive at times that depend on the class.
        touched[: self._stored.start] = (self._first_value_leak[self._handshakes] < NEVER).any()
        touched[self._stored] = self._touched[self._pins].any(axis=1)
        if storage.clock >= 0:  # storage may hold its value, or take one within the cycle
            explained[self._stored] |= leaks[self._pins].any(axis=1)
            touched[self._stored] |= self._touched[self._stored]
        self._memory_leaked |= bool(self._leaked[storage.pins].any())
        self._memory_touched |= bool(self._touched[storage.pins].any())
        explained[self._read], touched[self._read] = self._memory_leaked, self._memory_touched

        _spread(gates, leaks, active, explained)
        _spread(gates, leaks, active, touched)
        self._leaked, self._value_leaked = leaks, value_leaks
        self._touched = touched & active | leaks
        self._first_value_leak[value_leaks & (self._first_value_leak == NEVER)] = cycle
        return leaks & ~explained & ~self._inner, touched

    def timing_cause(self) -> tuple[int, int] | None:
        """If a handshake depends on the class, the net and cycle where that begins.

        The trail leads back through the inputs whose values began to leak last. In a protected
        core it ends where the data is unmasked. Otherwise it would end at a port, and the gate
        that last let the leak through says more.
        """
        first = self._first_value_leak
        if (first[self._handshakes] == NEVER).all():
            return None
        trail = [min(self._handshakes, key=lambda net: first[net])]
        seen = set(trail)
        while earlier := [
            net
            for net in self._inputs(trail[-1])
            if first[net] <= first[trail[-1]] and net not in seen
        ]:
            trail.append(max(earlier, key=lambda net: first[net]))
            seen.add(trail[-1])
        cause = trail[-1]
        if cause < self._stored.start:
            for cause, source in itertools.pairwise(trail):
                if first[source] + (cause < self._netlist.first_gate) < first[cause]:
                    break
        return cause, int(first[cause])

    def _inputs(self, net: int) -> list[int]:
        if net >= self._netlist.first_gate:
            pins = self._netlist.gates[net - self._netlist.first_gate, 1:]
        elif net >= self._read.start:
            pins = self._netlist.storage.pins
        elif net >= self._stored.start:
            pins = self._pins[net - self._stored.start]
        else:
            return []
        return [int(pin) for pin in pins]


@kernel
def _into_cells(gates: Nets, inner_nets: Nets, flags: Flags) -> None:
    for net in inner_nets:
        _, a, b, select = gates[net - len(flags) + len(gates)]
        flags[net] = flags[a] | flags[b] | flags[select]


@kernel
def _spread(gates: Nets, leaks: Flags, active: Flags, reached: Flags) -> None:
    first_gate = len(reached) - len(gates)
    for index in range(len(gates)):
        for pin in range(1, 4):
            net = gates[index, pin]
            reached[first_gate + index] |= leaks[net] | reached[net] & active[net]
