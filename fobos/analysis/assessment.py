"""The verdict on a campaign: its t-test, its timing, and the checks on its signal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fobos.analysis import verdict as rules
from fobos.analysis.arrays import Floats
from fobos.analysis.control import judge_control
from fobos.analysis.findings import Findings
from fobos.analysis.joining import check_joinable
from fobos.analysis.reading import durations_of, read
from fobos.analysis.ttest import TTest, TTestResult, result_of
from fobos.analysis.verdict import OrderVerdict, Verdict
from fobos.errors import InputError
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
    _check_threshold(threshold)  # before the runs are read
    check_joinable(runs)
    findings, doubts = read(runs, order)
    for run in runs:
        doubts += filter(None, [*run.info.doubts, _crop_fault(run), _control_fault(run)])
    summaries = [run.summary() for run in runs]
    return conclude(findings, summaries, threshold, doubts, _duration_unit(runs[0]))


def _check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 < threshold < math.inf:
        raise InputError(f"the threshold must be a positive number, not {threshold}")


def conclude(
    findings: Findings,
    runs: list[Summary],
    threshold: float | None,
    doubts: Sequence[str] = (),
    duration_unit: str = "cycles",
) -> Assessment:
    """`doubts` are what else speaks against a pass."""
    _check_threshold(threshold)
    doubts = list(doubts)
    order, counts, result = findings.order, findings.counts, findings.result
    if min(counts) < rules.MIN_TRACES:
        doubts.append(
            f"A pass needs {rules.MIN_TRACES} traces in each class, but there are "
            f"{counts[0]:,} fixed and {counts[1]:,} random. "
            + ("Capture more." if min(counts) else "The recipe or the labels give only one class.")
        )
    if result and not result.varies.any():
        doubts.insert(0, "The signal is dead: every trace is the same. Check the probe.")
    if findings.overruns:  # what lies behind the stored samples was not tested
        cycles = runs[0].info.recorded_cycles(runs[0].samples)
        doubts.append(
            f"{findings.overruns:,} traces ran longer than the {cycles:.0f} cycles that were "
            "recorded. Find out why the core's timing varies so much."
        )
    timing, timing_reason = _judge_timing(findings.durations, duration_unit)

    if result:
        may_pass = not doubts and timing == "no-leakage"
        orders = [
            rules.judge_order(tested, result, findings.repeated, threshold, may_pass)
            for tested in range(1, order + 1)
        ]
    else:
        orders = [
            OrderVerdict(tested, None, None, None, "inconclusive", "A class is too small to test.")
            for tested in range(1, order + 1)
        ]
    verdict = rules.worst([timing, *(tested.verdict for tested in orders)])
    reasons = timing_reason + (doubts if verdict == "inconclusive" else [])
    return Assessment(verdict, reasons, orders, *counts, result, findings.growth, threshold, runs)


def _crop_fault(run: Run) -> str | None:
    samples = run.recorded_samples
    usual = run.columns["lengths"].mean() if "lengths" in run.columns else 0
    if samples < (1 - _TOLERATED_CROP) * usual:
        return (
            f"The traces were cropped to {samples:,} of on average {usual:,.0f} "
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
    test, durations = TTest(order=2), durations_of(run)
    if durations is not None and "labels" in run.columns:
        for rows in durations.batches():
            test.update(durations[rows][:, None], run.columns["labels"][rows])
    return _judge_timing(test, _duration_unit(run))


def _duration_unit(run: Run) -> str:
    return "cycles" if "busy_cycles" in run.columns else "samples"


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
