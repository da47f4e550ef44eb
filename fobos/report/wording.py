"""The renderers of a t-test, a run and its power, and the sentences that other tests share."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from fobos.analysis.runs.safeguards import net_test_of
from fobos.analysis.runs.ttest import CLASSES, Assessment
from fobos.analysis.verdict import (
    LEAK_P,
    THRESHOLD,
    OrderVerdict,
    Peak,
    Place,
    TimingVerdict,
    Verdict,
    decide,
    p_in_words,
)
from fobos.report import places, stretches
from fobos.report.provenance import provenance
from fobos.report.text import one_line
from fobos.store.info import CampaignInfo, VirtualSettings
from fobos.store.run import Run, Summary
from fobos.util.display import Description, drawn_by, pick, rendered
from fobos.util.files import read_table

if TYPE_CHECKING:
    from fobos.analysis.runs.power import Power


EMULATED = "The lab was emulated. No emulation vouches for a chip."
_CHANGES = {
    "traces": "some of the traces",
    "samples": "some of the samples",
    "align": "aligned",
    "filter": "filtered",
    "per-cycle": "one value a cycle",
    "outliers": "without outliers",
}
_CONTROLS = {
    "masks-off": "the same core with its masks off",
    "idle": "the working core against an idle one",
    "none": "missing",
}
_CHECKED = {
    "model": "Every output word was checked against the cipher's model.",
    "netlist": "There is no model. Each output was checked only against the netlist, run without "
    "masks.",
    "nothing": "No output was checked: there is neither a model nor a netlist.",
}
_AS_A_CONTROL: dict[Verdict, str] = {
    "leakage": "It does, so this test can see a leak of this core. That says nothing against the "
    "core with its masks on.",
    "no-leakage": "It does not, so the control has failed, and this is no pass: the test is blind "
    "with these settings and this many traces. Do not trust a pass with the masks on until the "
    "control leaks. Check the recipe, the window and the noise or probe, or take more traces.",
    "inconclusive": "No leak was shown, so the control does not hold yet. Do not trust a pass "
    "with the masks on until it does.",
}
_EXTEND = (
    "Double the number of traces once (for a capture, --resume with a larger -n), "
    "and report both results."
)
_BALANCE = "Capture more traces, with classes of about equal size."

_INTERFACES = Path(__file__).parents[1] / "dut" / "interfaces"


@dataclass(frozen=True)
class Terms:
    """What an interface adds to a report. The terms.toml in its folder explains these."""

    checked: dict[str, str] = field(default_factory=dict)
    leaks: dict[str, str] = field(default_factory=dict)
    phase_colours: dict[str, str] = field(default_factory=dict)


@functools.cache
def terms_of(interface: str) -> Terms:
    """Returns the terms of that interface, which are empty if it has none or is unknown."""
    files = {file.parent.name: file for file in _INTERFACES.glob("*/terms.toml")}
    return Terms(**read_table(files[interface])) if interface in files else Terms()


def describe_ttest(test: Assessment) -> Description:
    """The renderer of a t-test."""
    first = test.runs[0]
    steps = [run.info.preprocessing and run.info.preprocessing.model_dump() for run in test.runs]
    leaks = [leak.model_dump() for leak in test.leaking_nets.leaks] if test.leaking_nets else []

    def details() -> dict[str, Any]:
        return {
            "title": f"Leakage assessment: {subject(first)}",
            "assessment": test,
            "peaks": [places.as_cells(first.info, one.sample or 0) for one in test.orders],
            "stretches": stretches.of_ttest(test),
            "provenance": [provenance(run) for run in test.runs],
            "recipe": first.info.campaign and json.dumps(first.info.campaign.recipe),
        }

    return Description(
        f"t-test of {subject(first)}",
        test.verdict,
        reasons=explanation(test),
        limits=[*basis(test), *sensitivity(test), *conditions(test, test.verdict)],
        values=pick(test, "verdict fixed random smallest_effect")
        | {"orders": places.order_values(test), "preprocessing": steps, "leaks": leaks},
        files=[run.path for run in test.runs],
        figures=drawn_by("fobos.report.figures:draw_figures", test),
        notebook_figures=len(test.orders),
        template="report.html",
        details=details,
    )


def describe_summary(run: Summary) -> Description:
    """The renderer of what a run holds."""
    values = vars(run) | {"complete": run.complete, "info": run.info.model_dump(mode="json")}
    return Description(run.path.name, facts=provenance(run), values=values, files=[run.path])


def describe_run(run: Run) -> Description:
    """The renderer of an open run. It reads no trace until it is plotted."""
    return Description(
        run.path.name,
        facts=provenance(run.summary(checked=False)),
        files=[run.path],
        figures=lambda: (
            {"traces": rendered("fobos.report.browser:traces_figure", run)} if len(run) else {}
        ),
        notebook_figures=0,
    )


def describe_power(power: "Power") -> Description:
    """The renderer of power and energy."""
    kind = " (estimate)" if power.estimate else ""
    facts = {
        "Mean power": f"{power.mean_mw:.4g} mW{kind}, from {power.traces:,} traces",
        "Peak power": f"{power.peak_mw:.4g} mW{kind}",
    }
    if power.energy_per_bit_nj is not None:
        facts["Energy per bit"] = (
            f"{power.energy_per_bit_nj:.4g} nJ{kind}, at {power.throughput_mbps:.4g} Mbit/s"
        )
    return Description("Power", facts=facts, limits=power.notes, values=vars(power))


def explanation(
    assessment: Assessment, label: str = "Order {}", verdict: Verdict | None = None
) -> list[str]:
    """Returns why the verdict is what it is.

    `label` begins the line of each order. `verdict` is the common one, if the t-test ran beside
    another test.
    """
    verdict = verdict or assessment.verdict
    orders = [
        f"{label.format(one.order)}: {order_reason(one, _place(assessment, one))}"
        for one in assessment.orders
    ]
    steps = [step for run in assessment.runs for step in run.info.steps]
    changed = "; ".join(dict.fromkeys(_CHANGES[step.name] for step in steps))
    limit = [f"This pass holds only for the preprocessed traces ({changed})."] if changed else []
    lines = run_reasons(assessment) + orders + (limit if verdict == "no-leakage" else [])
    lines += control(assessment.runs[0].info.campaign, verdict)
    return list(map(one_line, lines))


def run_reasons(assessment: Assessment) -> list[str]:
    """Returns the reasons that concern the whole run, and no single order."""
    return [
        *timing_reason(assessment.timing, assessment.classes),
        *_nets_reason(assessment),
        *(assessment.blockers if assessment.verdict == "inconclusive" else []),
        *assessment.remarks,
        *earlier_verdicts(assessment.earlier, assessment.verdict),
    ]


def _nets_reason(assessment: Assessment) -> list[str]:
    if not (test := assessment.leaking_nets):
        return []
    where = ""
    for leak in test.leaks[:1]:
        where = (
            f", first at {PurePath(leak.file).name}:{leak.line} (`{leak.net}` in cycle "
            f"{leak.cycle}, through {leak.carrier})"
        )
    is_hidden = all(one.verdict != "leakage" for one in assessment.orders)
    return [
        f"The core's own nets leak{where}, by the per-net test that the run holds. "
        + "That rules out a pass, although the sum over all nets hides it. " * is_hidden
        + "fobos locate gives the full findings."
    ]


def order_reason(order: OrderVerdict, where: str = "") -> str:
    """Returns why one order of a t-test has its verdict. `where` is a sentence on its peak."""
    if order.peak is None:
        return "A class is too small to test."
    found, threshold = order.peak, order.threshold
    plain = decide(found, threshold)
    peak = f"The highest |t| is {found.abs_t:.2f}, at {_named(found.place)}"
    odds = (
        f"the chance that a clean device peaks so high in {order.tests:,} tests is "
        f"{p_in_words(found.p_value)}"
    )
    if threshold is not None:
        side = "above" if plain == "leakage" else "within"
        reason = f"{peak}, {side} the chosen threshold of {threshold:g}."
    elif plain == "leakage":
        reason = f"{peak}; {odds}."
    elif order.repeated_at is not None:
        twice = _named(order.repeated_at).capitalize()
        reason = f"{peak}. {twice} is beyond {THRESHOLD} in both halves, with one sign."
    elif plain == "no-leakage":
        reason = f"{peak}, but {odds}." if found.is_beyond else f"{peak}, within {THRESHOLD}."
    elif order.verdict == "leakage":  # the remark decides, so more traces are not needed
        reason = f"{peak}; {odds}."
    elif found.p_value < LEAK_P:
        reason = f"{peak}, but it is not confirmed with the variances pooled. {_BALANCE}"
    else:
        reason = f"{peak}; {odds}, too small to pass and too large to fail. {_EXTEND}"
    return f"{reason}{where} {order.remark}".rstrip()


def peak_in_words(peak: Peak) -> str:
    """Returns a clause such as "|t| is 5.10 at sample 7"."""
    size = (
        f"|t| is {peak.abs_t:.2f}" if peak.single_p is None else f"p is {p_in_words(peak.single_p)}"
    )
    return f"{size} at {_named(peak.place)}"


def _named(place: Place | None) -> str:
    return f"the pair {place}" if isinstance(place, tuple) else f"sample {place}"


def timing_reason(timing: TimingVerdict, classes: tuple[str, str] = CLASSES) -> list[str]:
    """Returns a sentence if the timing depends on the class, or may."""
    if timing.verdict == "no-leakage":
        return []
    if timing.by_ranks:
        return ["The timing depends on the class, though a few odd durations hide it."]
    means = (
        f"{classes[0]} traces take {timing.means[0]:,.3f} {timing.unit} on average and "
        f"{classes[1]} ones {timing.means[1]:,.3f}"
    )
    if timing.verdict == "inconclusive" and not timing.in_blocks:
        return [f"The timing may depend on the class: {means}. Capture more."]
    caveat = " But the window may have changed between the blocks." * timing.in_blocks
    return [f"The timing depends on the class: {means}.{caveat}"]


def earlier_verdicts(by_traces: Mapping[int, Verdict], last: Verdict) -> list[str]:
    """Extending a campaign is a second try at a pass, so the first stays on record."""
    return [
        f"The first {traces:,} of these traces gave: {verdict}."
        for traces, verdict in by_traces.items()
        if verdict != last
    ]


def control(campaign: CampaignInfo | None, verdict: Verdict) -> list[str]:
    """What the verdict means if the masks were off."""
    if campaign is None or campaign.masks:
        return []
    return [f"Masks were off: this is a control, which must leak. {_AS_A_CONTROL[verdict]}"]


def subject(run: Summary) -> str:
    return core_name(run.info.campaign) if run.info.campaign else one_line(run.path.name)


def core_name(campaign: CampaignInfo) -> str:
    """For a title, which must tell a control from the real test."""
    return one_line(campaign.core) + ("" if campaign.masks else ", masks off (control)")


def basis(assessment: Assessment) -> list[str]:
    """The traces, and what was done to them."""
    first, second, classes = assessment.fixed, assessment.random, assessment.classes
    lines = [
        f"Tested on {first + second:,} traces: {first:,} {classes[0]}, {second:,} {classes[1]}."
    ]
    for run in assessment.runs:
        name = f"{run.path.name}: " if len(assessment.runs) > 1 else ""
        lines += (one_line(name + step.text) for step in run.info.steps)
    return lines


def sensitivity(assessment: Assessment) -> list[str]:
    if assessment.verdict != "no-leakage":
        return []
    effect = f"a difference of {assessment.smallest_effect:.3f} standard deviations at one sample"
    return [smallest_effect(effect, f"Smaller effects, and orders above {len(assessment.orders)},")]


def smallest_effect(effect: str, remaining: str) -> str:
    return (
        f"The smallest effect that it could have seen is {effect}, in 95 % of such runs. "
        f"{remaining} remain possible."
    )


def conditions(assessment: Assessment, verdict: Verdict) -> list[str]:
    """What the bench and the recipe leave open, whatever the test."""
    info, passed = assessment.runs[0].info, verdict == "no-leakage"
    if info.simulation:
        lines = _simulated(info.simulation.settings, _nets_tested(assessment), passed)
    elif info.lab:
        lines = [f"Measured on a lab bench. Its control is {_CONTROLS[info.lab.control]}."]
        lines += [EMULATED] * info.is_emulated
        lines += [f"Its target cannot serve this check: {one}." for one in info.lab.omitted_checks]
    else:
        lines = _imported(assessment, passed)
    if campaign := info.campaign:
        lines += coverage(campaign, passed) + (unseen_leaks(campaign) if passed else [])
    for run in assessment.runs:
        lines += unfinished(run) + run.info.notes
    return list(map(one_line, lines))


def _nets_tested(assessment: Assessment) -> int:
    tests = (net_test_of(run.info) for run in assessment.runs)
    return max((test.traces for test in tests if test), default=0)


def power_model(settings: VirtualSettings) -> str:
    """Returns how the traces were simulated."""
    noise = f"noise of {settings.noise:g} toggles" if settings.noise else "no noise"
    return (
        f"Simulated with the {settings.model} model and {noise}. No simulation vouches for a chip."
    )


def _simulated(settings: VirtualSettings, nets_tested: int, passed: bool) -> list[str]:
    model = power_model(settings)
    if not passed:
        return [model]
    return [
        model,
        f"Its control, with the masks off, leaks. No single net does in {nets_tested:,} traces."
        if nets_tested
        else "A sample sums all nets of the core, which can hide the leak of a single one. "
        "fobos locate tests each net.",
        "The settled model cannot see leaks that glitches carry."
        if settings.model == "settled"
        else "Other gate delays (--delay-seed) give other glitches, and may show a leak.",
    ]


def _imported(assessment: Assessment, passed: bool) -> list[str]:
    lines = ["Imported traces: no control shows that the set-up could have seen a leak."]
    if passed and assessment.result and (still := int((~assessment.result.varies).sum())):
        lines.append(
            f"{still:,} samples are one constant in both classes, and are no evidence. "
            "Make sure that they are not clipped."
        )
    return lines


def unfinished(run: Summary) -> list[str]:
    line = f"{run.path.name} is unfinished: {run.traces:,} of {run.planned:,} traces."
    return [] if run.complete else [line]


def coverage(campaign: CampaignInfo, passed: bool) -> list[str]:
    """Returns how the outputs were checked and, for a pass, what the core was never made to do."""
    lines = [(_CHECKED | terms_of(campaign.interface).checked)[campaign.checked_against]]
    if passed and campaign.untested:
        lines.append(f"Not exercised: {'; '.join(campaign.untested)}.")
    return lines


def unseen_leaks(campaign: CampaignInfo) -> list[str]:
    """Returns the leaks that a pass leaves open, since the classes agree in some field."""
    return [
        f"The recipe cannot show a leak {leak}."
        for name, leak in terms_of(campaign.interface).leaks.items()
        if name not in campaign.differing_fields
    ]


def _place(assessment: Assessment, order: OrderVerdict) -> str:
    if order.sample is None:
        return ""
    info = assessment.runs[0].info
    # A simulated sample is a cycle, and the phase of a chance peak would only mislead.
    if info.simulation and order.verdict != "leakage" and not places.is_renumbered(info):
        return ""
    return places.in_words(info, order.sample)
