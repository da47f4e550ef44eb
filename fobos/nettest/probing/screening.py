"""Tests many sets on simulations, in tasks that a cluster can share and a checkpoint can count.

A *group* is as many simulations as fit into memory. A test with more has several groups, and adds
up their statistics. A set is only ever compared between the classes of one group.
"""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fobos.dut.campaign import Campaign
from fobos.hdl.netlist import Nets
from fobos.nettest.probing import plan, statistic
from fobos.nettest.probing.kernels.bits import new_bits, span_blocks
from fobos.nettest.probing.kernels.statistics import TABLE, TEST_COUNT, tables_of_nets
from fobos.nettest.probing.plan import Combinations, Planner, Probes, View
from fobos.nettest.probing.recording import (
    RECORDING_BYTES,
    UNIT,
    Group,
    Samples,
    identities_of,
    literals_of,
    whole_units,
)
from fobos.nettest.probing.sets import Indices, Sets, Signals, signal
from fobos.nettest.probing.statistic import Statistics
from fobos.nettest.probing.tally import Scored, Tally
from fobos.sim.blocks import NO_COUNTERS, Counters
from fobos.util.parallel import in_batches, map_on_threads

_GROUP_BYTES, _LONG_GROUP_BYTES = 384 * 2**20, 1024 * 2**20
_LONG_TRACE_CYCLES = 4096
_WINDOW_BYTES = 64 * 2**20  # unless one cycle takes more
_WINDOW_ENTRIES = 2**23  # in the sets of a window, before any is dropped
_LONGEST_WINDOW = 64
_LEAST_FREEDOM, _LEAST_EXCESS = 0.1, 20  # of a table that is not constant, and of any suspect


def group_bytes(cycles: int) -> int:
    """The room for a group's traces, a window of their signals, and the sets that proofs have left.

    With several groups, each task starts from the first cycle, and the time grows with the square
    of the cycles. So long traces get more room.
    """
    return _LONG_GROUP_BYTES if cycles > _LONG_TRACE_CYCLES else _GROUP_BYTES


class Size(NamedTuple):
    """How the simulations of a test are split."""

    group: int
    groups: int = 1

    @property
    def simulations(self) -> int:
        return self.group * self.groups


@dataclass(frozen=True)
class CycleTask:
    """The single probes of some cycles."""

    cycles: range
    given: Mapping[int, View]
    """What proofs have left of some cycles."""
    ends: bool
    """Whether it also runs the traces to their ends, and checks their outputs."""


@dataclass(frozen=True)
class UnionTask:
    """One part of the combinations of so many probes in a window."""

    window: range
    order: int
    part: int
    parts: int


@dataclass(frozen=True)
class SetTask:
    """Given sets of signals."""

    sets: Probes
    wanted: NDArray[np.uint8]


Task = CycleTask | UnionTask | SetTask


class _Window:
    """A group, and its signals in the cycles that it has last run."""

    def __init__(self, group: Group, planner: Planner) -> None:
        self.group, self._planner = group, planner
        self.cycles, self.bits = range(0), new_bits(0, group.half)
        self.identities: Indices = np.zeros(0, np.int64)
        self.combinations: dict[int, Combinations] = {}
        self.counters, self.has_ended = NO_COUNTERS, False

    def can_reach(self, cycles: range) -> bool:
        is_onward = cycles.start >= self.cycles.start and cycles.stop >= self.cycles.stop
        return is_onward and not self.has_ended

    def move_to(self, cycles: range, counted: Nets) -> None:
        """Nets can be counted only if the last window did not overlap this one."""
        if cycles == self.cycles:
            return
        planner, pitch = self._planner, 2 * self.group.half + 1
        rows, shared = planner.rows(len(cycles)), self.cycles.stop - cycles.start
        kept = planner.rows(shared) if shared >= 0 and self.cycles else 1
        old = self.bits.planes[(planner.rows(len(self.cycles)) - kept + 1) * pitch :]
        old = old[: (kept - 1) * pitch]
        if len(self.bits.planes) < rows * pitch:
            old = old.copy()
            del self.bits  # before the larger one is made
            self.bits = new_bits(rows, self.group.half)
        self.bits.planes[pitch : kept * pitch] = old
        signals = planner.signals(np.arange(kept, rows), cycles)
        steps = range(cycles.start * planner.steps - 1, cycles.stop * planner.steps)
        self.counters = Counters.of(counted, steps)
        self.group.record(cycles.stop, signals, self.bits, kept, self.counters)
        self.cycles, self.combinations = cycles, {}
        self.identities = identities_of(self.bits, rows)

    def views(self, given: Mapping[int, View]) -> list[View]:
        literals = self.identities
        if self._planner.trusts_gating:
            literals = literals_of(self.bits, self.identities, np.arange(len(self.identities)))
        return self._planner.views(self.cycles, self.identities, literals, given)


