"""Where the built-in data and the cache are."""

import os
from pathlib import Path

import platformdirs

from fobos.errors import InputError

_PACKAGE = Path(__file__).parent
# A wheel carries hw/, vectors/, configs/ and capture/ inside the package; a checkout, beside it.
DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent


def cache_folder(topic: str) -> Path:
    folder = Path(os.environ.get("FOBOS_CACHE") or platformdirs.user_cache_dir("fobos")) / topic
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def built_in_or_file(name: str | Path, pattern: str, what: str) -> Path:
    """The built-in file of that name among those matching `pattern`, or else the user's own."""
    built_in = {path.stem: path for path in DATA.glob(pattern)}
    if name in built_in:
        return built_in[str(name)]
    if Path(name).is_file():
        return Path(name)
    raise InputError(
        f"{str(name)!r} is neither a file nor a built-in {what} ({', '.join(sorted(built_in))})"
    )
