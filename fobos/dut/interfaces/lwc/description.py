"""The keys of a core on the CAESAR or LWC API, and those of its recipes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from fobos.ciphers import BLOCK_CIPHERS, CIPHERS, BlockCipher, Cipher, find_cipher
from fobos.dut.description import DesignFacts, Dut, Identifier, PortablePath, existing
from fobos.dut.interfaces import Interface
from fobos.dut.recipe import Choice, Recipe
from fobos.errors import InputError
from fobos.util.files import Record

if TYPE_CHECKING:
    from fobos.dut.interfaces.lwc.netlist_model import NetlistModel

Bus = Literal["pdi", "sdi", "do"]
SegmentName = Literal["lengths", "nonce", "ad", "data", "tag"]
BUSES: tuple[Bus, ...] = ("pdi", "sdi", "do")
API_INPUTS = "rst", "pdi_data", "pdi_valid", "sdi_data", "sdi_valid", "do_ready"
"""Those that every core has, besides its clock."""

FieldName = Literal["key", "nonce", "ad", "data", "tag"]
MAX_TRACE_BYTES = 400_000  # of AD and data; a batch holds several copies for thousands of traces
MAX_SEGMENT_BYTES = 0xFFFF  # the header's length field


def _cipher_name(name: str) -> str:
    """Papers write Ascon-128 and AES-GCM. An entry point keeps its own spelling."""
    return name.lower() if name.lower() in CIPHERS | BLOCK_CIPHERS else name


def _fits_a_segment(length: int) -> int:
    if length > MAX_SEGMENT_BYTES:
        raise ValueError(f"a string's limit is {MAX_SEGMENT_BYTES:,} bytes")
    return length


_Width = Annotated[int, Field(ge=8, le=256, multiple_of=8)]
_Count = Annotated[int, Field(ge=1, le=255)]
_Length = Annotated[int, Field(ge=0), AfterValidator(_fits_a_segment)]


class SizedChoice(Choice):
    """Its length is `blocks` cipher blocks plus `bytes`, or else that of `value`."""

    blocks: _Length = 0
    bytes: _Length = 0

    def size(self, block_bytes: int) -> int:
        return self.blocks * block_bytes + self.bytes or len(self.value or "") // 2


class _Fields(Record):
    key: Choice | None = None
    nonce: Choice | None = None
    ad: SizedChoice | None = None
    data: SizedChoice | None = None
    """The plaintext, also of a decryption."""
    tag: Choice | None = None
    """The XOR of a wrong tag with the right one."""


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


class LwcRecipe(Recipe, _Fields):
    """docs/recipes.md explains each key."""

    for_block_ciphers: str | None = Field(default=None, exclude=True)
    """The recipe that takes this one's place for a block cipher."""
    operations: list[Operation] = Field(min_length=1, max_length=1000)

    @property
    def kinds(self) -> list[str]:
        return [operation.kind for operation in self.operations]

    def choice(self, operation: int, field: FieldName) -> Choice:
        own: Choice | None = getattr(self.operations[operation], field)
        return own or getattr(self, field) or Choice()

    def check_size(self, block_bytes: int) -> None:
        names: tuple[FieldName, ...] = "ad", "data"
        choices = (self.choice(at, name) for at in range(len(self.operations)) for name in names)
        size = sum(one.size(block_bytes) for one in choices if isinstance(one, SizedChoice))
        if size > MAX_TRACE_BYTES:
            raise InputError(
                f"recipe {self.name} has {size:,} bytes of AD and data in one trace, "
                f"but the limit is {MAX_TRACE_BYTES:,}"
            )


class BusShape(NamedTuple):
    width: int
    """Bits of one share."""
    shares: int
    sequential: bool

    @property
    def lanes(self) -> int:
        """The shares in one transfer."""
        return 1 if self.sequential else self.shares


