"""What every test gives, and the one rule from its peak to a verdict: see docs/method.md."""

import importlib
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.analysis.arrays import Floats
from fobos.analysis.ttest import TTest, TTestResult
from fobos.util.display import Displayable, rendered
from fobos.util.spelling import for_caller

Verdict = Literal["leakage", "no-leakage", "inconclusive"]
Place = int | tuple[int, int] | str
"""A sample, a pair of samples, or the words for a net in a cycle."""

THRESHOLD = 4.5
P_LIMIT = 1e-5  # at one sample: the counterpart of that threshold in a test without a t
LEAK_P = 1e-5
PASS_P = 0.01
MIN_TRACES = 100  # in each class, for a pass and for the rule of two halves
DETECTION_RATE = 0.95  # at which the smallest effect is quoted

_NEARLY_NORMAL = 1e4  # degrees of freedom, from which the normal form of t is right to 7 digits


class Peak(NamedTuple):
    """The strongest evidence of a leak that a test found. A stronger peak compares as less."""

    confirmed_p: float
    """The p-value in the more conservative form that a verdict of leakage needs."""
    p_value: float
    """The probability that a device without a leak gives so high a peak in any of the tests made.
    """
    abs_t: float
    """The value of |t| at the peak, or NaN in a test that has no t."""
    is_beyond: bool
    """Whether it exceeds the customary limit for a single test, such as 4.5 for |t|."""
    place: Place | None = None
    """Where it is: a sample, a pair of samples, or words that name a net and a cycle."""
    single_p: float | None = None
    """In a test that has no t, the uncorrected p-value at that place."""

    @property
    def text(self) -> str:
        """The peak in words, such as "|t| is 5.10 at sample 7"."""
        return str(rendered("fobos.report.wording:peak_in_words", self))


@dataclass(frozen=True, repr=False, kw_only=True)
class Result(Displayable):
    """The attributes that the result of every test of leakage has. Results can be pickled."""

    verdict: Verdict
    """`"leakage"`, `"no-leakage"` or `"inconclusive"`."""
    peak: Peak | None
    """The strongest evidence of a leak, and its place.

    It is None if a class is too small to test.
    """
    fixed: int
    """The number of traces in the fixed class."""
    random: int
    """The number of traces in the random class."""
    smallest_effect: float | None
    """The size of a leak that would deny a pass in 95 % of such runs, in the test's own measure."""
    blockers: list[str]
    """A sentence on each problem that rules out a pass, such as a clipped signal."""

    @property
    def traces(self) -> int:
        """The number of traces that were tested."""
        return self.fixed + self.random

    @property
    def reasons(self) -> list[str]:
        """Sentences on why the verdict is what it is."""
        return self.description().for_caller().reasons

    @property
    def limits(self) -> list[str]:
        """Sentences on what the verdict rests on and does not cover.

        `--json` calls them `scope`.
        """
        return self.description().for_caller().limits


@dataclass(frozen=True)
class OrderVerdict:
    """The verdict of a t-test at one order."""

    order: int
    """The order, from 1 to 3."""
    verdict: Verdict
    """The verdict at this order."""
    max_t: float | None = None
    """The signed t at the peak.

    Like `peak`, `sample` and `chance`, it is None if a class is too small to test.
    """
    peak: Peak | None = None
    """The peak, with its p-value."""
    tests: int = 0
    """The number of tests that the p-value is corrected for."""
    threshold: float | None = None
    """The threshold on |t| that the caller gave, if any."""
    repeated_at: Place | None = None
    """The first place where t exceeds 4.5 with the same sign in both halves of the run, if any."""
    remark: str = ""
    """Why a check of the traces for faults changed the verdict or also denies a pass, if it did."""

    @property
    def sample(self) -> int | None:
        """The sample of the peak, counted in the view that was tested."""
        return self.peak.place if self.peak and isinstance(self.peak.place, int) else None

    @property
    def chance(self) -> float | None:
        """The p-value of the peak, corrected for the number of tests."""
        return self.peak.p_value if self.peak else None

    @property
    def reason(self) -> str:
        """A sentence on why the verdict is what it is."""
        return for_caller(rendered("fobos.report.wording:order_reason", self))


