"""What the user adds to the traces: labels, plaintexts, ciphertexts and keys."""

import math
import re
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fobos.ciphers import Bytes
from fobos.errors import InputError
from fobos.formats.files import datasets, hdf5, matlab
from fobos.formats.labels import (
    RULE,
    Line,
    as_bytes,
    as_labels,
    as_matrix,
    named_column,
    parse_hex,
    read_hex_lines,
    read_labels,
)
from fobos.formats.source import Request, Source
from fobos.store.columns import CIPHERTEXT, KEY, PLAINTEXT, has_commonest_value
from fobos.store.npy import list_arrays, read_arrays
from fobos.util.files import decoding, text_lines

_FIELDS = {"plaintext": PLAINTEXT, "ciphertext": CIPHERTEXT, "key": KEY}
_RULE = re.compile(rf"({'|'.join(_FIELDS)})(?:\[([0-9]+)\])?(?:=(.+))?")
_SMALLEST_FIXED_SHARE = 0.1
_TITLE_LINES = 10
_LONGEST_STRING = 0xFFFF
_SMALL_ARRAY = 1 << 22  # values; it is read in any case, and so gets a more exact message


def split_place(place: str) -> tuple[Path, str | None]:
    """FILE or FILE:DATASET. A file's own name may have a colon."""
    file, _, dataset = place.rpartition(":")
    if not Path(place).exists() and Path(file).is_file():
        return Path(file), dataset
    return Path(place), None


def read_column(column: str, place: str, source: Source, request: Request) -> Bytes:
    path, dataset = split_place(place)
    count, what = source.count, column.rpartition("/")[2].removesuffix("s") + "s"
    if not path.is_file():
        if column == KEY and (key := parse_hex(place)):
            return np.tile(np.frombuffer(key, np.uint8), (count, 1))
        raise InputError(f"{place} is not a file" + ", nor whole bytes in hex" * (column == KEY))

    with decoding(path, f"a file of {what}"):
        if (array := _find_array(column, path, dataset, request)) is None:
            rows = read_labels(path) if column == "labels" else _read_byte_rows(path, column)
            if len(rows) == 1 and column == KEY:
                rows = np.tile(rows, (count, 1))
        elif math.prod(array.shape) > _most_values(column, count):
            raise InputError(f"{place} has the shape {array.shape}: no {what} of {count:,} traces")
        elif column == "labels":
            rows = as_labels(array.values(...), place)
        else:
            rows = as_bytes(array.values(...), count, place, one_for_all=column == KEY)
    if len(rows) != count:
        raise source.miscount(place, len(rows), what, (len(rows),))
    return rows


def _read_byte_rows(path: Path, column: str) -> Bytes:
    """Traces x bytes, from lines of hex or from the column of a table that has its name."""
    strings = []
    for number, (cell,) in _hex_column(path, column):
        if not (string := parse_hex(cell)):
            raise InputError(f"{path}: line {number}: {cell[:24]!r} is not whole bytes in hex")
        strings.append(string)
    strings = strings or [*filter(None, read_hex_lines(path, titled=True))]
    if len(sizes := {len(string) for string in strings}) > 1:
        raise InputError(f"{path}: the lines differ in length, {min(sizes)} to {max(sizes)} bytes")
    return as_matrix(strings)


def _hex_column(path: Path, column: str) -> list[Line]:
    """Empty unless the file is a table."""
    lines = [
        (number, text.lower().rstrip("\n"))
        for number, text in enumerate(text_lines(path), start=1)
        if re.search(r"\w", text) and not RULE.fullmatch(text)
    ]
    for at, (_, header) in enumerate(lines[:-1][:_TITLE_LINES]):
        if found := named_column(path, header, lines[at + 1 :], datasets.NAMES[column]):
            return found
    return []


def _most_values(column: str, count: int) -> int:
    return max(_SMALL_ARRAY, count * (1 if column == "labels" else _LONGEST_STRING))


def _find_array(
    column: str, path: Path, dataset: str | None, request: Request
) -> datasets.Dataset | None:
    """None for a text file."""
    if path.suffix.lower() == ".mat":
        catalog = matlab.list_variables(path, request)
    elif path.suffix.lower() == ".npz":
        catalog = datasets.list_archive(path, request)
    elif h5py.is_hdf5(path):
        catalog = hdf5.list_datasets(path)
    elif dataset is not None:
        raise InputError(f"{path} has no datasets, so :{dataset} does not apply")
    elif path.suffix.lower() == ".npy":
        first, *more = list_arrays(path)
        shape = (1 + len(more), *first.shape) if more else first.shape
        return datasets.Dataset(shape, first.dtype, lambda key: read_arrays(path)[key])
    else:
        return None
    named = [name for name in catalog if datasets.column_of(name) == column]
    arrays = [name for name in catalog if math.prod(catalog[name].shape) > 1]
    return catalog[datasets.choose(path, catalog, dataset, [named, arrays], f"{path.name}:NAME")]


def derive_labels(rule: str, columns: dict[str, Any]) -> tuple[Bytes, str]:
    """The labels and a note, from FIELD, FIELD=HEX, FIELD[BYTE] or FIELD[BYTE]=HEX."""
    match = _RULE.fullmatch(rule.strip().lower())
    value = parse_hex(match[3]) if match and match[3] else None
    if not match or (match[3] and not value):
        raise InputError(
            f"--fixed {rule} is not understood; write key, plaintext or ciphertext, "
            "as in key, key=2b7e1516... or plaintext[0]=00"
        )
    field = match[1]
    if _FIELDS[field] not in columns:
        raise InputError(f"the traces come with no {field}; give --{field}")
    rows = columns[_FIELDS[field]][:]
    size = rows.shape[1]
    if match[2]:
        field = f"{field}[{match[2]}]"
        rows = rows[:, int(match[2]) :][:, : len(value or b" ")]
    if not rows.size or (value and len(value) != rows.shape[1]):
        raise InputError(f"--fixed {rule} does not fit a {match[1]} of {size} bytes")

    fixed = (rows == [*value]).all(axis=1) if value else has_commonest_value(rows)
    if fixed.all() or not fixed.any():
        raise InputError(
            f"--fixed {rule} holds for {'all' if fixed.any() else 'none'} of the traces"
        )
    if not value and (fixed.sum() < 2 or fixed.mean() < _SMALLEST_FIXED_SHARE):
        raise InputError(f"--fixed {rule}: no {field} is repeated in a tenth of the traces")
    note = f"The fixed class is where {field} is {rows[fixed.argmax()].tobytes().hex()}."
    return (~fixed).astype(np.uint8), note
