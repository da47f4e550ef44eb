"""A core's TOML file: its sources and its interface. docs/cores.md explains each key."""

import glob
import os
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, StrictBool

from fobos.dut.interfaces import DEFAULT_INTERFACE, INTERFACES, Interface, description_class
from fobos.dut.recipe import Recipe
from fobos.dut.waivers import Waiver
from fobos.errors import InputError
from fobos.hdl.design import Hdl, plain_macro, plain_parameter
from fobos.hdl.netlist import Netlist
from fobos.util.files import Record, read_table, validate
from fobos.util.paths import built_in_files, named_file

# These go into a Yosys script, so nothing but a plain name or number may pass.
Identifier = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=1000)]

SOURCE_SUFFIXES = (".v", ".vh", ".sv", ".svh", ".vhd", ".vhdl")
_PATH_KEYS = "sources", "include_dirs", "liberty", "scenarios"


def _portable(path: Path) -> Path:
    if any(letter < " " for letter in str(path)):
        raise ValueError("has a NUL or another control character; write folders with /, not \\")
    return Path(str(path).replace("\\", "/"))


def _parameter(value: Any) -> int | str:
    if not isinstance(value, int | str):
        raise ValueError("must be a whole number, true, false or a string")
    return plain_parameter(value)


def _macro_texts(defines: Any) -> Any:
    """From a table, or a list of NAME and NAME=text. As `ifdef sees any value, false is none."""
    if isinstance(defines, list) and all(isinstance(entry, str) for entry in defines):
        pairs = (entry.partition("=") for entry in defines)
        return {name.strip(): text.strip() if sign else "1" for name, sign, text in pairs}
    if not isinstance(defines, dict):
        raise ValueError('must be a table such as { W = 8 } or a list such as ["W=8"]')
    return {
        name: f"{value:d}" if isinstance(value, int) else value
        for name, value in defines.items()
        if value is not False
    }


PortablePath = Annotated[Path, AfterValidator(_portable)]
_Parameter = Annotated[int | str, PlainValidator(_parameter)]
_Defines = Annotated[
    dict[Identifier, Annotated[str, AfterValidator(plain_macro)]], BeforeValidator(_macro_texts)
]


class DesignFacts(NamedTuple):
    """What a run records of a design. CampaignInfo explains them."""

    shares: int
    checked_against: Literal["model", "netlist", "nothing"]
    cipher: str | None = None
    width: int | None = None
    block_bits: int | None = None
    random_bits: int = 0
    """The most that one cycle draws."""
    program_bytes: int | None = None
    """Of a processor."""


class Outline(NamedTuple):
    """The main facts of a core, from its file alone. A fact that needs synthesis is None."""

    cipher: str | None
    """The name of its cipher, if it has a model."""
    width: int | None
    """The number of bits of one share on its buses."""
    shares: int
    """The number of shares. It is 1 for an unprotected core."""
    random_bits: int | None
    """The largest number of fresh random bits that it draws in one clock cycle."""


class SourceSettings(Record):
    """The keys that say how a design's sources are read."""

    parameters: dict[Identifier, _Parameter] = Field(default_factory=dict)
    defines: _Defines = Field(default_factory=dict)
    include_dirs: list[PortablePath] = Field(default_factory=list)
    liberty: list[PortablePath] = Field(default_factory=list)


