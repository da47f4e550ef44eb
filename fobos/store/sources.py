"""What can be imported: a .npy file, or the folder of a FOBOS capture."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.errors import InputError
from fobos.store.annotations import as_matrix, read_hex_lines, read_labels
from fobos.store.npy import StoredArray, list_arrays

# The names that FOBOS 1 to 3 use. Vectors and classes may also lie in the project's folder.
_TRACES = ("powerTraces.npy", "measurements/rawDataAligned.npy")
_CLASSES = ("fvrchoicefile.txt", "../fvrchoicefile.txt", "../../fvrchoicefile.txt")
_VECTORS = ("dinFile.txt", "../dinFile.txt", "../../dinFile.txt")
_OUTPUTS = ("ciphertext.txt", "doutFile.txt", "doutFile", "outputs/ciphertexts.txt")


@dataclass
class Source:
    arrays: list[StoredArray]
    """Each is one trace, or traces x samples."""
    files: list[Path]
    """All that are read."""
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def lengths(self) -> NDArray[np.uint32]:
        """The samples of each trace."""
        samples = np.array([array.shape[-1] for array in self.arrays], np.uint32)
        return np.repeat(samples, [trace_count(array) for array in self.arrays])


def trace_count(array: StoredArray) -> int:
    return array.shape[0] if len(array.shape) == 2 else 1


def open_source(path: Path, with_labels: bool) -> Source:
    if not path.is_dir():
        return _open_npy(path)
    traces = _first_file(path, _TRACES)
    if traces is None:
        raise InputError(f"{path} is not a FOBOS capture folder: it has no {_TRACES[0]}")
    source = _open_npy(traces)
    count = len(source.lengths)

    def first_entries(file: Path, entries: Any) -> Any:
        source.files.append(file)
        # FOBOS prepares its vectors first, and may then capture fewer.
        if len(entries) < count:
            raise InputError(f"{file} has {len(entries):,} entries for {count:,} traces")
        if len(entries) > count:
            source.notes.append(f"{file.name} has {len(entries):,} entries; the first apply.")
        return entries[:count]

    if with_labels and (file := _first_file(path, _CLASSES)):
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


def _open_npy(path: Path) -> Source:
    arrays = list_arrays(path)
    for array in arrays:
        if array.dtype.itemsize > 8:
            raise InputError(f"{path}: {array.dtype} is not portable; save the traces as float64")
        if len(array.shape) not in (1, 2) or array.dtype.kind == "b" or array.shape[:-1] == (0,):
            raise InputError(
                f"{path}: traces must be numbers, traces x samples, "
                f"not {array.dtype} of shape {array.shape}"
            )
    return Source(arrays, [path])


def _first_file(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)
