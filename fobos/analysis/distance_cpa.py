"""CPA of what flips in a register: a byte that follows from input ^ guess replaces a known one.

The hypothesis depends on two bytes, too many to sum the traces of each pair. But in a model such
as the Hamming weight, each bit of the known byte adds a term of its own:

    model(u ^ known) = model(u) + sum over the bits b of known of (model(u ^ b) - model(u))

Each term is a table of input ^ guess, over all traces or over those that have the bit. So a sample
is added to about five sums for each word, in place of 256 multiplications.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.analysis.arrays import Floats, aligned_rows, as_classes, as_traces, check_same, native
from fobos.analysis.cpa import ProductSums, is_xor_table, transform
from fobos.analysis.kernels.class_sums import tile_jobs
from fobos.analysis.kernels.tiles import WIDTH, Sorting, Tile, bands
from fobos.analysis.moments import Moments, moments_of
from fobos.ciphers.model import Bytes
from fobos.util.blas import blas_threads
from fobos.util.jit import kernel
from fobos.util.parallel import map_on_threads

_BYTES = np.arange(256)
_BITS = 1 << np.arange(8)
_XORS = _BYTES[:, None] ^ _BYTES
_FEWEST_SUMMED = 256  # traces; fewer are multiplied sooner than the sums are transformed
_HIGHEST_LEAKAGE = 255  # so that the sums of hypotheses and their squares are exact


class DistanceCPA(ProductSums):
    """`values` is words x inputs x guesses, and `leakage` the model of each of the 256 bytes."""

    def __init__(self, values: Bytes, leakage: NDArray[Any]) -> None:
        super().__init__()
        self._values, model = values, leakage.astype(np.float64)
        self._bits = _BITS[model[_BITS] != model[0]]
        self._of_pairs = model[_XORS]
        """By the known byte and the value."""
        rows = values[:, 0]
        terms = [model[rows], *(model[rows ^ bit] - model[rows] for bit in self._bits)]
        self._spectra = np.stack(terms, axis=1) / len(_BYTES)
        """Words x terms x 256."""
        for spectrum in self._spectra.reshape(-1, len(_BYTES), 1):
            transform(spectrum)

    @staticmethod
    def suits(values: NDArray[Any], leakage: NDArray[Any]) -> bool:
        model = leakage.astype(np.float64)
        by_bits = model[0] + (_BYTES[:, None] & _BITS > 0) @ (model[_BITS] - model[0])
        return (
            values.dtype == np.uint8
            and all(is_xor_table(table.astype(np.float64)) for table in values)
            and np.array_equal(model, by_bits)
            and np.array_equal(model, model.round().clip(-_HIGHEST_LEAKAGE, _HIGHEST_LEAKAGE))
        )

    def update(self, traces: ArrayLike, inputs: ArrayLike, known: ArrayLike) -> None:
        """Both `inputs` and the `known` bytes are traces x words."""
        matrix = native(as_traces(traces))
        classes, others = (as_classes(one, len(matrix), len(_BYTES)) for one in (inputs, known))
        for one in classes, others:
            check_same("words", one.shape[1], len(self._values))
        if len(matrix) >= _FEWEST_SUMMED:
            with blas_threads(1):  # its products are small, and the tiles need every core
                for band in bands(matrix):
                    self._add(matrix[band], classes[band], others[band])
        elif len(matrix):
            values = self._values[np.arange(len(self._values)), classes]
            self._multiply(matrix, self._of_pairs[others[:, :, None], values])

    def _add(
        self, traces: NDArray[Any], inputs: NDArray[np.uint16], known: NDArray[np.uint16]
    ) -> None:
        moments, words = moments_of(traces), range(len(self._values))
        self._prepare(len(words), len(_BYTES), traces.shape[1])
        hypotheses = map_on_threads(
            lambda at: self._moments(at, inputs[:, at], known[:, at]), words
        )
        # The sums are of x - origin, and must be of x - mean.
        excess = len(traces) * moments.offset * moments.unit

        def sorting(word: int) -> Sorting:
            has_bits = known[:, [word]] & np.append(0, self._bits) == np.append(0, self._bits)
            return Sorting.of(np.where(has_bits, inputs[:, [word]], len(_BYTES)), len(_BYTES))

        sortings = map_on_threads(sorting, words)

        def add_tiles(numbers: range) -> None:
            tile, terms = Tile(traces, moments.origin), self._spectra.shape[1]
            room = aligned_rows((terms + 1) * len(_BYTES), WIDTH, np.float64)
            sums = room.reshape(-1, len(_BYTES), WIDTH)
            for first in (number * WIDTH for number in numbers):
                tile.load(slice(None), first)
                for word, products in enumerate(self._sums):
                    tile.add_to(sums, sortings[word])
                    means = hypotheses[word].offset
                    _add_products(sums, self._spectra[word], means, excess, first, products)

        map_on_threads(add_tiles, tile_jobs(traces.shape[1]))
        self._join(moments, hypotheses)

    def _moments(self, word: int, inputs: NDArray[np.uint16], known: NDArray[np.uint16]) -> Moments:
        """Of each guess's hypothesis, from how often each pair of bytes came."""
        pairs = np.bincount(inputs << 8 | known, minlength=_XORS.size).reshape(_XORS.shape)
        places = _BYTES[:, None] << 8 | self._values[word]
        total, squares = (
            (pairs.astype(np.float64) @ self._of_pairs**power).take(places).sum(axis=0)
            for power in (1, 2)
        )
        mean, zeros = total / len(inputs), np.zeros(len(_BYTES))
        return Moments(
            len(inputs), zeros, zeros + 1, mean, np.array([zeros, squares - mean * total])
        )


@kernel
def _add_products(
    sums: Floats, spectra: Floats, means: Floats, excess: Floats, first: int, products: Floats
) -> None:
    """Takes a tile's sums for each term, with room for one more, and leaves zeros there."""
    total = sums[len(spectra)]
    for term in range(len(spectra)):
        transform(sums[term])
        for row in range(len(total)):
            factor = spectra[term, row]
            for sample in range(WIDTH):
                total[row, sample] += factor * sums[term, row, sample]
                sums[term, row, sample] = 0
    transform(total)
    for guess in range(len(total)):
        mean = means[guess]
        for sample in range(min(WIDTH, len(excess) - first)):
            place = np.uintp(first + sample)
            products[guess, place] += total[guess, sample] - mean * excess[place]
        for sample in range(WIDTH):
            total[guess, sample] = 0
