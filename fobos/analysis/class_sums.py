"""The sum of the traces of each class, for several ways of classing them: behind SNR and CPA."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import ArrayLike, NDArray

from fobos.analysis.arrays import as_classes, as_traces, check_memory, check_same, native
from fobos.analysis.moments import Moments
from fobos.analysis.power_sums import Floats
from fobos.errors import InputError
from fobos.jit import kernel, map_on_threads

MAX_CLASSES = 1 << 16
_WIDTH = 32  # samples in a tile: one cache line of int16
_TILE_BYTES = 1 << 20  # stays in the second-level cache, and its sums of int16 fit in int32
_STRIP = 8 * _WIDTH  # samples in one job for a thread


class ClassSums:
    def __init__(self, classes: int) -> None:
        if not 2 <= classes <= MAX_CLASSES:
            raise InputError(f"there must be 2 to {MAX_CLASSES:,} classes, not {classes:,}")
        self.classes = classes
        self.moments: Moments | None = None
        """Of all traces together."""
        self.counts = np.zeros((0, classes), np.int64)
        """Words x classes."""
        self._sums = np.zeros((0, 0, classes, _WIDTH))
        """Of x - moments.origin, so exact for integers: words x tiles x classes x samples."""

    def update(self, traces: ArrayLike, values: ArrayLike) -> None:
        matrix = native(as_traces(traces))
        words = as_classes(values, len(matrix), self.classes)
        if not len(matrix):
            return
        moments = self._include(Moments.of(matrix, np.arange(len(matrix)), 2), words.shape[1])
        short = matrix.dtype.kind in "iu" and matrix.itemsize <= 2
        kind = matrix.dtype if short else np.dtype(np.float64)
        height = _TILE_BYTES // (_WIDTH * max(kind.itemsize, 2))
        for top in range(0, len(matrix), height):
            self._add(matrix[top : top + height], words[top : top + height], kind, moments.origin)

    def merge(self, other: "ClassSums") -> None:
        check_same("classes", other.classes, self.classes)
        if theirs := other.moments:
            shift = theirs.origin - self._include(theirs, len(other.counts)).origin
            tiled = np.pad(shift, (0, -len(shift) % _WIDTH)).reshape(-1, 1, _WIDTH)
            for word, counts in enumerate(other.counts):
                self._sums[word] += other._sums[word] + counts[:, None] * tiled
            self.counts += other.counts

    def centred(self, word: int) -> tuple[NDArray[np.intp], Floats]:
        """The classes that occur, and for each the sum of x - mean."""
        assert self.moments
        seen = np.flatnonzero(self.counts[word])
        offset = self.moments.offset * self.moments.unit
        sums = np.empty((len(seen), len(offset)))
        _centre(self._sums[word], self.counts[word], offset, sums)
        return seen, sums

    def _include(self, moments: Moments, words: int) -> Moments:
        samples = len(moments.origin)
        if self.moments:
            check_same("samples", samples, len(self.moments.origin))
            check_same("values each", words, len(self.counts))
            moments = self.moments.merged(moments)
        else:
            check_memory(memory(words, self.classes, samples), f"sums of {samples:,} samples")
            self.counts = np.zeros((words, self.classes), np.int64)
            self._sums = np.zeros((words, -(-samples // _WIDTH), self.classes, _WIDTH))
        self.moments = moments
        return moments

    def _add(
        self, traces: NDArray[Any], words: NDArray[np.uint16], kind: np.dtype[Any], origin: Floats
    ) -> None:
        by_word = np.ascontiguousarray(words.T)
        order = np.argsort(by_word, axis=1, kind="stable").astype(np.uint16)
        counts = np.array([np.bincount(word, minlength=self.classes) for word in by_word])
        self.counts += counts

        def add_strip(left: int) -> None:
            tile = _aligned(len(traces), kind)
            right = min(left + _STRIP, traces.shape[1])
            _add_tiles(traces, left, right, origin, tile, order, counts, self._sums)

        map_on_threads(add_strip, range(0, traces.shape[1], _STRIP))


def memory(words: int, classes: int, samples: int) -> int:
    """In bytes, with the working copies for one word's result."""
    return 8 * (words + 3) * classes * samples


def _aligned(rows: int, kind: np.dtype[Any]) -> NDArray[Any]:
    """A tile whose rows do not straddle cache lines."""
    size = rows * _WIDTH * kind.itemsize
    space = np.zeros(size + 64, np.uint8)
    return space[-space.ctypes.data % 64 :][:size].view(kind).reshape(rows, _WIDTH)


