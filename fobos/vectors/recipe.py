"""A recipe: the operations of one trace, and how each field differs between the classes."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from fobos.files import Record, read_toml
from fobos.paths import built_in_or_file

FieldName = Literal["key", "nonce", "ad", "data", "tag"]


def _plain_hex(text: str) -> str:
    try:
        return bytes.fromhex(text.lower().removeprefix("0x")).hex()
    except ValueError:
        raise ValueError("must be whole bytes in hex, such as '00ff'") from None


Hex = Annotated[str, AfterValidator(_plain_hex)]


class Choice(Record):
    """How a field's bytes are chosen. For a wrong tag, they are its XOR with the right one."""

    mode: Literal["fixed-vs-random", "fixed-vs-fixed", "fixed", "random"] = "fixed-vs-random"
    value: Hex | None = None
    other: Hex | None = None
    """The second class's value in a fixed-vs-fixed test."""
    pin: dict[Annotated[int, Field(ge=0)], Literal[0, 1]] = Field(default_factory=dict)
    """Bits that have one value in both classes. Bit 0 is the top bit of the first byte."""

    @model_validator(mode="after")
    def _values_are_used(self) -> Self:
        if self.other is not None and self.mode != "fixed-vs-fixed":
            raise ValueError('`other` needs mode = "fixed-vs-fixed"')
        if self.value is not None and self.mode == "random":
            raise ValueError('`value` has no use with mode = "random"')
        return self


class SizedChoice(Choice):
    """Its length is `blocks` cipher blocks plus `bytes`, or else that of `value`."""

    blocks: int = Field(default=0, ge=0)
    bytes: int = Field(default=0, ge=0)


class _Fields(Record):
    key: Choice | None = None
    nonce: Choice | None = None
    ad: SizedChoice | None = None
    data: SizedChoice | None = None
    """The plaintext, also of a decryption."""
    tag: Choice | None = None


class Operation(_Fields):
    """A field given here replaces the recipe's. Giving `key` loads a new one."""

    kind: Literal["encrypt", "decrypt", "decrypt-wrong-tag", "hash"]

    @model_validator(mode="after")
    def _tag_is_used(self) -> Self:
        if self.tag is not None and self.kind != "decrypt-wrong-tag":
            raise ValueError('`tag` needs kind = "decrypt-wrong-tag"')
        if self.kind == "hash" and (self.key or self.nonce or self.ad):
            raise ValueError("a hash has only `data`")
        return self


class Recipe(_Fields):
    name: str
    variant: int = Field(default=0, ge=0)
    """Picks the fixed values that the recipe does not spell out."""
    for_block_ciphers: str | None = Field(default=None, exclude=True)
    """The recipe that takes this one's place for a block cipher."""
    operations: list[Operation] = Field(min_length=1, max_length=1000)

    def choice(self, operation: int, field: FieldName) -> Choice:
        own: Choice | None = getattr(self.operations[operation], field)
        return own or getattr(self, field) or Choice()


def load_recipe(name: str | Path) -> Recipe:
    path = built_in_or_file(name, "vectors/*.toml", "recipe")
    return read_toml(path, Recipe, name=path.stem)