@dataclass(frozen=True)
class TimingVerdict:
    """The test of whether the duration of a trace depends on its class."""

    verdict: Verdict = "no-leakage"
    """The verdict on the durations alone."""
    means: tuple[float, float] = (0, 0)
    """The mean duration in the fixed and the random class, if the verdict is not a pass."""
    unit: str = "cycles"
    """The unit of the durations, `"cycles"` or `"samples"`."""
    by_ranks: bool = False
    """Whether only a test of the durations' ranks shows the difference."""
    in_blocks: bool = False
    """Whether it would be leakage, except that the classes were recorded one after the other."""


def decide(peak: Peak, threshold: float | None = None, blockers: Sequence[object] = ()) -> Verdict:
    """Returns the verdict on a peak. Every test of leakage is judged by this rule.

    A `threshold` on |t| replaces the p-values. Any of the `blockers` turns a pass into
    inconclusive, but none excuses a leak.
    """
    if threshold is not None:
        fails, is_unclear = peak.abs_t > threshold, False
    else:
        fails, is_unclear = peak.confirmed_p < LEAK_P, peak.is_beyond and peak.p_value < PASS_P
    if fails:
        return "leakage"
    return "inconclusive" if is_unclear or blockers else "no-leakage"


def without_pass(verdict: Verdict) -> Verdict:
    """Returns what a verdict becomes when a blocker is found after it was decided."""
    return worst([verdict, "inconclusive"])


def peak_of(
    result: TTestResult,
    order: int,
    tests: int | None = None,
    among: NDArray[np.bool_] | None = None,
    inflation: float = 1,
    first_sample: int = 0,
) -> Peak:
    """Of the samples `among` those of a result, which may be a part of so many `tests`.

    `inflation` is the factor by which the variance of t is known to be too large.
    """
    confirmed, cautious, plain = (
        np.where(True if among is None else among, np.abs(t[order - 1]), 0) / math.sqrt(inflation)
        for t in (result.confirmed_t, result.cautious_t, result.t)
    )
    lowest, dof = lowest_possible_p(*result.counts), result.degrees_of_freedom[order - 1]
    confirmed_p, p_value = (
        corrected_p(max(smallest_tail(t, dof), lowest), tests or result.t.size)
        for t in (confirmed, cautious)
    )
    abs_t = float(plain.max())
    return Peak(confirmed_p, p_value, abs_t, abs_t > THRESHOLD, first_sample + int(plain.argmax()))


def judge(
    order: int,
    result: TTestResult,
    halves: Sequence[TTestResult],
    threshold: float | None,
    may_pass: bool,
) -> OrderVerdict:
    """`halves` are the tests of the first and the second half of the traces, or empty."""
    judged = judge_order(order, result, in_both_halves(result, halves), threshold)
    return judged if may_pass else replace(judged, verdict=without_pass(judged.verdict))


def judge_order(
    order: int, result: TTestResult, repeated: NDArray[np.bool_], threshold: float | None
) -> OrderVerdict:
    """Judges one order of a t-test. `repeated` is what `in_both_halves` gives."""
    t, peak, twice = result.t[order - 1], peak_of(result, order), repeated[order - 1]
    repeated_at = int(twice.argmax()) if threshold is None and twice.any() else None
    verdict = decide(peak, threshold) if repeated_at is None else "leakage"
    max_t = float(t[np.abs(t).argmax()])
    return OrderVerdict(order, verdict, max_t, peak, result.t.size, threshold, repeated_at)


def worst(verdicts: Sequence[Verdict]) -> Verdict:
    return min(verdicts, key=("leakage", "inconclusive", "no-leakage").index)


