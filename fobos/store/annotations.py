"""The small files that come with traces: class labels, and byte strings such as plaintexts."""

import re
from pathlib import Path

import numpy as np

from fobos.ciphers import Bytes
from fobos.errors import InputError
from fobos.files import read_text
from fobos.store.npy import read_arrays

_SEPARATORS = re.compile(r"""[\s,;"'\[\]]+""")
_LABELS = {"fixed": 0, "random": 1, "false": 0, "true": 1}
_NUMBER = re.compile(r"([01])(\.0*)?(e[+-]?0+)?")


def read_labels(path: Path) -> Bytes:
    """0 for fixed and 1 for random, from .npy or from text."""
    if path.suffix.lower() == ".npy":
        labels = read_arrays(path)
        if labels.size not in labels.shape:
            raise InputError(f"{path}: labels must be one list, not shape {labels.shape}")
        if (unknown := labels[(labels != 0) & (labels != 1)]).size:
            raise InputError(f"{path}: labels must be 0 (fixed) or 1 (random), not {unknown[0]}")
        return labels.ravel().astype(np.uint8)

    lines = [
        (number, words)
        for number, line in enumerate(read_text(path).lower().splitlines(), start=1)
        if (words := [word for word in _SEPARATORS.split(line.partition("#")[0]) if word])
    ]
    while lines and all(_label(word) is None and not word[0].isdigit() for word in lines[0][1]):
        del lines[0]  # a title or column header
    if len(lines) > 1 and {len(words) for _, words in lines} in ({2}, {3}):
        raise InputError(f"{path} has several columns; keep only the one with the labels")
    if all(len(words) == 1 and words[0].isdigit() for _, words in lines):
        # FOBOS writes digits with nothing between them.
        lines = [(number, list(words[0])) for number, words in lines]

    found = []
    for number, words in lines:
        for word in words:
            if (label := _label(word)) is None:
                raise InputError(f"{path}: line {number}: {word[:20]!r} is not a label (0 or 1)")
            found.append(label)
    return np.array(found, np.uint8)


def _label(word: str) -> int | None:
    return int(word[0]) if _NUMBER.fullmatch(word) else _LABELS.get(word)


def read_hex_lines(path: Path) -> list[bytes]:
    """One string for each line, empty lines included."""
    strings = []
    for number, line in enumerate(read_text(path).lower().splitlines(), start=1):
        digits = _SEPARATORS.sub(" ", line.partition("#")[0]).replace("0x", "")
        try:
            strings.append(bytes.fromhex(digits))
        except ValueError:
            raise InputError(f"{path}: line {number} is not whole bytes in hex") from None
    return strings


def read_plaintexts(path: Path) -> Bytes:
    """Traces x bytes, from .npy or from lines of hex."""
    if path.suffix.lower() == ".npy":
        values = read_arrays(path)
        if values.ndim not in (1, 2) or not np.isin(values, np.arange(256)).all():
            raise InputError(f"{path}: plaintexts must be a matrix of bytes, a row for each trace")
        return (values if values.ndim == 2 else values[:, None]).astype(np.uint8)
    strings = [string for string in read_hex_lines(path) if string]
    if len(sizes := {len(string) for string in strings}) > 1:
        raise InputError(f"{path}: plaintexts differ in length, {min(sizes)} to {max(sizes)} bytes")
    return as_matrix(strings)


def as_matrix(strings: list[bytes]) -> Bytes:
    """A row for each string, filled up with zeros."""
    size = max(map(len, strings), default=0)
    joined = b"".join(string.ljust(size, b"\0") for string in strings)
    return np.frombuffer(joined, np.uint8).reshape(len(strings), size)
