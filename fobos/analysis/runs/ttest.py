"""The verdict on a campaign: its t-test, its timing, and the checks on its signal."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fobos.analysis import verdict as rules
from fobos.analysis.arrays import Floats
from fobos.analysis.runs.reading import durations_of, read
from fobos.analysis.runs.repeats import check_joinable
from fobos.analysis.runs.review import Review
from fobos.analysis.runs.safeguards import control_blocker, leaking_net_test, net_blockers
from fobos.analysis.runs.sums import TTestSummary
from fobos.analysis.ttest import TTest, TTestResult, check_class_sizes, result_of
from fobos.analysis.verdict import OrderVerdict, Peak, Result, TimingVerdict, Verdict
from fobos.errors import InputError
from fobos.store.info import StoredNetTest
from fobos.store.run import Run, Summary
from fobos.util.display import rendered
from fobos.util.spelling import respelt

_TOLERATED_CROP = 0.1  # of all samples; trigger jitter costs less
CLASSES = "fixed", "random"


@dataclass(frozen=True, repr=False, kw_only=True)
class Assessment(Result):
    """The result of `fobos.ttest`.

    Its `smallest_effect` is a difference of the class means at one sample, in standard deviations.
    Its figures are `t-order-1` and so on, `growth` and `means`.
    """

    renderer = "fobos.report.wording:describe_ttest"

    orders: list[OrderVerdict]
    """The verdict and the peak of each order, starting with order 1."""
    timing: TimingVerdict
    """The test of whether the duration of a trace depends on its class."""
    remarks: list[str]
    """Sentences on anything unusual in the traces, whether or not it changed the verdict."""
    result: TTestResult | None
    """The values of t at every sample, or None if a class is too small to test."""
    growth: dict[int, Floats]
    """For several numbers of traces, an array with the highest |t| of each order."""
    threshold: float | None
    """The threshold on |t| that the caller gave, if any."""
    runs: list[Summary]
    """A summary of each run that was tested."""
    classes: tuple[str, str] = CLASSES
    """The names of the classes with the labels 0 and 1."""
    earlier: dict[int, Verdict] = field(default_factory=dict)
    """If the campaign was extended, its earlier verdicts by their numbers of traces."""
    leaking_nets: StoredNetTest | None = None
    """The per-net test that is stored with a simulated run, if it found a leak."""

    @property
    def reasons(self) -> list[str]:
        """The reasons that concern the whole run. Each of the `orders` also has its own."""
        lines: list[str] = rendered("fobos.report.wording:run_reasons", self)
        return respelt(lines, [run.path.name for run in self.runs])


@dataclass(frozen=True, repr=False, kw_only=True)
class Judgement(Result):
    """The result of a test that runs beside a first-order t-test.

    The t-test brings its checks of the signal, the timing and the control. The `verdict` is the
    worse of the two tests' verdicts.
    """

    peak: Peak
    smallest_effect: float
    own_verdict: Verdict
    """The verdict of this test alone."""
    first_order: Assessment
    """The result of the first-order t-test."""

    @classmethod
    def beside(
        cls,
        first_order: Assessment,
        own_verdict: Verdict,
        blockers: Sequence[str] = (),
        **facts: Any,
    ) -> Self:
        """Joins the test's own verdict and blockers to the t-test's. `facts` are the rest."""
        return cls(
            verdict=rules.worst([own_verdict, first_order.verdict]),
            own_verdict=own_verdict,
            first_order=first_order,
            fixed=first_order.fixed,
            random=first_order.random,
            blockers=[*blockers, *first_order.blockers],
            **facts,
        )

    @property
    def chance(self) -> float:
        """The p-value of this test's peak, corrected for the number of tests."""
        return self.peak.p_value


def assess(
    runs: Sequence[Run], order: int, threshold: float | None, classes: tuple[str, str] = CLASSES
) -> Assessment:
    """Tests the runs as one, at orders 1 to `order`. `classes` are the names of the labels."""
    return _assess_and_review(runs, order, threshold, classes)[0]


def assess_first_order(run: Run, threshold: float | None) -> tuple[Assessment, Review]:
    """Returns the t-test that a `Judgement` needs, and the review that serves its own test too.

    Raises InputError if a class is too small to test.
    """
    assessment, review = _assess_and_review([run], 1, threshold, CLASSES)
    check_class_sizes((assessment.fixed, assessment.random))
    assert review is not None
    return assessment, review


def _assess_and_review(
    runs: Sequence[Run], order: int, threshold: float | None, classes: tuple[str, str]
) -> tuple[Assessment, Review | None]:
    _check_threshold(threshold)  # before the runs are read
    check_joinable(runs)
    summary, quality = read(runs, order)
    blockers = quality.faults
    for run in runs:
        blockers += filter(None, [*run.info.doubts, _crop_fault(run), control_blocker(run)])
    blockers += net_blockers(runs)
    summaries = [run.summary() for run in runs]
    review = Review(runs, quality, summary.result, threshold) if summary.result else None
    timing = _measured_timing(runs, summary.durations, quality.in_blocks)
    test = conclude(summary, summaries, threshold, blockers, timing, review, classes)
    if nets := leaking_net_test(runs):
        # It knows nothing of other classes or of a window, so for those it only rules out a pass.
        is_whole = classes == CLASSES and not any(run.info.steps for run in runs)
        verdict = "leakage" if is_whole else rules.without_pass(test.verdict)
        test = replace(test, verdict=verdict, leaking_nets=nets)
    return test, review


