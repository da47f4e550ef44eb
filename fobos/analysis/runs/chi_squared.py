"""The verdict on a stored run from the chi-squared test."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fobos.analysis import chi_squared
from fobos.analysis import verdict as rules
from fobos.analysis.arrays import Floats, check_samples, passes
from fobos.analysis.chi_squared import ChiSquared, ChiSquaredResult
from fobos.analysis.runs.batches import batches
from fobos.analysis.runs.review import Batches
from fobos.analysis.runs.ttest import Judgement, assess_first_order
from fobos.analysis.verdict import (
    P_LIMIT,
    Peak,
    Verdict,
    corrected_p,
    lowest_possible_p,
    uncorrected_p,
)
from fobos.store.run import Run
from fobos.util.display import rendered
from fobos.util.progress import progress
from fobos.util.spelling import for_caller

_MOST_SAMPLES = 1_000_000


@dataclass(frozen=True, repr=False, kw_only=True)
class ChiSquaredJudgement(Judgement):
    """The result of `fobos.chi2`.

    Its `smallest_effect` is Cohen's w at one sample. Its figures are `p` and `histogram`.
    """

    renderer = "fobos.report.statistics:describe_chi_squared"

    sample: int
    """The sample with the lowest p-value, counted in the view that was tested."""
    histogram: tuple[Floats, NDArray[np.int64]]
    """For that sample, the lower edges of the bins, and the counts as 2 classes x bins."""
    result: ChiSquaredResult
    """The statistic and the p-value of every sample."""
    remark: str
    """Why a check of the traces for faults changed `own_verdict`, if it did."""

    @property
    def reason(self) -> str:
        """A sentence on why `own_verdict` is what it is."""
        return for_caller(rendered("fobos.report.statistics:chi_squared_reason", self))

    def peak_within(self, window: slice) -> Peak:
        """Returns the peak of those samples. Its p-values allow for the tests of all samples."""
        return _peak(self.result, window)


def judge_distributions(run: Run) -> ChiSquaredJudgement:
    """Compares the histograms of the classes at each sample, beside the first-order t-test."""
    check_samples(run.samples, _MOST_SAMPLES, "a chi-squared test")
    (first_order, review), parts, histograms = assess_first_order(run, None), [], {}
    windows = passes(run.samples, chi_squared.memory(1))
    with progress("Chi-squared test", len(windows) * len(run)) as reached:
        for done, window in enumerate(windows):
            test = ChiSquared()
            for batch in batches(run):
                test.update(batch.traces(window), batch["labels"])
                reached(done * len(run) + batch.rows.stop)
            parts.append(test.result())
            lowest = parts[-1].lowest
            histograms[window.start + lowest] = test.histogram(lowest)
    result = ChiSquaredResult.side_by_side(parts)
    verdict, why = review.of_test(functools.partial(_retest, windows), decide_distributions(result))
    return ChiSquaredJudgement.beside(
        first_order,
        verdict,
        table_blockers(result),
        peak=_peak(result),
        smallest_effect=_smallest_w(result),
        sample=result.lowest,
        histogram=histograms[result.lowest],
        result=result,
        remark=why,
    )


def _retest(
    windows: list[slice], batches_of: Callable[[slice], Batches], inflation: float
) -> Peak | None:
    parts = []
    for window in windows:
        test, counts = ChiSquared(), np.zeros(2, np.int64)
        for traces, labels in batches_of(window):
            test.update(traces, labels)
            counts += np.bincount(labels, minlength=2)
        if not counts.all():
            return None
        parts.append(test.result())
    result = ChiSquaredResult.side_by_side(parts)
    dof = np.maximum(result.degrees_of_freedom, 1)
    p, confirmed_p = (
        special.chdtrc(dof, special.chdtri(dof, np.maximum(one, 1e-300)) / inflation)
        for one in (result.p, result.confirmed_p)
    )
    return _peak(replace(result, p=p, confirmed_p=confirmed_p))


def _peak(result: ChiSquaredResult, window: slice | None = None) -> Peak:
    sample = window.start + int(result.p[window].argmin()) if window else result.lowest
    lowest, tests = result.p[sample], len(result.p)
    confirmed_p = result.confirmed_p[window or slice(None)].min()
    confirmed = corrected_p(max(confirmed_p, lowest_possible_p(*result.counts)), tests)
    p_value, is_beyond = corrected_p(lowest, tests), bool(lowest < P_LIMIT)
    return Peak(confirmed, p_value, math.nan, is_beyond, sample, float(lowest))


def decide_distributions(result: ChiSquaredResult) -> Verdict:
    """Returns the verdict from the tables alone."""
    return rules.decide(_peak(result), blockers=table_blockers(result))


def table_blockers(result: ChiSquaredResult) -> list[str]:
    """Returns what in the tables of counts rules out a pass."""
    if result.crowded.any():
        return [
            f"At sample {result.crowded.argmax()}, outliers leave nearly all traces in two bins, "
            "which can hide a leak. Try --drop-outliers."
        ]
    if not result.degrees_of_freedom.any():
        return ["No sample has two columns with enough traces, so nothing was tested."]
    return []


def _smallest_w(result: ChiSquaredResult) -> float:
    """Cohen's w that 95 % of such runs would not pass, at the sample with the most columns."""
    dof = max(int(result.degrees_of_freedom.max()), 1)
    single = uncorrected_p(rules.PASS_P, len(result.p))
    limit = special.chdtri(dof, min(single, P_LIMIT))
    shift = special.chndtrinc(limit, dof, 1 - rules.DETECTION_RATE)
    return math.sqrt(shift / sum(result.counts))
