"""What the terminal and the page both say about a t-test's verdict."""

from fobos.analysis.assessment import Assessment
from fobos.analysis.verdict import OrderVerdict
from fobos.report.text import one_line
from fobos.store.info import Campaign, RunInfo, VirtualSettings
from fobos.store.run import Summary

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
}
_CHECKED = {
    "model": "Every output word was checked against the cipher's model.",
    "netlist": "There is no model of the cipher. The netlist gave the core's known answers; "
    "each ciphertext and tag was then checked only against that netlist, run without masks.",
    "nothing": "Headers and status words were checked, but no ciphertext or tag: "
    "there is neither a model nor a netlist.",
}


def explanation(assessment: Assessment, label: str = "Order {}") -> list[str]:
    """Why the verdict is what it is. `label` begins the line of each order."""
    orders = [
        f"{label.format(one.order)}: {one.reason}{_place(assessment, one)}"
        for one in assessment.orders
    ]
    steps = [step for run in assessment.runs for step in run.info.steps]
    changed = "; ".join(dict.fromkeys(_CHANGES[step.name] for step in steps))
    limit = [f"This pass holds only for the preprocessed traces ({changed})."] if changed else []
    lines = assessment.reasons + orders + (limit if assessment.verdict == "no-leakage" else [])
    return list(map(one_line, lines))


def subject(run: Summary) -> str:
    return one_line(run.info.campaign.core if run.info.campaign else run.path.name)


def scope(assessment: Assessment) -> list[str]:
    """What the verdict rests on, and what it does not cover."""
    return [*basis(assessment), *sensitivity(assessment), *conditions(assessment)]


def basis(assessment: Assessment, classes: tuple[str, str] = ("fixed", "random")) -> list[str]:
    """The traces, and what was done to them."""
    first, second = assessment.fixed, assessment.random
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


def conditions(assessment: Assessment) -> list[str]:
    """What the bench and the recipe leave open, whatever the test."""
    info, passed = assessment.runs[0].info, assessment.verdict == "no-leakage"
    if info.simulation:
        lines = _simulated(info.simulation.settings, passed)
    elif info.lab:
        lines = [f"Measured on a lab bench. Its control is {_CONTROLS[info.lab.control]}."]
        lines += [EMULATED] * is_emulated(info)
    else:
        lines = _imported(assessment, passed)
    if campaign := info.campaign:
        lines += coverage(campaign, passed)
        if campaign.shares > 1 and not campaign.masks:
            lines.append("Masks were off.")
        for field, what in ("key", "of the key alone"), ("tag", "in the check of a wrong tag"):
            if passed and field not in campaign.differing_fields:
                lines.append(f"The recipe cannot show a leak {what}.")
    for run in assessment.runs:
        lines += unfinished(run) + run.info.notes
    return list(map(one_line, lines))


def _simulated(settings: VirtualSettings, passed: bool) -> list[str]:
    noise = f"noise of {settings.noise:g} toggles" if settings.noise else "no noise"
    model = (
        f"Simulated with the {settings.model} model and {noise}. No simulation vouches for a chip."
    )
    if not passed:
        return [model]
    return [
        model,
        "A sample sums all nets of the core, which can hide the leak of a single one. "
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


def is_emulated(info: RunInfo) -> bool:
    """An emulated scope gives that word for its serial number."""
    return info.lab is not None and "EMULATED" in info.lab.scope


def unfinished(run: Summary) -> list[str]:
    line = f"{run.path.name} is unfinished: {run.traces:,} of {run.planned:,} traces."
    return [] if run.complete else [line]


def coverage(campaign: Campaign, passed: bool) -> list[str]:
    lines = [_CHECKED[campaign.checked_against]]
    if passed and campaign.untested:
        lines.append(f"Not exercised: {'; '.join(campaign.untested)}.")
    return lines


def _place(assessment: Assessment, order: OrderVerdict) -> str:
    info, sample = assessment.runs[0].info, order.sample
    if sample is None:
        return ""
    moved = info.recorded_sample(sample) != sample
    words = f" The peak is at sample {info.recorded_sample(sample)} of the recording." * moved
    if order.verdict == "leakage" and info.campaign:
        cycle = info.cycle_of(sample)
        for phase in info.campaign.phases:
            if phase.start <= cycle < phase.stop:
                return (
                    f"{words} {'It' if moved else 'The peak'} is in cycle {cycle}: the "
                    f"{phase.name} phase of operation {phase.operation + 1} "
                    f"({phase.operation_name})."
                )
    return words
