"""NumPy files: one array, or the chain of them that FOBOS writes. Nothing is unpickled."""

import math
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from fobos.errors import InputError


@dataclass(frozen=True)
class StoredArray:
    path: Path
    index: int
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fortran_order: bool

    def mapped(self) -> NDArray[Any]:
        if not math.prod(self.shape):
            return np.zeros(self.shape, self.dtype)
        order: Any = "F" if self.fortran_order else "C"
        return np.memmap(self.path, self.dtype, "r", self.offset, self.shape, order)

    def values(self, key: Any) -> NDArray[Any]:
        return np.asarray(self.mapped()[key])


def list_arrays(path: Path) -> list[StoredArray]:
    """Reads the headers alone. numpy.load would give a chain's first array, and no sign of more."""
    arrays: list[StoredArray] = []
    size = path.stat().st_size
    with path.open("rb") as file:
        while not arrays or file.tell() < size:
            where = f"{path}: array {len(arrays) + 1}" if arrays else str(path)
            try:
                is_first_version = npy_format.read_magic(file) == (1, 0)
                if is_first_version:
                    shape, fortran_order, dtype = npy_format.read_array_header_1_0(file)
                else:
                    shape, fortran_order, dtype = npy_format.read_array_header_2_0(file)
            except (ValueError, SyntaxError, TokenError):
                cause = "is cut short or damaged" if arrays else "is not in the .npy format"
                raise InputError(f"{where} {cause}") from None
            if dtype.kind not in "biuf":
                raise InputError(f"{where} holds values of type {dtype}, not plain numbers")
            end = file.tell() + math.prod(shape) * dtype.itemsize
            if min(shape, default=0) < 0 or end > size:
                raise InputError(f"{where} is cut short: its header claims the shape {shape}")
            arrays.append(StoredArray(path, len(arrays), file.tell(), shape, dtype, fortran_order))
            file.seek(end)
    return arrays


def read_arrays(path: Path) -> NDArray[Any]:
    """A small file in full; the arrays of a chain are its rows."""
    arrays = [np.array(array.mapped()) for array in list_arrays(path)]
    if len({array.shape for array in arrays}) > 1:
        raise InputError(f"{path} holds arrays of different shapes")
    return arrays[0] if len(arrays) == 1 else np.stack(arrays)
