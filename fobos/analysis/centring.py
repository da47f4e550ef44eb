"""Centring for the statistics that multiply samples, in the terms of `Moments`."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.arrays import Floats
from fobos.analysis.moments import Moments
from fobos.threads import map_on_threads

# A piece is one job for a thread. Its size is fixed, so results do not depend on the thread count.
_PIECE_VALUES, _FEWEST_ROWS = 1 << 23, 64


def moments_of(traces: NDArray[Any]) -> Moments:
    """The mean and variance of a `native` matrix that is not empty. NaN is refused."""
    rows, step = np.arange(len(traces)), max(_FEWEST_ROWS, _PIECE_VALUES // traces.shape[1])
    pieces = map_on_threads(lambda top: Moments.of(traces, rows[top : top + step], 2), rows[::step])
    return functools.reduce(Moments.merged, pieces)


def centred(values: NDArray[Any], moments: Moments, columns: slice = slice(None)) -> Floats:
    """Exactly zero where a column is constant."""
    result: Floats = values[:, columns] - moments.origin[columns]
    result -= moments.offset[columns] * moments.unit[columns]
    return result


def mean_distance(first: Moments, second: Moments) -> Floats:
    """The second's mean minus the first's, without losing digits to an offset."""
    offsets = second.offset * second.unit - first.offset * first.unit
    return (second.origin - first.origin) + offsets