def _check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 < threshold < math.inf:
        raise InputError(f"the threshold must be a positive number, not {threshold}")


def conclude(
    summary: TTestSummary,
    runs: list[Summary],
    threshold: float | None,
    blockers: Sequence[str] = (),
    timing: TimingVerdict | None = None,
    review: Review | None = None,
    classes: tuple[str, str] = CLASSES,
) -> Assessment:
    """Judges a campaign by its sums.

    `blockers` are what else rules out a pass. `timing` replaces the verdict on the sums' durations.
    """
    _check_threshold(threshold)
    blockers = list(blockers)
    order, counts, result = summary.order, summary.counts, summary.result
    if min(counts) < rules.MIN_TRACES:
        blockers.append(
            f"A pass needs {rules.MIN_TRACES} traces in each class, but there are "
            f"{counts[0]:,} {classes[0]} and {counts[1]:,} {classes[1]}. "
            + ("Capture more." if min(counts) else "The recipe or the labels give only one class.")
        )
    if result and not result.varies.any():
        blockers.insert(0, "The signal is dead: every trace is the same. Check the probe.")
    if summary.overruns:  # what lies behind the stored samples was not tested
        cycles = runs[0].info.recorded_cycles(runs[0].samples)
        blockers.append(
            f"{summary.overruns:,} traces ran longer than the {cycles:.0f} cycles that were "
            "recorded. Find out why the core's timing varies so much."
        )
    timing = timing or _judge_timing(summary.durations, "cycles")

    if result:
        orders = [
            _reviewed(rules.judge_order(tested, result, summary.repeated, threshold), review)
            for tested in range(1, order + 1)
        ]
        if review and any(one.verdict != "leakage" for one in orders):
            blockers += review.blockers()
        if blockers or timing.verdict != "no-leakage":
            orders = [replace(one, verdict=rules.without_pass(one.verdict)) for one in orders]
    else:
        orders = [OrderVerdict(tested, "inconclusive") for tested in range(1, order + 1)]
    return Assessment(
        verdict=rules.worst([timing.verdict, *(one.verdict for one in orders)]),
        peak=min((one.peak for one in orders if one.peak), default=None),
        fixed=counts[0],
        random=counts[1],
        smallest_effect=rules.smallest_effect(result, threshold) if result else None,
        blockers=blockers,
        orders=orders,
        timing=timing,
        remarks=review.remarks() if review else [],
        result=result,
        growth=summary.growth,
        threshold=threshold,
        runs=runs,
        classes=classes,
    )


def _reviewed(plain: OrderVerdict, review: Review | None) -> OrderVerdict:
    verdict, why = review.of_order(plain.order, plain.verdict) if review else (plain.verdict, "")
    return replace(plain, verdict=verdict, remark=why)


def _crop_fault(run: Run) -> str | None:
    samples = run.recorded_samples
    usual = run.columns["lengths"].mean() if "lengths" in run.columns else 0
    if samples < (1 - _TOLERATED_CROP) * usual:
        return (
            f"The traces were cropped to {samples:,} of on average {usual:,.0f} "
            "samples. Import them again with --min-samples to leave out the short ones."
        )
    return None


def judge_timing(run: Run) -> TimingVerdict:
    """Only that part of an assessment."""
    return _measured_timing([run], _durations_test([run], lambda values: values), False)


def _measured_timing(runs: Sequence[Run], durations: TTest, in_blocks: bool) -> TimingVerdict:
    is_counted = "busy_cycles" in runs[0].columns
    timing = _judge_timing(durations, "cycles" if is_counted else "samples")
    if timing.verdict == "leakage" and in_blocks and not is_counted:
        return replace(timing, verdict="inconclusive", in_blocks=True)
    result = result_of(durations)
    if timing.verdict == "leakage" or not result or not result.varies.any():
        return timing
    # A few very long traces own the variance, but not that of the ranks.
    columns = [column for run in runs if (column := durations_of(run)) is not None]
    levels = np.unique(
        np.concatenate([np.unique(one[rows]) for one in columns for rows in one.batches()])
    )
    ranks = result_of(_durations_test(runs, levels.searchsorted))
    if ranks and _decide_durations(ranks) == "leakage":
        return replace(timing, verdict="leakage", by_ranks=True)
    return timing


def _durations_test(runs: Sequence[Run], change: Callable[[Any], Any]) -> TTest:
    test = TTest(order=2)
    for run in runs:
        if (durations := durations_of(run)) is not None and "labels" in run.columns:
            for rows in durations.batches():
                test.update(change(durations[rows])[:, None], run.columns["labels"][rows])
    return test


def _judge_timing(durations: TTest, unit: str) -> TimingVerdict:
    """Timing may vary at random, but not with the class."""
    result = result_of(durations)
    if not result or not result.varies.any():
        return TimingVerdict()
    fixed, random = result.means[:, 0].tolist()
    return TimingVerdict(_decide_durations(result), (fixed, random), unit)


def _decide_durations(result: TTestResult) -> Verdict:
    """By their mean and their spread. With so few tests, the p-value counts at any |t|."""
    blockers = [] if result.deviations.all() else ["only one class varies"]
    peaks = (rules.peak_of(result, order)._replace(is_beyond=True) for order in (1, 2))
    return rules.worst([rules.decide(peak, blockers=blockers) for peak in peaks])
