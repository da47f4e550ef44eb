"""Describing the folder of a core of one's own."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fobos.api.arguments import checked
from fobos.cores.discovery.survey import survey
from fobos.errors import InputError
from fobos.outputs import refuse_existing, sole_writer, write_files


@dataclass(frozen=True)
class NewCore:
    path: Path
    settings: dict[str, Any]
    """The keys of the file."""
    choices: list[str]
    """What was chosen among several variants."""
    to_set: dict[str, str]
    """For each key that could not be worked out, what to do."""
    synthesis_error: str | None


@checked
def init_core(
    folder: Path, *, design: Path | None = None, top: str | None = None, force: bool = False
) -> NewCore:
    """Writes `folder`/core.toml from the sources, design files and known answers there.

    `design` is a xeda TOML file or a source_list.txt, and picks one of several variants.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    path = folder / "core.toml"
    with sole_writer(path):
        refuse_existing(path, force)
        draft = survey(folder.resolve(), design and _find(design, folder), top)
        write_files({path: draft.toml().encode()})
    to_set = {key: draft.request(key) for key in draft.doubts}
    return NewCore(path, draft.values, draft.choices, to_set, draft.synthesis_error)


def _find(design: Path, folder: Path) -> Path:
    for path in folder / design, design:
        if path.is_file():
            return path.parent.resolve() / path.name
    raise InputError(f"the design file {design} is neither in {folder} nor in the current folder")
