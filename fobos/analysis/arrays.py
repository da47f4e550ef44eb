"""The one place where accumulators check the arrays they are given."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.errors import InputError

Floats = NDArray[np.float64]

MEMORY_LIMIT = 2_000_000_000  # bytes, for one statistic


def as_traces(traces: ArrayLike) -> NDArray[Any]:
    if type(traces) is not np.ndarray and np.ma.is_masked(traces):  # numpy.ma is slow to load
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


def as_classes(values: ArrayLike, traces: int, classes: int) -> NDArray[np.uint16]:
    """Traces x words, each from 0 to `classes` - 1. A list is one word for each trace."""
    words = np.asarray(values)
    words = words[:, None] if words.ndim == 1 else words
    if words.ndim != 2 or len(words) != traces or not words.shape[1]:
        raise InputError(f"there are values of shape {np.shape(values)} for {traces} traces")
    if words.dtype.kind not in "biu":
        raise InputError(f"classes must be whole numbers, not {words.dtype}")
    if (unknown := words[(words < 0) | (words >= classes)]).size:
        raise InputError(f"classes must be from 0 to {classes - 1}, not {unknown[0]}")
    return words.astype(np.uint16)


def check_same(what: str, new: int, earlier: int) -> None:
    if new != earlier:
        raise InputError(f"these traces have {new} {what}, but earlier ones {earlier}")


def check_memory(needed: int, what: str, remedy: str = "choose fewer with --samples") -> None:
    """`needed` is in bytes."""
    if needed > MEMORY_LIMIT:
        raise InputError(
            f"{what} would need {needed / 1e9:,.1f} GB of memory, and the limit is "
            f"{MEMORY_LIMIT / 1e9:g} GB; {remedy}"
        )
