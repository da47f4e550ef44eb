"""Correlation power analysis (Brier, Clavier and Olivier, CHES 2004), as accumulators.

After a key addition, the table of hypotheses depends only on input ^ guess. The Walsh-Hadamard
transform makes such a table diagonal: 17 operations a value, in place of 512.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.analysis.arrays import Floats, as_traces, check_memory, check_same, native
from fobos.analysis.kernels import class_sums
from fobos.analysis.moments import Moments, centred, mean_distance, moments_of
from fobos.errors import InputError
from fobos.util.jit import kernel
from fobos.util.parallel import map_on_threads

MIN_TRACES = 4  # for r to have a standard error
_STRIP = 128  # samples whose products with all guesses stay in the cache

_PIECE_ROWS, _PIECE_SAMPLES = 2048, 2048  # converted to float64 at a time


def is_xor_table(table: Floats) -> bool:
    inputs, guesses = table.shape
    if inputs != guesses or inputs.bit_count() != 1:
        return False
    return np.array_equal(table, table[0, np.arange(inputs)[:, None] ^ np.arange(guesses)])


class XorTable:
    def __init__(self, first_row: Floats) -> None:
        self._spectrum = (first_row - first_row.mean())[:, None] / len(first_row)
        transform(self._spectrum)

    def times(self, sums: Floats) -> Floats:
        """table.T @ sums, in place, for contiguous sums whose columns each add up to zero."""
        transform(sums)
        sums *= self._spectrum
        transform(sums)
        return sums


@kernel
def transform(rows: Floats) -> None:
    """Walsh and Hadamard's, down the columns of a contiguous matrix. Two stages share a pass."""
    (height, width), step = rows.shape, 1
    while 4 * step <= height:
        for start in range(0, height, 4 * step):
            for i in range(start, start + step):
                j, k, m = i + step, i + 2 * step, i + 3 * step
                for at in range(width):
                    a, b = rows[i, at] + rows[j, at], rows[i, at] - rows[j, at]
                    c, d = rows[k, at] + rows[m, at], rows[k, at] - rows[m, at]
                    rows[i, at], rows[j, at], rows[k, at], rows[m, at] = a + c, b + d, a - c, b - d
        step *= 4
    for i in range(height - step):  # the odd stage, if there is one
        for at in range(width):
            a, b = rows[i, at], rows[i + step, at]
            rows[i, at], rows[i + step, at] = a + b, a - b


@dataclass(frozen=True)
class CPAResult:
    """The correlations of a CPA. A word is one part of the key, usually a byte.

    Pearson's r is 0 where the sample or the hypothesis is constant. It is never NaN.
    """

    traces: int
    """The number of traces."""
    peaks: Floats
    """For each guess, the signed r at the sample where |r| is highest, as words x guesses."""
    peak_samples: NDArray[np.intp]
    """The sample of each of those peaks, as words x guesses."""
    best_r: Floats
    """The r of each word's best guess, as words x samples."""
    rival_r: Floats
    """The highest |r| of all other guesses, as words x samples."""

    @property
    def best(self) -> NDArray[np.intp]:
        """For each word, the guess with the highest |r|."""
        return np.asarray(np.abs(self.peaks).argmax(axis=1))

    def ranks(self, right: ArrayLike) -> NDArray[np.intp]:
        """Ranks the right guesses among all guesses.

        Args:
            right: The right guess of each word.

        Returns:
            The rank of each, where 1 is the best. A tie counts against the right guess.
        """
        abs_peaks = np.abs(self.peaks)
        own = abs_peaks[np.arange(len(abs_peaks)), np.asarray(right)]
        return np.asarray((abs_peaks >= own[:, None] * (1 - 1e-9)).sum(axis=1))


class WordSums(NamedTuple):
    """Sums over the traces, with hypotheses and samples centred."""

    squares: Floats
    """Of each guess's hypothesis."""
    products: Callable[[slice], Floats]
    """Of hypothesis x sample, for those samples: guesses x samples, contiguous."""
    products_of: Callable[[int], Floats]
    """The same for one guess and all samples."""


