"""A core's TOML file: its sources and the shape of its buses."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from fobos.ciphers import CIPHERS, Cipher
from fobos.errors import InputError
from fobos.files import Record, read_toml
from fobos.paths import built_in_or_file

# These go into a Yosys script, so nothing but a plain name may pass.
Identifier = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Core(Record):
    name: str
    cipher: str
    top: Identifier = "LWC"
    sources: list[Path] = Field([])
    """Without any, the core can run only from a ready bitstream."""
    parameters: dict[Identifier, Annotated[int, Field(ge=0, lt=2**31)]] = Field({})
    width: Literal[8, 16, 32] = 32
    """Bits of one share on pdi, sdi and do."""
    shares: int = Field(1, ge=1)
    random_bits: int = Field(0, ge=0)
    """Bits of one rdi word."""

    @field_validator("cipher")
    @classmethod
    def _has_model(cls, name: str) -> str:
        if name not in CIPHERS:
            raise ValueError(f"no model of {name!r}; there is {', '.join(CIPHERS)}")
        return name

    @property
    def model(self) -> Cipher:
        return CIPHERS[self.cipher]


def load_core(name: str | Path) -> Core:
    path = built_in_or_file(name, "hw/cores/*/*.toml", "core")
    core = read_toml(path, Core, name=path.resolve().parent.name)
    sources = [(path.parent / source).resolve() for source in core.sources]
    for source in sources:
        if not source.is_file():
            raise InputError(f"{path}: sources: {source} does not exist")
        if source.suffix.lower() != ".v":
            raise InputError(f"{path}: sources: {source.name} is not a Verilog (.v) file")
    return core.model_copy(update={"sources": sources})
