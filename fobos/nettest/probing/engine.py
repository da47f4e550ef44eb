"""The probing test of one campaign, from its orders and fixed values to the verdict.

Each order is first tried with proofs. What they leave is screened on simulations, and a set that
looks uneven there is a *suspect*. Only fresh simulations can turn a suspect into a leak, so the
number of sets that were screened causes no false alarm.
"""

import hashlib
import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.verdict import LEAK_P, Peak, TimingVerdict, Verdict, decide
from fobos.dut.campaign import Campaign
from fobos.errors import InputError
from fobos.nettest.probing import control, schedule, statistic
from fobos.nettest.probing.kernels.statistics import TABLE, VALUE
from fobos.nettest.probing.outcome import (
    BY_PROOF,
    LeakingSets,
    ProbeCounts,
    ProbingOutcome,
    ProbingSettings,
)
from fobos.nettest.probing.overwrites import examine_overwrites
from fobos.nettest.probing.plan import Probes, planner_for, windows_for
from fobos.nettest.probing.proving import Proven, Prover
from fobos.nettest.probing.recording import FEWEST_SIMULATIONS, bytes_per_trace
from fobos.nettest.probing.schedule import Budget, Schedule
from fobos.nettest.probing.screening import CycleTask, Screen, Size, Task, group_bytes, set_tasks
from fobos.nettest.probing.sets import net_of, step_of
from fobos.nettest.probing.statistic import PLAIN_SCORE, SUSPECT_SCORE
from fobos.nettest.probing.tally import Checkpoint, Position, Scored, Tally
from fobos.nettest.result import ONE_CLASS
from fobos.util.parallel import spread
from fobos.util.progress import progress

MOST_SUSPECTS = 20_000
DEFAULT_NANOSECONDS, PROVING_NANOSECONDS = 10**10, 4 * 10**9
"""For each order, what all calls together may spend on further simulations, and on proofs."""

_MOST_LEAKING_NETS = 3000  # beyond which nearly all leaks, and no further cause is looked for
_ENOUGH_COMBINATIONS = 200  # that plainly leak; they are mostly one fault with any other probe
_CLEARING_SCORE = 1.3  # a p-value of 0.05
_LOOKS = 1, 2, 4  # the fresh simulations of each retest, in multiples of the screening's
_TIMING_TESTS = 2
_NO_PEAK = Peak(1.0, 1.0, math.nan, is_beyond=False)
_PROVED_PEAK = Peak(0.0, 0.0, math.nan, is_beyond=True, single_p=0.0)


def run_probing(campaign: Campaign, settings: ProbingSettings) -> ProbingOutcome:
    """Tests the campaign's core at each order up to that of the settings, until one leaks.

    Raises CoreError if the core gives a wrong output, and InputError if the cycles that are asked
    for are not the core's, or the checkpoint is no such file.
    """
    return _Test(campaign, settings).run()


@dataclass
class _Record:
    """What the stages of a test have shown so far."""

    peaks: list[Peak] = field(default_factory=lambda: [_NO_PEAK])
    leaks: list[LeakingSets] = field(default_factory=list)
    blockers: list[str] = field(default_factory=list)
    tallies: dict[int, Tally] = field(default_factory=dict)
    """For each order, that of the fixed value which left most sets wide."""
    timings: list[Tally] = field(default_factory=list)
    trusted: set[int] = field(default_factory=set)
    fixed_values: list[str] = field(default_factory=list)
    simulations: list[int] = field(default_factory=list)
    effect_sizes: list[float] = field(default_factory=list)
    proved: int = 0
    tests: int = 0
    stopped_early: bool = False
    control: Verdict | None = None
    control_order: int = 1

    @property
    def has_leak(self) -> bool:
        return any(decide(peak) == "leakage" for peak in self.peaks)