class Dut(SourceSettings):
    """A core, as its `core.toml` describes it. Each key of that file is an attribute.

    Each interface has a subclass, which adds that interface's keys.
    """

    recipe_class: ClassVar[type[Recipe]] = Recipe
    """It has the keys of this interface's recipes."""

    name: str
    """The name that results give the core."""
    interface: str = DEFAULT_INTERFACE
    """The name of its interface, such as `"lwc"` or `"ports"`."""
    top: Identifier
    """The name of its top module or entity."""
    sources: list[PortablePath] = Field(default_factory=list)
    """Its source files. Without any, the core can run only from a ready bitstream."""
    security_order: int = Field(default=1, ge=1, strict=True)
    """The order of the attacks that it claims to resist."""
    public: list[Identifier] = Field(default_factory=list)
    """The fields that it may unmask."""
    trust_gating: StrictBool = False
    """Whether the probing test takes steady public controls and precharge to stop glitches."""
    scenarios: list[PortablePath] = Field(default_factory=list)
    """The designer's recipes, for uses that the built-in scenarios leave out."""
    waivers: list[Waiver] = Field(default_factory=list)

    @property
    def clock_port(self) -> str | None:
        """The top's input that is its clock; None if it has none."""
        return "clk"

    @property
    def hdl(self) -> Hdl:
        """What synthesis needs to know of it."""
        return Hdl(
            self.sources,
            self.top,
            self.parameters,
            self.defines,
            self.include_dirs,
            self.liberty,
            self.clock_port,
        )

    @property
    def netlist(self) -> Netlist:
        """That of its sources as they are now. Raises CoreError if they cannot be synthesized."""
        from fobos.hdl.synthesis import netlist_of  # a mere list of cores is spared Yosys

        return netlist_of(self.hdl)

    @property
    @abstractmethod
    def facts(self) -> DesignFacts:
        """What a run records of it."""

    @property
    def outline(self) -> Outline:
        """Its cipher, bus width, shares and random bits, as far as they need no synthesis."""
        facts = self.facts
        return Outline(facts.cipher, facts.width, facts.shares, facts.random_bits)

    @property
    def program_files(self) -> list[Path]:
        """Those of a processor's program, its data and its tables."""
        return []

    @property
    def own_files(self) -> list[Path]:
        """Those beside its TOML file that a copy needs, other than its sources."""
        return []

    @property
    def is_masked(self) -> bool:
        """Whether it takes shares or fresh randomness."""
        return self.facts.shares > 1 or self.facts.random_bits > 0

    @abstractmethod
    def connect(self) -> Interface:
        """The interface that drives this core."""

    def completed(self, path: Path) -> "Dut":
        """With all that `load_core` takes from the other files that the one at `path` names."""
        return self


def load_core(name: str | Path) -> Dut:
    """Reads a built-in core by its name, a TOML file, or the core.toml of a folder.

    The core is ready for a campaign. Raises InputError if it or a file that it names is faulty.
    """
    if Path(name, "core.toml").is_file():
        name = Path(name, "core.toml")
    elif Path(name).is_dir():
        _refuse_bare_folder(name)
    path = named_file("core", name)
    if path.suffix.lower() in SOURCE_SUFFIXES:
        raise InputError(f"{path} is a source, not a core; give its folder to fobos core init")
    keys = {"name": path.resolve().parent.name} | read_table(path)
    if "interface" not in keys and (table := min(keys.keys() & INTERFACES, default=None)):
        raise InputError(f'{path}: [{table}] needs interface = "{table}" above it')
    interface, kind = description_class(keys, str(path))
    core = validate(kind, keys | {"interface": interface}, str(path))
    found = {key: files_named(path, key, getattr(core, key)) for key in _PATH_KEYS}
    for folder in found["include_dirs"]:
        if not folder.is_dir():
            raise InputError(f"{path}: include_dirs: {folder} is not a folder")
    for source in found["sources"]:
        if source.suffix.lower() not in SOURCE_SUFFIXES or not source.is_file():
            raise InputError(
                f"{path}: sources: {source.name} does not end in {', '.join(SOURCE_SUFFIXES)}, "
                "or is a folder"
            )
    return core.model_copy(update=found).completed(path)


def files_named(toml: Path, key: str, entries: list[Path]) -> list[Path]:
    """What the entries under that key stand for. Raises InputError for one that is not there."""
    files = [file for entry in entries for file in _matches(toml.parent / entry)]
    return [existing(file, f"{toml}: {key}") for file in files]


def _refuse_bare_folder(name: str | Path) -> None:
    """One with a built-in's name may hold its results. The user's sources must not get its pass."""
    lack = f"{name} has no core.toml; fobos core init writes one"
    if isinstance(name, Path) or name.lower() not in built_in_files("core"):
        raise InputError(lack)
    if any(path.suffix.lower() in SOURCE_SUFFIXES for path in Path(name).rglob("*")):
        raise InputError(f"the folder {lack}. For the built-in core, give the folder another name")


def _matches(entry: Path) -> list[Path]:
    """A * in the file's name stands for any text. Hidden files, such as macOS's ._a.v, stay out."""
    pattern = glob.escape(entry.name).replace("[*]", "*")
    names = glob.glob(pattern, root_dir=entry.parent) if "*" in pattern else []  # noqa: PTH207
    return sorted(entry.parent / name for name in names) or [entry]


def existing(path: Path, where: str) -> Path:
    """The absolute path. Raises InputError, which starts with `where`, if nothing is there."""
    # Unlike Path's method, this one answers for a name that is too long.
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"{where}: {os.path.normpath(path)} does not exist")
    return path.resolve()
