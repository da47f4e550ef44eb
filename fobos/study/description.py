"""A study's TOML file. docs/cost.md explains each key."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, StrictBool, model_validator

from fobos.nettest.net_counts import MAX_TRACES
from fobos.util.files import Record
from fobos.util.units import Traces

_Traces = Annotated[Traces, Field(ge=1, le=10**15)]
_Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=100)]


class Published(Record):
    """Somebody else's figures for one core."""

    luts: PositiveInt | None = None
    flip_flops: PositiveInt | None = None
    slices: PositiveInt | None = None
    fmax_mhz: PositiveFloat | None = None
    throughput_mbps: PositiveFloat | None = None
    block_bits: PositiveInt | None = None
    cycles_per_block: PositiveFloat | None = None
    rdi_bits: int | None = Field(default=None, ge=0)
    random_bits_per_cycle: PositiveFloat | None = None
    program_bytes: PositiveInt | None = None
    mean_mw: PositiveFloat | None = None
    peak_mw: PositiveFloat | None = None
    energy_per_bit_nj: PositiveFloat | None = None


class OtherDesign(Published):
    """One that the study does not measure."""

    name: _Name
    note: str = ""


class Publication(Record):
    source: str
    device: _Name
    others: list[OtherDesign] = Field(default=[], max_length=200)


class Choices(Record):
    """For the whole study, for its protected or unprotected cores, or for one entry."""

    recipe: str = "default"
    model: Literal["glitch", "settled"] | None = None
    order: int | None = Field(default=None, ge=1, le=3)
    traces: _Traces | None = None
    locate_traces: Annotated[Traces, Field(ge=0, le=MAX_TRACES)] | None = None
    scenarios: StrictBool | None = None
    control_traces: _Traces = 2000
    power_traces: _Traces = 100
    expect: Literal["leakage", "no-leakage"] | None = None
    cost: StrictBool = True
    power: StrictBool = True

    def given(self) -> dict[str, object]:
        return self.model_dump(include=self.model_fields_set & Choices.model_fields.keys())


class Entry(Choices):
    core: _Name
    name: _Name | None = None
    unprotected: _Name | None = None
    bitstream: str | None = None
    note: str = ""
    published: Published = Published()

    @property
    def label(self) -> str:
        path = Path(self.core)
        if path.name == "core.toml":
            path = path.parent
        return self.name or path.name.removesuffix(".toml") or self.core


class StudyFile(Choices):
    title: _Name
    seed: int | None = Field(None, ge=0)
    bench: str = "virtual"
    power_bench: str | None = None
    keep_traces: StrictBool = False
    baseline: _Name | None = None
    protected: Choices = Choices()
    unprotected: Choices = Choices()
    published: Publication | None = None
    cores: list[Entry] = Field(min_length=1, max_length=200)

    @model_validator(mode="after")
    def _entries_fit(self) -> Self:
        labels = [entry.label for entry in self.cores]
        if self.baseline and self.baseline not in labels:
            raise ValueError(f"baseline: no core is called {self.baseline}")
        for entry in self.cores:
            if labels.count(entry.label) > 1:
                raise ValueError(f"two cores are called {entry.label}; give each a `name`")
            if entry.unprotected and entry.unprotected not in set(labels) - {entry.label}:
                raise ValueError(f"{entry.label}: no other core is called {entry.unprotected}")
            if entry.published != Published() and self.published is None:
                raise ValueError("published figures need [published], with source and device")
        return self

    def partner(self, entry: Entry) -> str | None:
        """The entry that its cost of protection is measured against."""
        usual = entry.label.removesuffix("-masked")
        others = {other.label for other in self.cores if other is not entry}
        return entry.unprotected or (usual if usual in others else None)