def smallest_effect(result: TTestResult, threshold: float | None) -> float:
    """The difference of means, in standard deviations, that 95 % of such runs would not pass."""
    if threshold is None:
        single = uncorrected_p(PASS_P, result.t.size)
        threshold = max(THRESHOLD, -NormalDist().inv_cdf(single / 2))
    fixed, random = result.counts
    return (threshold + NormalDist().inv_cdf(DETECTION_RATE)) * math.sqrt(1 / fixed + 1 / random)


def in_both_halves(result: TTestResult, halves: Sequence[TTestResult]) -> NDArray[np.bool_]:
    """Orders x samples: where both are beyond the threshold, with one sign."""
    if len(halves) < 2 or min(result.counts) < MIN_TRACES:
        return np.zeros(result.t.shape, np.bool_)
    t = np.array([half.confirmed_t for half in halves])
    return np.asarray((t > THRESHOLD).all(axis=0) | (t < -THRESHOLD).all(axis=0))


def p_in_words(p_value: float) -> str:
    """Returns it with two digits, as far down as it can be trusted."""
    return "below 1e-15" if p_value < 1e-15 else f"{p_value:.2g}"


def corrected_p(single: float, tests: int) -> float:
    """Returns the probability that any of so many independent tests has so low a p-value."""
    return -math.expm1(tests * math.log1p(-single)) if single < 1 else 1.0


def uncorrected_p(among: float, tests: int) -> float:
    """The inverse of `corrected_p`."""
    return -math.expm1(math.log1p(-among) / tests)


def lowest_possible_p(fixed: int, random: int) -> float:
    """No outcome is rarer than one particular way of dealing the traces into two classes."""
    ways = math.lgamma(fixed + random + 1) - math.lgamma(fixed + 1) - math.lgamma(random + 1)
    return 2 * math.exp(-ways)


def judge_control(traces: ArrayLike, labels: ArrayLike) -> OrderVerdict:
    """It holds if the verdict is leakage."""
    test = TTest()
    test.update(traces, labels)
    return judge(1, test.result(), [], None, may_pass=False)


def smallest_tail(abs_t: Floats, dof: Floats) -> float:
    """Returns the least `tail` of all those pairs, and computes only the few that could be it."""
    peak = abs_t.argmax()
    at_peak = tail(float(abs_t[peak]), float(dof[peak]))
    if not 0 < at_peak / 2 < 0.5:
        return at_peak
    # A lower |t| needs a higher dof to do better, and no tail is thinner than the normal one.
    rivals = (dof > dof[peak]) & (abs_t >= -NormalDist().inv_cdf(at_peak / 2))
    falling = np.argsort(-abs_t[rivals])
    abs_t, dof = abs_t[rivals][falling], dof[rivals][falling]
    unbeaten = np.diff(np.maximum.accumulate(dof), prepend=0) > 0
    return min([at_peak, *map(tail, abs_t[unbeaten].tolist(), dof[unbeaten].tolist())])


def tail(abs_t: float, dof: float) -> float:
    """Returns Student's two-sided p-value."""
    # Even on a thread, loading scipy makes the test of a large file a tenth slower. So with many
    # traces, t is turned into a normal deviate by the first terms of its expansion.
    if dof >= _NEARLY_NORMAL:
        square = (dof - 0.5) * math.log1p(abs_t * abs_t / dof)
        return math.erfc(math.sqrt(square / 2) * (1 + (square + 3) / (48 * (dof - 0.5) ** 2)))
    from scipy import special

    return float(2 * special.stdtr(dof, -abs_t))


def preload_tail(traces: int) -> None:
    """Starts to load scipy on a thread, if `tail` will probably need it for so many traces."""
    if traces < 2 * _NEARLY_NORMAL:
        threading.Thread(target=importlib.import_module, args=["scipy.special"]).start()
