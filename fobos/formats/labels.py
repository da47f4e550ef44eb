"""Class labels and byte strings, such as plaintexts, from an array or from text."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers import Bytes
from fobos.errors import InputError
from fobos.util.files import text_lines
from fobos.util.paths import natural_order

_KEY_BYTES = (8, 10, 16, 24, 32)
RULE = re.compile(
    r"""[\s,;|"'+:#]*[-=_*~\u2010-\u2015\u2500][-=_*~\u2010-\u2015\u2500\s,;|"'+:]*"""
)
"""A line of dashes or the like, which sets a table's heading off."""
SEPARATORS = re.compile(r"""[\s,;"'\[\]]+""")

LABEL_NAMES = ("label", "labels", "class", "classes")
LABEL_WORDS = {"fixed": 0, "random": 1, "false": 0, "true": 1}
_NAME_THE_COLUMN = (
    "give the labels the heading `label`, and write each as 0 or `fixed`, or as 1 or `random`"
)
_NUMBER = re.compile(r"([01])(\.0*)?(e[+-]?0+)?")
_FILE_NAME = re.compile(r".*\.[a-z][a-z0-9]{1,3}")

Line = tuple[int, list[str]]
"""Its number, and its words or cells."""


def as_bytes(values: NDArray[Any], count: int, origin: str, one_for_all: bool = False) -> Bytes:
    """A row for each of `count` traces, if the shape allows that either way up."""
    if values.dtype == np.int8:
        values = values.view(np.uint8)  # Java has no other bytes
    # The first row goes first, since traces that were given by mistake may not fit in memory.
    if values.ndim not in (1, 2) or not (_are_bytes(values[:1]) and _are_bytes(values)):
        raise InputError(f"{origin} must be a matrix of bytes, 0 to 255, with a row for each trace")
    rows = np.atleast_2d(values).astype(np.uint8)
    if one_for_all and 1 in rows.shape and (rows.size != count or count in _KEY_BYTES):
        return np.tile(rows.ravel(), (count, 1))
    is_turned = len(rows) != count and (rows.shape[1] == count or values.ndim == 1)
    return np.ascontiguousarray(rows.T if is_turned else rows)


def _are_bytes(values: NDArray[Any]) -> bool:
    return values.dtype == np.uint8 or bool(np.isin(values, np.arange(256)).all())


def parse_hex(text: str) -> bytes | None:
    digits = SEPARATORS.sub(" ", text.lower().partition("#")[0]).replace("0x", "")
    try:
        return bytes.fromhex(digits)
    except ValueError:
        return None


def read_hex_lines(path: Path, titled: bool = False) -> list[bytes]:
    """One string for each line, empty lines included."""
    strings: list[bytes] = []
    line = ""
    for number, line in enumerate(map(str.lower, text_lines(path)), start=1):
        if (string := parse_hex(line)) is not None:
            strings.append(string)
        elif not titled or any(strings) or not (re.search("[g-wyz]", line) or RULE.fullmatch(line)):
            raise InputError(f"{path}: line {number} is not whole bytes in hex")
    usual = min(map(len, filter(None, strings[:-1])), default=0)
    if usual and not line.endswith("\n") and 0 < len(strings[-1]) < usual:
        raise InputError(f"{path} is cut short: its last line has no end, and is the shortest")
    return strings


def as_matrix(strings: list[bytes]) -> Bytes:
    """A row for each string, filled up with zeros."""
    size = max(map(len, strings), default=0)
    joined = b"".join(string.ljust(size, b"\0") for string in strings)
    return np.frombuffer(joined, np.uint8).reshape(len(strings), size)


def as_labels(values: NDArray[Any], origin: str) -> Bytes:
    if values.size not in values.shape:
        raise InputError(f"{origin}: labels must be one list, not shape {values.shape}")
    if (unknown := values[(values != 0) & (values != 1)]).size:
        raise InputError(f"{origin}: labels must be 0 (fixed) or 1 (random), not {unknown[0]}")
    return values.ravel().astype(np.uint8)


