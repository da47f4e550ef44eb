"""Every stretch of a test's curve that leaks or may leak, as tables for a report."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fobos.analysis import verdict as rules
from fobos.analysis.verdict import P_LIMIT, PASS_P, THRESHOLD, OrderVerdict, Peak, Verdict
from fobos.report import places
from fobos.report.text import one_line

if TYPE_CHECKING:
    from fobos.analysis.arrays import Floats
    from fobos.analysis.runs.bivariate import BivariateJudgement
    from fobos.analysis.runs.chi_squared import ChiSquaredJudgement
    from fobos.analysis.runs.ttest import Assessment
    from fobos.analysis.ttest import TTestResult
    from fobos.nettest.result import NetFindings
    from fobos.store.info import CampaignInfo, RunInfo

MOST_STRETCHES = 100  # in one table


class Stretch(NamedTuple):
    """Samples or cycles. The first and the last are beyond the limit."""

    first: int
    last: int
    beyond: int
    """How many of them are."""
    peak: int

    @property
    def window(self) -> slice:
        return slice(self.first, self.last + 1)


class Row(NamedTuple):
    """A stretch in a table, with its cells by column."""

    stretch: Stretch
    verdict: Verdict
    """If its peak were the highest of the test."""
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    """The stretches of one curve."""

    condition: str
    """Such as "At order 1, |t| is beyond 4.5"."""
    figure: str | None
    """The name of the figure that has the curve, if the report has it."""
    rows: list[Row]
    gap: int
    """The most samples in a row, within any stretch, that are not beyond the limit."""
    unlisted: int
    """The samples beyond the limit that are in no stretch, since chance explains them."""
    unit: str


def find(heights: Floats, limit: float, notable: float, gap: int) -> list[Stretch]:
    """Returns the stretches above `limit` whose peak is at least `notable`.

    A stretch goes on over `gap` samples that are not above the limit, or over as many more as keep
    the number of stretches within MOST_STRETCHES.
    """
    beyond = np.flatnonzero(heights > limit)
    if not beyond.size:
        return []
    starts = np.flatnonzero(np.diff(beyond, prepend=-np.inf) > gap + 1)
    ends = np.append(starts[1:], len(beyond)) - 1
    kept = np.maximum.reduceat(heights[beyond], starts) >= notable
    starts, ends = starts[kept], ends[kept]
    if len(starts) > MOST_STRETCHES:
        gaps = beyond[starts[1:]] - beyond[ends[:-1]]
        apart = gaps > np.sort(gaps)[-MOST_STRETCHES]
        starts, ends = starts[np.append(True, apart)], ends[np.append(apart, True)]
    groups = (beyond[start : end + 1] for start, end in zip(starts, ends, strict=True))
    return [
        Stretch(int(own[0]), int(own[-1]), len(own), int(own[heights[own].argmax()]))
        for own in groups
    ]


def of_ttest(test: Assessment, has_figures: bool = True) -> list[Table]:
    """Returns a table for each order that has a stretch."""
    if (result := test.result) is None:
        return []
    info, (limit, notable) = test.runs[0].info, _t_limits(test.threshold, result)

    def tables(order: OrderVerdict) -> list[Table]:
        t = result.t[order.order - 1]

        def row(one: Stretch) -> Row:
            peak = _peak_within(result, order.order, one.window)
            return _row(info, one, peak, order, {"Peak t": f"{t[one.peak]:.2f}", "At": one.peak})

        condition = f"At order {order.order}, |t| is beyond {limit:g}"
        figure = f"t-order-{order.order}" if has_figures else None
        return _tables(condition, figure, np.abs(t), (limit, notable, _a_cycle(info)), row)

    return [table for order in test.orders for table in tables(order)]


def of_pairs(test: BivariateJudgement) -> list[Table]:
    """A sample counts if any of its pairs does. The first-order t-test's table follows."""
    info, t, pairs = test.first_order.runs[0].info, test.result.t, test.result.pairs
    limit, notable = _t_limits(test.first_order.threshold, pairs)

    def row(one: Stretch) -> Row:
        partner = int(np.abs(t[one.peak]).argmax())
        first, second = sorted([one.peak, partner])
        index = first * len(t) - first * (first + 1) // 2 + second  # in the upper triangle
        facts = {"Peak t": f"{t[first, second]:.2f}", "At": f"{one.peak} with {partner}"}
        return _row(
            info, one, _peak_within(pairs, 1, slice(index, index + 1)), test.products, facts
        )

    condition = f"Paired with some sample, |t| is beyond {limit:g}"
    own = _tables(condition, None, np.abs(t).max(axis=1), (limit, notable, _a_cycle(info)), row)
    return own + of_ttest(test.first_order, has_figures=False)


