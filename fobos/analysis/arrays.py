"""The one place where accumulators check the arrays they are given."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.errors import InputError


def as_traces(traces: ArrayLike) -> NDArray[Any]:
    if np.ma.is_masked(traces):
        raise InputError("the traces have masked values; leave those traces out")
    matrix = np.asarray(traces)
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise InputError(f"traces must be a matrix of traces x samples, not shape {matrix.shape}")
    if matrix.dtype.kind not in "iuf":
        raise InputError(f"traces must be integers or floats, not {matrix.dtype}")
    return matrix


def as_labels(labels: ArrayLike, traces: int) -> NDArray[Any]:
    classes = np.asarray(labels)
    if classes.ndim != 1:
        raise InputError(
            f"labels must be a list with one for each trace, not shape {classes.shape}"
        )
    if len(classes) != traces:
        raise InputError(f"there are {len(classes)} labels for {traces} traces")
    if (unknown := classes[(classes != 0) & (classes != 1)]).size:
        raise InputError(f"labels must be 0 (fixed) or 1 (random), not {unknown.tolist()[0]!r}")
    return classes


def native(traces: NDArray[Any]) -> NDArray[Any]:
    """In a layout and type that the kernels take; a copy only if need be.

    Read-only, since numba would otherwise compile each kernel for both kinds of array.
    """
    kind = traces.dtype.newbyteorder("=")
    if kind.kind == "f":
        kind = np.dtype(np.float32 if kind.itemsize <= 4 else np.float64)
    view = np.require(traces, kind, ["C", "A", "E"]).view()
    view.flags.writeable = False
    return view
