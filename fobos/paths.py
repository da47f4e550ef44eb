"""Where the built-in data and the cache are."""

import difflib
import os
from pathlib import Path
from typing import Literal

import platformdirs

from fobos.errors import InputError

_PACKAGE = Path(__file__).parent
# A wheel carries the data folders inside the package; a checkout, beside it.
DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent

Kind = Literal["core", "recipe", "bench", "study", "notebook"]
_PATTERNS: dict[Kind, str] = {
    "core": "hw/cores/*/*.toml",
    "recipe": "vectors/*.toml",
    "bench": "configs/*.toml",
    "study": "capture/*.toml",
    "notebook": "analysis/*.ipynb",
}
_MOST_NAMED = 12


def cache_folder(topic: str) -> Path:
    folder = Path(os.environ.get("FOBOS_CACHE") or platformdirs.user_cache_dir("fobos")) / topic
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def built_in_files(kind: Kind) -> dict[str, Path]:
    """By name, in order."""
    return dict(sorted((path.stem, path) for path in DATA.glob(_PATTERNS[kind])))


def named_file(kind: Kind, name: str | Path) -> Path:
    """The built-in file of that name, or else the user's own, or a built-in in other capitals."""
    built_in = built_in_files(kind)
    if name not in built_in and Path(name).is_file():
        return Path(name)
    if isinstance(name, str) and name.lower() in built_in:
        return built_in[name.lower()]
    raise InputError(f"{str(name)!r} is neither a file nor a built-in {kind}{hint(kind, name)}")


def hint(kind: Kind, name: str | Path) -> str:
    """What follows the message that there is no such built-in."""
    names = list(built_in_files(kind))
    if len(names) <= _MOST_NAMED:
        return f" ({', '.join(names)})"
    near = difflib.get_close_matches(str(name).lower(), names, cutoff=0.65)
    return (f" (did you mean {', '.join(near)}?)" if near else "") + f"; see fobos list {kind}"
