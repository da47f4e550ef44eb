"""The sum of the traces of each class, for several ways of classing them: behind SNR and CPA."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.analysis.arrays import Floats, as_classes, as_traces, check_memory, check_same
from fobos.analysis.centring import moments_of
from fobos.analysis.layout import aligned_rows, native
from fobos.analysis.moments import Moments
from fobos.analysis.tile_sums import add_traces, tile_rows
from fobos.analysis.tile_vectors import WIDTH
from fobos.errors import InputError
from fobos.jit import kernel
from fobos.threads import map_on_threads, thread_count

MAX_CLASSES = 1 << 16
_STRIP_TILES = 4  # side by side in one job, at most


class ClassSums:
    def __init__(self, classes: int) -> None:
        if not 2 <= classes <= MAX_CLASSES:
            raise InputError(f"there must be 2 to {MAX_CLASSES:,} classes, not {classes:,}")
        self.classes = classes
        self.moments: Moments | None = None
        """Of all traces together."""
        self.counts = np.zeros((0, classes), np.int64)
        """Words x classes."""
        self._sums = np.zeros((0, classes, 0))
        """Of x - moments.origin, so exact for integers: words x classes x padded samples."""

    def centred(self, word: int, samples: slice = slice(None)) -> Floats:
        """The sums of x - mean: classes x samples, in an array of their own."""
        assert self.moments
        offset = self.moments.offset[samples] * self.moments.unit[samples]
        first = samples.indices(len(self.moments.origin))[0]
        return _centre(self._sums[word], self.counts[word], first, offset)

    def weighted(self, word: int, weights: Floats) -> Floats:
        """`weights @ centred(word)`, for weights that add up to zero over the traces."""
        assert self.moments
        return np.asarray(np.einsum("c,cs", weights, self._sums[word])[: len(self.moments.origin)])

    def update(self, traces: ArrayLike, values: ArrayLike) -> None:
        matrix = native(as_traces(traces))
        words = as_classes(values, len(matrix), self.classes)
        if not len(matrix):
            return
        origin = self._include(moments_of(matrix), words.shape[1]).origin
        height = tile_rows(matrix.dtype)
        bands = [slice(top, top + height) for top in range(0, len(matrix), height)]
        sortings = map_on_threads(lambda rows: self._sorted(words[rows]), bands)
        self.counts += sum(counts for _, counts in sortings)
        samples = range(matrix.shape[1])
        strip = WIDTH * min(_STRIP_TILES, -(-len(samples) // (WIDTH * thread_count())))

        def add_strip(left: int) -> None:  # its sums stay in the cache from band to band
            for rows, (order, counts) in zip(bands, sortings, strict=True):
                add_traces(matrix[rows], samples[left:][:strip], origin, order, counts, self._sums)

        map_on_threads(add_strip, samples[::strip])

    def merge(self, other: "ClassSums") -> None:
        check_same("classes", other.classes, self.classes)
        if theirs := other.moments:
            shift = theirs.origin - self._include(theirs, len(other.counts)).origin
            shift = np.pad(shift, (0, -len(shift) % WIDTH))
            for ours, sums, counts in zip(self._sums, other._sums, other.counts, strict=True):
                ours += sums + np.outer(counts, shift)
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
            rows = aligned_rows(words * self.classes, padded, np.float64)
            self._sums = rows.reshape(words, self.classes, padded)
        self.moments = moments
        return moments

    def _sorted(self, words: NDArray[np.uint16]) -> tuple[NDArray[np.uint16], NDArray[np.int64]]:
        """For each word, the rows class by class, and how many each class has."""
        by_word = np.ascontiguousarray(words.T)
        order = np.argsort(by_word, axis=1, kind="stable").astype(np.uint16)
        return order, np.array([np.bincount(word, minlength=self.classes) for word in by_word])


def memory(words: int, classes: int, samples: int) -> int:
    """In bytes, with the working copies of one word."""
    return 8 * (words + 3) * classes * samples


@kernel
def _centre(sums: Floats, counts: NDArray[np.int64], first: int, offset: Floats) -> Floats:
    centred = np.empty((len(counts), len(offset)))
    for group in range(len(counts)):
        own, count = sums[group, first:], counts[group]
        for sample in range(len(offset)):
            centred[group, sample] = own[sample] - count * offset[sample]
    return centred
