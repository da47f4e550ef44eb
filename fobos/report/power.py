"""Power and energy in words."""

from fobos.analysis.power import Power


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
