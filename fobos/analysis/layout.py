"""Arrays in the types and memory layouts that the kernels take."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE = 64  # bytes


def native(traces: NDArray[Any]) -> NDArray[Any]:
    """Contiguous, and a copy only if need be.

    Read-only, since numba would otherwise compile each kernel for both kinds of array.
    """
    view = np.require(traces, _compiled_type(traces), ["C", "A", "E"]).view()
    view.flags.writeable = False
    return view


def sweepable(traces: NDArray[Any]) -> NDArray[Any]:
    """As `native`, for a sweep, which takes rows wherever they lie."""
    fits = traces.dtype == _compiled_type(traces) and traces[:1].flags.c_contiguous
    return traces if fits else native(traces)


def aligned_rows(rows: int, columns: int, kind: DTypeLike) -> NDArray[Any]:
    """Zeros whose rows each start on a cache line, so that no vector lies across two."""
    size = np.dtype(kind).itemsize
    stride = columns * size + -columns * size % CACHE_LINE
    room = np.zeros(rows * stride + CACHE_LINE, np.uint8)
    aligned = room[-room.ctypes.data % CACHE_LINE :][: rows * stride]
    return aligned.view(kind).reshape(rows, stride // size)[:, :columns]


def _compiled_type(traces: NDArray[Any]) -> np.dtype[Any]:
    if traces.dtype.kind == "f":
        return np.dtype(np.float32 if traces.itemsize <= 4 else np.float64)
    return traces.dtype.newbyteorder("=")
