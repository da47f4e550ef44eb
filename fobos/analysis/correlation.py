"""From the sums of a CPA to its correlations, and the peak of each guess."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.analysis.arrays import Floats
from fobos.analysis.moments import Moments
from fobos.errors import InputError
from fobos.jit import kernel
from fobos.threads import map_on_threads

MIN_TRACES = 4  # for r to have a standard error
_STRIP = 128  # samples whose products with all guesses stay in the cache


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
        """Guesses x samples."""
        sample_scale, sums = _sample_scale(self._enough()), self._word(word)
        r = sums.products(slice(None)) * _inverse(np.sqrt(sums.squares))[:, None]
        r *= sample_scale
        return np.clip(r, -1, 1, out=r)

    def result(self) -> CPAResult:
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
            height = abs(products[guess, sample] * sample_scale[sample] * scale)
            top, leader = highest[sample], leaders[sample]
            higher += height > peak
            second[sample] = max(second[sample], min(top, height))
            leaders[sample] = guess if height > top else leader
            highest[sample] = max(top, height)
        if higher:  # seldom, and finding the place cannot be vectorised
            for sample in range(samples):
                r = products[guess, sample] * sample_scale[sample] * scale
                if abs(r) > peak:
                    peak, peaks[guess], places[guess] = abs(r), r, first + sample
    return leaders, highest, second
