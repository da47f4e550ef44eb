"""MATLAB files. Version 7.3 is HDF5; earlier ones are read an array at a time, 2 GB at most."""

import struct
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import h5py
import numpy as np
import scipy.io
from numpy.typing import NDArray

from fobos.store.formats import datasets, hdf5
from fobos.store.npy import StoredArray
from fobos.store.source import Request, Source

_SKIPPED = ("cell", "char", "sparse", "object", "function", "opaque", "unknown")
_HEADER_BYTES, _BYTE_ORDERS = 128, {b"IM": "<", b"MI": ">"}
_MATRIX, _COMPRESSED = 14, 15
_PIECE_BYTES = 1 << 15  # which inflate to 34 MB at most
_DATA_TYPES = {*range(1, 8), 9, *range(12, 19)}


def read(path: Path, request: Request) -> Source:
    return datasets.read(path, list_variables(path, request), request)


def list_variables(path: Path, request: Request) -> datasets.Catalog:
    if h5py.is_hdf5(path):
        return hdf5.list_datasets(path, matlab=True)
    catalog = {}
    with path.open("rb") as file:
        if order := _BYTE_ORDERS.get(file.read(_HEADER_BYTES)[-2:]):
            _check_tags(file, order, path.stat().st_size, request)
        for variable, shape, kind in scipy.io.whosmat(file):
            if kind in _SKIPPED or (kind == "struct" and shape != (1, 1)):
                continue
            loaded = scipy.io.loadmat(file, variable_names=[variable], simplify_cells=True)
            for name, array in _arrays({variable: loaded[variable]}):
                array.tofile(spooled := request.scratch_file())
                stored = StoredArray(spooled, 0, 0, array.shape, array.dtype, False)
                catalog[name] = datasets.Dataset(array.shape, array.dtype, stored.values)
    return catalog


def _check_tags(file: IO[bytes], order: str, end: int, request: Request) -> None:
    """scipy crashes the process on an element of unknown type."""
    while (place := file.tell()) + 8 <= end:
        kind, size = struct.unpack(f"{order}II", file.read(8))
        if kind >> 16:  # a small element has its data in the tag
            kind, size = kind & 0xFFFF, 0
        if kind not in _DATA_TYPES:
            raise ValueError(f"no element starts at byte {place:,}")
        if kind == _MATRIX:
            _check_tags(file, order, min(place + 8 + size, end), request)
        elif kind == _COMPRESSED:
            with TemporaryFile(dir=request.scratch) as unpacked:
                length = _inflate(file, size, unpacked)
                _check_tags(unpacked, order, length, request)
        file.seek(place + 8 + size + (0 if kind == _COMPRESSED else -size % 8))


def _inflate(file: IO[bytes], size: int, target: IO[bytes]) -> int:
    """scipy parses as it inflates, and so meets damage before the checksum tells of it."""
    inflater = zlib.decompressobj()
    for done in range(0, size, _PIECE_BYTES):
        target.write(inflater.decompress(file.read(min(_PIECE_BYTES, size - done))))
    length = target.tell()
    target.seek(0)
    return length


def _arrays(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{name}/")
        elif not isinstance(value, list) and np.asarray(value).dtype.kind in "biuf":
            yield prefix + name, np.atleast_1d(value)
