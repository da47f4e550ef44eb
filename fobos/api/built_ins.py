"""Listing what comes with fobos, and copying it out to edit."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from fobos.api.arguments import checked
from fobos.errors import InputError
from fobos.util.files import read_table, read_text
from fobos.util.outputs import refuse_existing, sole_writer, write_files
from fobos.util.paths import DATA, BuiltInKind, built_in_files, hint

if TYPE_CHECKING:
    from fobos.dut.description import Dut


@dataclass(frozen=True)
class BuiltIn:
    """A core, recipe, bench, study or notebook that comes with fobos."""

    kind: BuiltInKind
    """Which of these it is."""
    name: str
    """The name that functions and commands take in place of a file."""
    summary: str
    """A description in one line."""


@dataclass(frozen=True)
class Copy:
    """The files that `fobos.copy_built_in` wrote."""

    path: Path
    """The file or folder to give in place of the built-in's name."""
    files: list[Path]
    """Every file that was written."""


@checked
def built_ins(kind: BuiltInKind | None = None) -> list[BuiltIn]:
    """Lists the cores, recipes, benches, studies and notebooks that come with fobos.

    Wherever a function takes such a file, you can give the name of a built-in instead.

    Args:
        kind: `"core"`, `"recipe"`, `"bench"`, `"study"` or `"notebook"`. By default, all kinds are
            listed.

    Returns:
        The `kind`, `name` and `summary` of each built-in. The recipes include the scenarios.

    Raises:
        InputError: There is no such kind.

    Examples:
        >>> import fobos
        >>> "virtual" in [one.name for one in fobos.built_ins("bench")]
        True
    """
    found = []
    for each in [kind] if kind else get_args(BuiltInKind):
        files = built_in_files(each)
        found += [BuiltIn(each, name, _summary(each, path)) for name, path in files.items()]
        found += [BuiltIn(each, name, f"Scenario: {use}") for name, use in _fitted(each).items()]
    return found


def _fitted(kind: BuiltInKind) -> Mapping[str, str]:
    """The built-ins that have no file, since they are fitted to each core."""
    if kind != "recipe":
        return {}
    from fobos.dut.recipe import SCENARIOS  # pydantic is slow to load

    return SCENARIOS


def built_in_cores() -> list["Dut"]:
    """Reads the description of every built-in core, without synthesizing any.

    Returns:
        Each core as its `core.toml` describes it, with its `name`, `interface` and `sources`. Its
        `outline` gives the cipher, the bus width, the shares and the random bits.

    Examples:
        >>> import fobos
        >>> cores = {core.name: core for core in fobos.built_in_cores()}
        >>> cores["ascon-128-masked"].outline.shares
        2
    """
    from fobos.dut.description import load_core  # the cipher models are slow to load

    return [load_core(path) for path in built_in_files("core").values()]


def _summary(kind: BuiltInKind, path: Path) -> str:
    """A title, or else how the file's opening comment begins."""
    if kind == "study":
        return str(read_table(path)["title"])
    if kind == "core":
        return read_text(path).partition("\n")[0].strip("# .")
    if kind == "notebook":
        return str(json.loads(read_text(path))["cells"][0]["source"][0]).strip("# \n")
    comment = read_text(path).replace("\n# ", " ").removeprefix("# ")
    return re.split(r"(?<!\bal)\.\s", comment)[0]


@checked
def copy_built_in(
    kind: BuiltInKind, name: str, output: Path | None = None, *, force: bool = False
) -> Copy:
    """Copies a built-in, so that you can edit it.

    A core is copied to a folder with all its sources and any model. Anything else is one file. To
    use the copy, give its path.

    Args:
        kind: `"core"`, `"recipe"`, `"bench"`, `"study"` or `"notebook"`.
        name: A name from `fobos.built_ins`.
        output: The file to write or, for a core, the folder. The default is `my-NAME`, with the
            suffix of the original file.
        force: Whether to replace output files that already exist.

    Returns:
        The `path` of the copy, and all its `files`.

    Raises:
        InputError: There is no such built-in, it is a scenario and so has no file, or the output
            exists.

    Examples:
        >>> import fobos
        >>> print(fobos.copy_built_in("recipe", "default").path)
        my-default.toml
    """
    original = built_in_files(kind).get(name.lower())
    if name.lower() in _fitted(kind):
        raise InputError(
            f"{name} is a scenario, which is fitted to each core and has no file; copy default"
        )
    if original is None:
        raise InputError(f"{name!r} is not a built-in {kind}{hint(kind, name)}")
    if kind == "core":
        folder = output or Path(f"my-{original.stem}")
        return Copy(folder, _write(_core_files(original, folder), force))
    usual = Path(f"my-{original.name}")
    path = output / usual if output and output.is_dir() else output or usual
    return Copy(path, _write({path: original.read_bytes()}, force))


def _core_files(original: Path, folder: Path) -> dict[Path, bytes]:
    """Without `name`, so that results carry the folder's name and never the built-in's."""
    from fobos.dut.description import load_core

    core = load_core(original)
    sources = {f"{path.parent.name}/{path.name}": path for path in core.sources}
    listed = "".join(f'  "{place}",\n' for place in sources)
    text = re.sub(r"(?m)^name = .*\n", "", read_text(original))
    text = re.sub(r"(?ms)^sources = \[.*?\]", f"sources = [\n{listed}]", text)
    files = sources | {path.name: path for path in core.own_files}
    copies = {folder / place: path.read_bytes() for place, path in files.items()}
    return {folder / "core.toml": text.encode()} | copies


@checked
def copy_example(
    language: Literal["verilog", "vhdl"], folder: Path, *, force: bool = False
) -> list[Path]:
    """Copies the tutorial's toy core, which has a masking bug to find.

    The copy has sources and known answers, but no `core.toml`. `fobos.init_core` writes that.

    Args:
        language: `"verilog"` or `"vhdl"`. Simulating VHDL needs GHDL.
        folder: The folder to copy the core to. It is made if it does not exist.
        force: Whether to replace output files that already exist.

    Returns:
        The files that were written.

    Raises:
        InputError: The language is unknown, or one of the files exists.

    Examples:
        >>> import fobos
        >>> [file.name for file in fobos.copy_example("verilog", "toy")]
        ['do.txt', 'pdi.txt', 'sdi.txt', 'dom_and.v', 'toy.v']
    """
    example = DATA / "hw" / "examples" / language
    files = sorted(filter(Path.is_file, example.rglob("*")))
    copies = {folder / path.relative_to(example): path.read_bytes() for path in files}
    return _write(copies, force)


def _write(contents: Mapping[Path, bytes], force: bool) -> list[Path]:
    """As new files, so that those from a read-only installation can be edited."""
    with sole_writer(next(iter(contents))):
        for path in contents:
            refuse_existing(path, force)
        write_files(contents)
    return list(contents)
