"""The sums of the traces in each class, from which SNR and CPA follow."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.analysis.arrays import (
    Floats,
    aligned_rows,
    as_classes,
    as_traces,
    check_memory,
    check_same,
    even_parts,
    native,
)
from fobos.analysis.kernels.tiles import WIDTH, Sorting, Tile, bands
from fobos.analysis.moments import Moments, moments_of
from fobos.errors import InputError
from fobos.util.jit import kernel
from fobos.util.parallel import map_on_threads, thread_count

MAX_CLASSES = 1 << 16
_JOBS_PER_THREAD = 2


def tile_jobs(samples: int) -> list[range]:
    """The numbers of the tiles of so many samples, shared out for the threads."""
    tiles = range(-(-samples // WIDTH))
    longest = -(-len(tiles) // (_JOBS_PER_THREAD * thread_count()))
    return [tiles[part] for part in even_parts(len(tiles), longest)]


class ClassSums:
    def __init__(self, classes: int) -> None:
        if not 2 <= classes <= MAX_CLASSES:
            raise InputError(f"there must be 2 to {MAX_CLASSES:,} classes, not {classes:,}")
        self.classes = classes
        self.moments: Moments | None = None
        """Of all traces together."""
        self.counts = np.zeros((0, classes), np.int64)
        """Words x classes."""
        self._sums = np.zeros((0, 0, classes, WIDTH))
        """Of x - moments.origin, so exact for integers: tiles x words x classes x samples."""

    def centred(self, word: int, samples: slice = slice(None)) -> Floats:
        """The sums of x - mean: classes x samples. The first sample must start a tile."""
        assert self.moments
        offset = self.moments.offset[samples] * self.moments.unit[samples]
        centred = np.empty((self.classes, len(offset)))
        _centre(self._sums[(samples.start or 0) // WIDTH :], word, self.counts, offset, centred)
        return centred

    def weighted(self, word: int, weights: Floats) -> Floats:
        """`weights @ centred(word)`, for weights that add up to zero over the traces."""
        assert self.moments
        padded = np.einsum("c,tcs->ts", weights, self._sums[:, word])
        return np.asarray(padded.ravel()[: len(self.moments.origin)])

    def between(self, word: int) -> Floats:
        """By sample, the summed squares of the class means' distances from the mean, in units."""
        assert self.moments
        squares = np.zeros(len(self.moments.origin))
        _between(self._sums, word, self.counts, self.moments.offset, 1 / self.moments.unit, squares)
        return squares

    def update(self, traces: ArrayLike, values: ArrayLike) -> None:
        matrix = native(as_traces(traces))
        words = as_classes(values, len(matrix), self.classes)
        if not len(matrix):
            return
        origin = self._include(moments_of(matrix), words.shape[1]).origin
        parts = bands(matrix)
        sortings = map_on_threads(lambda band: Sorting.of(words[band], self.classes), parts)
        self.counts += sum(sorting.counts for sorting in sortings)

        def add_tiles(numbers: range) -> None:
            tile = Tile(matrix, origin)
            for band, sorting in zip(parts, sortings, strict=True):
                for number in numbers:  # the cache has fetched part of each with the one before
                    tile.load(band, number * WIDTH)
                    tile.add_to(self._sums[number], sorting)

        map_on_threads(add_tiles, tile_jobs(matrix.shape[1]))

    def merge(self, other: "ClassSums") -> None:
        check_same("classes", other.classes, self.classes)
        if theirs := other.moments:
            shift = theirs.origin - self._include(theirs, len(other.counts)).origin
            shifts = np.pad(shift, (0, -len(shift) % WIDTH)).reshape(-1, WIDTH)
            for ours, sums, shift in zip(self._sums, other._sums, shifts, strict=True):
                ours += sums + other.counts[:, :, None] * shift
            self.counts += other.counts

    def _include(self, moments: Moments, words: int) -> Moments:
        samples = len(moments.origin)
        if self.moments:
            check_same("samples", samples, len(self.moments.origin))
            check_same("values each", words, len(self.counts))
            moments = self.moments.merged(moments)
        else:
            padded = samples + -samples % WIDTH
            check_memory(memory(words, self.classes, padded), f"sums of {samples:,} samples")
            self.counts = np.zeros((words, self.classes), np.int64)
            rows = aligned_rows(padded // WIDTH * words * self.classes, WIDTH, np.float64)
            self._sums = rows.reshape(-1, words, self.classes, WIDTH)
        self.moments = moments
        return moments


def memory(words: int, classes: int, samples: int) -> int:
    """In bytes, with the working copies of one word."""
    return 8 * (words + 3) * classes * samples


@kernel
def _centre(
    sums: Floats, word: int, counts: NDArray[np.int64], offset: Floats, out: Floats
) -> None:
    for first in range(0, len(offset), WIDTH):
        for group in range(len(out)):
            count = counts[word, group]
            for sample in range(min(WIDTH, len(offset) - first)):
                place = np.uintp(first + sample)
                out[group, place] = (
                    sums[first // WIDTH, word, group, sample] - count * offset[place]
                )


@kernel
def _between(
    sums: Floats, word: int, counts: NDArray[np.int64], offset: Floats, scale: Floats, out: Floats
) -> None:
    for first in range(0, len(offset), WIDTH):
        for group in range(counts.shape[1]):
            count = counts[word, group]
            if count:
                share = 1 / count
                for sample in range(min(WIDTH, len(offset) - first)):
                    place = np.uintp(first + sample)
                    total = sums[first // WIDTH, word, group, sample] * scale[place]
                    out[place] += share * (total - count * offset[place]) ** 2