@dataclass(frozen=True)
class Screen:
    """Runs tasks on the groups of one campaign. It is what a cluster's worker gets.

    A thread keeps its group, so that a task in later cycles need not start from the first.
    """

    campaign: Campaign
    planner: Planner
    trace_bytes: int
    size: Size
    room: int
    """The bytes for a group."""
    _windows: dict[int, _Window] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def tested_bits(self) -> int:
        return statistic.tested_bits(self.size.simulations, self.size.groups)

    @property
    def table_bits(self) -> int:
        return statistic.table_bits(self.size.group)

    @property
    def window_length(self) -> int:
        """At order 1, the cycles that are recorded at a time."""
        planner = self.planner
        fitting = _WINDOW_BYTES * 8 // (self.size.group * len(planner.nets) * planner.steps)
        return max(min(fitting, _WINDOW_ENTRIES // planner.entries, _LONGEST_WINDOW), 1)

    def largest_group(self, rows: int) -> int:
        """The simulations of a group that can record so many signals."""
        fitting = min(self.room // (self.trace_bytes + rows // 8), statistic.LARGEST_GROUP)
        return whole_units(fitting // UNIT * UNIT)

    def sized(self, simulations: int, rows: int) -> "Screen":
        """The same for at least so many simulations, in groups that can record so many signals."""
        groups = -(-simulations // self.largest_group(rows))
        return replace(self, size=Size(whole_units(simulations / groups), groups))

    def release(self) -> None:
        """Frees the memory of its groups."""
        self._windows.clear()

    def run(self, item: tuple[Task, int]) -> Tally:
        """Runs a task on the group with that number."""
        task, number = item
        if isinstance(task, SetTask):
            return self._test_sets(task, number)
        if isinstance(task, UnionTask):
            return self._test_unions(task, number)
        tallies = [
            self._test_cycles(cycles, number, task.given)
            for cycles in in_batches(task.cycles, self.window_length)
        ]
        if task.ends:
            window = self._reaching(range(task.cycles.stop, task.cycles.stop), number)
            window.has_ended = True
            tallies.append(Tally.of_timing(window.group.finish()))
        return Tally.joined(tallies)

    def singles(
        self, cycles: range, given: Mapping[int, View], tested_bits: int, table_bits: int
    ) -> tuple[Sets, NDArray[np.uint8]]:
        """The sets that a test with those limits would have in some cycles, and their tests."""
        window = self._window(cycles, 0)
        chosen, wanted = self._choose(window, window.views(given), tested_bits, table_bits)
        return chosen.sets, wanted

    def combinations(self, cycles: range, order: int, number: int = 0) -> Combinations:
        window = self._window(cycles, number)
        if order not in window.combinations:
            views = window.views({})
            window.combinations[order] = self.planner.combine(
                views, cycles, window.identities, order
            )
        return window.combinations[order]

    def scores_without_one(self, task: UnionTask, probes: Signals) -> statistic.Floats:
        """For each of that task's choices of probes, the highest score of all but one of them."""
        fewer = np.concatenate([np.delete(probes, one, axis=1) for one in range(task.order)])
        sets = self.combinations(task.window, task.order).seen_by(fewer)
        wanted = plan.union_tests(sets, self.tested_bits, self.table_bits)
        scores = statistic.scores_of(self._statistics(self._window(task.window, 0), sets, wanted))
        return np.asarray(scores.reshape(task.order, len(probes), -1).max(axis=(0, 2)))

    def _group(self, number: int) -> Group:
        self._windows.pop(threading.get_ident(), None)
        traces = range(number * self.size.group, (number + 1) * self.size.group)
        return Group(self.campaign, traces, self.planner.steps, self.trace_bytes)

    def _reaching(self, cycles: range, number: int) -> _Window:
        thread, first = threading.get_ident(), number * self.size.group
        if not (
            thread in self._windows
            and self._windows[thread].group.traces.start == first
            and self._windows[thread].can_reach(cycles)
        ):
            self._windows[thread] = _Window(self._group(number), self.planner)
        return self._windows[thread]

    def _window(self, cycles: range, number: int, counted: Nets = NO_COUNTERS.nets) -> _Window:
        window = self._reaching(cycles, number)
        window.move_to(cycles, counted)
        return window

    def _choose(
        self, window: _Window, views: Sequence[View], tested_bits: int, table_bits: int
    ) -> tuple[Probes, NDArray[np.uint8]]:
        def choose(index: int) -> tuple[Probes, NDArray[np.uint8]]:
            planner, limits = self.planner, (tested_bits, table_bits)
            identities = planner.identities_in(window.identities, index)
            view, wanted = plan.single_tests(views[index], identities, len(planner.nets), *limits)
            return planner.in_window(view, window.cycles, index), wanted

        chosen, wanted = zip(*map_on_threads(choose, range(len(views))), strict=True)
        return Probes.joined(chosen), np.concatenate(wanted)

    def _test_cycles(self, cycles: range, number: int, given: Mapping[int, View]) -> Tally:
        window = self._window(cycles, number, self.planner.wider_than(self.table_bits))
        views = window.views(given)
        chosen, wanted = self._choose(window, views, self.tested_bits, self.table_bits)
        sizes = np.concatenate([view.sets.sizes for view in views])
        weights = np.concatenate([view.weights for view in views])
        tally = self._tally(self._score(window, chosen, wanted), wanted, sizes, weights)
        trusted = np.unique(np.concatenate([one.trusted for one in views]))
        return Tally.joined([replace(tally, trusted=trusted), self._test_values(window.counters)])

    def _test_values(self, counters: Counters) -> Tally:
        """A net's own value is a function of its cone, and leaks however wide that is."""
        has_earlier = "transition" in self.planner.model
        tables = tables_of_nets(counters.ones, self.size.group // 2, has_earlier)
        varies = tables[..., 1] > _LEAST_FREEDOM
        is_kept = varies & (tables[..., 0] > _LEAST_EXCESS) if self.size.groups == 1 else varies
        steps, columns = np.nonzero(is_kept)
        nets, steps = counters.nets[columns, None], counters.first_step + 1 + steps[:, None]
        signals = signal(nets, steps - np.arange(1 + has_earlier))
        found = np.zeros((len(nets), TEST_COUNT, 2), np.float32)
        found[:, TABLE] = tables[is_kept]
        sets = Sets.of_sizes(np.full(len(nets), signals.shape[1]), signals.ravel())
        scored = Scored(signal(nets, steps // self.planner.steps), sets, found)
        return Tally(scored=scored, tests=int(varies.sum()))

    def _test_unions(self, task: UnionTask, number: int) -> Tally:
        every = self.combinations(task.window, task.order, number)
        first, stop = (every.total * part // task.parts for part in (task.part, task.part + 1))
        unions = every.unions(range(first, stop))
        wanted = plan.union_tests(unions.sets, self.tested_bits, self.table_bits)
        scored = self._score(self._window(task.window, number), unions, wanted)
        return self._tally(scored, wanted, unions.sets.sizes, np.ones(len(wanted), np.int64))

    def _test_sets(self, task: SetTask, number: int) -> Tally:
        sets, probes = task.sets
        found = Samples.of(self._group(number), sets.members).statistics(sets, task.wanted)
        scored, weights = Scored(probes, sets, found), np.ones(sets.total, np.int64)
        return self._tally(scored, task.wanted, sets.sizes, weights)

    def _statistics(self, window: _Window, sets: Sets, wanted: NDArray[np.uint8]) -> Statistics:
        before = np.maximum(np.arange(len(window.identities)) - len(self.planner.nets), 0)
        return statistic.run_tests(window.bits, sets, wanted, before)

    def _score(self, window: _Window, chosen: Probes, wanted: NDArray[np.uint8]) -> Scored:
        scored = Scored(chosen.probes, chosen.sets, self._statistics(window, chosen.sets, wanted))
        if self.size.groups == 1:
            scored = scored.sifted()
        starts, rows = scored.signals
        return scored._replace(signals=Sets(starts, self.planner.signals(rows, window.cycles)))

    def _tally(
        self, scored: Scored, wanted: NDArray[np.uint8], sizes: Indices, weights: Indices
    ) -> Tally:
        is_tested = sizes <= self.tested_bits
        is_blind = span_blocks(sizes) >= self.size.group // UNIT
        return Tally(
            scored=scored,
            tests=int(np.unpackbits(wanted).sum()),
            tested=int(weights[is_tested].sum()),
            partly_tested=int(weights[~is_tested & ~is_blind].sum()),
            untested=int(weights[is_blind].sum()),
            widest_tested=int(sizes[is_tested].max(initial=0)),
        )


def set_tasks(sets: Probes, wanted: NDArray[np.uint8], screen: Screen) -> Iterator[SetTask]:
    """Those sets in their order, in as few tasks as can each record all of its signals."""
    room = min(screen.room - screen.size.group * screen.trace_bytes, RECORDING_BYTES)
    needed = len(np.unique(sets.sets.members)) * screen.size.group // 8
    if needed <= max(room, _WINDOW_BYTES) or len(wanted) == 1:
        yield SetTask(sets, wanted)
        return
    for part in np.array_split(np.arange(len(wanted)), 2):
        yield from set_tasks(sets.take(part), wanted[part], screen)
