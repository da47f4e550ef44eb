"""Tries proofs on the probes of a design, and gives what is left for the statistical tests.

Every set is narrowed, which proves many. Full proofs go on while they pay: they may take some
seconds, and twice what they spare the simulations.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from fobos.dut.campaign import Campaign
from fobos.nettest.probing import plan
from fobos.nettest.probing.exact import LEAKS, PROVED, UNDECIDED, Proofs, prove, unroll
from fobos.nettest.probing.exact.graph import AND
from fobos.nettest.probing.kernels.reducing import UNCOVERED
from fobos.nettest.probing.narrowing import Narrower
from fobos.nettest.probing.plan import TYPICAL_LIMITS, Combinations, Planner, Probes, View, cover_of
from fobos.nettest.probing.sets import Indices, Sets, net_of, step_of
from fobos.util.parallel import in_batches, map_on_threads, thread_count
from fobos.util.progress import progress

_WORTH = 2  # of a proof, against the time of the simulations that it spares
_LEAST_EFFORT, _MOST_EFFORT = 2**20, 2**30  # for one set
_WINDOW_ENTRIES = 2**23
_MOST_OPEN_BYTES, _MOST_OPEN_ENTRIES = 160 * 2**20, 2**22  # at order 1, and above it
_MOST_COMBINATIONS = 2_000_000
_SETS_AT_ONCE, _COMBINATIONS_AT_ONCE = 2**9, 2**12
_LASTING_AT_ONCE, _LASTING_EFFORT = 2**7, 2**24
_MOST_LEAKS = 2000
_PIECES_PER_THREAD = 4


@dataclass
class Proven:
    """What proofs gave at one order."""

    proved: int = 0
    leaks: list[Probes] = field(default_factory=list)
    """Like `unions`, as sets of signals."""
    views: dict[int, View] = field(default_factory=dict)
    """At order 1, what is left of the cycles that were tried."""
    unions: list[Probes] = field(default_factory=list)
    """At higher orders, all that is left."""
    trusted: set[int] = field(default_factory=set)
    is_cut_short: bool = False
    """Whether it ended since it had found enough leaks."""

    @property
    def open_bytes(self) -> int:
        """The memory of what is left."""
        arrays = [part for view in self.views.values() for part in (*view.sets, *view[1:])]
        arrays += [part for unions in self.unions for part in (*unions.sets, unions.probes)]
        return sum(array.nbytes for array in arrays)

    @property
    def leak_count(self) -> int:
        return sum(part.sets.total for part in self.leaks)


class Prover:
    """The probes of one campaign as expressions, for as many cycles as those are known.

    It serves one order. `effort` is what it may spend, in about nanoseconds, and `simulations` the
    number that would test what it leaves.
    """

    def __init__(
        self, campaign: Campaign, planner: Planner, cycles: range, effort: int, simulations: int
    ) -> None:
        self._planner, self._label = planner, f"Proving {campaign.core.name}"
        self._total_effort, self._simulations = effort, simulations
        self._credit: float = effort
        self.unrolling = unroll(campaign, planner.cones, planner.nets, cycles.stop)
        self._narrower = Narrower(self.unrolling.nodes)
        self.cycles = range(cycles.start, min(cycles.stop, self.unrolling.horizon // planner.steps))
        """Those of the given ones whose expressions are known."""

    def singles(self, stop_early: bool) -> Proven:
        """Tries each probe, for as many cycles as there is room for what it leaves."""
        planner, proven = self._planner, Proven()
        with progress(f"{self._label} at order 1, by cycles", len(self.cycles)) as reached:
            for window in in_batches(self.cycles, max(_WINDOW_ENTRIES // planner.entries, 1)):
                literals, identities = self._expressions(window)
                views = planner.views(window, identities, literals, {})
                count = sum(view.sets.total for view in views) * len(self.cycles) // len(window)
                for index, view in enumerate(views):
                    own = (planner.identities_in(rows, index) for rows in (literals, identities))
                    self._try_cycle(proven, window[index], view, self._effort(count), *own)
                    if stop_early and proven.leaks:
                        return replace(proven, is_cut_short=True)
                reached(len(proven.views))
                if proven.open_bytes > _MOST_OPEN_BYTES:
                    break
        return proven

    def _try_cycle(
        self,
        proven: Proven,
        cycle: int,
        view: View,
        effort: int,
        literals: Indices,
        identities: Indices,
    ) -> None:
        planner, window = self._planner, range(cycle, cycle + 1)
        proven.trusted.update(view.trusted.tolist())
        sets, is_open = self._narrow(view.sets, literals)
        proven.proved += int(view.weights[~is_open].sum())
        view, _ = view._replace(sets=sets).take(is_open).distinct(identities)
        if self._credit >= 0 and proven.leak_count < _MOST_LEAKS:
            outcome, left = self._decide_view(view, literals, identities, effort)
            spared, wanted = plan.single_tests(
                view.take(outcome != UNDECIDED), identities, len(planner.nets), *TYPICAL_LIMITS
            )
            self._earn(spared.sets, wanted)
            proven.proved += int(view.weights[outcome == PROVED].sum())
            if (outcome == LEAKS).any():
                leaks = planner.in_window(left.take(outcome == LEAKS), window, 0)
                proven.leaks.append(self._as_signals(leaks, window))
            view = left.take(outcome == UNDECIDED)
        proven.views[cycle] = view

    def given(self, sets: Probes) -> Proven:
        """Tries those sets of signals. The ones that stay undecided are its `unions`."""
        starts, signals = sets.sets
        literals = self.unrolling.literals(net_of(signals), step_of(signals))
        outcome = prove(self.unrolling, starts, literals, self._effort(sets.sets.total)).outcome
        leaks, left = sets.take(outcome == LEAKS), sets.take(outcome == UNDECIDED)
        return Proven(int((outcome == PROVED).sum()), [leaks], unions=[left])

    def unions(self, windows: list[range], order: int, stop_early: bool) -> Proven | None:
        """Tries the combinations in each window. None if too many are there, or are left."""
        if windows[-1].stop > self.cycles.stop:
            return None
        if proved := self._prove_by_net(range(windows[0].start, windows[-1].stop), order):
            return Proven(proved)
        planner, planned, total = self._planner, [], 0
        for window in windows:
            literals, identities = self._expressions(window)
            views = planner.views(window, identities, literals, {})
            every = planner.combine(views, window, identities, order)
            planned.append((window, literals, every))
            if (total := total + every.widest) > _MOST_COMBINATIONS:
                return None
        with progress(f"{self._label} at order {order}", total) as reached:
            return self._try_unions(planned, total, stop_early, reached)

    def _prove_by_net(self, cycles: range, order: int) -> int:
        """Tries far fewer and stronger probes, which each see their net in all of those cycles.

        Gives the number of combinations that this proves: all, or none. A pipeline withstands them.
        """
        planner = self._planner
        if len(cycles) * planner.entries > _WINDOW_ENTRIES:
            return 0
        literals, identities = self._expressions(cycles)
        views = planner.views(cycles, identities, literals, {})
        every = planner.combine(views, cycles, identities, order)
        lasting, credit = every.by_net(), self._credit
        if lasting.widest > min(every.widest // 4, _MOST_COMBINATIONS // len(cycles)):
            return 0
        with progress(f"{self._label} at order {order}, by nets", lasting.widest) as reached:
            for part in in_batches(range(lasting.widest), _LASTING_AT_ONCE):
                sets, is_open = self._narrow(lasting.unions(part).sets, literals)
                outcome = self._prove_unions(sets.take(is_open), literals, _LASTING_EFFORT).outcome
                self._credit = credit
                if (outcome != PROVED).any():
                    return 0
                reached(part.stop)
        return every.widest

    def _try_unions(
        self,
        planned: list[tuple[range, Indices, Combinations]],
        total: int,
        stop_early: bool,
        reached: Callable[[int], None],
    ) -> Proven | None:
        proven, entries, done = Proven(), 0, 0
        for window, literals, every in planned:
            open_before = len(proven.unions)
            for ranks in range(every.widest), range(every.widest, every.total):
                if ranks.start and len(proven.unions) == open_before:
                    break  # the widest are proved, and with them the small ones
                if len(ranks) > _MOST_COMBINATIONS:
                    return None
                for part in in_batches(ranks, _COMBINATIONS_AT_ONCE):
                    unions = every.unions(part)
                    outcome, left = self._decide_unions(unions, literals, self._effort(total))
                    reached(done := done + len(part) * (not ranks.start))
                    left = self._as_signals(left, window)
                    proven.proved += unions.sets.total - int((outcome != PROVED).sum())
                    proven.leaks.append(left.take(outcome == LEAKS))
                    if (outcome == UNDECIDED).any():
                        proven.unions.append(left.take(outcome == UNDECIDED))
                        entries += len(proven.unions[-1].sets.members)
                    if proven.leak_count >= (1 if stop_early else _MOST_LEAKS):
                        return replace(proven, is_cut_short=True)
                    if entries > _MOST_OPEN_ENTRIES:
                        return replace(proven, is_cut_short=True) if proven.leak_count else None
        return proven

    def _decide_unions(
        self, unions: Probes, literals: Indices, effort: int
    ) -> tuple[Indices, Probes]:
        """The outcome of those that narrowing leaves, and what remains of them."""
        sets, is_open = self._narrow(unions.sets, literals)
        sets, probes = Probes(sets, unions.probes).take(is_open)
        if self._credit < 0:
            return np.full(sets.total, UNDECIDED), Probes(sets, probes)
        outcome, keep, _ = self._prove_unions(sets, literals, effort)
        spared = sets.take(outcome != UNDECIDED)
        self._earn(spared, plan.union_tests(spared, *TYPICAL_LIMITS))
        return outcome.astype(np.int64), Probes(sets.keeping(keep), probes)

    def _narrow(self, sets: Sets, literals: Indices) -> tuple[Sets, NDArray[np.bool_]]:
        """Also whether each may still leak."""
        keep, is_open = self._narrower.narrow(Sets(sets.starts, literals[sets.members]))
        return sets.keeping(keep), is_open

    def _expressions(self, window: range) -> tuple[Indices, Indices]:
        """The literal and the identity of each row."""
        rows = np.arange(1, self._planner.rows(len(window)))
        signals = self._planner.signals(rows, window)
        literals = np.append(0, self.unrolling.literals(net_of(signals), step_of(signals)))
        unknown = len(self.unrolling.nodes) + np.arange(len(literals))
        return literals, np.where(literals < 0, unknown, literals >> 1)

    def _as_signals(self, rows: Probes, window: range) -> Probes:
        signals = self._planner.signals(rows.sets.members, window)
        return Probes(Sets(rows.sets.starts, signals), rows.probes)

    def _decide_view(
        self, view: View, literals: Indices, identities: Indices, effort: int
    ) -> tuple[Indices, View]:
        """The outcome of each set, and the sets without what is known not to matter.

        The widest come first, since a proof holds for all that they contain.
        """
        sets, cover = view.sets, cover_of(view.sets, identities, ())
        outcome, keep = np.full(sets.total, PROVED), np.ones(len(sets.members), np.bool_)

        def attempt(chosen: NDArray[np.bool_]) -> None:
            outcome[chosen], entries = UNDECIDED, Sets(sets.starts, np.arange(len(keep)))
            for part in in_batches(range(np.count_nonzero(chosen)), _SETS_AT_ONCE):
                if self._credit < 0:
                    return
                some = np.flatnonzero(chosen)[part.start : part.stop]
                found = self._prove(sets.take(some), literals, effort)
                outcome[some], keep[entries.take(some).members], _ = found

        attempt(cover == UNCOVERED)
        attempt((cover != UNCOVERED) & (outcome[cover] != PROVED))
        return outcome, view._replace(sets=sets.keeping(keep))

    def _prove_unions(self, sets: Sets, literals: Indices, effort: int) -> Proofs:
        """An undecided set is tried again with the shares that its ANDs multiply by.

        That only tells a probe more, but it cuts a chain of operations into small parts.
        """
        proofs, nodes = self._prove(sets, literals, effort), self.unrolling.nodes
        if (undecided := np.flatnonzero(proofs.outcome == UNDECIDED)).size:
            starts, rows = sets.take(undecided)
            own = nodes[literals[rows] >> 1]
            operands = np.column_stack([own["left"], own["right"]])
            operands *= np.isin(operands >> 1, list(self.unrolling.shares))
            operands[own["kind"] != AND] = 0
            wider = np.column_stack([literals[rows], operands]).ravel()
            again = self._prove(Sets(3 * starts, np.arange(len(wider))), wider, effort).outcome
            proofs.outcome[undecided[again == PROVED]] = PROVED
        return proofs

    def _prove(self, sets: Sets, literals: Indices, effort: int) -> Proofs:
        def attempt(part: range) -> Proofs:
            starts = sets.starts[part.start : part.stop + 1]
            own = literals[sets.members[starts[0] : starts[-1]]].astype(np.int32)
            return prove(self.unrolling, starts - starts[0], own, effort)

        pieces = 1 if thread_count() == 1 else thread_count() * _PIECES_PER_THREAD
        parts = list(in_batches(range(sets.total), sets.total // pieces + 1)) or [range(0)]
        proofs = Proofs(*map(np.concatenate, zip(*map_on_threads(attempt, parts), strict=True)))
        self._credit -= int(proofs.spent.sum())
        return proofs

    def _earn(self, spared: Sets, wanted: NDArray[np.uint8]) -> None:
        self._credit += _WORTH * self._simulations * plan.nanoseconds(spared, wanted)

    def _effort(self, sets: int) -> int:
        return min(max(self._total_effort // max(sets, 1), _LEAST_EFFORT), _MOST_EFFORT)
