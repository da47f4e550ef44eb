"""The renderer of a core's assessment, and the sentences that a study takes from it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from fobos.analysis.runs.ttest import Assessment
from fobos.analysis.verdict import Verdict, worst
from fobos.dut.waivers import waiver_for
from fobos.evaluation.baseline import Changes, EarlierLeak
from fobos.evaluation.combining import Evaluation
from fobos.evaluation.job import NET_TRACES
from fobos.nettest.leaks import Leak
from fobos.report import leaks, suite, wording
from fobos.report.coverage import coverage_in_words, gap_in_words
from fobos.report.text import one_line
from fobos.util.display import Description, pick, rendered

if TYPE_CHECKING:
    from fobos.evaluation.result import CoreAssessment

_NAMED_PLACES = 5
_LISTED_GAPS = 50


class Row(NamedTuple):
    """One test of an assessment."""

    test: str
    verdict: Verdict | None
    """What it means for the core, so that a control that leaks has passed. None if not run."""
    detail: str

    def cells(self) -> dict[str, str]:
        """By column, for the terminal and a notebook."""
        return {"Test": self.test, "Result": RESULTS[self.verdict], "On": self.detail}


def describe(result: "CoreAssessment") -> Description:
    """Returns what the terminal, a notebook and the report say about a core."""
    found = result.evaluation
    assert found.ttest is not None
    of_ttest = wording.describe_ttest(found.ttest)

    def details() -> dict[str, Any]:
        inherited = of_ttest.details()
        (facts,) = inherited["provenance"]
        facts = {name: text for name, text in facts.items() if name not in ("Run", "Created")}
        made = f"{result.created} by {result.software}"
        return {
            **inherited,
            **leaks.page_details(result.leaks, found.job.masks),
            "waived": result.waived,
            "scenario_rows": suite.table(result.scenarios),
            "provenance": [{"Assessed": made, "Command": one_line(result.command), **facts}],
            "result": result,
            "rows": rows(found),
            "results": RESULTS,
            "trusted": found.nets.trusted if found.nets else [],
            "gaps": [(gap, gap_in_words(gap)) for gap in result.uncovered[:_LISTED_GAPS]],
        }

    cones = "fobos.report.cone_figures:of_leaks"
    return replace(
        of_ttest,
        title=f"Assessment of {wording.subject(result.runs[0])}",
        verdict=result.verdict,
        reasons=explanation(found) + _changes(result.changes) + short_form(found),
        limits=_limits(found),
        table=[row.cells() for row in rows(found)],
        table_notes=leaks.table_notes(result.leaks),
        values={**of_ttest.values, **_values(result)},
        figures=lambda: of_ttest.figures() | rendered(cones, result.leaks),
        template="assess.html",
        details=details,
    )


RESULTS: dict[Verdict | None, str] = {
    "leakage": "leakage",
    "no-leakage": "passed",
    "inconclusive": "inconclusive",
    None: "not run",
}


def rows(found: Evaluation) -> list[Row]:
    """Returns the tests in the order in which a reader would ask about them."""
    ttest, nets, order = found.ttest, found.nets, found.job.order
    assert ttest is not None
    orders = "order 1" if order == 1 else f"orders 1 to {order}"
    counted = "" if found.waived_from is None else f", only before cycle {found.waived_from}"
    table = [
        Row("Power t-test", found.ttest_verdict, f"{ttest.traces:,} traces, {orders}{counted}")
    ]
    timing = ttest.timing.verdict
    if nets:
        count = sum(one.verdict is not None for one in nets.scenarios)
        scenarios = f"{count} scenario{'s' * (count != 1)}"
        wrong = [one.name for one in nets.scenarios if one.failure]
        answers = f"wrong in {', '.join(wrong)}" if wrong else f"every trace of {scenarios}"
        counts = [(f"{n:,}", kind.replace("_", " ")) for kind, n in nets.probes.items() if n]
        noun = "probes " if order == 1 else "sets of probes "
        probes = ", ".join(f"{n} {noun * (not at)}{kind}" for at, (n, kind) in enumerate(counts))
        table.insert(0, Row("Right outputs", "inconclusive" if wrong else "no-leakage", answers))
        waived = "without what is waived" * bool(nets.waived)
        for test, key, details in (
            ("Per-net test", "per_net", [f"{scenarios} of {nets.traces:,} traces"]),
            ("Probing", "probing", [orders, probes]),
        ):
            table.append(
                Row(test, nets.verdict_of(key), ", ".join(filter(None, [*details, waived])))
            )
        if any(leak.carrier == "timing" for leak in nets.waived):
            timing = "no-leakage"
        if any(leak.carrier == "timing" for leak in nets.leaks):
            timing = "leakage"
    table.append(Row("Timing", timing, "the length of each trace, and every handshake"))
    if found.job.control_traces:
        holds = found.control is not None and found.control.verdict == "leakage"
        table.append(control_row("Control, masks off", found.control, holds))
    if found.order_control and found.has_order_control:
        table.append(control_row(f"Control of order {order}", found.order_control, True))
    if coverage := found.coverage:
        is_open = any(gap.shares_could_meet for gap in found.gaps)
        used = f"{coverage.legs - coverage.unused_legs:,} of {coverage.legs:,} legs used"
        if coverage.instructions:
            run = f"{coverage.executed:,} of {coverage.instructions:,} instructions run"
            used = f"{run}, and {used}" if coverage.legs else run
        table.append(Row("Coverage", "inconclusive" if is_open else "no-leakage", used))
    else:
        table.append(Row("Coverage", None, ""))
    why = "only a pass needs it" * (found.verdict == "leakage")
    return [row if row.verdict or row.detail else row._replace(detail=why) for row in table]


def control_row(name: str, control: Assessment | None, holds: bool) -> Row:
    """`holds` says whether the control leaks, as it must."""
    if control is None:
        return Row(name, None, "")
    seen = "leaks, as it must," if holds else "shows no leak"
    return Row(
        name, "no-leakage" if holds else "inconclusive", f"{seen} in {control.traces:,} traces"
    )


def explanation(found: Evaluation) -> list[str]:
    """Returns the reasons of all tests, those that decided the verdict first."""
    others = [line for _, lines in _reasons_by_test(found) for line in lines]
    waived = found.nets.waived if found.nets and found.verdict == "no-leakage" else []
    caveat = [f"The core leaks, and passes only through its waivers{_places(waived)}."]
    lines = caveat * bool(waived) + grounds(found) + others + _waived_gaps(found)
    return list(dict.fromkeys(lines))


def grounds(found: Evaluation) -> list[str]:
    """Returns only the reasons that decided the verdict."""
    verdict = found.verdict
    deciding = [line for own, lines in _reasons_by_test(found) if own == verdict for line in lines]
    return (found.blockers if verdict == "inconclusive" else []) + deciding


def _reasons_by_test(found: Evaluation) -> list[tuple[Verdict, list[str]]]:
    tests: list[tuple[Verdict, list[str]]] = []
    if nets := found.nets:
        tests.append((nets.verdict, [_cause(leak) for leak in nets.leaks[:1]] + nets.reasons))
    if ttest := found.ttest:
        verdict = worst([ttest.verdict, found.verdict])
        lines = wording.explanation(ttest, "Power t-test, order {}", verdict)
        if (first := found.waived_from) is not None:
            lines.append(
                f"The power t-test counts only before cycle {first}. From there on it cannot tell "
                "a waived leak from another, and the verdict rests on the tests of the nets."
            )
        tests.append((found.ttest_verdict, lines))
    return tests


def _cause(leak: Leak) -> str:
    cause = f"The likeliest cause is {leak.place}, `{leak.source}`, through {leak.carrier}."
    if line := leak.assembly:
        cause += f" It first leaks while the processor executes {line.place}, `{line.source}`."
    return f"{cause} {leak.meaning}"


def _waived_gaps(found: Evaluation) -> list[str]:
    gaps = found.coverage.uncovered if found.coverage else ()
    waivers = filter(None, (waiver_for(found.job.core.waivers, gap) for gap in gaps))
    return [f"Waived the unused logic at {waiver.text.rstrip('.')}." for waiver in waivers]


def short_form(found: Evaluation) -> list[str]:
    """Returns a sentence if a pass rests on less than the default assessment."""
    job, lacks = found.job, []
    if not found.nets:
        lacks.append("no net was tested")
    elif found.nets.traces < NET_TRACES:
        lacks.append(f"the nets were tested on {found.nets.traces:,} traces, not {NET_TRACES:,}")
    if not job.scenarios:
        lacks.append(f"it ran only the recipe {job.recipe.name}, and measured no coverage")
    if found.verdict != "no-leakage" or not lacks:
        return []
    return [f"This is a short form of the assessment: {'; '.join(lacks)}."]


def _limits(found: Evaluation) -> list[str]:
    ttest, order = found.ttest, found.job.order
    assert ttest is not None
    if not found.nets:
        return list(wording.describe_ttest(ttest).limits)
    info, passed = ttest.runs[0].info, found.verdict == "no-leakage"
    lines = wording.basis(ttest) + (wording.sensitivity(ttest) if passed else [])
    lines += [wording.power_model(info.simulation.settings)] if info.simulation else []
    lines += wording.unfinished(ttest.runs[0])
    if passed and order > 1 and not found.has_order_control:
        lines.append(
            f"It did not see its control of order {order}, so that order rests on probing alone."
        )
    lines = [f"Power t-test: {line}" for line in lines] + found.nets.scope
    return lines + ([coverage_in_words(found.coverage)] if found.coverage else [])


def _changes(changes: Changes | None) -> list[str]:
    if changes is None:
        return []
    groups: dict[str, Sequence[Leak | EarlierLeak]] = {
        "new": changes.new,
        "unchanged": changes.unchanged,
        "fixed": changes.fixed,
    }
    if changes.unseen:
        groups["not seen again, by tests that ended early"] = changes.unseen
    counts = "; ".join(f"{len(group):,} {name}{_places(group)}" for name, group in groups.items())
    caveat = " The baseline's tests had ended early, so a new one may be old."
    is_unsure = bool(changes.new) and not changes.is_baseline_exhaustive
    return [f"Against the baseline: {counts}.{caveat * is_unsure}"]


def _places(group: Sequence[Leak | EarlierLeak]) -> str:
    places = list(dict.fromkeys(leak.place for leak in group))
    named = ", ".join(places[:_NAMED_PLACES]) + " and more" * (len(places) > _NAMED_PLACES)
    return f" ({named})" if places else ""


def _values(result: "CoreAssessment") -> dict[str, Any]:
    found, changes = result.evaluation, result.changes
    nets, waivers = found.nets, found.job.core.waivers
    campaign = result.runs[0].info.campaign
    gaps = found.coverage.uncovered if found.coverage else ()
    return {
        "verdict": result.verdict,
        "leaks": leaks.as_values(result.leaks),
        "waived": leaks.as_values(result.waived),
        "is_exhaustive": result.is_exhaustive,
        "scenarios": [asdict(one) for one in result.scenarios],
        "uncovered": [gap.as_json() for gap in result.uncovered],
        "waived_gaps": [gap.as_json() for gap in gaps if waiver_for(waivers, gap)],
        "tests": [row._asdict() for row in rows(found)],
        "probes": nets and nets.probes,
        "trusted": [asdict(one) for one in nets.trusted] if nets else [],
        "baseline": changes
        and {
            "new": leaks.as_values(changes.new),
            "unchanged": leaks.as_values(changes.unchanged),
            "fixed": [leak.model_dump() for leak in changes.fixed],
            "unseen": [leak.model_dump() for leak in changes.unseen],
        },
        "seed": campaign and campaign.seed,
        "command": result.command,
        "sources": result.hashes,
        **pick(result, "created software"),
    }
