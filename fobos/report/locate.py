"""The renderers of the per-net test, alone and together with the probing test."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fobos.analysis.verdict import Verdict, decide
from fobos.nettest.result import NetFindings
from fobos.report import leaks, stretches, wording
from fobos.report.provenance import campaign_facts
from fobos.report.text import MAP_ROWS
from fobos.util.display import Description, drawn_by, pick, rendered

if TYPE_CHECKING:
    from fobos.nettest.both import Findings

_HIGH_P = 0.5
_ONE_NET = (
    "The test is of first order, one net at a time. Leaks that take several nets together, "
    "higher orders, or other gate delays (another --seed) remain possible."
)


def describe(findings: NetFindings) -> Description:
    """Returns what the terminal, a notebook and the report say about the per-net test alone."""
    campaign, passed = findings.campaign, findings.verdict == "no-leakage"
    left_open = [_ONE_NET, *wording.unseen_leaks(campaign)] if passed else []
    return _description(
        findings,
        _reasons(findings) + findings.blockers + wording.control(campaign, findings.verdict),
        _limits(findings, findings.verdict) + left_open + wording.coverage(campaign, passed),
        leaks.page_details(findings.leaks, campaign.masks)
        | {"probing": None, "trusted": [], "waived": [], "scenario_rows": []},
    )


def describe_both(findings: "Findings") -> Description:
    """Likewise, for the result of `locate`."""
    from fobos.report import probing, suite  # a study is spared the probing engine

    per_net, probed = findings.per_net, findings.probing
    reasons = [" ".join([f"Per net: {per_net.verdict}.", *_reasons(per_net)])]
    reasons += [" ".join([f"Probing: {probed.verdict}.", *probing.reasons(probed)])]
    limits = [f"Per net: {line}" for line in _limits(per_net, findings.verdict)]
    limits += [f"Probing: {line}" for line in probing.limits(probed, findings.verdict)]
    both = _description(
        findings,
        suite.reasons(findings, reasons),
        suite.limits(findings, limits),
        suite.page_details(findings) | {"probing": probed, "trusted": probed.trusted},
    )
    more = suite.values(findings) | {"order": probed.order, "probing": probing.values(probed)}
    cones = "fobos.report.cone_figures:of_leaks"
    return replace(
        both,
        values={**both.values, **more},
        figures=lambda: both.figures() | rendered(cones, findings.leaks),
    )


def _description(
    findings: NetFindings, reasons: list[str], limits: list[str], more: dict[str, Any]
) -> Description:
    campaign = findings.campaign

    def details() -> dict[str, Any]:
        seeds = ", ".join(map(str, findings.delay_seeds))
        return more | {
            "title": f"Leak location: {wording.core_name(campaign)}",
            "findings": findings,
            "stretches": stretches.of_nets(findings),
            "left_out": max(0, len(findings.instances) - MAP_ROWS),
            "provenance": campaign_facts(campaign) | {"Delay seeds": seeds},
        }

    return Description(
        f"Nets of {wording.core_name(campaign)}",
        findings.verdict,
        reasons=reasons,
        limits=limits,
        table=leaks.table(findings.leaks),
        table_notes=leaks.table_notes(findings.leaks),
        values=pick(findings, "verdict fixed random tests threshold")
        | {"leaks": leaks.as_values(findings.leaks), "seed": campaign.seed},
        figures=drawn_by("fobos.report.statistic_figures:of_nets", findings),
        template="locate.html",
        details=details,
    )


def _reasons(findings: NetFindings) -> list[str]:
    peak = findings.peak
    lines = [
        f"The highest score is {peak.abs_t:.2f}, and leakage starts at {findings.threshold:.2f}. "
        f"The chance that a clean core scores so high in {findings.tests:,} tests is "
        + ("high." if peak.p_value > _HIGH_P else f"at most {max(peak.p_value, 1e-15):.2g}.")
    ]
    if findings.verdict == "leakage":
        if findings.leaking_nets:
            lines.append(f"{findings.leaking_nets:,} nets leak in some cycle.")
        return lines + wording.timing_reason(findings.timing)
    if decide(peak) == "inconclusive" and not findings.blockers:
        lines.append(
            f"That is too small to pass and too large to fail. The peak is {peak.place}. "
            "Double the number of traces once, with the same seed, and report both results."
        )
    return lines


def _limits(findings: NetFindings, verdict: Verdict) -> list[str]:
    assignments, effect = len(findings.delay_seeds), findings.smallest_effect
    lines = [
        f"Tested {findings.nets:,} nets in each of {findings.cycles:,} cycles, on "
        f"{findings.traces:,} traces: {findings.fixed:,} fixed, {findings.random:,} random. "
        f"The seed is {findings.campaign.seed}.",
        f"Settled values, settled transitions, and toggles with glitches under {assignments} "
        "assignments of gate delays. No simulation vouches for a chip.",
    ]
    if findings.was_repeated:
        lines.append("A first result was unclear, so one of four times the traces took its place.")
    if verdict != "no-leakage":
        return lines
    lines += [
        f"The smallest effect that it could have seen is a difference of {effect:.3f} standard "
        f"deviations on one net in one cycle, or {effect * assignments**0.5:.3f} for a glitch "
        "of one delay assignment, in 95 % of such runs.",
    ]
    if constant := findings.constant_nets:
        lines.append(f"{constant:,} nets do the same in all traces, and are no evidence.")
    if findings.has_two_phases:
        lines.append("Toggles were counted in both clock phases, values only after the second.")
    if findings.has_block_ram:
        lines.append("Of a block RAM only the ports were tested, not the cells.")
    return lines
