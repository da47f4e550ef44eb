"""A second look at a verdict on measured traces, which are seldom as a test assumes.

Odd traces and a moving level hide a leak. Blank traces, repeats and classes in blocks feign one.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fobos.analysis import verdict as rules
from fobos.analysis.arrays import Floats
from fobos.analysis.preprocessing.jitter import SHIFTS, smeared_share
from fobos.analysis.runs.quality import TOLERATED, beyond_drift, neighbours
from fobos.analysis.runs.reading import MOST_NAMED, TraceQuality, blank_rows, stripes_of
from fobos.analysis.runs.robust import STRATUM, Baseline, Residuals, residuals
from fobos.analysis.ttest import TTest, TTestResult, result_of
from fobos.analysis.verdict import Peak, Verdict, corrected_p, tail
from fobos.store.rows import BATCH_ROWS
from fobos.store.run import Run
from fobos.util.parallel import map_on_threads
from fobos.util.progress import progress

Batches = Iterator[tuple[NDArray[Any], NDArray[Any]]]
"""Of traces and their labels."""
TraceSelection = Literal["recorded", "residuals", "neighbours"]
Retest = Callable[[Callable[[slice], Batches], float], Peak | None]
"""Gives a test's peak, from the batches of any stretch of samples and the repeats' inflation."""

_BATCH_VALUES, _JOB_VALUES = 1 << 23, 1 << 17  # a job's arrays fit the cache
_RESTLESS = 0.25  # the correlation of neighbours' residuals
_TAIL = 3  # deviations; higher orders weigh the tails so heavily that residuals are cut there
_MOST_SWINGS = 2048  # strata whose signal is compared
_FAINT = 0.3  # of the swing of the other traces
_MOST_LOST = 0.2  # of the traces
_INFLATED = 1.05  # a sample's deviation, over that of its residuals
_ONE_SIDED = 1e-4  # the p-value below which odd traces lie mostly in one class
_MOST_STRETCHES = 50
_RESIDUALS = "With odd traces, spikes and changes of level taken out"


@dataclass
class _Robust:
    """What the t-test of the residuals found."""

    peaks: dict[int, Peak] = field(default_factory=dict)
    """By order, over all samples."""
    hidden: dict[int, Peak] = field(default_factory=dict)
    """The same, over the samples where something disturbed the plain test."""
    alone: dict[Peak, str] = field(default_factory=dict)
    """For each peak that is one run's own, the words that name that run."""
    odd: set[int] = field(default_factory=set)
    moves: bool = False
    lost_share: float = 0
    one_sided: bool = False
    """Whether the odd traces lie mostly in one class. `lost_one_sided` counts only lost ones."""
    lost_one_sided: bool = False
    faint: tuple[float, int] | None = None
    """The share of the traces that lack the others' signal, and the first of them."""
    restless: int | None = None
    """A sample whose level moves too quickly to be taken out."""