class Correlator(ABC):
    @abstractmethod
    def _state(self) -> tuple[Moments | None, int]:
        """The moments of the traces, and the number of words."""

    @abstractmethod
    def _word(self, word: int) -> WordSums: ...

    def correlation(self, word: int = 0) -> Floats:
        """Computes all correlations of one word.

        Args:
            word: The index of the word.

        Returns:
            Pearson's r, as guesses x samples.

        Raises:
            InputError: There are fewer than four traces.
        """
        sample_scale, sums = _sample_scale(self._enough()), self._word(word)
        r = sums.products(slice(None)) * _inverse(np.sqrt(sums.squares))[:, None]
        r *= sample_scale
        return np.clip(r, -1, 1, out=r)

    def result(self) -> CPAResult:
        """Finds the peak of every guess in the traces so far. You can add more afterwards.

        Returns:
            The `best` guess of each word, and the `peaks` of all guesses.

        Raises:
            InputError: There are fewer than four traces.
        """
        moments = self._enough()
        scale = _sample_scale(moments)
        words = map_on_threads(
            lambda word: _summarise(self._word(word), scale), range(self._state()[1])
        )
        return CPAResult(moments.count, *map(np.array, zip(*words, strict=True)))

    def _enough(self) -> Moments:
        moments = self._state()[0]
        check_traces(moments.count if moments else 0)
        assert moments
        return moments


def check_traces(count: int) -> None:
    if count < MIN_TRACES:
        raise InputError(f"a CPA needs {MIN_TRACES} traces, but there are {count}")


def _sample_scale(moments: Moments) -> Floats:
    return _inverse(np.sqrt(moments.sums[1]) * moments.unit)


