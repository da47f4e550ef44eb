"""From the usage of all scenarios to what was never used, and the controls that would use it.

A leg is an input of a MUX, AND or OR that another input can close. That covers selectors, enables
and gating, however they are written or mapped.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fobos.hdl.netlist import AND, FIRST_INPUT, MUX, ONE, OR, Netlist, Nets
from fobos.nettest.causes import flip_flop_pins
from fobos.nettest.coverage.usage import HIGH, LOW, NEVER, Flags, Usage, ends_of_paths
from fobos.util.jit import kernel

_MOST_REGISTERS = 3  # of shares, between a control and a cone that is tested for it

_Costs = NDArray[np.int64]
Setting = tuple[int, int]
"""A net and its level."""
Opening = tuple[Setting, ...]
"""Levels that hold together."""


class Leg(NamedTuple):
    gate: int
    """The net that it drives."""
    source: int


class Unused:
    """The gaps of a netlist."""

    def __init__(self, netlist: Netlist, usage: Usage) -> None:
        self._netlist, self._usage = netlist, usage
        storage, first_gate, varied = netlist.storage, netlist.first_gate, usage.varied
        self._ends = ends_of_paths(netlist)
        self._stored = storage.first_net + np.arange(len(storage.data))
        self._storage_pins = flip_flop_pins(storage)
        kinds, self._pins = netlist.gates[:, :1], netlist.gates[:, 1:]
        opened = usage.opened < NEVER

        # For each input of each gate, the net that can close it, and the level that opens it.
        self._sides = np.where(kinds == MUX, self._pins[:, 2:], self._pins[:, [1, 0, 2]])
        self._levels = np.where(kinds == MUX, [LOW, HIGH, LOW], kinds == AND)
        can_close = np.isin(kinds, (AND, OR, MUX)) & [True, True, False]
        is_read = np.isin(np.arange(netlist.net_count), [*self._ends, *self._pins[opened]])
        # Between two signals that vary, an AND or OR computes, unless one has always closed it.
        was_closed = is_read[first_gate:, None] & ~opened
        self._is_leg = can_close & ((kinds == MUX) | ~varied[self._sides] | was_closed)

        self.reached = self._reach(opened)
        """The nets that carried shares, and those that would if every leg were open."""
        self._onward, self._fills_with_shares = self._routes()
        # A leg from a bus into the control only ever carries headers, and that is all its use.
        needs_shares = varied[self._pins] & self._fills_with_shares[first_gate:, None]
        is_used = np.where(needs_shares, usage.passed < NEVER, opened)
        counted = self._is_leg & self.reached[self._pins] & (self._sides > ONE)
        self.leg_count = int(counted.sum())
        self.legs: dict[Opening, list[Leg]] = defaultdict(list)
        """The unused ones, by the levels that open them as far as some storage or output."""
        for index, pin in np.argwhere(counted & ~is_used).tolist():
            if opening := self._opening(index, pin):
                self.legs[opening].append(Leg(first_gate + index, int(self._pins[index, pin])))
        self.registers = self._stored[(self.reached & usage.is_stuck)[self._stored]]
        """Those that shares can reach, and that never changed."""

        stuck = FIRST_INPUT + np.flatnonzero(usage.is_stuck[FIRST_INPUT:])
        self.events: list[Setting] = [
            (net, int(usage.levels[net, HIGH] == NEVER))
            for net in stuck[self._steers_shares()[stuck]].tolist()
        ]
        """Each net that kept one level and has a say in what shares do, with its other level."""

    @property
    def controls(self) -> Nets:
        """The nets through which the control acts on shares."""
        sides = self._sides[self._is_leg & self.reached[self._pins]]
        clocks_and_loads = self._storage_pins[self.reached[self._stored], 1:3].ravel()
        chosen = self._pins[self.reached[self._pins[:, 2]], :2].ravel()  # as from a table
        nets = np.unique(
            np.concatenate([sides, clocks_and_loads, chosen, self._netlist.storage.pins])
        )
        return np.asarray(nets[~self._usage.varied[nets] & (nets > ONE)])

    @property
    def ends_behind_gaps(self) -> Nets:
        """The ends of paths that come from an unused leg, or from the storage that it fills."""
        flags = np.zeros(self._netlist.net_count, np.bool_)
        flags[[leg.gate for legs in self.legs.values() for leg in legs]] = True
        everywhere = np.ones(self._pins.shape, np.bool_)
        _spread(self._pins, everywhere, flags)
        flags[self._stored] = flags[self._storage_pins].any(axis=1)
        flags[self.registers] = True
        _spread(self._pins, everywhere, flags)
        return self._ends[flags[self._ends] & self.reached[self._ends]]

    def ends_behind(self, opening: Opening) -> list[Nets]:
        """The ends of paths that it has a say in, by how many registers of shares lie between."""
        flags, pins = np.zeros(self._netlist.net_count, np.bool_), self._storage_pins
        flags[[net for net, _ in opening]] = True
        everywhere, is_control = np.ones(self._pins.shape, np.bool_), ~self.reached[self._stored]
        storage = self._netlist.storage
        left, layers = self._ends[self.reached[self._ends]], list[Nets]()
        while len(layers) <= _MOST_REGISTERS:
            _spread(self._pins, everywhere, flags)
            fresh = flags[pins].any(axis=1) & ~flags[self._stored]
            if (fresh & is_control).any():
                fresh &= is_control
            else:
                layers.append(left[flags[left]])
                left = left[~flags[left]]
                first_read = storage.first_net + len(storage.data)
                flags[first_read : self._netlist.first_gate] |= flags[storage.pins].any()
            flags[self._stored] |= fresh
        return layers

    def reader_of_input(self, net: int) -> int | None:
        """If it is an input, a gate or flip-flop that reads it: at best one that shares reach."""
        if net >= self._netlist.storage.first_net:
            return None
        gates = self._netlist.first_gate + np.flatnonzero((self._pins == net).any(axis=1))
        readers = [
            *gates.tolist(),
            *self._stored[(self._storage_pins == net).any(axis=1)].tolist(),
        ]
        return max(readers, key=self.reached.__getitem__, default=None)

    def _reach(self, opened: Flags) -> Flags:
        netlist, varied, is_stuck = self._netlist, self._usage.varied, self._usage.is_stuck
        storage, reached, count = netlist.storage, varied.copy(), -1
        # Where a varying signal was let through and nothing came of it, nothing more will.
        passes = ~(varied[self._pins] & opened)
        sources = self._storage_pins[:, ::3]  # the data, and the value of a load
        while count < (count := int(reached.sum())):
            _spread(self._pins, passes, reached)
            reached[self._stored] |= reached[sources].any(axis=1) & is_stuck[self._stored]
            first_read = storage.first_net + len(storage.data)
            reached[first_read : netlist.first_gate] |= reached[storage.pins].any()
        return reached

    def _routes(self) -> tuple[Nets, Flags]:
        """For each net, the next input on a way to some end, and whether shares ever got there."""
        netlist, varied = self._netlist, self._usage.varied
        fills = np.zeros(netlist.net_count, np.bool_)
        fills[self._ends] = varied[self._ends]
        fills[self._storage_pins[:, ::3]] = False
        fills[self._storage_pins[varied[self._stored], ::3]] = True
        # Fewest legs, and where there is a choice, to an end that takes shares.
        cost = np.full(netlist.net_count, NEVER, np.int64)
        cost[self._ends] = np.where(fills[self._ends], 0, netlist.net_count)
        onward = np.full(netlist.net_count, -1, np.int32)
        steps = np.where(
            self._is_leg & (self._sides <= ONE) & (self._sides != self._levels), NEVER, 0
        )
        _find_routes(self._pins, steps + self._is_leg, cost, onward)
        return onward, cost < netlist.net_count

    def _opening(self, index: int, pin: int) -> Opening:
        """Empty if the way needs one net at both levels."""
        settings: dict[int, int] = {}
        while index >= 0:
            side, level = int(self._sides[index, pin]), int(self._levels[index, pin])
            if (
                self._is_leg[index, pin]
                and side > ONE
                and settings.setdefault(side, level) != level
            ):
                return ()
            index, pin = divmod(int(self._onward[self._netlist.first_gate + index]), 3)
        return tuple(sorted(settings.items()))

    def _steers_shares(self) -> Flags:
        """The controls, and all that they depend on short of what varies."""
        netlist, varied = self._netlist, self._usage.varied
        flags, pins = np.zeros(netlist.net_count, np.bool_), self._storage_pins
        pending = self.controls.tolist()
        while pending:
            if flags[net := pending.pop()] or varied[net]:
                continue
            flags[net] = True
            if net >= netlist.first_gate:
                pending += self._pins[net - netlist.first_gate].tolist()
            elif 0 <= net - netlist.storage.first_net < len(pins):
                pending += pins[net - netlist.storage.first_net].tolist()
        return flags


@kernel
def _spread(pins: Nets, passes: Flags, flags: Flags) -> None:
    first_gate = len(flags) - len(pins)
    for index in range(len(pins)):
        for pin in range(3):
            flags[first_gate + index] |= flags[pins[index, pin]] & passes[index, pin]


@kernel
def _find_routes(pins: Nets, steps: _Costs, cost: _Costs, onward: Nets) -> None:
    first_gate = len(cost) - len(pins)
    for index in range(len(pins) - 1, -1, -1):
        for pin in range(3):
            total = cost[first_gate + index] + steps[index, pin]
            if total < cost[pins[index, pin]]:
                cost[pins[index, pin]], onward[pins[index, pin]] = total, 3 * index + pin
