"""Faults of a measured run that one pass shows: clipped or dead traces, and classes in blocks."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.arrays import Floats
from fobos.analysis.kernels.power_sums import Limits, count_clipped
from fobos.analysis.ttest import TTest

TOLERATED = 0.05  # of the traces
FEWEST_SAMPLES = 16  # a shorter trace can be flat, or like the last, by chance

_SHORTEST = 8  # traces in a window; each further scale doubles it
_GATHERED = 1 << 14  # labels
_RARE = 1e-4  # the p-value at one scale below which the order is not random
_RARE_Z = 4
_PIECES = 8  # of each class, whose means show its drift
_FEWEST_FITTED = 16  # samples; fewer cannot show what is common to a trace
_DRIFT_MARGIN = 16  # a class's drift, as a variance, may go on so much further into the other


class Health:
    def __init__(self, samples: int, limits: Limits) -> None:
        self._limits = limits
        self._traces = self._dead = 0
        self._clipped = np.zeros(samples, np.int64)
        self._last: NDArray[Any] | None = None

    def update(self, traces: NDArray[Any]) -> None:
        """With the next whole traces."""
        self.add_clipped(count_clipped(traces, self._limits))
        self.add_dead(len(dead_rows(traces, self._last)), among=len(traces))
        if len(traces):
            self._last = traces[-1].copy()

    def add_clipped(self, clipped: NDArray[Any]) -> None:
        self._clipped += clipped

    def add_dead(self, dead: int, among: int) -> None:
        self._dead += dead
        self._traces += among

    def merge(self, other: "Health", first_sample: int = 0) -> None:
        """Adds the counts of the other, whose samples begin at that one."""
        self._clipped[first_sample : first_sample + len(other._clipped)] += other._clipped
        self.add_dead(other._dead, other._traces)

    def clipping(self) -> str | None:
        if self._clipped.max() <= TOLERATED * self._traces:
            return None
        return (
            f"The signal is clipped: sample {self._clipped.argmax()} is at an ADC limit in "
            f"{self._clipped.max() / self._traces:.0%} of the traces. Widen the range and capture "
            "again; if an import guessed the limits wrongly, give --adc-range."
        )

    def silence(self) -> str | None:
        if self._dead <= TOLERATED * self._traces:
            return None
        return (
            f"The signal is dead in {self._dead / self._traces:.0%} of the traces: they are flat, "
            "or copies of the one before. Check the probe and the trigger, and capture again."
        )


def dead_rows(traces: NDArray[Any], before: NDArray[Any] | None) -> NDArray[np.intp]:
    """Those that are flat, or copies of the trace before."""
    if traces.shape[1] < FEWEST_SAMPLES or not len(traces):
        return np.empty(0, np.intp)
    dead = np.zeros(len(traces), np.bool_)
    dead[0] = before is not None and np.array_equal(traces[0], before)
    dead[flat_rows(traces)] = True
    dead[1 + _equal_rows(traces[1:], traces[:-1])] = True
    return np.flatnonzero(dead)


def flat_rows(traces: NDArray[Any]) -> NDArray[np.intp]:
    """Of traces with two samples or more."""
    return _equal_rows(traces, np.broadcast_to(traces[:, :1], traces.shape))


def _equal_rows(ours: NDArray[Any], theirs: NDArray[Any]) -> NDArray[np.intp]:
    """Live traces differ early, so it compares ever longer stretches of ever fewer."""
    rows, start = np.flatnonzero(ours[:, 1] == theirs[:, 1]), 0
    while len(rows) and start < ours.shape[1]:
        stretch = slice(start, 8 * (start + 1))
        rows = rows[(ours[rows, stretch] == theirs[rows, stretch]).all(axis=1)]
        start = stretch.stop
    return rows


class Interleaving:
    """Counts the random traces in windows of every scale, as the labels come."""

    def __init__(self) -> None:
        self._gathered: NDArray[np.uint8] = np.empty(0, np.uint8)
        self._traces = self._random = 0
        self._longest = [0, 0]
        """The most traces of each class in a row."""
        self._last = self._in_a_row = self._changes = 0
        self._rests: list[NDArray[np.int64]] = []
        self._scales: list[tuple[int, float, float, int, int]] = []
        """The windows, the sum of their counts and of the squares, the least and the most."""

    def update(self, labels: NDArray[Any]) -> None:
        """Takes the next labels. They are gathered, since each count has a fixed cost."""
        self._gathered = np.append(self._gathered, labels.astype(np.uint8))
        if len(self._gathered) >= _GATHERED:
            self._count()

    def _count(self) -> None:
        labels, self._gathered = self._gathered, self._gathered[:0]
        if not len(labels):
            return
        starts = np.flatnonzero(np.diff(labels, prepend=np.array([self._last], labels.dtype)))
        lengths = np.diff(starts, prepend=-self._in_a_row, append=len(labels))
        self._changes += len(starts)
        for turn in 0, 1:
            label = self._last ^ turn
            self._longest[label] = int(lengths[turn::2].max(initial=self._longest[label]))
        self._last, self._in_a_row = int(labels[-1]), int(lengths[-1])
        self._traces += len(labels)
        self._random += int(np.count_nonzero(labels))
        counts, scale = labels.astype(np.int64), 0
        while len(counts):
            if scale == len(self._rests):
                self._rests.append(counts[:0])
                self._scales.append((0, 0, 0, _SHORTEST << scale, 0))
            counts, group = np.append(self._rests[scale], counts), 2 if scale else _SHORTEST
            whole = len(counts) - len(counts) % group
            self._rests[scale] = counts[whole:].copy()
            counts = counts[:whole].reshape(-1, group).sum(axis=1)
            windows, total, squares, least, most = self._scales[scale]
            self._scales[scale] = (
                windows + len(counts),
                total + float(counts.sum()),
                squares + float((counts.astype(float) ** 2).sum()),
                int(counts.min(initial=least)),
                int(counts.max(initial=most)),
            )
            scale += 1

    def in_blocks(self) -> bool:
        """Whether, at some scale, the windows are more uneven than a random order leaves them."""
        self._count()
        if not 0 < self._random < self._traces:
            return False
        share = self._random / self._traces
        usual = 2 * share * (1 - share)  # Wald and Wolfowitz's runs test
        if self._changes < usual * (self._traces - _RARE_Z * self._traces**0.5) - 2:
            return True
        streaks = zip(self._longest, (1 - share, share), strict=True)
        if any(self._traces * own**length < _RARE for length, own in streaks):
            return True
        for scale, (windows, total, squares, *ends) in enumerate(self._scales):
            size = _SHORTEST << scale
            if not windows:
                continue
            mean, variance = size * share, size * share * (1 - share)
            chi2 = (squares - 2 * mean * total + windows * mean**2) / variance / windows
            spread = 2 / (9 * windows)  # Wilson and Hilferty's normal form of chi-squared
            if variance > 1.5 and max(chi2, 0) ** (1 / 3) > 1 - spread + _RARE_Z * spread**0.5:
                return True
            surprise = size * max(_divergence(end / size, share) for end in ends)
            if surprise > math.log(windows / _RARE):  # Chernoff's bound
                return True
        return False


def _divergence(seen: float, share: float) -> float:
    pairs = (seen, share), (1 - seen, 1 - share)
    return sum(ours * math.log(ours / usual) for ours, usual in pairs if ours)


def neighbours(labels: NDArray[Any]) -> NDArray[np.bool_]:
    """The fixed traces that a random one follows, and those. Both have seen the same drift."""
    change = np.flatnonzero(labels[:-1] < labels[1:])
    chosen = np.zeros(len(labels), np.bool_)
    chosen[change] = chosen[change + 1] = True
    return chosen


def beyond_drift(
    batches: Iterable[tuple[NDArray[Any], NDArray[Any]]], counts: tuple[int, int]
) -> Floats:
    """For each sample, a cautious |t| of classes that were recorded in blocks.

    It leaves out what a change of offset, gain, delay or bandwidth between the blocks explains.
    Its error is that of the means of pieces of a class. It grows with their drift, with that
    change, and with the difference at the usual sample.
    """
    pieces, seen = [TTest() for _ in range(_PIECES)], [0, 0]
    for traces, labels in batches:
        place = np.empty(len(labels), np.int64)
        for label in 0, 1:
            own = np.flatnonzero(labels == label)
            place[own] = (seen[label] + np.arange(len(own))) * _PIECES // counts[label]
            seen[label] += len(own)
        for index in np.unique(place):
            pieces[index].update(traces[place == index], labels[place == index])
    if min(min(piece.counts) for piece in pieces) < 2 or traces.shape[1] < _FEWEST_FITTED:
        return np.zeros(traces.shape[1])

    results = [piece.result() for piece in pieces]
    means = np.array([result.means for result in results])  # pieces x classes x samples
    deviations = np.array([result.deviations for result in results])
    unit = deviations.max() or 1
    means = (means - means[0, 0].mean()) / unit
    sizes = np.array([result.counts for result in results])[..., None]
    noise = ((deviations / unit) ** 2 / sizes).mean(axis=(0, 1))
    between = means.var(axis=0, ddof=1).mean(axis=0)
    variance = np.maximum(between, noise) + _DRIFT_MARGIN * np.maximum(between - 2 * noise, 0)

    classes = means.mean(axis=0)
    t = np.zeros(len(variance))
    for trace in classes:  # the leak is in the shape of one, but a change of gain in both
        slope = np.gradient(trace)
        changes = np.array([np.ones(len(trace)), trace, slope, np.gradient(slope)]).T
        change = changes @ np.linalg.lstsq(changes, classes[0] - classes[1])[0]
        difference = np.abs(classes[0] - classes[1] - change)
        # A fit of small changes is poor for a large one.
        floor = max(2.1 * np.median(difference), 0.4 * np.abs(change - change.mean()).max())
        error = np.sqrt(np.maximum(variance, floor**2))
        t = np.maximum(t, np.divide(difference, error, out=np.zeros_like(t), where=error > 0))
    return t