@kernel
def _add_tiles(
    traces: NDArray[Any],
    left: int,
    right: int,
    origin: Floats,
    tile: NDArray[Any],
    order: NDArray[np.uint16],
    counts: NDArray[np.int64],
    sums: Floats,
) -> None:
    """Each tile is read from memory once, and from the cache for every word.

    Short integers lose the origin after they are summed, which is exact; other types before.
    """
    short = tile.itemsize <= 2
    early, owed = np.zeros(_WIDTH), np.zeros(_WIDTH)
    for first in range(left, right, _WIDTH):
        width = min(_WIDTH, right - first)
        for sample in range(width):
            (owed if short else early)[sample] = origin[first + sample]
        for row in range(len(traces)):
            if short and width == _WIDTH:  # a fixed length and unsigned indices, for one move
                for sample in range(_WIDTH):
                    tile[row, sample] = traces[row, np.uintp(first + sample)]
            else:
                for sample in range(width):
                    tile[row, sample] = traces[row, first + sample] - early[sample]
        for word in range(len(order)):
            start = word * order.shape[1]
            block = (word * sums.shape[1] + first // _WIDTH) * sums.shape[2]
            for group in range(counts.shape[1]):
                count = counts[word, group]
                if count:
                    place = (block + group) * _WIDTH
                    _add_rows(tile, order, start, count, owed, sums, place)
                    start += count


@kernel
def _centre(tiles: Floats, counts: NDArray[np.int64], offset: Floats, out: Floats) -> None:
    row = 0
    for group in range(len(counts)):
        if counts[group]:
            for tile in range(len(tiles)):
                part, mean = out[row, tile * _WIDTH :], offset[tile * _WIDTH :]
                for sample in range(min(_WIDTH, len(mean))):
                    part[sample] = tiles[tile, group, sample] - counts[group] * mean[sample]
            row += 1


def _row(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> tuple[Any, Any]:
    """The address and the type of _WIDTH values, `offset` values into a contiguous array."""
    vector = ir.VectorType(context.get_data_type(kind.dtype), _WIDTH)
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer()), vector


def _add_typer(
    _: Any, tile: Any, order: Any, start: Any, count: Any, owed: Any, sums: Any, place: Any
) -> tuple[Any, Callable[..., Any]]:
    """sums[place:] += the rows order[start : start + count] of the tile - count * owed.

    Written as LLVM vectors, because numba would keep the running sum in memory.
    """
    return types.void(tile, order, types.intp, types.intp, owed, sums, types.intp), _emit_add


def _emit_add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kinds = signature.args
    tile, order, start, count, owed, sums, place = arguments
    rows = context.make_array(kinds[1])(context, builder, order).data
    doubles = ir.VectorType(ir.DoubleType(), _WIDTH)
    whole = kinds[0].dtype != types.float64
    wide = ir.VectorType(ir.IntType(32), _WIDTH) if whole else doubles

    def read(kind: Any, array: Any, offset: Any) -> Any:
        address, vector = _row(context, builder, kind, array, offset)
        return builder.load(address, align=1, typ=vector)

    running = cgutils.alloca_once_value(builder, wide(None))
    with cgutils.for_range(builder, count) as loop:
        row = builder.load(builder.gep(rows, [builder.add(start, loop.index)]))
        offset = builder.mul(builder.zext(row, start.type), start.type(_WIDTH))
        values = read(kinds[0], tile, offset)
        if whole:
            values = (builder.sext if kinds[0].dtype.signed else builder.zext)(values, wide)
        add = builder.add if whole else builder.fadd
        builder.store(add(builder.load(running), values), running)

    total = builder.load(running)
    if whole:
        times = builder.sitofp(count, ir.DoubleType())
        times = builder.insert_element(doubles(None), times, ir.IntType(32)(0))
        times = builder.shuffle_vector(times, times, wide(None))
        debt = builder.fmul(times, read(kinds[4], owed, start.type(0)))
        total = builder.fsub(builder.sitofp(total, doubles), debt)
    total = builder.fadd(read(kinds[5], sums, place), total)
    builder.store(total, _row(context, builder, kinds[5], sums, place)[0], align=1)
    return context.get_dummy_value()


_add_rows = extending.intrinsic(_add_typer)
