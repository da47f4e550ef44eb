"""A recipe: the operations of one trace, and how each field differs between the classes."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from fobos.dut.interfaces import DEFAULT_INTERFACE, description_class
from fobos.util.files import Record, read_table, validate
from fobos.util.paths import named_file

ALL_BUSES = "all"
"""In `stalls`, each bus that has no entry of its own."""
LONGEST_STALL = 1000
SHORT_WAITS = [1, 1, 2]
"""Of a bus's words in turn: a prime number of them, so as not to keep step with a block."""
LONG_WAIT = 5
"""In cycles, before it grows until the design stands still."""
HELD_WORDS = "held-words"
SCENARIOS = {
    "zeros": "Fixed values of all zeros",
    "ones": "Fixed values of all ones",
    "empty": "Empty AD, data and messages",
    "short": "Less than a block, and AD or data alone",
    "long": "Long AD, data and messages",
    "keys": "Another key, and the same one again",
    "tags": "Tags that are wrong in the first or the last bit, and what follows them",
    "drawn-1": "Drawn fixed values",
    "drawn-2": "Other drawn fixed values",
    "back-to-back": "One operation right after another",
    "pipelined": "Operations that overlap",
    "gaps": "A pause between two operations",
    "after-reset": "An operation that follows another and a reset",
    "any-public": "Public inputs that are drawn afresh for each operation",
    "input-stalls": "Each input word comes late",
    "output-stalls": "Each output word is taken late",
    "rdi-stalls": "Each random word comes late",
    "long-stalls": "Each word waits until the core stands still",
    HELD_WORDS: "A stalled input keeps its last word",
}
"""By name, what each is for. An interface has some of them, and fits their recipes to a core."""
_USUAL_WAITS = [1, 2, 1, 4, 1, 1, 3]


def _plain_hex(text: str) -> str:
    try:
        return bytes.fromhex(text.strip().lower().removeprefix("0x")).hex()
    except ValueError:
        raise ValueError("must be whole bytes in hex, such as '00ff'") from None


def _waits_by_bus(stalls: Any) -> Any:
    if isinstance(stalls, bool):
        return {ALL_BUSES: _USUAL_WAITS} if stalls else {}
    if not isinstance(stalls, dict):
        raise ValueError("must be true, or the waits of each bus, such as { pdi = [1, 3] }")
    return {bus: [waits] if isinstance(waits, int) else waits for bus, waits in stalls.items()}


Hex = Annotated[str, AfterValidator(_plain_hex)]
Fill = Literal["sparse", "zeros", "ones", "drawn"]
_Waits = Annotated[
    list[Annotated[int, Field(ge=0, le=LONGEST_STALL, strict=True)]],
    Field(min_length=1, max_length=10_000),
]


class Choice(Record):
    """How a field's bytes are chosen."""

    mode: Literal["fixed-vs-random", "fixed-vs-fixed", "fixed", "random"] = "fixed-vs-random"
    value: Hex | None = None
    other: Hex | None = None
    """The second class's value in a fixed-vs-fixed test."""
    pin: dict[Annotated[int, Field(ge=0)], Literal[0, 1]] = Field(default_factory=dict)
    """Bits that have one value in both classes. Bit 0 is the top bit of the first byte."""
    fill: Fill | None = None
    """The fixed value, unless `value` spells it out."""
    again: StrictBool = False
    """Whether it is, in each trace, what it was the last time. Its masks are new."""

    @model_validator(mode="after")
    def _values_are_used(self) -> Self:
        if self.other is not None and self.mode != "fixed-vs-fixed":
            raise ValueError('`other` needs mode = "fixed-vs-fixed"')
        if self.value is not None and self.mode == "random":
            raise ValueError('`value` has no use with mode = "random"')
        if self.fill and (self.value is not None or self.mode == "random"):
            raise ValueError('`fill` has no use with `value` or with mode = "random"')
        if self.again and (self.value or self.fill or self.pin or self.mode != "fixed-vs-random"):
            raise ValueError("`again` takes the earlier value, so it goes with no other key")
        return self

    def equal_in_both_classes(self) -> Self:
        """For a public field. It stays fixed, since a random one would mask what it is added to."""
        if self.mode == "random":
            return self
        return self.model_copy(update={"mode": "fixed", "other": None})


