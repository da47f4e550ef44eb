"""The tables of a study."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath

from fobos.report.table import Cell, Table
from fobos.study import quantities as q
from fobos.study.outcome import Outcome
from fobos.study.quantities import Quantity, ours, published
from fobos.study.results import Results

_AREA = q.LUTS, q.FLIP_FLOPS, q.ARTIX_LUTS, q.ARTIX_FLIP_FLOPS, q.ECP5_LUTS, q.ECP5_FLIP_FLOPS
_SPEED = q.BLOCK, q.CYCLES, q.RATE, q.RANDOM, q.RDI, q.FMAX, q.THROUGHPUT, q.EFFICIENCY
_POWER = q.MEAN_POWER, q.PEAK_POWER, q.PEAK_EXCESS, q.ENERGY
_RANKED = q.LUTS, q.RATE, q.THROUGHPUT, q.EFFICIENCY, q.MEAN_POWER, q.ENERGY
_FACTORS = (
    "Each factor is how many times worse the protected core is than its unprotected one: "
    "protected / unprotected for area, power and energy, and the inverse for speed. "
    "The average is their arithmetic mean."
)

TABLE_NAMES = (
    *("verdicts", "findings", "area", "speed", "power", "ratios", "relative"),
    *("rankings", "ratio-rankings"),
    *("published-area", "published-speed", "published-power", "published-ratios", "correlations"),
)


def make_tables(results: Results) -> dict[str, Table]:
    """By file name. One that would be empty is left out."""
    outcomes = results.outcomes
    tables = [
        _verdicts(outcomes),
        _findings(outcomes),
        _figures("Area", outcomes, _AREA, _area_note(outcomes)),
        _figures("Speed and randomness", outcomes, _SPEED, _speed_note(outcomes)),
        _figures("Power and energy", outcomes, _POWER, _power_note(outcomes)),
        _ratios(results),
        _relative(results),
        _rankings(outcomes),
        _ratio_rankings(results),
        *(_beside_published(results) if results.plan.description.published else ()),
    ]
    filled = (table.without_gaps() for table in tables)
    return {
        name: _marked(table, results.plan.shortcuts)
        for name, table in zip(TABLE_NAMES, filled, strict=False)
        if table.rows
    }


def _marked(table: Table, shortcuts: Sequence[str]) -> Table:
    return replace(table, title=f"{table.title} (short form)") if shortcuts else table


def _verdicts(outcomes: Sequence[Outcome]) -> Table:
    rows: list[list[Cell]] = [
        [
            one.name,
            one.verdict,
            one.job.expected,
            one.ttest.fixed + one.ttest.random if one.ttest else None,
            one.max_t,
            one.ttest.verdict if one.ttest else None,
            one.nets.traces if one.nets else None,
            one.nets.verdict if one.nets else None,
            one.control.verdict if one.control else None,
            ", ".join(one.limits) or None,
        ]
        for one in outcomes
    ]
    tests = ["Traces", "Highest |t|", "t-test", "Per-net traces", "Per-net test", "Masks off"]
    return Table("Verdicts", ["Core", "Verdict", "Expected", *tests, "Limits of the pass"], rows)


def _findings(outcomes: Sequence[Outcome]) -> Table:
    rows: list[list[Cell]] = []
    for one in outcomes:
        for leak in one.nets.leaks[:1] if one.nets else ():
            statement = f"{PurePath(leak.file).name}:{leak.line}"
            when: list[Cell] = [leak.cycle, leak.phase]
            rows.append([one.name, statement, leak.net, leak.carrier, leak.t, *when])
    columns = ["Core", "Statement", "Net", "Carried by", "t", "Cycle", "Phase"]
    return Table("Where leaks begin", columns, rows, "The per-net test's likeliest cause.")


def _figures(
    title: str, outcomes: Sequence[Outcome], quantities: Sequence[Quantity], note: str
) -> Table:
    rows: list[list[Cell]] = [
        [one.name, *(ours(one).get(quantity.key) for quantity in quantities)] for one in outcomes
    ]
    return Table(title, ["Core", *(quantity.heading for quantity in quantities)], rows, note)


def _ratios(results: Results) -> Table:
    columns = {one.heading: q.factors(one, results.pairs, ours) for one in _RANKED}
    return _with_average("Cost of protection", results, columns, _FACTORS)


def _relative(results: Results) -> Table:
    name = results.plan.description.baseline
    rows: list[list[Cell]] = []
    for group in _groups(results.outcomes).values():
        bases = [ours(one) for one in group if name and name in (one.name, one.job.partner)]
        for one in group if bases else ():
            own, base = ours(one), bases[0]
            known = {key: own[key] / base[key] for key in own if base.get(key)}
            rows.append([one.name, *(known.get(quantity.key) for quantity in _RANKED)])
    note = f"Each figure over that of {name}, or for a protected core, of its protected form."
    columns = ["Core", *(quantity.heading for quantity in _RANKED)]
    return Table(f"Relative to {name}", columns, rows, note)


def _with_average(
    title: str, results: Results, columns: dict[str, list[float | None]], note: str
) -> Table:
    names = [protected.name for _, protected in results.pairs]
    rows: list[list[Cell]] = [list(row) for row in zip(names, *columns.values(), strict=True)]
    known = ([factor for factor in column if factor] for column in columns.values())
    rows.append(["Average", *(statistics.fmean(some) if some else None for some in known)])
    return Table(title, ["Core", *columns], rows, note)


def _rankings(outcomes: Sequence[Outcome]) -> Table:
    rows: list[list[Cell]] = []
    for group in _groups(outcomes).values():
        ranks = (
            _ranks([ours(one).get(quantity.key) for one in group], quantity.more_is_better)
            for quantity in _RANKED
        )
        rows += map(list, zip([one.name for one in group], *ranks, strict=True))
    note = "1 is best. Unprotected and protected cores are ranked apart."
    return Table("Rankings", ["Core", *(quantity.heading for quantity in _RANKED)], rows, note)


def _ratio_rankings(results: Results) -> Table:
    ranks = (_ranks(q.factors(quantity, results.pairs, ours), False) for quantity in _RANKED)
    names = [protected.name for _, protected in results.pairs]
    rows: list[list[Cell]] = [list(row) for row in zip(names, *ranks, strict=True)]
    columns = ["Core", *(quantity.heading for quantity in _RANKED)]
    return Table("Rankings by cost of protection", columns, rows, "1 has the smallest factor.")


def _ranks(values: Sequence[float | None], more_is_better: bool) -> list[int | None]:
    """Equal values share the better rank."""
    sign = -1 if more_is_better else 1
    known = sorted(sign * value for value in values if value is not None)
    return [None if value is None else 1 + known.index(sign * value) for value in values]


def _groups(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    return {
        name: [one for one in outcomes if one.job.core.is_masked == masked]
        for name, masked in (("unprotected cores", False), ("protected cores", True))
    }


def _beside_published(results: Results) -> list[Table]:
    publication = results.plan.description.published
    assert publication is not None
    note = f"Published figures are for {publication.device}, from {publication.source}"
    cited = [one for one in results.outcomes if published(one)]

    def theirs(quantity: Quantity) -> str:
        return f"{quantity.name}, published"

    def beside(title: str, *quantities: Quantity) -> Table:
        given = [one for one in quantities if any(one.key in published(core) for core in cited)]
        rows: list[list[Cell]] = [
            [core.name, *(side(core).get(one.key) for one in given for side in (ours, published))]
            for core in cited
        ]
        columns = [heading for one in given for heading in (one.heading, theirs(one))]
        return Table(f"{title} beside the published figures", ["Core", *columns], rows, note)

    ratios = {}
    for quantity in q.LUTS, q.THROUGHPUT, q.EFFICIENCY, q.MEAN_POWER, q.ENERGY:
        own, other = (q.factors(quantity, results.pairs, side) for side in (ours, published))
        # Both averages are over the same cores.
        both = [a and b for a, b in zip(own, other, strict=True)]
        for heading, factors in (quantity.heading, own), (theirs(quantity), other):
            ratios[heading] = [known and one for known, one in zip(both, factors, strict=True)]
    title = "Cost of protection beside the published figures"
    return [
        beside("Area and cycles", q.LUTS, q.CYCLES, q.RDI),
        beside("Speed", q.FMAX, q.THROUGHPUT, q.EFFICIENCY),
        beside("Power and energy", q.MEAN_POWER, q.PEAK_POWER, q.ENERGY),
        _with_average(title, results, ratios, note),
        _correlations(results),
    ]


def _correlations(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for name, quantity in ("Area", q.LUTS), ("Energy per bit", q.ENERGY):
        sides = ours, published
        series = {
            over: [[side(one).get(quantity.key) for one in group] for side in sides]
            for over, group in ({"all cores": results.outcomes} | _groups(results.outcomes)).items()
        }
        series["cost of protection"] = [q.factors(quantity, results.pairs, side) for side in sides]
        for over, (own, other) in series.items():
            rho, count = q.rank_correlation(own, other)
            rows += [] if rho is None else [[name, over, count, rho]]
    note = "1 means that our figures put the cores in the same order as the published ones."
    columns = ["Figure", "Over", "Cores", "Spearman's rho"]
    return Table("Rank correlation with the published figures", columns, rows, note)


def _distinct(outcomes: Sequence[Outcome], texts: Callable[[Outcome], Iterable[str]]) -> str:
    return " ".join(dict.fromkeys(text for one in outcomes for text in texts(one)))


def _area_note(outcomes: Sequence[Outcome]) -> str:
    tool = _distinct(outcomes, lambda one: [one.cost.devices["ecp5"].tool] if one.cost else [])
    return (
        f"From {tool}, with the masking kept intact and no block RAM or DSP. "
        "The core alone, without a source of randomness."
    )


def _speed_note(outcomes: Sequence[Outcome]) -> str:
    def method(one: Outcome) -> list[str]:
        if not (timing := one.cost and one.cost.devices["ecp5"].timing):
            return []
        seeds = len(timing.by_seed_mhz)
        return [f"MHz from {timing.tool} on an {timing.device}; placements tried: {seeds}."]

    simulated = "Cycles and random bits are simulated, for a long message."
    return f"{simulated} {_distinct(outcomes, method)}".strip()


def _power_note(outcomes: Sequence[Outcome]) -> str:
    return _distinct(outcomes, lambda one: [one.job.power_method] if one.power else [])
