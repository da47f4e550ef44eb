"""The tables that compare our cores with each other."""

import statistics
from collections.abc import Mapping, Sequence

from fobos.report.table import Cell, Table
from fobos.study import quantities as q
from fobos.study.quantities import ours
from fobos.study.results import Results

_COMPARED = q.LUTS, q.RATE, q.THROUGHPUT, q.EFFICIENCY, q.MEAN_POWER, q.ENERGY
_COLUMNS = ["Core", *(quantity.heading for quantity in _COMPARED)]
_FACTORS = (
    "Each factor is how many times worse the protected core is than its unprotected one: "
    "protected / unprotected for area, power and energy, and the inverse for speed. "
    "The average is their arithmetic mean."
)


def comparisons(results: Results) -> dict[str, Table]:
    names = [protected.name for _, protected in results.pairs]
    factors = {one.heading: q.factors(one, results.pairs, ours) for one in _COMPARED}
    ranks = _rows(names, [_ranks(column, False) for column in factors.values()])
    return {
        "ratios": with_average("Cost of protection", names, factors, _FACTORS),
        "relative": _relative(results),
        "rankings": _rankings(results),
        "ratio-rankings": Table(
            "Rankings by cost of protection", _COLUMNS, ranks, "1 has the smallest factor."
        ),
    }


def with_average(
    title: str, names: Sequence[str], columns: Mapping[str, Sequence[float | None]], note: str
) -> Table:
    known = ([factor for factor in column if factor] for column in columns.values())
    last: list[Cell] = ["Average", *(statistics.fmean(some) if some else None for some in known)]
    return Table(title, ["Core", *columns], [*_rows(names, [*columns.values()]), last], note)


def _relative(results: Results) -> Table:
    name = results.plan.description.baseline
    rows: list[list[Cell]] = []
    for group in results.groups.values():
        bases = [ours(one) for one in group if name and name in (one.name, one.job.partner)]
        for one in group if bases else ():
            own, base = ours(one), bases[0]
            known = {key: own[key] / base[key] for key in own if base.get(key)}
            rows.append([one.name, *(known.get(quantity.key) for quantity in _COMPARED)])
    note = f"Each figure over that of {name}, or for a protected core, of its protected form."
    return Table(f"Relative to {name}", _COLUMNS, rows, note)


def _rankings(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for group in results.groups.values():
        ranks = [
            _ranks([ours(one).get(quantity.key) for one in group], quantity.more_is_better)
            for quantity in _COMPARED
        ]
        rows += _rows([one.name for one in group], ranks)
    note = "1 is best. Unprotected and protected cores are ranked apart."
    return Table("Rankings", _COLUMNS, rows, note)


def _ranks(values: Sequence[float | None], more_is_better: bool) -> list[int | None]:
    """Equal values share the better rank."""
    sign = -1 if more_is_better else 1
    known = sorted(sign * value for value in values if value is not None)
    return [None if value is None else 1 + known.index(sign * value) for value in values]


def _rows(names: Sequence[str], columns: Sequence[Sequence[Cell]]) -> list[list[Cell]]:
    return [list(row) for row in zip(names, *columns, strict=True)]
