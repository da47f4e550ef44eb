"""What a run file says about itself. These records are part of the format: see docs/files.md."""

import datetime
import importlib.metadata
import json
import math
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, PositiveFloat

from fobos.errors import InputError
from fobos.store.execution import Execution
from fobos.util.files import Record, validate
from fobos.util.units import Hertz, Picojoules

FORMAT = "fobos run"
FORMAT_VERSION = 2
FEATURES: frozenset[str] = frozenset()
"""Those that a run may name in `needs`, and that this release understands."""
ROUNDING = 1e-6  # of a sample or cycle: what a ratio of two rates may be off by


class _Extensible(Record):
    """A later release may add keys. They are kept, so that a copy of its run is whole."""

    model_config = ConfigDict(extra="allow")


class Phase(_Extensible):
    """A stretch of clock cycles, from the handshakes of one trace."""

    operation: int
    operation_name: str
    name: str
    """As the interface calls it."""
    start: int
    stop: int

    @property
    def label(self) -> str:
        """Such as "nonce of operation 1 (encrypt)"."""
        return f"{self.name} of operation {self.operation + 1} ({self.operation_name})"


class CampaignInfo(_Extensible):
    interface: str
    core: str
    core_digest: str | None
    """Of its netlist; None for a core without sources."""
    cipher: str | None
    checked_against: Literal["model", "netlist", "nothing"] = "model"
    """What each output was compared with."""
    width: int | None
    """Bits of one share on a bus; None for an interface without buses."""
    shares: int
    recipe: dict[str, Any]
    differing_fields: list[str]
    all_random: bool
    """Whether every field of every trace is drawn afresh."""
    seed: int
    masks: bool
    block_bits: int | None
    """None for a design that takes no message in blocks."""
    cycles_per_block: float | None
    phases: list[Phase]
    untested: list[str] = Field(default_factory=list)
    """Uses of the core that the campaign never makes."""
    execution: Execution | None = None
    """Of a processor: the line of its program in each cycle."""


class VirtualSettings(Record):
    """configs/virtual.toml explains these."""

    model: Literal["glitch", "settled"]
    noise: float = Field(ge=0, le=1e12)
    delay_seed: int = Field(ge=0)
    clock_hz: Hertz = Field(gt=0)
    toggle_energy_pj: Picojoules = Field(gt=0)
    flip_flop_energy_pj: Picojoules = Field(ge=0)

    @property
    def kind(self) -> str:
        """The kind of bench."""
        return "virtual"

    @property
    def simulation(self) -> "VirtualSettings":
        """These settings themselves. A bench that measures has None here."""
        return self


class LeakingNet(_Extensible):
    """Where a leak begins. docs/simulation.md explains the keys."""

    net: str
    file: str
    line: int
    cycle: int
    carrier: str


class StoredNetTest(_Extensible):
    """The per-net test of a campaign's first traces."""

    traces: int
    """0 in a run that is too short for any pass, which then has no control either."""
    delay_seeds: list[int]
    verdict: Literal["leakage", "no-leakage", "inconclusive"]
    leaks: list[LeakingNet]
    """The first few, the likeliest cause first."""


class Simulation(_Extensible):
    settings: VirtualSettings
    synthesis: str
    gates: int
    flip_flops: int
    net_test: StoredNetTest | None = None
    """Of a masked core with two classes. With it, /control has that core with its masks off."""


Generator = Literal["philox", "trivium"]
"""What turns a seed into classes, data and masks. A controller can draw from Trivium."""


class Lab(_Extensible):
    controller: str
    scope: str
    """Its reply to *IDN?"""
    settings: dict[str, str | float]
    """Of the controller, and of the scope as read back."""
    bitstream: str | None
    """The SHA-256 of the file that the DUT was programmed with, if fobos did that."""
    control: Literal["masks-off", "idle", "none"]
    """What /control holds: both classes with the masks off, or an idle and a working core.

    A run with none cannot pass.
    """
    emulated: bool
    omitted_checks: list[str] = Field(default_factory=list)
    """Those of a lab's checks that its target or scope cannot serve."""
    generator: Generator = "philox"
    """With Trivium, an output may have been checked by its digest, and then lies in one share."""


def _not_zero(scale: float) -> float:
    if scale == 0:
        raise ValueError("must not be zero")
    return scale


class Channel(_Extensible):
    """How a measured signal was taken. None is unknown."""

    volts_per_code: Annotated[float, AfterValidator(_not_zero)] | None = None
    offset_volts: float = 0
    """volts = value x volts_per_code + offset_volts"""
    limits: tuple[int, int] | tuple[float, float] | None = None
    """The lowest and highest value of the ADC, as stored."""
    coupling: Literal["dc", "ac"] | None = None
    shunt_ohm: PositiveFloat | None = None
    gain: PositiveFloat | None = None
    supply_volts: PositiveFloat | None = None


class Step(_Extensible):
    name: Literal["traces", "samples", "align", "filter", "per-cycle", "outliers"]
    settings: dict[str, Any]
    text: str
    """What it did, and what a result therefore does not cover."""


class Preprocessing(_Extensible):
    """How the traces came from those that were recorded."""

    recorded_traces: int
    recorded_samples: int
    first_sample: float = 0
    stride: PositiveFloat = 1
    """Sample i stands for the recorded ones from first_sample + i x stride on."""
    steps: list[Step] = Field(default_factory=list)


def software() -> str:
    """Returns the name and the version of this release."""
    return f"fobos {importlib.metadata.version('fobos')}"