def read_labels(path: Path) -> Bytes:
    """0 for fixed and 1 for random, from text."""
    texts = [line.lower().removesuffix("\n") for line in text_lines(path)]
    lines = [(number, words) for number, text in enumerate(texts, 1) if (words := _words(text))]
    lines = [line for line in lines if not RULE.fullmatch(texts[line[0] - 1])]
    count = len(lines)
    while len(lines) > 1 and _is_title(lines[0][1]):
        header = texts[lines.pop(0)[0] - 1]
        if column := named_column(
            path, header, [(at, texts[at - 1]) for at, _ in lines], LABEL_NAMES
        ):
            lines = column
            break
    else:
        # Rows that begin with a file's name look like titles, down to the last one.
        if count > 2 and len(lines) == 1 and _is_title(lines[0][1]):
            raise InputError(f"{path} has no column of labels; {_NAME_THE_COLUMN}")
    if len(lines) > 1 and (widths := {len(words) for _, words in lines}) != {1}:
        if widths == {2} and _are_numbered([words[0] for _, words in lines]):
            lines = [(number, words[1:]) for number, words in lines]
        elif widths in ({2}, {3}):
            raise InputError(f"{path} has several columns, or decimal commas; {_NAME_THE_COLUMN}")
    elif all(len(words) == 1 and words[0].isdigit() for _, words in lines):
        # FOBOS writes digits with nothing between them.
        lines = [(number, list(words[0])) for number, words in lines]

    found = []
    for number, words in lines:
        for word in words:
            if (label := _label(word)) is None:
                raise InputError(f"{path}: line {number}: {word[:20]!r} is not a label (0 or 1)")
            found.append(label)
    return np.array(found, np.uint8)


def _words(text: str) -> list[str]:
    return [word for word in SEPARATORS.split(text.partition("#")[0]) if word]


def _cells(text: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return _words(text)
    return [cell.strip(" \t'\"") for cell in next(csv.reader([text], delimiter=delimiter))]


def named_column(
    path: Path, header: str, texts: list[tuple[int, str]], wanted: Sequence[str]
) -> list[Line]:
    """Empty unless this is the header of a table with one column of a `wanted` name."""
    if set(words := _words(header)).isdisjoint(wanted):
        return []
    # With a delimiter, a cell may be empty or hold several words.
    delimiter = next((mark for mark in "\t;," if mark in header.strip() and len(words) > 1), None)
    names = _cells(header, delimiter)
    lines = [(number, _cells(text, delimiter)) for number, text in texts]
    # Counted from the right, since a column of row numbers often has no name.
    named = [place - len(names) for place, name in enumerate(names) if name in wanted]
    width = median_high(len(cells) for _, cells in lines)
    if len(named) != 1 or width < 2 or width - len(names) not in (0, 1):
        return []
    if len(lines) < 2 and delimiter is None:  # a title above a list
        return []
    if width > len(names) and not _are_numbered([cells[0] for _, cells in lines]):
        return []
    for number, cells in lines:
        if len(cells) != width:
            raise InputError(f"{path}: line {number} has {len(cells)} values, not {width}")
    _refuse_disorder(path, lines)
    return [(number, [cells[named[0]]]) for number, cells in lines]


def _refuse_disorder(path: Path, lines: list[Line]) -> None:
    """Labels go to the traces by their place, and the wrong ones make any leak vanish."""
    for column in zip(*(cells for _, cells in lines), strict=True):
        if len(set(column)) < len(column):
            continue
        in_order = sorted(column, key=lambda cell: natural_order(Path(cell)))
        if _are_numbered(in_order) or all(map(_FILE_NAME.fullmatch, column)):
            for (number, _), found, expected in zip(lines, column, in_order, strict=True):
                if found != expected:
                    raise InputError(
                        f"{path}: line {number} is for trace {found[:40]}, where {expected[:40]} "
                        "is due. Sort the rows as the traces are, or keep only one column"
                    )
            return


def _is_title(words: list[str]) -> bool:
    is_year = re.fullmatch(r"2\d{3}(-\d\d-\d\d)?", " ".join(words)) is not None
    return is_year or any(_label(word) is None and not word[0].isdigit() for word in words[:2])


def _are_numbered(words: list[str]) -> bool:
    counts = ([str(first + row) for row in range(len(words))] for first in (0, 1))
    return len(words) > 2 and words in counts


def _label(word: str) -> int | None:
    return int(word[0]) if _NUMBER.fullmatch(word) else LABEL_WORDS.get(word)
