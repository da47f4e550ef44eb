"""The folder of a FOBOS capture."""

from pathlib import Path
from typing import Any

import numpy as np

from fobos.errors import InputError
from fobos.store.annotations import as_matrix, read_hex_lines, read_labels
from fobos.store.formats import npy
from fobos.store.source import Request, Source

# The names that FOBOS 1 to 3 use. Vectors and classes may also lie in the project's folder.
_TRACES = ("powerTraces.npy", "measurements/rawDataAligned.npy")
_CLASSES = ("fvrchoicefile.txt", "../fvrchoicefile.txt", "../../fvrchoicefile.txt")
_VECTORS = ("dinFile.txt", "../dinFile.txt", "../../dinFile.txt")
_OUTPUTS = ("ciphertext.txt", "doutFile.txt", "doutFile", "outputs/ciphertexts.txt")


def traces_file(folder: Path) -> Path | None:
    return _first_file(folder, _TRACES)


def read(path: Path, request: Request) -> Source:
    source = npy.read(traces_file(path) or path, request)
    source.name, count = str(path), source.count

    def first_entries(file: Path, entries: Any) -> Any:
        source.files.append(file)
        # FOBOS prepares its vectors first, and may then capture fewer.
        if len(entries) < count:
            raise InputError(f"{file} has {len(entries):,} entries for {count:,} traces")
        if len(entries) > count:
            source.notes.append(f"{file.name} has {len(entries):,} entries; the first apply.")
        return entries[:count]

    if "labels" not in request.given and (file := _first_file(path, _CLASSES)):
        source.columns["labels"] = first_entries(file, read_labels(file))
        if file.parent != path:
            source.notes.append(f"The classes are from {file.resolve()}.")
    for name, candidates in ("inputs/din", _VECTORS), ("outputs/dout", _OUTPUTS):
        if file := _first_file(path, candidates):
            lines = read_hex_lines(file)
            # An empty output is a DUT that timed out, and it has a trace all the same.
            lines = first_entries(file, lines if name == "outputs/dout" else [*filter(None, lines)])
            source.columns[name] = as_matrix(lines)
            source.columns[f"{name}_bytes"] = np.array([len(line) for line in lines], np.uint32)
            if silent := lines.count(b""):
                source.notes.append(f"The DUT gave no output for {silent:,} traces.")
    return source


def _first_file(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)
