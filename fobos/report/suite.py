"""Scenarios and waivers in words, for every result that rests on a suite."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from fobos.dut.recipe import HELD_WORDS
from fobos.nettest.suite import Scenario, SuiteFindings
from fobos.report import leaks, wording

_TESTS = {"per_net": "Per net", "probing": "Probing"}


def reasons(findings: SuiteFindings, of_tests: list[str]) -> list[str]:
    """Returns the tests' own reasons, with what the scenarios and the waivers add to them."""
    rows, lines = findings.scenarios, list(of_tests)
    leaking = [row.name for row in rows if row.verdict == "leakage"]
    unclear = [row.name for row in rows if row.verdict == "inconclusive" and not row.failure]
    if len(rows) > 1 and (named := leaking or unclear):
        subject = "It leaks" if leaking else "The result is unclear"
        lines.insert(0, f"{subject} in the scenario{'s' * (len(named) > 1)} {', '.join(named)}.")
    if findings.waived and not findings.leaks:
        lines.append("Every finding is waived.")
    if findings.verdict == "inconclusive":  # the tests' own lines may all say no-leakage
        lines = findings.blockers + lines
    lines += findings.blockers + wording.control(findings.campaign, findings.verdict)
    return list(dict.fromkeys(lines))


def limits(findings: SuiteFindings, of_tests: list[str]) -> list[str]:
    """Likewise, for what the verdict rests on and leaves open."""
    rows, campaign = findings.scenarios, findings.campaign
    passed, lines = findings.verdict == "no-leakage", []
    run = [row.name for row in rows if row.verdict]
    if len(run) > 1:
        lines.append(f"Scenarios: {', '.join(run)}. The numbers of traces are those of each.")
    if left := len(rows) - len(run):
        lines.append(f"The leak ended the test before {left} further scenario{'s' * (left > 1)}.")
    if passed and not findings.has_scenarios:
        lines.append(
            f"Only the recipe {', '.join(run)} was run, and not the core's scenarios. "
            "Other stalls, lengths and values may leak."
        )
    if passed and findings.has_scenarios and HELD_WORDS in run:
        lines.append(f"In {HELD_WORDS}, probing leaves glitches to the per-net test.")
    lines += of_tests + waivers(findings)
    if passed:
        why: dict[str, list[str]] = {}
        for name, cause in findings.skipped.items():
            why.setdefault(cause.rstrip("."), []).append(name)
        lines += [f"Left out {', '.join(names)}: {cause}." for cause, names in why.items()]
        lines += wording.unseen_leaks(campaign)
    return lines + wording.coverage(campaign, passed)


def waivers(findings: SuiteFindings) -> list[str]:
    """Returns a sentence for each waiver, with its reason and what it matched."""
    lines = []
    for waiver in findings.waivers:
        count = sum(map(waiver.covers, findings.waived))
        use = f"Waived {count} finding{'s' * (count > 1)} at" if count else "No leak matched"
        lines.append(f"{use} {waiver.text.rstrip('.')}.")
    if findings.waived:
        lines.append(
            "A waived leak can hide another of the same fields in the logic that it reaches."
        )
    return lines


def values(findings: SuiteFindings) -> dict[str, Any]:
    """Returns its keys in `--json`."""
    return {
        "verdict": findings.verdict,
        "leaks": leaks.as_values(findings.leaks),
        "waived": leaks.as_values(findings.waived),
        "scenarios": [asdict(row) for row in findings.scenarios],
        "skipped": findings.skipped,
    }


def page_details(findings: SuiteFindings) -> dict[str, Any]:
    """Returns what causes.html and scenarios.html take, but for the trusted gates."""
    return leaks.page_details(findings.leaks, findings.campaign.masks) | {
        "waived": findings.waived,
        "scenario_rows": table(findings.scenarios),
    }


def table(rows: Sequence[Scenario]) -> list[dict[str, str]]:
    """Returns a row for each scenario, unless there is only one."""
    tests = [name for name in _TESTS if any(name in (row.verdicts or {}) for row in rows)]
    return [_row(row, tests) for row in rows] if len(rows) > 1 else []


def _row(row: Scenario, tests: list[str]) -> dict[str, str]:
    absent = "wrong answers" if row.failure else "not run"
    return {
        "Scenario": row.name,
        "What the core does": row.description,
        "Cycles": f"{row.cycles:,}" if row.cycles else "",
        **{_TESTS[name]: row.verdicts[name] if row.verdicts else absent for name in tests},
    }
