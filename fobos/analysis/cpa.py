"""Correlation power analysis (Brier, Clavier and Olivier, CHES 2004), as accumulators."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.analysis import class_sums
from fobos.analysis.arrays import as_traces, check_memory, check_same, native
from fobos.analysis.centring import centred, mean_distance
from fobos.analysis.moments import Moments
from fobos.analysis.power_sums import Floats
from fobos.errors import InputError
from fobos.jit import kernel

MIN_TRACES = 4  # for r to have a standard error
_PIECE_VALUES = 1 << 22  # converted to float64 at a time


@dataclass(frozen=True)
class CPAResult:
    """r is Pearson's. It is 0 where the sample or the hypothesis is constant, and never NaN."""

    traces: int
    peaks: Floats
    """Words x guesses: the signed r where |r| is highest."""
    peak_samples: NDArray[np.intp]
    best_r: Floats
    """Words x samples: r of each word's best guess."""
    rival_r: Floats
    """Words x samples: the highest |r| of all other guesses."""

    @property
    def best(self) -> NDArray[np.intp]:
        return np.asarray(np.abs(self.peaks).argmax(axis=1))

    def ranks(self, right: ArrayLike) -> NDArray[np.intp]:
        """Of each word's right guess. 1 is the best; a tie counts against the right guess."""
        heights = np.abs(self.peaks)
        own = heights[np.arange(len(heights)), np.asarray(right)]
        return np.asarray((heights >= own[:, None] * (1 - 1e-9)).sum(axis=1))


class _Correlator(ABC):
    @abstractmethod
    def _state(self) -> tuple[Moments | None, int]:
        """The moments of the traces, and the number of words."""

    @abstractmethod
    def _products(self, word: int) -> tuple[Floats, Floats]:
        """Centred sums: of hypothesis x sample (guesses x samples), and of hypothesis squared."""

    def correlation(self, word: int = 0) -> Floats:
        """Guesses x samples."""
        products, guess_scale, sample_scale = self._factors(word)
        return np.clip(products * guess_scale[:, None] * sample_scale, -1, 1)

    def result(self) -> CPAResult:
        words = [_summarise(*self._factors(word)) for word in range(self._state()[1] or 1)]
        return CPAResult(self._enough().count, *map(np.array, zip(*words, strict=True)))

    def _enough(self) -> Moments:
        moments = self._state()[0]
        if not moments or moments.count < MIN_TRACES:
            count = moments.count if moments else 0
            raise InputError(f"a CPA needs {MIN_TRACES} traces, but there are {count}")
        return moments

    def _factors(self, word: int) -> tuple[Floats, Floats, Floats]:
        moments = self._enough()
        products, squares = self._products(word)
        lengths = np.sqrt(moments.sums[1]) * moments.unit
        return products, _inverse(np.sqrt(squares)), _inverse(lengths)


