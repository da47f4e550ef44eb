"""One pass over stored runs: the t-test, its growth, the checks on the signal, and the verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fobos.analysis import verdict as rules
from fobos.analysis.control import judge_control
from fobos.analysis.health import Health
from fobos.analysis.joining import check_joinable
from fobos.analysis.power_sums import Floats
from fobos.analysis.ttest import MIN_CLASS_SIZE, TTest, TTestResult
from fobos.analysis.verdict import OrderVerdict, Verdict
from fobos.errors import InputError
from fobos.progress import progress
from fobos.store.run import Run, Summary

_GROWTH_POINTS = 24
_FIRST_GROWTH_POINT = 20  # traces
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
    halves, growth, doubts = _read(runs, order)
    whole = _merged(halves)
    result = _result(whole)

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
    for run in runs:
        doubts += filter(None, [*run.info.doubts, _window_fault(run), _control_fault(run)])
    timing, timing_reason = _judge_timing(runs)

    if result:
        both = [half for half in map(_result, halves) if half]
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
    summaries = [run.summary() for run in runs]
    return Assessment(verdict, reasons, orders, *whole.counts, result, growth, threshold, summaries)


def _read(runs: Sequence[Run], order: int) -> tuple[list[TTest], dict[int, Floats], list[str]]:
    """The tests of both halves, the growth of |t|, and the faults of the signal."""
    total = sum(len(run) for run in runs)
    last = max(total, 1)
    points = np.geomspace(min(_FIRST_GROWTH_POINT, last), last, _GROWTH_POINTS).round().astype(int)
    halves = [TTest(order), TTest(order)]
    growth: dict[int, Floats] = {}
    faults: list[str] = []
    done = 0
    with progress("t-test", total) as reached:
        for run in runs:
            if run.labels is None:
                raise InputError(f"{run.path} has no labels; import it again with --labels")
            limits = run.info.channel.limits if run.info.channel else None
            health = limits and Health(run.samples, limits)
            for rows in _cut(run, np.append(points, total // 2) - done):
                traces = run.traces[rows]
                halves[done >= total // 2].update(traces, run.labels[rows])
                if health:
                    health.update(traces)
                done += len(traces)
                if done in points and (result := _result(_merged(halves))):
                    growth[done] = np.abs(result.t).max(axis=1)
                reached(done)
            if health:
                faults += filter(None, [health.clipping(), health.silence()])
    return halves, growth, faults


def _cut(run: Run, stops: NDArray[np.int64]) -> Iterator[slice]:
    """The run's batches, also ending at each of those rows."""
    for rows in run.batches():
        start = rows.start
        for stop in sorted({*stops[(stops > rows.start) & (stops < rows.stop)], rows.stop}):
            yield slice(start, stop)
            start = stop


def _merged(tests: Sequence[TTest]) -> TTest:
    whole = TTest(tests[0].order)
    for test in tests:
        whole.merge(test)
    return whole


def _result(test: TTest) -> TTestResult | None:
    return test.result() if min(test.counts) >= MIN_CLASS_SIZE else None


def _window_fault(run: Run) -> str | None:
    """What lies behind the stored samples was not tested."""
    if run.busy_cycles is not None and run.info.samples_per_cycle:
        cycles = run.samples / run.info.samples_per_cycle
        if (longer := int((run.busy_cycles > cycles).sum())) > 0:
            return (
                f"{longer:,} traces ran longer than the {cycles:.0f} cycles that were recorded. "
                "Find out why the core's timing varies so much."
            )
    if run.lengths is not None and run.samples < (1 - _TOLERATED_CROP) * run.lengths.mean():
        return (
            f"The traces were cropped to {run.samples:,} of on average {run.lengths.mean():,.0f} "
            "samples. Import them again with --min-samples to leave out the short ones."
        )
    return None


def _control_fault(run: Run) -> str | None:
    if run.info.lab is None or (run.control and judge_control(**run.control).verdict == "leakage"):
        return None
    return (
        f"The control in {run.path.name} shows nothing, so the bench may be blind. "
        "Run fobos doctor, and capture again."
    )


def _judge_timing(runs: Sequence[Run]) -> tuple[Verdict, list[str]]:
    """Timing may vary at random, but not with the class."""
    test = TTest(order=2)
    for run in runs:
        durations = run.lengths if run.busy_cycles is None else run.busy_cycles
        if durations is not None and run.labels is not None:
            test.update(durations[:, None], run.labels)
    result = _result(test)
    if not result or not result.varies.any():
        return "no-leakage", []

    unit = "samples" if runs[0].busy_cycles is None else "cycles"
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
