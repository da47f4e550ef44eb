"""The verdict on a stored run from the bivariate t-test."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from fobos.analysis import verdict as rules
from fobos.analysis.bivariate import Bivariate, BivariateResult, check_size
from fobos.analysis.runs.batches import batches
from fobos.analysis.runs.review import Batches
from fobos.analysis.runs.ttest import Judgement, assess_first_order
from fobos.analysis.ttest import MIN_CLASS_SIZE
from fobos.analysis.verdict import OrderVerdict, Peak, Place
from fobos.store.run import Run
from fobos.util.progress import progress


@dataclass(frozen=True, repr=False, kw_only=True)
class BivariateJudgement(Judgement):
    """The result of `fobos.bivariate`.

    Its `smallest_effect` is in standard deviations of one pair's product. Its figures are `pairs`
    and `peak`.
    """

    renderer = "fobos.report.statistics:describe_bivariate"

    max_t: float
    """The signed t of the pair with the highest |t|."""
    pair: tuple[int, int]
    """The two samples of that pair, counted in the view that was tested."""
    products: OrderVerdict
    """The verdict of the t-test on the products. Its places are pairs of samples."""
    result: BivariateResult
    """The values of t for all pairs."""

    @property
    def reason(self) -> str:
        """A sentence on why `own_verdict` is what it is."""
        return self.products.reason


def judge_pairs(run: Run, threshold: float | None) -> BivariateJudgement:
    """Tests all pairs of samples at order 2, beside the first-order t-test."""
    check_size(run.samples)
    (first_order, review), middle = assess_first_order(run, threshold), len(run) // 2
    assert first_order.result is not None
    halves = Bivariate(first_order.result.means), Bivariate(first_order.result.means)
    with progress("Bivariate t-test", len(run)) as reached:
        for batch in batches(run, stops=[middle]):
            halves[batch.rows.start >= middle].update(batch.traces(), batch["labels"])
            reached(batch.rows.stop)
    testable = min(halves[0].counts + halves[1].counts) >= MIN_CLASS_SIZE
    parts = [half.result().pairs for half in halves if testable]
    whole = halves[0]
    whole.merge(halves[1])
    del halves  # frees the second
    result = whole.result()

    plain = rules.judge(1, result.pairs, parts, threshold, may_pass=True)
    assert plain.peak is not None
    verdict, why = review.of_test(functools.partial(_retest, run.samples), plain.verdict)
    peak = plain.peak._replace(place=_pair_at(result, plain.peak.place))
    repeated_at = _pair_at(result, plain.repeated_at)
    return BivariateJudgement.beside(
        first_order,
        verdict,
        peak=peak,
        smallest_effect=rules.smallest_effect(result.pairs, threshold),
        max_t=plain.max_t,
        pair=peak.place,
        products=replace(plain, verdict=verdict, peak=peak, repeated_at=repeated_at, remark=why),
        result=result,
    )


def _retest(samples: int, batches_of: Callable[[slice], Batches], inflation: float) -> Peak | None:
    test = Bivariate()
    for traces, labels in batches_of(slice(0, samples)):
        test.update(traces, labels)
    if min(test.counts) < MIN_CLASS_SIZE:
        return None
    result = test.result()
    peak = rules.peak_of(result.pairs, 1, inflation=inflation)
    return peak._replace(place=_pair_at(result, peak.place))


def _pair_at(result: BivariateResult, column: Place | None) -> Place | None:
    """The t-test of the products numbers the pairs as if they were samples."""
    return result.pair(column) if isinstance(column, int) else None
