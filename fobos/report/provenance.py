"""How a run was made, as a table of facts."""

from collections.abc import Mapping
from pathlib import Path

from fobos.report.text import one_line
from fobos.store.info import CampaignInfo, Channel, Lab, Simulation
from fobos.store.run import Summary
from fobos.util.spelling import for_caller

_FLOAT_END = 1e38


def provenance(run: Summary) -> dict[str, str]:
    """Returns how a run was made, as the rows of a table."""
    info = run.info
    names = [name for source in info.sources for name in (source, Path(source).name)]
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
        **(campaign_facts(info.campaign) if info.campaign else {}),
        **(_lab_facts(info.lab) if info.lab else {}),
        **(_simulation_facts(info.simulation) if info.simulation else {}),
        "Channel": _channel(info.channel) if info.channel else None,
        "Fixed input (SHA-256)": info.fixed_input,
        "Preprocessing": " ".join(step.text for step in info.steps),
        "Notes": for_caller(" ".join(info.notes), names),
        "Blockers": for_caller(" ".join(info.doubts), names),
    }
    return {name: one_line(value) for name, value in facts.items() if value}


def campaign_facts(campaign: CampaignInfo) -> dict[str, str]:
    """Returns the rows of a table of provenance."""
    shares = f"{campaign.shares} share{'s' * (campaign.shares > 1)}"
    shape = f"{campaign.shares} x {campaign.width}-bit buses" if campaign.width else shares
    differing = ", ".join(campaign.differing_fields) or "nothing"
    facts = {
        "Core": f"{campaign.core}: {campaign.cipher or 'no model'}, {shape}",
        "Recipe": f"{campaign.recipe.get('name')}; the classes differ in {differing}",
        "Masks": ("on" if campaign.shares > 1 else "none") if campaign.masks else "off",
        "Seed": str(campaign.seed),
        "Core (SHA-256)": campaign.core_digest or "",
    }
    if campaign.block_bits and (cycles := campaign.cycles_per_block):
        facts["Speed"] = f"{cycles:g} cycles a block of {campaign.block_bits} bits"
    return facts


def _lab_facts(lab: Lab) -> dict[str, str]:
    return {
        "Controller": lab.controller,
        "Oscilloscope": lab.scope,
        "Settings read back": _listed(lab.settings),
        "Bitstream (SHA-256)": lab.bitstream or "unknown: the DUT was already programmed",
    }


def _simulation_facts(simulation: Simulation) -> dict[str, str]:
    settings = simulation.settings
    size = f"{simulation.gates:,} gates, {simulation.flip_flops:,} flip-flops"
    nets = simulation.net_test
    return {
        "Netlist": f"{size}; {simulation.synthesis}",
        "Model": f"{settings.model}, delay seed {settings.delay_seed}, noise {settings.noise:g}",
        "Per-net test": f"{nets.verdict}, in {nets.traces:,} traces"
        if nets and nets.traces
        else "",
    }


def _channel(channel: Channel) -> str:
    known = channel.model_dump(exclude_defaults=True)
    if "limits" in known:
        ends = (f"{end:g}" if abs(end) < _FLOAT_END else "unknown" for end in known["limits"])
        known["limits"] = " to ".join(ends)
        if known["limits"] == "unknown to unknown":
            del known["limits"]
    return _listed(known)


def _listed(values: Mapping[str, object]) -> str:
    """Without the last digits of a float, which are often those of a rounding."""
    return ", ".join(
        f"{name} = {float(f'{value:.12g}') if isinstance(value, float) else value}"
        for name, value in values.items()
    )


def _hertz(rate: float | None) -> str | None:
    return None if rate is None else f"{rate / 1e6:g} MHz"
