"""Reading what users type, and writing outputs whole or not at all."""

import hashlib
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import filelock
import pydantic

from fobos.errors import InputError
from fobos.paths import cache_folder


class Record(pydantic.BaseModel):
    """Settings that cannot change, and in which a misspelt key is an error."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


AnyRecord = TypeVar("AnyRecord", bound=Record)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_table(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def read_toml(path: Path, kind: type[AnyRecord], /, **defaults: Any) -> AnyRecord:
    return validate(kind, defaults | read_table(path), str(path))


def validate(kind: type[AnyRecord], values: Any, origin: str) -> AnyRecord:
    try:
        return kind.model_validate(values)
    except pydantic.ValidationError as error:
        raise first_fault(error, origin) from None


def first_fault(error: pydantic.ValidationError, origin: str) -> InputError:
    # A misspelt key is also a missing one, and the misspelling is the cause.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    place = [str(part + 1 if isinstance(part, int) else part) for part in fault["loc"]]
    # Parts that name a member of a union mean nothing to the reader.
    key = ".".join(part for part in place if "[" not in part and part != "constrained-int")
    cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
    return InputError(": ".join(filter(None, [origin, key, cause.removeprefix("Value error, ")])))


def refuse_existing(path: Path, force: bool, remedy: str = "--force to replace it") -> None:
    if path.exists() and not force:
        raise InputError(f"{path} exists; use {remedy}")


@contextmanager
def sole_writer(path: Path, wait: bool = False) -> Iterator[None]:
    """Keeps this user's other fobos processes from writing `path`. A kill frees it."""
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
    try:
        held = filelock.FileLock(cache_folder("locks") / name).acquire(blocking=wait)
    except filelock.Timeout:
        raise InputError(f"{path} is being written by another fobos process") from None
    with held:
        yield


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only once it is whole and on disk.

    The draft's name is fixed, so the next attempt reuses what a killed one left behind.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
