"""A study's tables: what was measured of each core, and then the comparisons."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from fobos.report.table import Cell, Table
from fobos.study import comparisons as q
from fobos.study.comparisons import Metric, comparisons, ours
from fobos.study.published import beside_published
from fobos.study.running import Outcome, Results

_AREA = q.LUTS, q.FLIP_FLOPS, q.ARTIX_LUTS, q.ARTIX_FLIP_FLOPS, q.ECP5_LUTS, q.ECP5_FLIP_FLOPS
_SPEED = q.BLOCK, q.CYCLES, q.RATE, q.RANDOM, q.MOST_RANDOM, q.FMAX, q.THROUGHPUT, q.EFFICIENCY
_POWER = q.MEAN_POWER, q.PEAK_POWER, q.PEAK_EXCESS, q.ENERGY
TABLE_NAMES = (
    *("verdicts", "probes", "findings", "area", "speed", "power", "ratios", "relative"),
    *("rankings", "ratio-rankings"),
    *("published-area", "published-speed", "published-power", "published-ratios", "correlations"),
    *("published-only", "programs", "published-programs"),
)
"""All that a report can have."""


def make_tables(results: Results) -> dict[str, Table]:
    """By file name. One that would be empty is left out."""
    outcomes = results.outcomes
    tables = {
        "verdicts": _verdicts(outcomes),
        "probes": _probes(outcomes),
        "findings": _findings(outcomes),
        "area": _figures("Area", outcomes, _AREA, _area_note(outcomes)),
        "speed": _figures("Speed and randomness", outcomes, _SPEED, _speed_note(outcomes)),
        "power": _figures("Power and energy", outcomes, _POWER, _power_note(outcomes)),
        **comparisons(results),
        **beside_published(results),
    }
    mark = " (short form)" if results.plan.shortcuts else ""
    return {
        name: replace(filled, title=table.title + mark)
        for name, table in tables.items()
        if (filled := table.without_gaps()).rows
    }


def _verdicts(outcomes: Sequence[Outcome]) -> Table:
    rows: list[list[Cell]] = [
        [
            one.name,
            one.verdict,
            one.job.expected,
            one.ttest.traces if one.ttest else None,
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


def _probes(outcomes: Sequence[Outcome]) -> Table:
    rows: list[list[Cell]] = []
    for one in outcomes:
        if one.nets and one.verdict == "no-leakage" and (total := sum(one.nets.probes.values())):
            counts = (one.nets.probes[kind] for kind in ("proved", "tested", "partly_tested"))
            rows.append([one.name, total, *(100 * count / total for count in counts)])
    columns = ["Core", "Probes", "Proved, %", "Tested, %", "Partly tested, %"]
    note = (
        "A partly tested probe sees too many signals for a test of their whole distribution, so "
        "a leak through a nonlinear relation of many of them could be missed."
    )
    return Table("How the probes of each pass were checked", columns, rows, note)


def _findings(outcomes: Sequence[Outcome]) -> Table:
    rows: list[list[Cell]] = []
    for one in outcomes:
        for leak in one.nets.leaks[:1] if one.nets else ():
            when: list[Cell] = [leak.strongest_cycle, leak.cycle, leak.phase]
            rows.append([one.name, leak.place, leak.net, leak.carrier, leak.t, *when])
    columns = ["Core", "Statement", "Net", "Carried by", "t", "Strongest cycle", "Cycle", "Phase"]
    note = (
        "The per-net test's likeliest cause, with its gravest carrier and that carrier's highest "
        "t. Cycle and phase are those in which the statement first leaks."
    )
    return Table("Where leaks begin", columns, rows, note)


def _figures(
    title: str, outcomes: Sequence[Outcome], quantities: Sequence[Metric], note: str
) -> Table:
    rows: list[list[Cell]] = [
        [one.name, *(ours(one).get(quantity.key) for quantity in quantities)] for one in outcomes
    ]
    return Table(title, ["Core", *(quantity.heading for quantity in quantities)], rows, note)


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
