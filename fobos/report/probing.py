"""The renderer of the probing test."""

from dataclasses import asdict
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from fobos.analysis.verdict import Verdict, decide, p_in_words
from fobos.nettest.probing.findings.result import ProbeFindings
from fobos.report import leaks, suite, wording
from fobos.report.provenance import campaign_facts
from fobos.util.display import Description, drawn_by, pick

if TYPE_CHECKING:
    from fobos.nettest.both import ProbedSuite

_MODELS = {
    "standard": "settled values",
    "glitch": "glitches",
    "transition": "transitions",
    "glitch+transition": "glitches and transitions",
}
_NAMED_STATEMENTS = 5


def describe(findings: "ProbedSuite") -> Description:
    """Returns what the terminal, a notebook and the report say about the result of `probe`."""
    campaign, probing = findings.campaign, findings.probing

    def details() -> dict[str, Any]:
        return suite.page_details(findings) | {
            "title": f"Probing: {wording.core_name(campaign)}",
            "findings": findings,
            "probing": probing,
            "trusted": probing.trusted,
            "provenance": campaign_facts(campaign),
        }

    return Description(
        f"Probing of {wording.core_name(campaign)}",
        findings.verdict,
        reasons=suite.reasons(findings, reasons(probing)),
        limits=suite.limits(findings, limits(probing, findings.verdict)),
        table=leaks.table(findings.leaks),
        table_notes=leaks.table_notes(findings.leaks),
        values=values(probing) | suite.values(findings),
        figures=drawn_by("fobos.report.cone_figures:of_leaks", findings.leaks),
        template="probing.html",
        details=details,
    )


def describe_campaign(findings: ProbeFindings) -> Description:
    """Returns the words for the test alone, without scenarios and waivers."""
    return Description(
        f"Probing of {wording.core_name(findings.campaign)}",
        findings.verdict,
        reasons=reasons(findings) + findings.blockers,
        limits=limits(findings, findings.verdict),
        table=leaks.table(findings.leaks),
        values=values(findings),
    )


def values(findings: ProbeFindings) -> dict[str, Any]:
    """Returns its keys in `--json`, but for the leaks."""
    own = (
        "verdict order model fixed random tests smallest_effect tested_bits distance control_order"
    )
    return pick(findings, f"{own} leaking_sets untraced_sets stopped_early control") | {
        "probes": findings.probes._asdict(),
        "cycles": [findings.cycles.start, findings.cycles.stop],
        "trusted": [asdict(one) for one in findings.trusted],
        "seed": findings.campaign.seed,
    }


def reasons(findings: ProbeFindings) -> list[str]:
    """Returns why the verdict is what it is, but for the blockers."""
    counts, peak = findings.probes, findings.peak
    things = "probe" if findings.order == 1 else "set of probes"
    if findings.verdict == "leakage":
        many = "At least " * findings.stopped_early + f"{findings.leaking_sets:,}"
        subject = things.replace("set", "sets") if findings.order > 1 else "probes"
        found = f"{many} {subject} leak." if findings.leaking_sets > 1 else f"One {things} leaks."
        lines = [found] if findings.leaking_sets else []
        if any(leak.witness and leak.witness.proved for leak in findings.leaks):
            lines[0] += " The leak is proved: it shows for some values of the secrets."
        elif peak and lines:
            chance = p_in_words(peak.confirmed_p)
            lines[0] += f" On fresh simulations, the chance that a clean core does so is {chance}."
        return lines + wording.timing_reason(findings.timing)
    if findings.blockers:
        return []
    if peak and decide(peak) == "inconclusive":
        return [
            f"One {things} is suspect: the chance that a clean core scores so high is "
            f"{p_in_words(peak.p_value)}, too small to pass and too large to fail. Double the "
            "number of simulations once, with the same seed, and report both results."
        ]
    if findings.verdict == "inconclusive":
        return wording.timing_reason(findings.timing)
    if counts.tested or counts.partly_tested:
        return [f"No {things} leaks in {findings.tests:,} tests."]
    return [f"Every {things} is proved secure, for all values of the secrets."]


