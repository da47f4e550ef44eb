"""The renderer of a core's assessment in a lab."""

from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any

from fobos.evaluation.lab.result import LabAssessment, TestedSet
from fobos.evaluation.wording import RESULTS, Row, control_row
from fobos.report import wording
from fobos.report.text import one_line
from fobos.util.display import Description, pick

_SIMULATE = "fobos assess without --bench"


def describe(result: LabAssessment) -> Description:
    """Returns what the terminal, a notebook and the report say about a core in a lab."""
    shown = result.deciding.test
    assert shown is not None
    of_ttest, rows = wording.describe_ttest(shown), list(map(_row, result.sets))
    campaign = result.sets[0].planned.campaign

    def details() -> dict[str, Any]:
        inherited = of_ttest.details()
        made = f"{result.created} by {result.software}"
        facts = {"Assessed": made, "Command": one_line(result.command)}
        return {
            **inherited,
            "title": title,
            "provenance": [facts | inherited["provenance"][0]],
            "rows": rows,
            "sets": [one.planned for one in result.sets],
            "results": RESULTS,
            "deciding": result.deciding.planned,
        }

    title = f"Lab assessment of {wording.subject(shown.runs[0])}"
    values = {
        "scenarios": [asdict(one) for one in result.scenarios],
        "tests": [row._asdict() for row in rows],
        "runs": [str(one.test.runs[0].path) if one.test else None for one in result.sets],
        "seed": campaign.seed,
        **pick(result, "verdict leaks uncovered command created software"),
    }
    return replace(
        of_ttest,
        title=title,
        verdict=result.verdict,
        reasons=list(map(one_line, _reasons(result))),
        limits=list(map(one_line, _limits(result))),
        table=[row.cells() for row in rows],
        values={**of_ttest.values, **values},
        files=[one.test.runs[0].path for one in result.sets if one.test],
        template="lab.html",
        details=details,
    )


def _row(one: TestedSet) -> Row:
    name, test = one_line(one.planned.name), one.test
    if test is None:
        return Row(name, None, "")
    if one.planned.is_control:
        return control_row(name, test, holds=one.verdict == "no-leakage")
    parts = [f"{test.traces:,} traces"]
    if test.peak:
        parts.append(f"highest |t| {max(abs(order.max_t or 0) for order in test.orders):.2f}")
    if test.verdict == "no-leakage":
        parts.append(f"smallest effect {test.smallest_effect:.3f}")
    return Row(name, one.verdict, ", ".join(parts))


def _reasons(result: LabAssessment) -> list[str]:
    lines = wording.earlier_verdicts(result.earlier, result.verdict)
    campaign = result.runs[0].info.campaign
    if result.verdict == "no-leakage":
        count = sum(not one.planned.is_control for one in result.sets)
        lacks = f" It could not run {', '.join(result.plan.left_out)}." * bool(result.uncovered)
        passed = [
            f"None of {count} sets of traces shows a leak, and the control of each does.",
            "This pass holds for this board and this probe, and only for what the lab ran."
            f"{lacks} For the rest, run {_SIMULATE}.",
        ]
        control = wording.control(campaign, result.verdict)
        return control + passed + [wording.EMULATED] * result.runs[0].info.is_emulated + lines
    own = [
        f"{one.planned.name}: {line}"
        for one in result.sets
        if one.test and one.test.verdict == result.verdict and not one.planned.is_control
        for line in wording.explanation(one.test, "at order {}")
    ]
    if result.verdict == "leakage":
        return [*own, *lines, f"A lab cannot name the statement that leaks; {_SIMULATE} can."]
    unsaid = [line for line in result.blockers if not any(one.endswith(line) for one in own)]
    return unsaid + own + lines


def _limits(result: LabAssessment) -> list[str]:
    tests = [one.test for one in result.sets if one.test and not one.planned.is_control]
    lab, core = result.runs[0].info.lab, result.sets[0].planned.campaign.core
    campaigns = [campaign for test in tests if (campaign := test.runs[0].info.campaign)]
    # As for no pass, which leaves out what only a single recipe leaves open.
    lines = [line for test in tests for line in wording.conditions(test, "inconclusive")]
    if result.verdict == "no-leakage":
        lines += _in_all([wording.unseen_leaks(campaign) for campaign in campaigns])
    lines = [*dict.fromkeys(lines)]
    if lab and not lab.bitstream:
        lines.append(
            "fobos did not program the DUT, so only its outputs and its timing tie it to this core."
        )
    if result.verdict == "no-leakage":
        lines += [
            "Each smallest effect is the difference at one sample, in standard deviations, that "
            "95 % of such sets would have shown. Smaller effects, and orders above "
            f"{len(result.orders)}, remain possible.",
            "The probe sees a sum over the whole chip, which can hide the leak of a single net. "
            "No net was tested or probed, and logic that no set used was not looked for.",
        ]
        if never := _in_all([campaign.untested for campaign in campaigns]):
            lines.append(f"Not exercised in any set: {'; '.join(never)}.")
        lines.append("Each trace ends with its last operation, so no idling or reset was recorded.")
    by_reason = defaultdict(list)
    for name, reason in result.plan.left_out.items():
        by_reason[reason].append(name)
    lines += [f"Left out: {', '.join(names)} ({reason})." for reason, names in by_reason.items()]
    if core.waivers:
        lines.append("The core's waivers name statements, and so count for nothing in a lab.")
    return lines


def _in_all(lists: list[list[str]]) -> list[str]:
    return [line for line in lists[0] if all(line in others for others in lists)]