def _inverse(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def _summarise(
    sums: WordSums, sample_scale: Floats
) -> tuple[Floats, NDArray[np.intp], Floats, Floats]:
    """One word's part of a result, without the whole matrix of r."""
    guess_scale, samples = _inverse(np.sqrt(sums.squares)), len(sample_scale)
    peaks, places = np.zeros(len(guess_scale)), np.zeros(len(guess_scale), np.intp)
    strips = [slice(left, left + _STRIP) for left in range(0, samples, _STRIP)]
    scanned = [
        _scan(sums.products(one), guess_scale, sample_scale[one], one.start, peaks, places)
        for one in strips
    ]
    leaders, highest, second = map(np.concatenate, zip(*scanned, strict=True))
    peaks = peaks.clip(-1, 1)
    best = int(np.abs(peaks).argmax())
    best_r = sums.products_of(best) * guess_scale[best] * sample_scale
    return peaks, places, best_r.clip(-1, 1), np.where(leaders == best, second, highest)


@kernel
def _scan(
    products: Floats,
    guess_scale: Floats,
    sample_scale: Floats,
    first: int,
    peaks: Floats,
    places: NDArray[np.intp],
) -> tuple[NDArray[np.intp], Floats, Floats]:
    """Raises each guess's peak to that of these samples, which start at `first`.

    Gives for each sample the guess with the highest |r|, that |r|, and the next highest.
    """
    guesses, samples = products.shape
    leaders, highest, second = np.zeros(samples, np.intp), np.zeros(samples), np.zeros(samples)
    for guess in range(guesses):
        scale, peak, higher = guess_scale[guess], abs(peaks[guess]), 0
        for sample in range(samples):
            abs_r = abs(products[guess, sample] * sample_scale[sample] * scale)
            top, leader = highest[sample], leaders[sample]
            higher += abs_r > peak
            second[sample] = max(second[sample], min(top, abs_r))
            leaders[sample] = guess if abs_r > top else leader
            highest[sample] = max(top, abs_r)
        if higher:  # seldom, and finding the place cannot be vectorised
            for sample in range(samples):
                r = products[guess, sample] * sample_scale[sample] * scale
                if abs(r) > peak:
                    peak, peaks[guess], places[guess] = abs(r), r, first + sample
    return leaders, highest, second


class ProductSums(Correlator):
    """Keeps the centred sums of hypothesis x sample: words x guesses x samples."""

    def __init__(self) -> None:
        self._traces: Moments | None = None
        self._hypotheses: list[Moments] = []
        self._sums = np.zeros((0, 0, 0))

    def merge(self, other: Self) -> None:
        """Adds the traces that another accumulator has seen.

        Args:
            other: One with the same numbers of words, guesses and samples. It is left unchanged.

        Raises:
            InputError: One of these numbers differs.
        """
        if other._traces:
            self._prepare(*other._sums.shape)
            self._sums += other._sums
            self._join(other._traces, other._hypotheses)

    def _multiply(self, matrix: NDArray[Any], modelled: NDArray[Any]) -> None:
        """Adds `native` traces, with hypotheses of traces x words x guesses."""
        moments = moments_of(matrix)  # refuses NaN before anything is added
        self._prepare(*modelled.shape[1:], matrix.shape[1])
        words = [moments_of(native(word)) for word in modelled.transpose(1, 0, 2)]
        for top in range(0, len(matrix), _PIECE_ROWS):
            rows = slice(top, top + _PIECE_ROWS)
            for strip in self._strips():
                samples = centred(matrix[rows], moments, strip)
                for word, sums in enumerate(self._sums):
                    sums[:, strip] += centred(modelled[rows, word], words[word]).T @ samples
        self._join(moments, words)

    def _prepare(self, *shape: int) -> None:
        if self._traces:
            for sizes in zip(("words", "guesses", "samples"), shape, self._sums.shape, strict=True):
                check_same(*sizes)
        else:
            check_memory(class_sums.memory(*shape), f"a CPA of {shape[2]:,} samples")
            self._sums = np.zeros(shape)

    def _join(self, traces: Moments, hypotheses: list[Moments]) -> None:
        """Allows for the distance between the means of two sets whose sums have been added."""
        if known := self._traces:
            weight = known.count * traces.count / (known.count + traces.count)
            shift = weight * mean_distance(known, traces)
            pairs = list(zip(self._hypotheses, hypotheses, strict=True))
            for sums, (old, new) in zip(self._sums, pairs, strict=True):
                for strip in self._strips():
                    sums[:, strip] += np.outer(mean_distance(old, new), shift[strip])
            traces, hypotheses = known.merged(traces), [old.merged(new) for old, new in pairs]
        self._traces, self._hypotheses = traces, hypotheses

    def _state(self) -> tuple[Moments | None, int]:
        return self._traces, len(self._sums)

    def _strips(self) -> list[slice]:
        lefts = range(0, self._sums.shape[2], _PIECE_SAMPLES)
        return [slice(left, left + _PIECE_SAMPLES) for left in lefts]

    def _word(self, word: int) -> WordSums:
        moments, sums = self._hypotheses[word], self._sums[word]
        return WordSums(
            moments.sums[1] * moments.unit**2,
            lambda samples: np.ascontiguousarray(sums[:, samples]),
            lambda guess: sums[guess],
        )


class CPA(ProductSums):
    """Accumulates a correlation power analysis with any hypotheses.

    A hypothesis h is the modelled leakage of a trace under one guess. For each guess and each
    sample x, it computes Pearson's correlation over the traces:

        r = covariance(h, x) / sqrt(variance(h) * variance(x))

    If a hypothesis depends only on one byte of input and the guess, `PartitionedCPA` gives the same
    result much faster. To attack a run, use `fobos.cpa`.

    Examples:
        >>> from fobos.analysis import CPA
        >>> attack = CPA()
        >>> traces = [[1], [2], [3], [4]]
        >>> attack.update(traces, [[0, 2], [1, 4], [1, 6], [0, 8]])  # two guesses
        >>> attack.result().best.tolist(), abs(attack.correlation()).round(2).tolist()
        ([1], [[0.0], [1.0]])
    """

    def update(self, traces: ArrayLike, hypotheses: ArrayLike) -> None:
        """Adds a batch of traces.

        Args:
            traces: An array of traces x samples, of any integer or float type. Every batch must
                have the same number of samples.
            hypotheses: The modelled leakage, as traces x guesses or as traces x words x guesses.

        Raises:
            InputError: A shape is wrong, a value is NaN or infinite, or the sums would need over 2
                GB of memory.
        """
        matrix, modelled = native(as_traces(traces)), np.asarray(hypotheses)
        if modelled.ndim not in (2, 3) or len(modelled) != len(matrix) or 0 in modelled.shape[1:]:
            raise InputError(
                f"there are hypotheses of shape {modelled.shape} for {len(matrix)} traces"
            )
        if modelled.dtype.kind not in "biuf" or not np.isfinite(modelled).all():
            raise InputError("hypotheses must be finite numbers")
        modelled = modelled[:, None] if modelled.ndim == 2 else modelled
        if not len(matrix):
            return
        self._multiply(matrix, modelled.view(np.uint8) if modelled.dtype == bool else modelled)


class PartitionedCPA(Correlator):
    """Accumulates a correlation power analysis whose hypotheses come from a table.

    It gives the same result as `CPA` with the hypothesis `table[input, guess]`. It is much faster,
    because it only adds each trace to the sum for its input, and tries the guesses at the end. It
    is fastest if the table depends only on `input ^ guess`.

    Args:
        table: The modelled leakage, as inputs x guesses or as words x inputs x guesses.

    Examples:
        >>> from fobos.analysis import PartitionedCPA
        >>> from fobos.ciphers.aes import SBOX
        >>> import numpy as np
        >>> rng = np.random.default_rng(1)
        >>> table = np.bitwise_count(SBOX[np.arange(256)[:, None] ^ np.arange(256)])
        >>> plaintexts = rng.integers(0, 256, (500, 2))
        >>> traces = table[plaintexts, [0x2B, 0x7E]] + rng.normal(size=(500, 2))
        >>> attack = PartitionedCPA(table)
        >>> attack.update(traces, plaintexts)
        >>> [hex(guess) for guess in attack.result().best]
        ['0x2b', '0x7e']
    """

    def __init__(self, table: ArrayLike) -> None:
        self._table = np.array(table, np.float64, ndmin=3)
        if np.ndim(table) not in (2, 3) or not self._table.size:
            raise InputError(f"the table must be inputs x guesses, not shape {np.shape(table)}")
        if not np.isfinite(self._table).all():
            raise InputError("hypotheses must be finite numbers")
        self._sums = class_sums.ClassSums(self._table.shape[1])
        self._xor_tables = [XorTable(one[0]) if is_xor_table(one) else None for one in self._table]

    def update(self, traces: ArrayLike, inputs: ArrayLike) -> None:
        """Adds a batch of traces.

        Args:
            traces: An array of traces x samples, of any integer or float type. Every batch must
                have the same number of samples.
            inputs: The row of the table for each trace, or an array of traces x words, such as the
                bytes of the plaintexts.

        Raises:
            InputError: A shape or an input is wrong, a sample is NaN or infinite, or the sums would
                need over 2 GB of memory.
        """
        words = np.shape(inputs)[1] if np.ndim(inputs) > 1 else 1
        if len(self._table) not in (1, words):
            raise InputError(f"the table is for {len(self._table)} words, not {words}")
        self._sums.update(traces, inputs)

    def merge(self, other: "PartitionedCPA") -> None:
        """Adds the traces that another accumulator has seen.

        Args:
            other: One with the same table, words and samples. It is left unchanged.

        Raises:
            InputError: The table or one of these numbers differs.
        """
        if not np.array_equal(self._table, other._table):
            raise InputError("cannot merge CPAs with different tables")
        self._sums.merge(other._sums)

    def _state(self) -> tuple[Moments | None, int]:
        return self._sums.moments, len(self._sums.counts)

    def _word(self, word: int) -> WordSums:
        counts, own = self._sums.counts[word], word % len(self._table)
        # From an input that occurs, so that a constant hypothesis is exactly zero.
        table = self._table[own] - self._table[own, counts.argmax()]
        # Not by BLAS, whose own threads would get in the way of those that share out the words.
        table -= np.einsum("i,ig", counts / counts.sum(), table)
        squares = np.einsum("i,ig,ig->g", counts.astype(np.float64), table, table)

        def products(samples: slice) -> Floats:
            sums, xor_table = self._sums.centred(word, samples), self._xor_tables[own]
            return xor_table.times(sums) if xor_table else table.T @ sums

        return WordSums(squares, products, lambda guess: self._sums.weighted(word, table[:, guess]))