class CPA(_Correlator):
    """Correlates traces with any hypotheses, by a matrix product."""

    def __init__(self) -> None:
        self._traces: Moments | None = None
        self._hypotheses: list[Moments] = []
        self._sums = np.zeros((0, 0, 0))

    def update(self, traces: ArrayLike, hypotheses: ArrayLike) -> None:
        """`hypotheses` is the modelled leakage: traces x guesses, or traces x words x guesses."""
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
        Moments.of(matrix, np.arange(len(matrix)), 2)  # refuses NaN before anything is added
        self._prepare(*modelled.shape[1:], matrix.shape[1])
        step = max(256, _PIECE_VALUES // max(matrix.shape[1], 8 * modelled.shape[2]))
        for top in range(0, len(matrix), step):
            moments, samples = _centre(matrix[top : top + step])
            words = []
            for word, sums in enumerate(self._sums):
                own, guesses = _centre(modelled[top : top + step, word])
                sums += guesses.T @ samples
                words.append(own)
            self._join(moments, words)

    def merge(self, other: "CPA") -> None:
        if other._traces:
            self._prepare(*other._sums.shape)
            self._sums += other._sums
            self._join(other._traces, other._hypotheses)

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
                sums += np.outer(mean_distance(old, new), shift)
            traces, hypotheses = known.merged(traces), [old.merged(new) for old, new in pairs]
        self._traces, self._hypotheses = traces, hypotheses

    def _state(self) -> tuple[Moments | None, int]:
        return self._traces, len(self._sums)

    def _products(self, word: int) -> tuple[Floats, Floats]:
        moments = self._hypotheses[word]
        return self._sums[word], moments.sums[1] * moments.unit**2


class PartitionedCPA(_Correlator):
    """The same result, far sooner, where a hypothesis depends on one small input and the guess.

    `table` is the modelled leakage: inputs x guesses, or words x inputs x guesses.
    """

    def __init__(self, table: ArrayLike) -> None:
        self._table = np.array(table, np.float64, ndmin=3)
        if np.ndim(table) not in (2, 3) or not self._table.size:
            raise InputError(f"the table must be inputs x guesses, not shape {np.shape(table)}")
        if not np.isfinite(self._table).all():
            raise InputError("hypotheses must be finite numbers")
        self._sums = class_sums.ClassSums(self._table.shape[1])

    def update(self, traces: ArrayLike, inputs: ArrayLike) -> None:
        """`inputs` is traces x words, such as the bytes of the plaintexts."""
        words = np.shape(inputs)[1] if np.ndim(inputs) > 1 else 1
        if len(self._table) not in (1, words):
            raise InputError(f"the table is for {len(self._table)} words, not {words}")
        self._sums.update(traces, inputs)

    def merge(self, other: "PartitionedCPA") -> None:
        if not np.array_equal(self._table, other._table):
            raise InputError("cannot merge CPAs with different tables")
        self._sums.merge(other._sums)

    def _state(self) -> tuple[Moments | None, int]:
        return self._sums.moments, len(self._sums.counts)

    def _products(self, word: int) -> tuple[Floats, Floats]:
        seen, sums = self._sums.centred(word)
        counts = self._sums.counts[word, seen]
        table = self._table[word % len(self._table), seen]
        table = table - table[0]  # so that a constant hypothesis is exactly zero
        table -= counts @ table / counts.sum()
        return table.T @ sums, counts @ table**2


def _centre(values: NDArray[Any]) -> tuple[Moments, Floats]:
    values = native(values.view(np.uint8) if values.dtype == bool else values)
    moments = Moments.of(values, np.arange(len(values)), 2)
    return moments, centred(values, moments)


def _inverse(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


@kernel
def _summarise(
    products: Floats, guess_scale: Floats, sample_scale: Floats
) -> tuple[Floats, NDArray[np.intp], Floats, Floats]:
    """One word's part of a result, without the whole matrix of r."""
    guesses, samples = products.shape
    peaks, places = np.zeros(guesses), np.zeros(guesses, np.intp)
    for guess in range(guesses):
        highest = 0.0
        for sample in range(samples):
            height = abs(products[guess, sample] * sample_scale[sample])
            if height > highest:
                highest, places[guess] = height, sample
        r = products[guess, places[guess]] * sample_scale[places[guess]] * guess_scale[guess]
        peaks[guess] = min(max(r, -1.0), 1.0)
    best = np.abs(peaks).argmax()
    best_r, rival_r = np.zeros(samples), np.zeros(samples)
    for guess in range(guesses):
        scale = guess_scale[guess]
        if guess == best:
            for sample in range(samples):
                r = products[guess, sample] * sample_scale[sample] * scale
                best_r[sample] = min(max(r, -1.0), 1.0)
        else:
            for sample in range(samples):
                r = products[guess, sample] * sample_scale[sample] * scale
                rival_r[sample] = max(rival_r[sample], abs(r))
    return peaks, places, best_r, rival_r
