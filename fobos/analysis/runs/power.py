"""Mean power, peak power and energy per bit, over the cycles in which the core is busy."""

import math
from dataclasses import dataclass, fields

import numpy as np

from fobos.analysis.runs.quality import Health
from fobos.errors import InputError
from fobos.store.run import Run
from fobos.util.display import Displayable
from fobos.util.progress import progress

_LONG_MESSAGE_SHARE = 0.8  # of the busy cycles that message blocks must take for a quoted figure
_AC_NEGATIVE_SHARE = 0.25  # a supply current is never negative so often
_BATCH_VALUES = 1 << 20  # each takes 30 bytes on its way to milliwatts


@dataclass(frozen=True)
class Conversion:
    """Values that replace the run's own."""

    shunt: float | None = None
    """Ohms."""
    gain: float | None = None
    supply: float | None = None
    """Volts."""
    throughput: float | None = None
    """Mbit/s."""
    toggle_energy: float | None = None
    """Picojoules, like `flip_flop_energy`."""
    flip_flop_energy: float | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            may_be_zero = field.name == "flip_flop_energy"
            if value is not None and not (0 < value < math.inf or (may_be_zero and value == 0)):
                raise InputError(f"{_option(field.name)} must be a positive number, not {value}")


@dataclass(frozen=True, repr=False)
class Power(Displayable):
    """The result of `fobos.power`: the power and energy of a core while it works."""

    renderer = "fobos.report.wording:describe_power"

    mean_mw: float
    """The mean power, in milliwatts."""
    peak_mw: float
    """The highest power at any sample, in milliwatts."""
    energy_per_bit_nj: float | None
    """The energy for each bit of a long message, in nanojoules, or None without a throughput."""
    throughput_mbps: float | None
    """The throughput that this rests on, in Mbit/s, or None if it is unknown."""
    estimate: bool
    """Whether the figures come from simulated toggles, and not from a measurement."""
    traces: int
    """The number of traces that were used."""
    notes: list[str]
    """Sentences on how the figures were computed, and on their limits."""


def measure_power(run: Run, given: Conversion) -> Power:
    info = run.info
    estimate = info.simulation is not None
    mw_per_unit, base_mw, method = (
        _toggle_scale(run, given) if estimate else _shunt_scale(run, given)
    )
    labels, busy_cycles = run.columns.get("labels"), run.columns.get("busy_cycles")
    used = len(run) if labels is None else run.summary().random
    if not used:
        raise InputError(f"{run.path} has no trace of the random class to take power from")

    total, count, negative, peak = 0.0, 0, 0, -math.inf
    health = (
        Health(run.samples, limits) if info.channel and (limits := info.channel.limits) else None
    )
    with progress("power", len(run)) as reached:
        for rows in run.traces.batches(_BATCH_VALUES * run.traces.dtype.itemsize):
            traces = run.traces[rows]
            chosen = np.True_ if labels is None else labels[rows][:, None] == 1
            busy = np.broadcast_to(chosen, traces.shape)
            if busy_cycles is not None and info.samples_per_cycle:
                ends = busy_cycles[rows][:, None] * info.samples_per_cycle
                busy = busy & (np.arange(run.samples) < ends)
            if health:
                health.update(traces)
            milliwatts = traces[busy].astype(np.float64) * mw_per_unit + base_mw
            total, count = total + milliwatts.sum(), count + milliwatts.size
            negative += int((milliwatts < 0).sum())
            peak = milliwatts.max(initial=peak)
            reached(rows.stop)
    if not estimate and (total <= 0 or negative > _AC_NEGATIVE_SHARE * count):
        raise InputError(
            f"{run.path}: the signal is not above zero, so it is AC-coupled, inverted or dead; "
            "power needs a DC-coupled capture across a shunt"
        )

    if health and (clipping := health.clipping()):
        raise InputError(f"{run.path}: {clipping}")

    mean = float(total / count)
    throughput = given.throughput or info.throughput_mbps
    notes = [method, *_caveats(run, throughput)]
    energy = mean / throughput if throughput else None  # mW / (Mbit/s) = nJ/bit
    return Power(mean, float(peak), energy, throughput, estimate, used, notes)


def _toggle_scale(run: Run, given: Conversion) -> tuple[float, float, str]:
    assert run.info.simulation is not None
    _refuse(given, ("shunt", "gain", "supply"), f"{run.path} is simulated")
    settings, flip_flops = run.info.simulation.settings, run.info.simulation.flip_flops
    toggle = given.toggle_energy or settings.toggle_energy_pj
    clocked = (
        settings.flip_flop_energy_pj if given.flip_flop_energy is None else given.flip_flop_energy
    )
    mw_per_pj = settings.clock_hz * 1e-9
    method = (
        f"An estimate from the {settings.model} model at {settings.clock_hz / 1e6:g} MHz: "
        f"{toggle:g} pJ a toggle, and {clocked:g} pJ a cycle for each of {flip_flops:,} flip-flops."
    )
    if settings.noise:
        method += " The peak includes the added noise."
    return toggle * mw_per_pj, clocked * flip_flops * mw_per_pj, method


def _shunt_scale(run: Run, given: Conversion) -> tuple[float, float, str]:
    channel = run.info.channel
    assert channel is not None
    _refuse(given, ("toggle_energy", "flip_flop_energy"), f"{run.path} is measured")
    if channel.coupling == "ac":
        raise InputError(f"{run.path} is AC-coupled, which removes the mean that power is made of")
    if channel.volts_per_code is None:
        raise InputError(f"{run.path} holds ADC codes; import it again with --volts-per-code")
    shunt, gain = given.shunt or channel.shunt_ohm, given.gain or channel.gain
    supply = given.supply or channel.supply_volts
    if not (shunt and gain and supply):
        known = {"--shunt": shunt, "--gain": gain, "--supply": supply}
        missing = ", ".join(option for option, value in known.items() if not value)
        raise InputError(f"{run.path} does not say how it was measured; give {missing}")
    mw_per_volt = 1e3 * supply / (gain * shunt)
    method = f"P = {supply:g} V x signal / (gain {gain:g} x {shunt:g} ohm)."
    return channel.volts_per_code * mw_per_volt, channel.offset_volts * mw_per_volt, method


def _caveats(run: Run, throughput: float | None) -> list[str]:
    campaign, caveats = run.info.campaign, []
    if "busy_cycles" not in run.columns:
        caveats.append("The run has no busy window, so the whole of each trace counts.")
    if not _is_long_message(run) and "labels" in run.columns:
        inputs = "random inputs" if campaign and not campaign.width else "long random messages"
        caveats.append(
            f"From the random class of this run. Figures to quote come from {inputs} "
            "(capture --recipe power)."
        )
    if campaign and campaign.shares > 1 and not campaign.masks:
        caveats.append("Masks were off, so this is less than the protected core draws.")
    if throughput is None:
        caveats.append("Energy per bit needs --throughput.")
    return caveats


def _is_long_message(run: Run) -> bool:
    campaign = run.info.campaign
    if campaign is None or "busy_cycles" not in run.columns or not campaign.all_random:
        return False
    if campaign.width is None:  # without buses, a message is one operation
        return True
    in_message = sum(phase.stop - phase.start for phase in campaign.phases if phase.name == "data")
    return bool(in_message >= _LONG_MESSAGE_SHARE * run.columns["busy_cycles"].mean())


def _refuse(given: Conversion, names: tuple[str, ...], because: str) -> None:
    for name in names:
        if getattr(given, name) is not None:
            raise InputError(f"{because}, so {_option(name)} does not apply")


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