class Review:
    """Each further pass over the traces is made only if a verdict turns on it."""

    def __init__(
        self,
        runs: Sequence[Run],
        quality: TraceQuality,
        result: TTestResult,
        threshold: float | None,
    ) -> None:
        self._runs, self._quality, self._result = runs, quality, result
        self._threshold, self._starts = threshold, np.cumsum([0, *map(len, runs)])
        self._is_retested = False

    @property
    def in_blocks(self) -> bool:
        return self._quality.in_blocks

    def of_order(self, order: int, verdict: Verdict) -> tuple[Verdict, str]:
        """The t-test's verdict after the review, and a sentence on anything that it found."""

        def peak(selection: TraceSelection) -> Peak | None:
            if selection == "recorded":
                return rules.peak_of(self._result, order, inflation=self._quality.repeats.inflation)
            if selection == "neighbours":
                return self._neighbours.get(order)
            return (self._robust.peaks if verdict == "leakage" else self._robust.hidden).get(order)

        if order > 1:
            return self._reviewed(verdict, peak)
        # A few odd traces that move the mean of a class widen its spread far more.
        at = np.abs(self._result.t[0]).argmax()
        (narrow, wide), means = sorted(self._result.deviations[:, at]), self._result.means[:, at]
        is_broad = np.hypot(narrow, 2 * (means[0] - means[1])) > wide
        return self._reviewed(verdict, peak, self._stands_out, bool(is_broad))

    def of_test(self, retest: Retest, verdict: Verdict) -> tuple[Verdict, str]:
        """As `of_order`, for another statistic."""

        def peak(selection: TraceSelection) -> Peak | None:
            if selection == "residuals" and verdict != "leakage" and not self._is_disturbed():
                return None
            return retest(
                functools.partial(self._batches, selection), self._quality.repeats.inflation
            )

        return self._reviewed(verdict, peak)

    def _reviewed(
        self,
        verdict: Verdict,
        peak: Callable[[TraceSelection], Peak | None],
        stands_out: Callable[[], bool] = lambda: False,
        is_broad: bool = False,
    ) -> tuple[Verdict, str]:
        """`is_broad` says that the peak cannot be the work of a few traces."""

        def leaks(selection: TraceSelection) -> bool:
            found = peak(selection)
            return found is not None and rules.decide(found, self._threshold) == "leakage"

        if verdict == "leakage":
            if self.in_blocks:
                if leaks("neighbours") or stands_out():
                    return verdict, ""
                return "inconclusive", "But drift or a change of set-up could give such a peak."
            may_be_few = self._quality.blank or (self._quality.is_unsteady and not is_broad)
            if may_be_few and self._has_one_sided_faults() and not leaks("residuals"):
                return (
                    "inconclusive",
                    "But without the blank and odd traces, there is no such peak.",
                )
            if self._quality.repeats.inflation > 1.01 and not leaks("recorded"):
                return "inconclusive", "But the repeated traces could give such a peak."
        elif self._quality.is_unsteady and not self.in_blocks and (found := peak("residuals")):
            hidden = rules.decide(found, self._threshold)
            if hidden != "no-leakage":
                odds = rules.p_in_words(found.p_value)
                text = found.text + self._robust.alone.get(found, "")
                decides = " That is leakage." * (hidden == "leakage")
                return hidden, f"{_RESIDUALS}, {text}; the chance of that is {odds}.{decides}"
        return verdict, ""

    def blockers(self) -> list[str]:
        """What rules out a pass."""
        repeats, found = self._quality.repeats, []
        if (share := repeats.crossed_share) > TOLERATED:
            found.append(f"{share:.0%} of the traces are repeats of ones in the other class.")
        if smeared := max(map(smeared_share, self._runs)):
            found.append(
                f"The traces are not aligned. Their jitter removes {smeared:.0%} of the variance "
                "of the mean trace, and could hide a leak. Test them with --align."
            )
        if not self._quality.is_unsteady or min(self._result.counts) < rules.MIN_TRACES:
            return found
        if self._robust.lost_share > _MOST_LOST:
            found.append(
                f"{self._robust.lost_share:.0%} of the traces are unlike their neighbours, too "
                "many to be outliers. Try --align, or mend the set-up and capture again."
            )
        if faint := self._robust.faint:
            run = int(np.searchsorted(self._starts, faint[1], "right")) - 1
            first = self._runs[run].row_numbers[faint[1] - int(self._starts[run])]
            found.append(
                f"{faint[0]:.0%} of the traces lack the signal that the others have, from about "
                f"trace {first} of {self._runs[run].path.name}. Check the trigger and the probe."
            )
        if self._robust.one_sided:
            found.append("The odd traces lie mostly in one class, so they may be the leak.")
        if self._robust.restless is not None:
            found.append(
                f"At sample {self._robust.restless}, the level moves so quickly from trace to "
                "trace that it could hide a leak. Try --high-pass, or mend the set-up."
            )
        if self.in_blocks and self._robust.hidden:
            found.append("With the classes in blocks, odd traces or drift could hide a leak.")
        return found

    def remarks(self) -> list[str]:
        """What was found, whatever it did to the verdict."""
        quality, lines = self._quality, []
        if quality.blank:
            lines.append(f"Blank traces {self._named(quality.blank)}. --traces leaves them out.")
        if len(quality.repeats.traces):
            lines.append(f"Repeats of earlier traces {self._named(quality.repeats.traces)}.")
        if self._is_retested and (odd := self._robust.odd.difference(quality.blank)):
            lines.append(self._odd_in_words(sorted(odd)))
        if self._is_retested and self._robust.moves:
            lines.append("The level or the noise is not the same in all traces.")
        if self.in_blocks:
            lines.append(
                "The classes are not interleaved: they come in blocks, so a drift between those "
                "looks like a leak. Record the classes in random order."
            )
        return lines

    def _odd_in_words(self, odd: list[int]) -> str:
        """Many scattered ones have a common cause, which a list of their numbers would bury."""
        total, stretches = self._starts[-1], 1 + np.count_nonzero(np.diff(odd) > 1)
        is_all_over = stretches > _MOST_STRETCHES or len(odd) > (1 - TOLERATED) * total
        if not is_all_over or len(odd) < min(TOLERATED * total, MOST_NAMED):
            return f"Odd traces, far from the usual one {self._named(odd)}."
        is_aligned = all(SHIFTS in run.columns for run in self._runs)
        advice = " Jitter does that, and can hide a leak, so try --align." * (not is_aligned)
        count = f"{'Over ' * (len(odd) >= MOST_NAMED)}{len(odd):,} of {total:,} traces"
        return f"{count} are far from the usual one at some sample.{advice}"

    def _named(self, traces: Sequence[int] | NDArray[np.int64]) -> str:
        """By their numbers in the recording."""
        traces, places = np.asarray(traces), []
        for run, first in zip(self._runs, self._starts, strict=False):
            if len(rows := traces[(traces >= first) & (traces < first + len(run))] - first):
                name = f" of {run.path.name}" if len(self._runs) > 1 else ""
                places.append(in_stretches(run.row_numbers[rows]) + name)
        return f"({'over ' * (len(traces) >= MOST_NAMED)}{len(traces):,}): {'; '.join(places)}"

    def _has_one_sided_faults(self) -> bool:
        return bool(self._quality.blank) or self._robust.lost_one_sided

    def _is_disturbed(self) -> bool:
        return self._quality.is_unsteady and bool(self._robust.hidden or self._robust.odd)

    @functools.cached_property
    def _robust(self) -> _Robust:
        self._is_retested, found = True, _Robust()
        for stripe in stripes_of(self._runs[0].samples):
            self._test_residuals(stripe, found)
        return found

    def _test_residuals(self, stripe: slice, found: _Robust) -> None:
        orders, inflation = len(self._result.t), self._quality.repeats.inflation
        first, higher = TTest(), TTest(orders)
        table = np.zeros((3, 2), np.int64)  # usual, spiked and lost traces x classes
        spiked = np.zeros(stripe.stop - stripe.start, np.bool_)
        weights, carried = np.zeros((2, len(spiked)))
        swings, apart = [], STRATUM * (1 + int(self._starts[-1]) // (STRATUM * _MOST_SWINGS))
        for run, parts in itertools.groupby(self._residuals(stripe), key=lambda one: one[0]):
            own_first, own_higher = TTest(), TTest(orders)
            for _, traces, labels, baseline, part in parts:
                values, own = part.kept(labels)
                own_first.update(values, own)
                if orders > 1:
                    own_higher.update(values.clip(-_TAIL, _TAIL, out=values), own)
                np.add.at(table, (np.maximum(2 * part.lost, part.spiked), labels), 1)
                spiked |= part.spiked_samples
                carried += part.carried
                weights += part.weight / baseline.noise
                some, swing = traces[::apart], part.swing[::apart]
                swings.append(np.array([some, swing * baseline.noise.mean(), swing]))
                if len(found.odd) < MOST_NAMED:
                    found.odd.update(traces[part.lost | part.away].tolist())
            if len(self._runs) > 1:
                self._test_alone(run, stripe, [own_first, *[own_higher] * (orders - 1)], found)
            first.merge(own_first)
            higher.merge(own_higher)
        if swings and not found.faint:
            found.faint = _faint(*np.hstack(swings))
        if not (cleaned := result_of(first)):
            return

        # Taking out the level of a stratum takes that share of the noise with it.
        left = _pooled(cleaned.deviations, cleaned.counts) * (1 + 0.5 / STRATUM)
        plain = _pooled(self._result.deviations[:, stripe], self._result.counts)
        plain *= weights / table.sum()
        inflated = plain > _INFLATED * left
        if (restless := carried > _RESTLESS * table.sum() * left**2).any():
            found.restless = stripe.start + int(restless.argmax())
        moves = plain > (_INFLATED + _by_chance(table.sum(), self._result.t.size)) * left
        found.moves |= bool(moves.any()) and not table[1:].any() and not self._quality.blank
        found.lost_share = max(found.lost_share, table[2].sum() / table.sum())
        found.one_sided |= _is_one_sided(table[0], table[1] + table[2])
        found.lost_one_sided |= _is_one_sided(table[0] + table[1], table[2])
        results = [cleaned, *[higher.result()] * (orders - 1)] if orders > 1 else [cleaned]
        for order, result in enumerate(results, start=1):
            disturbed = inflated | (order > 1) & (spiked | table[2].any())
            for peaks, among in (found.peaks, None), (found.hidden, disturbed):
                if among is None or among.any():
                    tests = self._result.t.size
                    peak = rules.peak_of(result, order, tests, among, inflation, stripe.start)
                    peaks[order] = min(peak, peaks.get(order, peak))

    def _test_alone(self, run: int, stripe: slice, tests: list[TTest], found: _Robust) -> None:
        """Runs without a leak would thin out that of one. `tests` has the test of each order."""
        count, inflation = len(self._runs) * self._result.t.size, self._quality.repeats.inflation
        for order, test in enumerate(tests, start=1):
            if min(test.counts) >= rules.MIN_TRACES:
                peak = rules.peak_of(test.result(), order, count, None, inflation, stripe.start)
                if rules.decide(peak, self._threshold) == "leakage":
                    found.alone[peak] = f" of {self._runs[run].path.name} alone"
                    found.hidden[order] = min(peak, found.hidden.get(order, peak))

    @functools.cached_property
    def _neighbours(self) -> dict[int, Peak]:
        peaks: dict[int, Peak] = {}
        for stripe in stripes_of(self._runs[0].samples):
            test = TTest(len(self._result.t))
            for traces, labels in self._batches("neighbours", stripe):
                test.update(traces, labels)
            if not (found := result_of(test)):
                break
            for order in range(1, test.order + 1):
                inflation = self._quality.repeats.inflation
                peak = rules.peak_of(
                    found, order, self._result.t.size, None, inflation, stripe.start
                )
                peaks[order] = min(peak, peaks.get(order, peak))
        return peaks

    def _stands_out(self) -> bool:
        """Whether the means of the blocks differ at some sample in a way that drift does not."""
        counts = self._quality.live_counts
        if min(counts) < 2:
            return False
        stripes = stripes_of(self._runs[0].samples)
        t = max(beyond_drift(self._batches("recorded", one), counts).max() for one in stripes)
        t /= self._quality.repeats.inflation**0.5
        p_value = corrected_p(tail(t, sum(counts) - 2), self._result.t.size)
        peak = Peak(p_value, p_value, t, t > rules.THRESHOLD)
        return rules.decide(peak, self._threshold) == "leakage"

    def _batches(self, selection: TraceSelection, samples: slice) -> Batches:
        """Without the blank traces."""
        if selection == "residuals":
            for *_, labels, _, part in self._residuals(samples):
                values, own = part.kept(labels)
                yield values.clip(-_TAIL, _TAIL, out=values), own
            return
        for _, _, traces, labels in self._live(samples):
            chosen = neighbours(labels) if selection == "neighbours" else slice(None)
            yield traces[chosen], labels[chosen]

    def _residuals(
        self, samples: slice
    ) -> Iterator[tuple[int, NDArray[np.int64], NDArray[Any], Baseline, Residuals]]:
        """With the run, the numbers of the traces and their labels."""
        step = STRATUM * max(1, _JOB_VALUES // (STRATUM * (samples.stop - samples.start)))
        baselines = functools.cache(lambda run: Baseline.of(self._runs[run].traces, samples, True))
        for run, numbers, traces, labels in self._live(samples):
            whole = len(traces) - len(traces) % STRATUM
            jobs = filter(len, np.split(traces, [*range(step, whole, step), whole]))
            parts = map_on_threads(functools.partial(residuals, baseline=baselines(run)), jobs)
            yield run, numbers, labels, baselines(run), Residuals.joined(parts)

    def _live(
        self, samples: slice
    ) -> Iterator[tuple[int, NDArray[np.int64], NDArray[Any], NDArray[Any]]]:
        """The run, and the numbers, samples and labels of some of its traces that are not blank."""
        fitting = min(_BATCH_VALUES // (samples.stop - samples.start), BATCH_ROWS)
        step = STRATUM * max(1, fitting // STRATUM)
        with progress("Second look", int(self._starts[-1])) as reached:
            for index, (run, first) in enumerate(zip(self._runs, self._starts, strict=False)):
                for top in range(0, len(run), step):
                    rows = range(top, min(top + step, len(run)))
                    traces = run.traces.borrow(rows, samples)
                    labels = run.columns["labels"][rows.start : rows.stop]
                    numbers = np.arange(rows.start, rows.stop) + first
                    if self._quality.blank:
                        live = ~blank_rows(run.traces, rows, traces)
                        numbers, traces, labels = numbers[live], traces[live], labels[live]
                    if len(traces):
                        yield index, numbers, traces, labels
                    reached(int(first) + rows.stop)


def in_stretches(numbers: NDArray[np.int64]) -> str:
    """Rising numbers of traces, as in "3, 10 to 19"."""
    firsts = np.flatnonzero(np.diff(numbers, prepend=numbers[0] - 2) > 1)
    lasts = np.append(firsts[1:], len(numbers)) - 1
    stretches = zip(numbers[firsts[:_MOST_STRETCHES]], numbers[lasts], strict=False)
    names = [f"{first} to {last}" if first < last else str(first) for first, last in stretches]
    return ", ".join(names) + " and more" * (len(firsts) > len(names))


def _faint(firsts: Floats, swings: Floats, over_noise: Floats) -> tuple[float, int] | None:
    """Each has a value for some strata. A burst of missed triggers looks like another level."""
    full = np.argsort(swings)[int((1 - TOLERATED) * len(swings))]
    faint = swings < _FAINT * swings[full]
    if over_noise[full] > 1 and faint.mean() > TOLERATED:
        return float(faint.mean()), int(firsts[faint][0])
    return None


def _by_chance(traces: int, tests: int) -> float:
    """The share by which the strata's levels may shrink steady noise at one of so many samples."""
    rarity = math.log(100 * tests)  # Laurent and Massart's bound on chi-squared
    return (math.sqrt(rarity * traces / STRATUM) + rarity) / traces


def _pooled(deviations: NDArray[np.float64], counts: tuple[int, int]) -> NDArray[np.float64]:
    shares = np.sqrt(np.array(counts) / sum(counts))
    return np.asarray(np.hypot(*(deviations * shares[:, None])))


def _is_one_sided(usual: NDArray[np.int64], odd: NDArray[np.int64]) -> bool:
    """Each has the traces of the two classes."""
    if odd.sum() < 2:
        return False
    from scipy import stats  # slow to load

    return bool(stats.fisher_exact([usual, odd]).pvalue < _ONE_SIDED)
