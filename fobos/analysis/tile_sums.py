"""The inner loop of SNR and CPA: adding each trace to the sum of its class, a tile at a time.

A tile is read from memory once, and from the cache for every word. Its rows are visited class by
class, so that the running sum stays in registers.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.arrays import Floats
from fobos.analysis.layout import aligned_rows
from fobos.analysis.tile_vectors import WIDTH, add_rows, copy_row, prefetch
from fobos.jit import kernel

_TILE_BYTES = 1 << 20  # stays in the cache, and its sums of 16 bits fit in int32
_AHEAD = 2  # classes, whose sums are fetched from memory meanwhile


def tile_rows(kind: np.dtype[Any]) -> int:
    """How many traces of that type `add_traces` takes at once."""
    return _TILE_BYTES // (WIDTH * _tile_type(kind).itemsize)


def add_traces(
    traces: NDArray[Any],
    samples: range,
    origin: Floats,
    order: NDArray[np.uint16],
    counts: NDArray[np.int64],
    sums: Floats,
) -> None:
    """Adds those samples of x - origin to `sums`: words x classes x samples in whole tiles.

    For each word, `order` lists the rows class by class, and `counts` says how many each has.
    """
    kind = _tile_type(traces.dtype)
    tile = aligned_rows(len(traces), WIDTH, kind)
    lowest = int(np.iinfo(traces.dtype).min) if kind == np.uint16 else 0
    _add_tiles(traces, samples.start, samples.stop, lowest, origin, tile, order, counts, sums)


def _tile_type(kind: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.uint16 if kind.kind in "iu" and kind.itemsize <= 2 else np.float64)


@kernel
def _add_tiles(
    traces: NDArray[Any],
    left: int,
    right: int,
    lowest: int,
    origin: Floats,
    tile: NDArray[Any],
    order: NDArray[np.uint16],
    counts: NDArray[np.int64],
    sums: Floats,
) -> None:
    """Short integers count up from their type's `lowest`, and lose the origin after they are
    summed, which is exact. Other types lose it before.
    """
    owed = np.zeros(WIDTH)
    for first in range(left, right, WIDTH):
        width = min(WIDTH, right - first)
        own = origin[first:]
        for sample in range(width):
            owed[sample] = own[sample] - lowest
        for row in range(len(traces)):
            if tile.itemsize == 2 and width == WIDTH:
                copy_row(traces, row * traces.shape[1] + first, lowest, tile, row * WIDTH)
            else:
                for sample in range(width):
                    base = lowest if tile.itemsize == 2 else own[sample]
                    tile[row, sample] = traces[row, np.uintp(first + sample)] - base
        for word in range(len(order)):
            start = word * order.shape[1]
            for group in range(counts.shape[1]):
                count = counts[word, group]
                if count:
                    place = (word * sums.shape[1] + group) * sums.shape[2] + first
                    prefetch(sums, place + _AHEAD * sums.shape[2])
                    add_rows(tile, order, start, count, owed, sums, place)
                    start += count
