"""Correlation power analysis (Brier, Clavier and Olivier, CHES 2004), as accumulators."""

import numpy as np
from numpy.typing import ArrayLike

from fobos.analysis import class_sums
from fobos.analysis.arrays import Floats, as_traces, check_memory, check_same
from fobos.analysis.centring import centred, mean_distance, moments_of
from fobos.analysis.correlation import Correlator, WordSums
from fobos.analysis.layout import native
from fobos.analysis.moments import Moments
from fobos.analysis.walsh import XorTable, is_xor_table
from fobos.errors import InputError

_PIECE_ROWS, _PIECE_SAMPLES = 2048, 2048  # converted to float64 at a time


class CPA(Correlator):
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
        moments = moments_of(matrix)  # refuses NaN before anything is added
        self._prepare(*modelled.shape[1:], matrix.shape[1])
        modelled = modelled.view(np.uint8) if modelled.dtype == bool else modelled
        words = [moments_of(native(word)) for word in modelled.transpose(1, 0, 2)]
        for top in range(0, len(matrix), _PIECE_ROWS):
            rows = slice(top, top + _PIECE_ROWS)
            for strip in self._strips():
                samples = centred(matrix[rows], moments, strip)
                for word, sums in enumerate(self._sums):
                    sums[:, strip] += centred(modelled[rows, word], words[word]).T @ samples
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


class PartitionedCPA(Correlator):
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
        self._xor_tables = [XorTable(one[0]) if is_xor_table(one) else None for one in self._table]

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
