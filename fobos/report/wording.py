"""What the terminal and the page both say about a run and its verdict."""

from collections.abc import Mapping, Sequence

from fobos.analysis.assessment import Assessment
from fobos.analysis.power import Power
from fobos.analysis.verdict import OrderVerdict
from fobos.report.text import one_line
from fobos.store.info import Campaign, RunInfo, Step
from fobos.store.run import Summary

_FLOAT_END = 1e38
_CHANGES = {
    "traces": "some of the traces",
    "samples": "some of the samples",
    "align": "aligned",
    "filter": "filtered",
    "per-cycle": "one value a cycle",
    "outliers": "without outliers",
}
_CHECKED = {
    "model": "Every output word was checked against the cipher's model.",
    "netlist": "There is no model of the cipher. The netlist gave the core's known answers; "
    "each ciphertext and tag was then checked only against that netlist, run without masks.",
    "nothing": "Headers and status words were checked, but no ciphertext or tag: "
    "there is neither a model nor a netlist.",
}


def explanation(assessment: Assessment) -> list[str]:
    """Why the verdict is what it is."""
    orders = [
        f"Order {one.order}: {one.reason}{_place(assessment, one)}" for one in assessment.orders
    ]
    changed = "; ".join(dict.fromkeys(_CHANGES[step.name] for step in steps_of(assessment.runs)))
    limit = [f"This pass holds only for the preprocessed traces ({changed})."] if changed else []
    lines = assessment.reasons + orders + (limit if assessment.verdict == "no-leakage" else [])
    return list(map(one_line, lines))


def subject(run: Summary) -> str:
    return one_line(run.info.campaign.core if run.info.campaign else run.path.name)


def steps_of(runs: Sequence[Summary]) -> list[Step]:
    return [step for run in runs for step in run.info.steps]


def scope(assessment: Assessment) -> list[str]:
    """What the verdict rests on, and what it does not cover."""
    info, passed = assessment.runs[0].info, assessment.verdict == "no-leakage"
    total = assessment.fixed + assessment.random
    lines = [
        f"Tested on {total:,} traces: {assessment.fixed:,} fixed, {assessment.random:,} random."
    ]
    for run in assessment.runs:
        name = f"{run.path.name}: " if len(assessment.runs) > 1 else ""
        lines += (name + step.text for step in run.info.steps)
    if passed:
        lines.append(
            "The smallest effect that it could have seen is a difference of "
            f"{assessment.smallest_effect:.3f} standard deviations at one sample, in 95 % of such "
            f"runs. Smaller effects, and orders above {len(assessment.orders)}, remain possible."
        )
    if info.simulation:
        settings = info.simulation.settings
        noise = f"noise of {settings.noise:g} toggles" if settings.noise else "no noise"
        lines.append(
            f"Simulated with the {settings.model} model and {noise}. "
            "No simulation vouches for a chip."
        )
        if passed:
            lines.append(
                "A sample sums all nets of the core, which can hide the leak of a single one. "
                "fobos locate tests each net."
            )
            lines.append(
                "The settled model cannot see leaks that glitches carry."
                if settings.model == "settled"
                else "Other gate delays (--delay-seed) give other glitches, and may show a leak."
            )
    elif info.lab:
        control = {
            "masks-off": "the same core with its masks off",
            "idle": "the working core against an idle one",
        }
        lines.append(f"Measured on a lab bench. Its control is {control[info.lab.control]}.")
        if "EMULATED" in info.lab.scope:
            lines.append("The lab was emulated. No emulation vouches for a chip.")
    else:
        lines.append("Imported traces: no control shows that the set-up could have seen a leak.")
        if passed and assessment.result and (still := int((~assessment.result.varies).sum())):
            lines.append(
                f"{still:,} samples are one constant in both classes, and are no evidence. "
                "Make sure that they are not clipped."
            )
    if campaign := info.campaign:
        lines += coverage(campaign, passed)
        if campaign.shares > 1 and not campaign.masks:
            lines.append("Masks were off.")
        for field, what in ("key", "of the key alone"), ("tag", "in the check of a wrong tag"):
            if passed and field not in campaign.differing_fields:
                lines.append(f"The recipe cannot show a leak {what}.")
    for run in assessment.runs:
        if not run.complete:
            lines.append(
                f"{run.path.name} is unfinished: {run.traces:,} of {run.planned:,} traces."
            )
        lines += run.info.notes
    return list(map(one_line, lines))