class LwcCore(Dut):
    """docs/cores.md explains each key."""

    recipe_class: ClassVar[type[Recipe]] = LwcRecipe

    cipher: Annotated[str, AfterValidator(_cipher_name)] | None = None
    top: Identifier = "LWC"
    vectors: PortablePath | None = None
    width: _Width = 32
    shares: _Count = 1
    sdi_width: _Width | None = None
    sdi_shares: _Count | None = None
    sharing: Literal["parallel", "sequential"] = "parallel"
    random_bits: int = Field(default=0, ge=0, le=16384)
    reset: Literal["high", "low"] = "high"
    order: list[SegmentName] | None = None
    decrypt_order: list[SegmentName] | None = None
    reload_key: bool | None = None
    block_bytes: _Count | None = None
    split_last_block: bool | None = None

    _model: Cipher = PrivateAttr()
    _unsupported_reason: str | None = PrivateAttr(default=None)
    _netlist_model: "NetlistModel | None" = PrivateAttr(default=None)
    _is_block_cipher: bool = PrivateAttr(default=False)

    @model_validator(mode="after")
    def _can_be_checked(self) -> Self:
        if self.cipher is not None:
            model = find_cipher(self.cipher)
            self._is_block_cipher = isinstance(model, BlockCipher)
            self._model = model.block_by_block() if isinstance(model, BlockCipher) else model
        elif self.vectors is None:
            raise ValueError("set `vectors` to the core's known answers, or `cipher` to a model")
        for order in filter(None, (self.order, self.decrypt_order)):
            if sorted({*order, "ad", "data"}) != sorted(order):
                raise ValueError("an order must have ad and data, and no segment twice")
        return self

    @property
    def model(self) -> Cipher:
        """That of `cipher`, or else the netlist with the sizes that the vectors show."""
        return self._model

    @property
    def is_block_cipher(self) -> bool:
        """Then its buses carry bare keys and blocks, with no instruction, header or status."""
        return self._is_block_cipher

    @property
    def netlist_model(self) -> "NetlistModel | None":
        """What stands in for `cipher`, if there is none."""
        return self._netlist_model

    @property
    def splits_last_block(self) -> bool:
        """Whether a message's last block is a segment of its own, which is usual with padding."""
        if self.split_last_block is None:
            return bool(self.cipher) and self.model.expands
        return self.split_last_block

    @property
    def unsupported_reason(self) -> str | None:
        """Why recipes cannot make vectors for this core, if they cannot."""
        return self._unsupported_reason

    @property
    def checked_against(self) -> Literal["model", "netlist", "nothing"]:
        """What knows the right ciphertext and tag."""
        return "model" if self.cipher else "netlist" if self.sources else "nothing"

    def with_model(
        self,
        model: Cipher,
        unsupported_reason: str | None = None,
        netlist_model: "NetlistModel | None" = None,
    ) -> Self:
        core = self.model_copy()
        core._model, core._unsupported_reason = model, unsupported_reason
        core._netlist_model = netlist_model
        return core

    def bus(self, name: Bus) -> BusShape:
        width, shares = (self.sdi_width, self.sdi_shares) if name == "sdi" else (None, None)
        return BusShape(width or self.width, shares or self.shares, self.sharing == "sequential")

    @property
    def is_masked(self) -> bool:
        return max(self.shares, self.sdi_shares or 1) > 1 or self.random_bits > 0

    @property
    def facts(self) -> DesignFacts:
        return DesignFacts(
            shares=self.shares,
            checked_against=self.checked_against,
            cipher=self.cipher,
            width=self.width,
            block_bits=8 * self.model.block_bytes,
            random_bits=self.random_bits,
        )

    def connect(self) -> Interface:
        from fobos.dut.interfaces.lwc.interface import LwcInterface  # it loads the simulator

        return LwcInterface(self)

    def completed(self, path: Path) -> "LwcCore":
        if self.vectors is None:
            return self
        from fobos.dut.interfaces.lwc.framing import infer_framing  # it loads the simulator

        vectors = existing(path.parent / self.vectors, f"{path}: vectors")
        core = self.model_copy(update={"vectors": vectors})
        return core if core.is_block_cipher else infer_framing(core, vectors)


def lwc_core(core: Dut) -> LwcCore:
    """For what only such a core can do. Raises InputError for one with another interface."""
    if not isinstance(core, LwcCore):
        raise InputError(f"{core.name} has the {core.interface} interface, but this needs lwc")
    return core