def now() -> str:
    """Returns the date and the time, in UTC."""
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


class RunInfo(_Extensible):
    """The settings and the origin of a run. Its attributes are the keys of `info` in a run file."""

    bench: str
    """The kind of bench, such as `"virtual"` or `"lab"`, or else `"imported"`."""
    needs: list[str] = Field(default_factory=list)
    """Features without which a reader would misjudge the run."""
    created: str = Field(default_factory=now)
    """The date and time at which the run was made, in UTC."""
    software: str = Field(default_factory=software)
    """The release of fobos that made it."""
    sample_rate_hz: PositiveFloat | None = None
    """The number of samples per second, if it is known."""
    clock_hz: PositiveFloat | None = None
    """The core's clock frequency, if it is known."""
    fixed_input: str | None = None
    """A digest of what the fixed class was given."""
    campaign: CampaignInfo | None = None
    """For a capture, its `core`, `recipe`, `seed`, `masks` and `phases`, among others."""
    simulation: Simulation | None = None
    """For a simulated run, its `settings` and its numbers of `gates` and `flip_flops`."""
    lab: Lab | None = None
    """For a lab's run, its `controller`, `scope`, `settings` and `bitstream`."""
    channel: Channel | None = None
    """For a measured run, its `volts_per_code`, `offset_volts`, `limits` and probe settings."""
    sources: list[str] = Field(default_factory=list)
    """The files from which the run was imported."""
    notes: list[str] = Field(default_factory=list)
    """Sentences on what an import did to the traces. They name options as the command line does."""
    doubts: list[str] = Field(default_factory=list)
    """Sentences on what an import or preprocessing found that rules out a pass."""
    preprocessing: Preprocessing | None = None

    @property
    def steps(self) -> list[Step]:
        """The preprocessing steps, each with its `name`, `settings` and a sentence in `text`."""
        return self.preprocessing.steps if self.preprocessing else []

    def recorded_sample(self, sample: int) -> int:
        """Returns the first sample of the recording that `sample` of this view stands for."""
        done = self.preprocessing
        return math.ceil(done.first_sample + sample * done.stride - ROUNDING) if done else sample

    @property
    def first_cycle(self) -> float:
        """At sample 0. Cycles and phases always count from the start of the recording."""
        done, rate = self.preprocessing, self.samples_per_cycle
        return done.first_sample / done.stride / rate if done and rate else 0

    def recorded_cycles(self, samples: int) -> float | None:
        """The length of the recording behind a run of so many samples."""
        done, rate = self.preprocessing, self.samples_per_cycle
        return rate and (done.recorded_samples / done.stride if done else samples) / rate + ROUNDING

    def cycle_of(self, sample: int) -> int:
        """Returns the clock cycle of `sample`, counted from the start of the recording."""
        return int(self.first_cycle + sample / (self.samples_per_cycle or 1) + ROUNDING)

    @property
    def samples_per_cycle(self) -> float | None:
        """The number of samples in a clock cycle, if both rates are known."""
        return self.sample_rate_hz and self.clock_hz and self.sample_rate_hz / self.clock_hz

    @property
    def throughput_mbps(self) -> float | None:
        """Of a long message, at the run's clock."""
        campaign = self.campaign
        if not (campaign and campaign.block_bits and campaign.cycles_per_block and self.clock_hz):
            return None
        return campaign.block_bits / campaign.cycles_per_block * self.clock_hz / 1e6

    @property
    def is_emulated(self) -> bool:
        return self.lab is not None and self.lab.emulated

    def conditions(self) -> dict[str, Any]:
        """What must be equal for traces to belong in one test, by the name an error gives it."""
        settings = dict(self.lab.settings if self.lab else {})
        # The size of a batch shapes no trace, and changes with whether a controller draws.
        settings.pop("segments", None)
        return {
            "preprocessing": [(step.name, step.settings) for step in self.steps],
            "bench": self.bench,
            "core": self.campaign and (self.campaign.core_digest or self.campaign.core),
            "recipe or fixed input": self.fixed_input,
            "masks": self.campaign and self.campaign.masks,
            **(self.simulation.settings.model_dump() if self.simulation else {}),
            "bitstream": self.lab and self.lab.bitstream,
            "oscilloscope": self.lab and self.lab.scope,
            **settings,
            # Limits may be inferred from the traces, and then differ between runs of one set-up.
            **(self.channel.model_dump(exclude={"limits"}) if self.channel else {}),
            "clock or sample rate": (self.clock_hz, self.sample_rate_hz),
        }


def read_info(text: str, version: int, origin: object) -> RunInfo:
    """The JSON of a run, an export's record or a checkpoint of that format version.

    Raises InputError if this release could misread it.
    """
    if version > FORMAT_VERSION:
        raise InputError(
            f"{origin} has format version {version}, but this fobos reads up to "
            f"{FORMAT_VERSION}; upgrade fobos"
        )
    values = json.loads(text)
    if unknown := sorted(set(values.get("needs", ())) - FEATURES):
        raise InputError(f"{origin} needs {unknown[0]!r}, from a later release; upgrade fobos")
    if version == 1:
        _upgrade_from_1(values)
    return validate(RunInfo, values, str(origin))


def _upgrade_from_1(values: dict[str, Any]) -> None:
    if campaign := values.get("campaign"):
        campaign["interface"] = "lwc"
    if lab := values.get("lab"):
        lab["emulated"] = "EMULATED" in lab["scope"]  # the serial number of an emulated scope