class _Test:
    def __init__(self, campaign: Campaign, settings: ProbingSettings) -> None:
        self.campaign, self.settings, self.record = campaign, settings, _Record()
        self.cycles = _chosen_cycles(campaign, settings.cycles)
        tied = campaign.stimulus(range(1)).tied_inputs if settings.trust_gating else ()
        self.planner = planner_for(campaign.netlist, settings.model, settings.trust_gating, tied)
        self.trace_bytes = bytes_per_trace(campaign)
        self.distance = settings.distance
        self.campaigns = {"the recipe's": campaign}
        if settings.other_fixed_value and not settings.exhaustive:
            other = campaign.with_other_fixed_value()
            if other.fixed_input_digest() != campaign.fixed_input_digest():
                self.campaigns["drawn" if campaign.fixes_zeros else "zeros"] = other
        self.leaking = campaign
        self.overwrites: Probes | None = None
        """The transitions of memory cells, if proofs have left them."""
        self.checkpoint = Checkpoint(settings.checkpoint, self._identity(), campaign.seed)

    def run(self) -> ProbingOutcome:
        settings, record, order = self.settings, self.record, 0
        if not self.campaign.differing_fields:
            record.blockers.append(ONE_CLASS)
        for order in range(settings.order if settings.exhaustive else 1, settings.order + 1):
            self._test_order(order)
            if record.has_leak:
                break
        if not record.timings:
            ending = [CycleTask(range(0), {}, ends=True)]
            self._screen("Checking the outputs", self._pilot(self.campaign), ending)
        timing = self._judge_timing()
        if settings.control and not (record.has_leak or settings.exhaustive):
            self._control()
        return self._outcome(order, timing)

    def _identity(self) -> str:
        campaign, settings = self.campaign, replace(self.settings, checkpoint=None)
        design = campaign.netlist.digest(), campaign.core.model_dump_json(exclude={"sources"})
        stimulus = campaign.recipe.model_dump_json(), campaign.seed, campaign.masks
        return hashlib.sha256(repr((design, stimulus, settings)).encode()).hexdigest()

    def _pilot(self, campaign: Campaign, taken_bytes: int = 0) -> Screen:
        size, room = Size(FEWEST_SIMULATIONS), group_bytes(self.cycles.stop) - taken_bytes
        return Screen(campaign, self.planner, self.trace_bytes, size, room)

    def _prove(self, order: int) -> Proven | None:
        settings, prover = self.settings, None
        if settings.proofs and not settings.exhaustive:
            each = settings.simulations or schedule.fewest_by_default()
            limits = PROVING_NANOSECONDS // settings.calls, each * len(self.campaigns)
            prover = Prover(self.campaign, self.planner, self.cycles, *limits)
        has_memories = len(self.campaign.netlist.storage.memories) > 0
        if has_memories and "transition" in settings.model and (order == 1 or not prover):
            proven, self.overwrites, blockers = examine_overwrites(
                self.campaign, prover, self.planner.steps, self.cycles, settings.order
            )
            self._note_proofs(proven)
            self.record.blockers += blockers
        if prover and order > 1:
            return prover.unions(
                windows_for(self.cycles, self.distance), order, settings.stop_early
            )
        return prover.singles(settings.stop_early) if prover else None

    def _test_order(self, order: int) -> None:
        record, proven = self.record, self._prove(order)
        if proven:
            self._note_proofs(proven)
            if proven.is_cut_short:
                record.stopped_early = True
                return
            if order > 1 and not proven.unions:
                return
        share = DEFAULT_NANOSECONDS / self.settings.calls / len(self.campaigns)
        simulations: int | Budget = self.settings.simulations or Budget(share)
        for name, campaign in self.campaigns.items():
            pilot = self._pilot(campaign, proven.open_bytes if proven else 0)
            planned = self._schedule(order, pilot, proven, simulations)
            simulations, was_clean = planned.screen.size.simulations, not record.has_leak
            may_differ = self._test(order, name, planned)
            # Another leak is no reason to leave them out, since it may be waived.
            if order == 1 and self.overwrites:
                cells = schedule.for_sets(pilot, self.cycles, self.overwrites, simulations)
                may_differ |= self._test(order, name, cells, "the memories of ")
            if not may_differ:
                return
            if record.has_leak:
                self.leaking = campaign if was_clean else self.leaking
                return

    def _note_proofs(self, proven: Proven) -> None:
        record = self.record
        record.proved += proven.proved
        record.trusted |= proven.trusted
        if proven.leak_count:
            signals, probes = Probes.joined(proven.leaks)
            record.leaks.append(LeakingSets.of(probes, signals, math.inf, BY_PROOF, 0))
            record.peaks.append(_PROVED_PEAK._replace(place=_place(probes[0])))

    def _schedule(
        self, order: int, pilot: Screen, proven: Proven | None, simulations: int | Budget
    ) -> Schedule:
        if order == 1:
            planned = schedule.for_singles(
                pilot, self.cycles, proven.views if proven else {}, simulations
            )
        elif proven:
            planned = schedule.for_sets(
                pilot, self.cycles, Probes.joined(proven.unions), simulations
            )
        else:
            asked = self.settings.distance
            planned = schedule.for_unions(pilot, self.cycles, order, asked, simulations)
        pilot.release()
        if planned.needed:
            reached = planned.distance or 0
            self.distance = reached if self.distance is None else min(self.distance, reached)
            self.record.blockers.append(_too_many(order, planned))
        return planned

    def _test(self, order: int, name: str, planned: Schedule, part: str = "") -> bool:
        """Screens and retests. Returns whether another fixed value could change the verdict."""
        record, screen, size = self.record, planned.screen, planned.screen.size
        enough = math.inf if order == 1 else _ENOUGH_COMBINATIONS
        label = f"Probing {part}{self.campaign.core.name} at order {order} with {name} fixed value"
        tally = self._screen(
            label, screen, planned.tasks, 1 if self.settings.stop_early else enough
        )
        if not tally.tested + tally.partly_tested + tally.untested:
            return False
        before = record.tallies.get(order, tally)
        record.tallies[order] = max(
            before, tally, key=lambda one: (one.untested, one.partly_tested)
        )
        record.tests += tally.tests
        record.trusted.update(tally.trusted.tolist())
        record.simulations.append(size.simulations)
        record.fixed_values += [] if name in record.fixed_values else [name]
        if tally.tested:
            width = max(tally.widest_tested, 1)
            record.effect_sizes.append(statistic.effect_size(width, size.simulations, size.groups))
        scores = tally.scored.scores
        if (scores >= SUSPECT_SCORE).any():
            self._retest(screen, tally.scored)
        elif len(scores):
            peak = self._peak(scores[0], tally.tests, _place(tally.scored.probes[0]))
            record.peaks.append(peak._replace(confirmed_p=1.0, is_beyond=False))
        return not planned.needed

    def _screen(
        self, label: str, screen: Screen, tasks: Sequence[Task], enough: float = math.inf
    ) -> Tally:
        """Runs the tasks on each group, until so many sets plainly leak. It keeps the suspects."""
        groups, total = screen.size.groups, len(tasks) * screen.size.groups
        stage = f"{label} in {total} parts"
        done, finished, pending = self.checkpoint.position(stage)

        def is_plain() -> bool:
            scores = np.append(finished.scored.scores, pending.scored.scores)
            is_full = len(finished.scored.probes) > MOST_SUSPECTS
            return is_full or (scores > PLAIN_SCORE).sum() >= enough

        left = range(total if done and is_plain() else done, total)
        items = ((tasks[index // groups], index % groups) for index in left)
        simulations = screen.size.simulations
        with (
            progress(label, simulations, simulations * done // max(total, 1)) as reached,
            closing(spread(screen.run, items, threaded=True)) as results,
        ):
            for tally in results:
                pending, done = pending.plus(tally) if done % groups else tally, done + 1
                if not done % groups:
                    finished, pending = _sifted(finished, pending), Tally()
                self.checkpoint.keep(stage, Position(done, finished, pending))
                reached(simulations * done // total)
                if is_plain():
                    break
        screen.release()
        finished = _sifted(finished, pending)
        self.record.stopped_early |= done < total or finished.dropped > 0
        self.record.timings += [finished] if len(finished.durations) else []
        return finished

    def _retest(self, screen: Screen, suspects: Scored) -> None:
        """Gives each suspect its best test again, until that confirms or clears it."""
        record, groups = self.record, screen.size.groups
        if len(suspects.probes) > MOST_SUSPECTS:
            suspects, record.stopped_early = _foremost(suspects), True
        tests = statistic.scores_of(suspects.statistics).argmax(axis=1)
        sets, sums = Probes(suspects.signals, suspects.probes), np.zeros((len(tests), 2))
        among = len(tests) * len(_LOOKS) * len(self.campaigns) * self.settings.order
        among *= 2 if self.overwrites else 1
        first = groups
        for look in _LOOKS:
            wanted = (1 << np.where(tests == VALUE, TABLE, tests)).astype(np.uint8)
            tasks = list(set_tasks(sets, wanted, screen))
            with progress("Testing the suspects again", look * screen.size.simulations) as reached:
                for number in range(first, first + look * groups):
                    results = spread(screen.run, [(task, number) for task in tasks], threaded=True)
                    found = np.concatenate([tally.scored.statistics for tally in results])
                    sums += found[np.arange(len(tests)), tests]
                    scores = statistic.scores_of(sums)
                    reached((number + 1 - first) * screen.size.group)
                    if scores.min() > PLAIN_SCORE:
                        break
            first, simulations = number + 1, (number + 1 - groups) * screen.size.group
            is_leak = scores > -math.log10(LEAK_P / among / self.settings.calls)
            signals, probes = sets.take(is_leak)
            record.leaks.append(
                LeakingSets.of(probes, signals, scores[is_leak], tests[is_leak], simulations)
            )
            is_open = ~is_leak & (scores > _CLEARING_SCORE)
            is_last = look == _LOOKS[-1] or not is_open.any()
            if is_last or is_leak.any():
                place = _place(sets.probes[scores.argmax()])
                record.peaks.append(self._peak(scores.max(), among, place))
            if is_last or (is_leak.any() and self.settings.stop_early):
                doubt = self._peak(scores[is_open].max(initial=0), among, "")
                is_unclear = decide(doubt) != "no-leakage" if is_last else is_open.any()
                record.stopped_early |= bool(record.has_leak and is_unclear)
                return
            sets, tests, sums = sets.take(is_open), tests[is_open], sums[is_open]

    def _peak(self, score: float, tests: int, place: str) -> Peak:
        single = 10.0 ** -float(score)
        p_value = min(single * tests * self.settings.calls, 1.0)
        return Peak(p_value, p_value, math.nan, bool(score > _CLEARING_SCORE), place, single)

    def _judge_timing(self) -> TimingVerdict:
        """Tests the table of the busy cycles, and their mean."""
        record, timing = self.record, TimingVerdict()
        limit, overlong = self.campaign.trial.cycles, 0
        for tally in record.timings:
            busy = np.where(tally.durations[:, 0] > 0, tally.durations[:, 0], limit + 1)
            values, places = np.unique(busy, return_inverse=True)
            counts = np.zeros((len(values), 2), np.int64)
            np.add.at(counts, places, tally.durations[:, 1:])
            overlong += int(counts[values > limit].sum())
            score = max(statistic.score_of_counts(counts), statistic.score_of_means(values, counts))
            peak = self._peak(score, _TIMING_TESTS * len(record.timings), "in the timing")
            if decide(peak) == "leakage":
                fixed, random = values @ counts / counts.sum(axis=0)
                timing = TimingVerdict("leakage", (float(fixed), float(random)))
                record.peaks.append(peak)
        if overlong:
            record.blockers.append(
                f"{overlong:,} traces hang or run longer than the {limit:,} cycles that were "
                "planned. Find out why the core's timing varies so much."
            )
        return timing

    def _control(self) -> None:
        """A pass needs one of its own order, unless proofs have left nothing of that to miss."""
        record, pilot = self.record, self._pilot(self.campaign)
        order = record.control_order = 1 if record.blockers else self.settings.order
        holds = order > 1 and control.leaks_at_order(pilot, self.cycles, order, self.distance)
        if not holds and (order == 1 or order not in record.tallies):
            order = record.control_order = 1
            holds = control.leaks_without_masks(pilot, self.cycles)
        record.control = "leakage" if holds else "no-leakage"
        if not holds:
            failure = f"too few shares shows no leak of order {order}"
            record.blockers.append(
                f"The control with {failure if order > 1 else 'the masks off shows no leak'}, so "
                "the test may be blind. See that the secrets reach the core in the cycles that "
                "are tested."
            )

    def _outcome(self, order: int, timing: TimingVerdict) -> ProbingOutcome:
        record = self.record
        counted = Tally.joined(
            [replace(one, scored=Tally().scored) for one in record.tallies.values()]
        )
        if counted.untested:
            record.blockers.append(
                f"{counted.untested:,} probes see too many signals for so few simulations. "
                "Test more simulations."
            )
        if record.stopped_early and not record.has_leak:
            record.blockers.append("The test stopped at too many suspects, but confirmed none.")
        # A suspect that stayed open must not hide behind a lower p-value of a cleared one.
        peak = min(record.peaks, key=lambda one: (not one.is_beyond, *one[:2]))
        blockers = list(dict.fromkeys(record.blockers))
        return ProbingOutcome(
            verdict=decide(peak, blockers=blockers),
            peak=peak,
            blockers=blockers,
            settings=self.settings,
            campaign=self.leaking,
            fixed_values=record.fixed_values,
            cones=self.planner.cones,
            order=order,
            simulations=min(record.simulations, default=FEWEST_SIMULATIONS),
            tests=record.tests,
            counts=ProbeCounts(
                record.proved, counted.tested, counted.partly_tested, counted.untested
            ),
            effect_size=max(record.effect_sizes, default=None),
            tested_bits=counted.widest_tested,
            cycles=self.cycles,
            distance=self.distance,
            stopped_early=record.stopped_early,
            trusted=np.array(sorted(record.trusted), np.int32),
            timing=timing,
            control=record.control,
            control_order=record.control_order,
            leaks=LeakingSets.joined(record.leaks),
        )


def _chosen_cycles(campaign: Campaign, asked: range | None) -> range:
    count = campaign.trial.cycles
    if asked is None:
        return range(count)
    if not 0 <= asked.start < min(asked.stop, count):
        raise InputError(
            f"{campaign.core.name} has the cycles 0:{count}, and {asked.start}:{asked.stop} "
            "is no range within them"
        )
    return range(asked.start, min(asked.stop, count))


def _sifted(finished: Tally, more: Tally) -> Tally:
    both = Tally.joined([finished, replace(more, scored=more.scored.sifted())])
    suspects = both.scored.sifted()
    if len(suspects.probes) > MOST_SUSPECTS:
        # A few faults that leak in every cycle must not keep the test from reaching others.
        is_needless = _is_repeat(suspects) & (suspects.scores > PLAIN_SCORE)
        if (~is_needless).sum() <= _MOST_LEAKING_NETS:
            dropped = both.dropped + int(is_needless.sum())
            return replace(both, scored=suspects.take(~is_needless), dropped=dropped)
    return replace(both, scored=suspects)


def _is_repeat(suspects: Scored) -> NDArray[np.bool_]:
    """Whether an earlier set has probes on the same nets."""
    is_repeat = np.ones(len(suspects.probes), np.bool_)
    is_repeat[np.unique(net_of(suspects.probes), return_index=True, axis=0)[1]] = False
    return is_repeat


def _foremost(suspects: Scored) -> Scored:
    """As many as can be retested: the plain ones first, and of those the first of each net."""
    ranks = np.lexsort([_is_repeat(suspects), suspects.scores <= PLAIN_SCORE])
    return suspects.take(np.sort(ranks[:MOST_SUSPECTS]))


def _place(probes: Sequence[int]) -> str:
    cycles = sorted({int(step_of(probe)) for probe in probes})
    return f"in cycle{'s' * (len(cycles) > 1)} {' and '.join(map(str, cycles))}"


def _too_many(order: int, planned: Schedule) -> str:
    reach = {-1: "only some in single cycles", 0: "only those in single cycles"}.get(
        planned.distance or 0, f"only those within {planned.distance} cycles"
    )
    return (
        f"Order {order} has too many combinations of probes, and {reach} were tested. "
        "Choose fewer cycles with --cycles, or nearer probes with --distance."
    )
