"""The verdict on a campaign: its t-test, its timing, and the checks on its signal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fobos.analysis import verdict as rules
from fobos.analysis.control import judge_control
from fobos.analysis.evidence import Evidence, result_of
from fobos.analysis.health import Health
from fobos.analysis.joining import check_joinable
from fobos.analysis.power_sums import Floats
from fobos.analysis.ttest import TTest, TTestResult
from fobos.analysis.verdict import OrderVerdict, Verdict
from fobos.errors import InputError
from fobos.progress import progress
from fobos.store.run import Run, Summary

_TOLERATED_CROP = 0.1  # of all samples; trigger jitter costs less


@dataclass(frozen=True)
class Assessment:
    verdict: Verdict
    reasons: list[str]
    """Those that concern the whole run; each order has its own besides."""
    orders: list[OrderVerdict]
    fixed: int
    random: int
    result: TTestResult | None
    """None if a class is too small to test."""
    growth: dict[int, Floats]
    """By number of traces, the highest |t| of each order."""
    threshold: float | None
    runs: list[Summary]

    @property
    def smallest_effect(self) -> float | None:
        return rules.smallest_effect(self.result, self.threshold) if self.result else None


def assess(runs: Sequence[Run], order: int, threshold: float | None) -> Assessment:
    if threshold is not None and not 0 < threshold < math.inf:
        raise InputError(f"the threshold must be a positive number, not {threshold}")
    check_joinable(runs)
    evidence, doubts = _read(runs, order)
    for run in runs:
        doubts += filter(None, [*run.info.doubts, _crop_fault(run), _control_fault(run)])
    summaries = [run.summary() for run in runs]
    return conclude(evidence, summaries, threshold, doubts, _duration_unit(runs[0]))


def conclude(
    evidence: Evidence,
    runs: list[Summary],
    threshold: float | None = None,
    faults: Sequence[str] = (),
    duration_unit: str = "cycles",
) -> Assessment:
    """`faults` are what else speaks against a pass."""
    everything, order, doubts = evidence.whole, evidence.order, list(faults)
    whole = everything.samples
    result = result_of(whole)

    if min(whole.counts) < rules.MIN_TRACES:
        doubts.append(
            f"A pass needs {rules.MIN_TRACES} traces in each class, but there are "
            f"{whole.counts[0]:,} fixed and {whole.counts[1]:,} random. "
            + (
                "Capture more."
                if min(whole.counts)
                else "The recipe or the labels give only one class."
            )
        )
    if result and not result.varies.any():
        doubts.insert(0, "The signal is dead: every trace is the same. Check the probe.")
    if everything.overruns:  # what lies behind the stored samples was not tested
        cycles = runs[0].info.recorded_cycles(runs[0].samples)
        doubts.append(
            f"{everything.overruns:,} traces ran longer than the {cycles:.0f} cycles that were "
            "recorded. Find out why the core's timing varies so much."
        )
    timing, timing_reason = _judge_timing(everything.durations, duration_unit)

    if result:
        both = [tested for half in evidence.halves if (tested := result_of(half.samples))]
        may_pass = not doubts and timing == "no-leakage"
        orders = [
            rules.judge(tested, result, both if len(both) == 2 else [], threshold, may_pass)
            for tested in range(1, order + 1)
        ]
    else:
        orders = [
            OrderVerdict(tested, None, None, None, "inconclusive", "A class is too small to test.")
            for tested in range(1, order + 1)
        ]
    verdict = rules.worst([timing, *(tested.verdict for tested in orders)])
    reasons = timing_reason + (doubts if verdict == "inconclusive" else [])
    counts = whole.counts
    return Assessment(verdict, reasons, orders, *counts, result, evidence.growth, threshold, runs)


def _read(runs: Sequence[Run], order: int) -> tuple[Evidence, list[str]]:
    """With the faults of the signal."""
    evidence = Evidence(order, sum(len(run) for run in runs))
    faults: list[str] = []
    with progress("t-test", evidence.planned) as reached:
        for run in runs:
            if run.labels is None:
                raise InputError(f"{run.path} has no labels; import it again with --labels")
            limits = run.info.channel.limits if run.info.channel else None
            health = limits and Health(run.samples, limits)
            durations = _durations(run)
            longest = None if run.busy_cycles is None else run.info.recorded_cycles(run.samples)
            for rows in run.batches():
                traces = run.traces[rows]
                own = None if durations is None else durations[rows]
                evidence.update(traces, run.labels[rows], own, longest)
                if health:
                    health.update(traces)
                reached(len(evidence))
            if health:
                faults += filter(None, [health.clipping(), health.silence()])
    return evidence, faults


def _crop_fault(run: Run) -> str | None:
    samples = run.recorded_samples
    if run.lengths is not None and samples < (1 - _TOLERATED_CROP) * run.lengths.mean():
        return (
            f"The traces were cropped to {samples:,} of on average {run.lengths.mean():,.0f} "
            "samples. Import them again with --min-samples to leave out the short ones."
        )
    return None


def _control_fault(run: Run) -> str | None:
    if run.info.lab is None or (run.control and judge_control(**run.control).verdict == "leakage"):
        return None
    if run.info.steps:
        return (
            f"The control in {run.path.name} shows nothing once it is preprocessed alike, so a "
            "leak might not show either. Preprocess less."
        )
    return (
        f"The control in {run.path.name} shows nothing, so the bench may be blind. "
        "Run fobos doctor, and capture again."
    )


def judge_timing(run: Run) -> tuple[Verdict, list[str]]:
    """Only that part of an assessment."""
    test, durations = TTest(order=2), _durations(run)
    if durations is not None and run.labels is not None:
        test.update(durations[:, None], run.labels)
    return _judge_timing(test, _duration_unit(run))


def _durations(run: Run) -> NDArray[np.uint32] | None:
    return run.lengths if run.busy_cycles is None else run.busy_cycles


def _duration_unit(run: Run) -> str:
    return "samples" if run.busy_cycles is None else "cycles"


def _judge_timing(durations: TTest, unit: str) -> tuple[Verdict, list[str]]:
    """Timing may vary at random, but not with the class."""
    result = result_of(durations)
    if not result or not result.varies.any():
        return "no-leakage", []

    fixed, random = result.means[:, 0]
    means = f"fixed traces take {fixed:,.3f} {unit} on average and random ones {random:,.3f}"
    if (
        min(rules.peak_chance(result, order, confirmed=True) for order in (1, 2))
        < rules.LEAK_CHANCE
    ):
        return "leakage", [f"The timing depends on the class: {means}."]
    chance = min(rules.peak_chance(result, order) for order in (1, 2))
    if chance < rules.PASS_CHANCE or not result.deviations.all():
        return "inconclusive", [f"The timing may depend on the class: {means}. Capture more."]
    return "no-leakage", []