def limits(findings: ProbeFindings, verdict: Verdict) -> list[str]:
    """Returns what the test covered and, if the whole `verdict` is a pass, what it leaves open."""
    counts, cycles, order = findings.probes, findings.cycles, findings.order
    span = (
        f"cycles {cycles.start:,} to {cycles.stop - 1:,}" if cycles[1:] else f"cycle {cycles.start}"
    )
    span = "every cycle" if len(cycles) == findings.all_cycles else span
    lines = [f"Order {order}, with {_MODELS[findings.model]}, in {span}{_apart(findings)}."]
    simulated = f"{findings.traces:,} simulations, half of them fixed"
    if len(findings.fixed_values) > 1:
        simulated += f", for each of {len(findings.fixed_values)} fixed values"
    lines += [f"It took {simulated}. The seed is {findings.campaign.seed}."] * bool(
        findings.fixed_values
    )
    if findings.verdict == "leakage" and verdict != "no-leakage":
        if findings.stopped_early:
            lines.append(
                "The test stopped once the leaks were plain, so later ones may be missing."
            )
        if untraced := findings.untraced_sets:
            lines.append(f"{untraced:,} leaking sets were not traced, and may have other causes.")
        return [*lines, "A leak in this model need not be measurable on a chip."]

    untested = f", and {counts.untested:,} not tested" * bool(counts.untested)
    lines.append(
        f"{'Probes' if order == 1 else 'Sets of probes'}: {counts.proved:,} proved, "
        f"{counts.tested:,} tested, {counts.partly_tested:,} partly tested{untested}."
    )
    return lines + (_left_open(findings) if verdict == "no-leakage" else [])


def _apart(findings: ProbeFindings) -> str:
    distance = findings.distance
    if findings.order == 1 or not findings.cycles[1:]:
        return ""
    if distance is None or distance >= len(findings.cycles) - 1:
        return ", with the probes of a set in any of them"
    if distance < 0:
        return ", for some of the sets"
    if distance:
        return f", with the probes of a set at most {distance} cycle{'s' * (distance > 1)} apart"
    return ", with the probes of a set in one cycle"


def _left_open(findings: ProbeFindings) -> list[str]:
    counts, lines = findings.probes, []
    if counts.tested and findings.smallest_effect:
        lines.append(
            f"A tested one has at most {findings.tested_bits} bits. In those, an effect size "
            f"(Cohen's phi) of {findings.smallest_effect:.2g} would have been seen in 95 % of such "
            "runs. Smaller effects, and leaks that only other fixed values show, remain possible."
        )
    if counts.partly_tested:
        lines.append(
            "A partly tested one is too wide for that, and was tested through its subsets, weight, "
            "toggles, affine span and collisions. A leak that shows in none of them remains "
            "possible. More simulations test wider ones in full."
        )
    if findings.control == "leakage" and (probes := findings.control_order) > 1:
        lines.append(
            f"With too few shares, the same test finds a leak of order {probes}, as it must."
        )
    elif findings.control == "leakage":
        lines.append("With the masks off, the same test finds leakage, as it must.")
    if findings.model != "glitch+transition":
        lacking = [name for name in ("glitch", "transition") if name not in findings.model]
        lines.append(f"This model leaves out {' and '.join(_MODELS[name] for name in lacking)}.")
    if findings.order < findings.claimed_order:
        lines.append(f"The core claims order {findings.claimed_order}, which was not tested.")
    if len(findings.cycles) < findings.all_cycles:
        lines.append(f"The others of its {findings.all_cycles:,} cycles were not probed.")
    if trusted := findings.trusted:
        places = list(dict.fromkeys(f"{PurePath(one.file).name}:{one.line}" for one in trusted))
        more = " and more, in the report and the JSON" * (len(places) > _NAMED_STATEMENTS)
        lines.append(
            f"With trust_gating, {sum(len(one.nets) for one in trusted):,} gates were trusted to "
            f"stop glitches: at {', '.join(places[:_NAMED_STATEMENTS])}{more}."
        )
    if findings.has_block_ram:
        lines.append("The logic inside a block RAM was not probed.")
    return [*lines, "Higher orders, and coupling between wires, remain possible."]