class Recipe(Record):
    """As it stands, it tests every field fixed against random. An interface's subclass has keys."""

    counterparts: ClassVar[dict[str, dict[str, Any]]] = {"default": {}}
    """By name, its keys for the built-in recipes that are written for the default interface."""

    name: str
    interface: str = DEFAULT_INTERFACE
    variant: int = Field(default=0, ge=0, lt=2**63)
    """Picks the fixed values that the recipe does not spell out."""
    fill: Fill = "sparse"
    """The fixed values of the fields that are tested against random ones."""
    stalls: Annotated[dict[str, _Waits], BeforeValidator(_waits_by_bus)] = Field(
        default_factory=dict
    )
    """By bus, the cycles that its words wait in turn."""
    until_still: StrictBool = False
    """Whether each wait grows until the design stands still in it."""
    while_stalled: Literal["zeros", "last-word"] = "zeros"
    """What an input shows while it offers no word."""
    idle: StrictBool = False
    """Whether a trace goes on after its end, until data no longer moves."""
    reset: StrictBool = False
    """Whether a trace closes with a reset."""
    live_shares: int | None = Field(default=None, ge=1, le=255, strict=True)
    """So many shares carry each input, and the others are zero. A test of that order must leak."""

    @property
    def kinds(self) -> list[str]:
        """What each operation of a trace does, if the interface has several kinds."""
        return []

    @property
    def pacing(self) -> dict[str, Any]:
        """The keys by which it departs from buses that never wait and a trace that just ends."""
        keys = {"stalls", "until_still", "while_stalled", "idle", "reset"}
        return self.model_dump(include=keys, exclude_defaults=True)

    def waits(self, bus: str) -> list[int]:
        """The cycles that the words of that bus wait in turn; none if it never stalls."""
        waits = self.stalls.get(bus, self.stalls.get(ALL_BUSES, []))
        return waits if any(waits) else []

    def as_stored(self) -> dict[str, Any]:
        """The keys that a run records. `stored_recipe` reads them."""
        return self.model_dump(mode="json", exclude_defaults=True) | {"fill": self.fill}

    def continuing(self, earlier: "Recipe") -> Self:
        """For more traces of a run of that recipe, whose fill stays unless this one names one."""
        is_own = "fill" in self.model_fields_set or self.interface != earlier.interface
        return self if is_own else self.model_copy(update={"fill": earlier.fill})


class ScenarioName(Recipe):
    """It stands for the scenario of its name, until a campaign fits that to a core."""


class Obstacle(str):
    """Why a scenario cannot be run although a pass needs it, and what to change."""


def parse_recipe(keys: dict[str, Any], origin: str) -> Recipe:
    """The recipe with those keys. Raises InputError, which names `origin`, for a faulty one."""
    interface, core_class = description_class(keys, origin)
    return validate(core_class.recipe_class, keys | {"interface": interface}, origin)


def stored_recipe(keys: dict[str, Any], origin: str) -> Recipe:
    """That of a run or checkpoint. Up to release 0.3.0, all had drawn values and named no fill."""
    return parse_recipe({"fill": "drawn"} | keys, origin)


def load_recipe(name: str | Path) -> Recipe:
    """Reads a built-in recipe or a scenario by its name, or a TOML file."""
    is_own = name not in SCENARIOS and Path(name).is_file()
    if isinstance(name, str) and name.lower() in SCENARIOS and not is_own:
        return ScenarioName(name=name.lower())
    path = named_file("recipe", name, SCENARIOS)
    return parse_recipe({"name": path.stem} | read_table(path), str(path))
