"""MATLAB files. Version 7.3 is HDF5; earlier ones are read an array at a time, 2 GB at most."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
from numpy.typing import NDArray

from fobos.store.formats import datasets, hdf5
from fobos.store.npy import StoredArray
from fobos.store.source import Request, Source

_SKIPPED = ("cell", "char", "sparse", "object", "function", "opaque", "unknown")


def read(path: Path, request: Request) -> Source:
    return datasets.read(path, list_variables(path, request), request)


def list_variables(path: Path, request: Request) -> datasets.Catalog:
    if h5py.is_hdf5(path):
        return hdf5.list_datasets(path, matlab=True)
    catalog = {}
    with path.open("rb") as file:
        for variable, shape, kind in scipy.io.whosmat(file):
            if kind in _SKIPPED or (kind == "struct" and shape != (1, 1)):
                continue
            loaded = scipy.io.loadmat(file, variable_names=[variable], simplify_cells=True)
            for name, array in _arrays({variable: loaded[variable]}):
                array.tofile(spooled := request.scratch_file())
                stored = StoredArray(spooled, 0, 0, array.shape, array.dtype, False)
                catalog[name] = datasets.Dataset(array.shape, array.dtype, stored.values)
    return catalog


def _arrays(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{name}/")
        elif not isinstance(value, list) and np.asarray(value).dtype.kind in "biuf":
            yield prefix + name, np.atleast_1d(value)