def coverage(campaign: Campaign, passed: bool) -> list[str]:
    lines = [_CHECKED[campaign.checked_against]]
    if passed and campaign.untested:
        lines.append(f"Not exercised: {'; '.join(campaign.untested)}.")
    return lines


def provenance(run: Summary) -> dict[str, str]:
    info = run.info
    state = "" if run.complete else f" of {run.planned:,} planned"
    classes = "no labels" if run.fixed is None else f"{run.fixed:,} fixed, {run.random:,} random"
    facts = {
        "Run": str(run.path),
        "Traces": f"{run.traces:,}{state} ({classes})",
        "Samples": f"{run.samples:,} of {run.sample_type}",
        "Bench": info.bench,
        "Created": f"{info.created} by {info.software}",
        "Sources": ", ".join(info.sources),
        "Sample rate": _hertz(info.sample_rate_hz),
        "Clock": _hertz(info.clock_hz),
        **_campaign_facts(info),
        **_channel_facts(info),
        "Fixed input (SHA-256)": info.fixed_input,
        "Preprocessing": " ".join(step.text for step in info.steps),
        "Notes": " ".join(info.notes),
        "Doubts": " ".join(info.doubts),
    }
    return {name: one_line(value) for name, value in facts.items() if value}


def _campaign_facts(info: RunInfo) -> dict[str, str]:
    facts = {}
    if campaign := info.campaign:
        buses = f"{campaign.shares} x {campaign.width}-bit buses"
        differing = ", ".join(campaign.differing_fields) or "nothing"
        facts = {
            "Core": f"{campaign.core}: {campaign.cipher or 'no model'}, {buses}",
            "Recipe": f"{campaign.recipe.get('name')}; the classes differ in {differing}",
            "Masks": ("on" if campaign.masks else "off") if campaign.shares > 1 else "none",
            "Seed": str(campaign.seed),
            "Core (SHA-256)": campaign.core_digest or "",
        }
        if cycles := campaign.cycles_per_block:
            facts["Speed"] = f"{cycles:g} cycles a {campaign.block_bits}-bit block"
    if lab := info.lab:
        facts |= {
            "Controller": lab.controller,
            "Oscilloscope": lab.scope,
            "Settings read back": _listed(lab.settings),
            "Bitstream (SHA-256)": lab.bitstream or "unknown: the DUT was already programmed",
        }
    if simulation := info.simulation:
        settings = simulation.settings
        facts["Netlist"] = (
            f"{simulation.gates:,} gates, {simulation.flip_flops:,} flip-flops; "
            f"{simulation.synthesis}"
        )
        facts["Model"] = (
            f"{settings.model}, delay seed {settings.delay_seed}, noise {settings.noise:g}"
        )
    return facts


def _channel_facts(info: RunInfo) -> dict[str, str]:
    known = info.channel.model_dump(exclude_defaults=True) if info.channel else {}
    if "limits" in known:
        ends = (f"{end:g}" if abs(end) < _FLOAT_END else "unknown" for end in known["limits"])
        known["limits"] = " to ".join(ends)
    return {"Channel": _listed(known)}


def _listed(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items())


def _hertz(rate: float | None) -> str | None:
    return None if rate is None else f"{rate / 1e6:g} MHz"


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


def power_facts(power: Power) -> dict[str, str]:
    kind = " (estimate)" if power.estimate else ""
    facts = {
        "Mean power": f"{power.mean_mw:.4g} mW{kind}, from {power.traces:,} traces",
        "Peak power": f"{power.peak_mw:.4g} mW{kind}",
    }
    if power.energy_per_bit_nj is not None:
        facts["Energy per bit"] = (
            f"{power.energy_per_bit_nj:.4g} nJ{kind}, at {power.throughput_mbps:.4g} Mbit/s"
        )
    return facts