def of_chi_squared(test: ChiSquaredJudgement) -> list[Table]:
    """The first-order t-test's table follows."""
    info, p = test.first_order.runs[0].info, test.result.p

    def row(one: Stretch) -> Row:
        facts = {"Lowest p": rules.p_in_words(p[one.peak]), "At": one.peak}
        return _row(
            info, one, test.peak_within(one.window), OrderVerdict(1, test.own_verdict), facts
        )

    heights = -p
    heights[test.sample] = np.nextafter(heights[test.sample], 1)  # it wins where p underflows
    limits = -P_LIMIT, -rules.uncorrected_p(PASS_P, len(p)), _a_cycle(info)
    own = _tables(f"The chi-squared test's p is below {P_LIMIT}", "p", heights, limits, row)
    return own + of_ttest(test.first_order, has_figures=False)


def of_nets(findings: NetFindings) -> list[Table]:
    """Returns a table of the cycles in which some net leaks, if there are any."""
    highest, limit = findings.peaks.max(axis=0).astype(np.float64), findings.threshold

    def row(one: Stretch) -> Row:
        cells = _in_cycles(findings.campaign, one.first, one.last) | {
            "Beyond": f"{one.beyond:,}",
            "Highest score": f"{highest[one.peak]:.2f}",
            "At": str(one.peak),
            "Instance": one_line(findings.instances[int(findings.peaks[:, one.peak].argmax())]),
        }
        return Row(one, "leakage", cells)

    condition = f"Some net's score is beyond {limit:.2f}"
    return _tables(condition, "map", highest, (limit, limit, 1), row, "cycle")


def in_words(test: Assessment) -> list[str]:
    """Returns a sentence for each order with stretches that leak, for a page without tables."""
    lines = []
    for table in of_ttest(test):
        if leaking := [row.cells["Samples"] for row in table.rows if row.verdict == "leakage"]:
            lines.append(f"{table.condition}. These samples leak: {', '.join(leaking)}.")
    return lines


def _t_limits(threshold: float | None, result: TTestResult) -> tuple[float, float]:
    """Returns the limit of |t|, and a height below which any peak passes by itself."""
    if threshold:
        return threshold, threshold
    # No tail of Student's is thinner than the normal one.
    return THRESHOLD, -NormalDist().inv_cdf(rules.uncorrected_p(PASS_P, result.t.size) / 2)


def _tables(
    condition: str,
    figure: str | None,
    heights: Floats,
    limits: tuple[float, float, int],
    row: Callable[[Stretch], Row],
    unit: str = "sample",
) -> list[Table]:
    """`limits` are as for `find`. Returns no table if chance explains every stretch."""
    rows = [one for one in map(row, find(heights, *limits)) if one.verdict != "no-leakage"]
    if not rows:
        return []
    is_beyond = heights > limits[0]
    steps = (np.diff(np.flatnonzero(is_beyond[one.stretch.window])) for one in rows)
    gap = max(int(own.max(initial=1)) for own in steps) - 1
    unlisted = int(is_beyond.sum()) - sum(one.stretch.beyond for one in rows)
    return [Table(condition, figure, rows, gap, unlisted, unit)]


def _a_cycle(info: RunInfo) -> int:
    """In samples. A leak rises and falls with the clock, and is one stretch all the same."""
    return max(1, round(info.samples_per_cycle or 1))


def _peak_within(result: TTestResult, order: int, window: slice) -> Peak:
    """Its p-values allow for all tests of the result."""
    names = "t", "degrees_of_freedom", "cautious_t", "confirmed_t"
    part = replace(result, **{name: getattr(result, name)[:, window] for name in names})
    return rules.peak_of(part, order, tests=result.t.size)


def _row(
    info: RunInfo, one: Stretch, peak: Peak, whole: OrderVerdict, facts: Mapping[str, object]
) -> Row:
    """`whole` is the verdict on all samples."""
    repeated = whole.repeated_at if isinstance(whole.repeated_at, tuple) else [whole.repeated_at]
    verdict = rules.decide(peak, whole.threshold)
    if any(isinstance(sample, int) and one.first <= sample <= one.last for sample in repeated):
        verdict = "leakage"
    if verdict == "leakage" and whole.verdict != "leakage":  # a second look withdrew it
        verdict = "inconclusive"
    cells = {"Samples": _span(one.first, one.last)}
    if places.is_renumbered(info):
        cells["Recorded"] = _span(info.recorded_sample(one.first), info.recorded_sample(one.last))
    if info.samples_per_cycle:
        cells |= _in_cycles(info.campaign, info.cycle_of(one.first), info.cycle_of(one.last))
    cells |= {"Beyond": f"{one.beyond:,}"} | {name: str(fact) for name, fact in facts.items()}
    return Row(one, verdict, cells | {"P": rules.p_in_words(peak.p_value), "By itself": verdict})


def _in_cycles(campaign: CampaignInfo | None, first: int, last: int) -> dict[str, str]:
    cells = {"Cycles": _span(first, last)}
    if not campaign or not campaign.phases:
        return cells
    met = [one for one in campaign.phases if one.start <= last and first < one.stop]
    words = [one.label for one in met[-1:]]
    if len(met) > 1:
        is_same = met[0].operation == met[-1].operation
        words.insert(0, met[0].name if is_same else met[0].label)
    return cells | {"Phase": one_line(" to ".join(words))}


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first} to {last}"
