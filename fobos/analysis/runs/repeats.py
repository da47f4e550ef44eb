"""Whether runs may be tested as one, and traces that occur twice and so inflate any statistic."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.arrays import Floats
from fobos.errors import InputError
from fobos.store.rows import BATCH_ROWS
from fobos.store.run import Run

MOST_KEPT = 1 << 21  # fingerprints; of more traces, those with some of the fingerprints are kept
_SEQUENCE = 16  # so many different traces that repeat in their order are a copy
_TRIED_SEQUENCES = 32
_AMPLE = 64  # nats in the samples of a fingerprint
_NOISELESS = 0.95  # of a class: a simulation without noise has only one fixed trace
_READ_VALUES = 1 << 22

Indices = NDArray[np.int64]
Fingerprints = NDArray[np.uint64]

_OVERLAP_TRACES = 16  # so many equal traces in a row are no accident


def telling_samples(ties: Floats, traces: int) -> Indices | None:
    """A few samples that tell the traces apart; None if even whole traces are equal by chance.

    `ties` is the chance that two traces are equal at each sample.
    """
    nats = -np.log(np.maximum(ties, 1e-3))
    if nats.sum() < math.log(100 * traces):
        return None
    scattered = np.arange(len(nats)) * 0.618034 % 1
    best = np.lexsort([scattered, -np.minimum(nats, 3).round(1)])
    return np.sort(best[: np.searchsorted(nats[best].cumsum(), _AMPLE) + 1])


def fingerprints(traces: NDArray[Any]) -> Fingerprints:
    words = np.ascontiguousarray(traces).view(f"u{traces.itemsize}").astype(np.uint64)
    words += np.arange(1, words.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for factor in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:  # as SplitMix64 stirs
        words ^= words >> np.uint64(31)
        words *= np.uint64(factor)
    return np.asarray((words ^ words >> np.uint64(31)).sum(axis=1, dtype=np.uint64))


@dataclass(frozen=True)
class Repeats:
    traces: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    """Those that were seen to equal an earlier one, counted through all runs."""
    crossed_share: float = 0
    """Of all traces: those that repeat one of the other class, and so thin a leak out."""
    inflation: float = 1
    """The factor by which they widen the variance of a statistic."""


class RepeatSearch:
    """Takes the fingerprints of all traces of runs that are tested as one."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs, self._starts = runs, np.cumsum([0, *map(len, runs)])
        # A copy has the fingerprint of its original, so both are kept or neither.
        self._stride = np.uint64(max(1, -(-self._starts[-1] // MOST_KEPT)))
        self._parts: list[tuple[Indices, Fingerprints, NDArray[Any]]] = []

    def update(self, traces: Indices, prints: Fingerprints, labels: NDArray[Any]) -> None:
        kept = prints % self._stride == 0
        self._parts.append((traces[kept], prints[kept], labels[kept]))

    def result(self) -> Repeats:
        """Raises InputError if a stretch of traces is a copy of another."""
        if not self._parts:
            return Repeats()
        traces, prints, labels = map(np.concatenate, zip(*self._parts, strict=True))
        count, sizes = len(traces), np.bincount(labels, minlength=2)
        rising = np.sort(prints)
        if not len(twice := rising[1:][rising[1:] == rising[:-1]]):
            return Repeats()
        suspect = np.isin(prints, twice)
        traces, labels = traces[suspect], labels[suspect]
        _, firsts, group = np.unique(self._whole(traces), return_index=True, return_inverse=True)
        table = np.bincount(2 * group + labels, minlength=2 * len(firsts)).reshape(-1, 2)
        natural = np.asarray(((table >= _NOISELESS * sizes) & (table > 1)).any(axis=1))
        later = (traces != traces[firsts[group]]) & ~natural[group]
        self._refuse_sequences(traces[firsts[group]][later], traces[later])
        same_class = float((table * (table - 1))[~natural].sum())
        crossed = later & (labels != labels[firsts[group]])
        return Repeats(traces[later], int(crossed.sum()) / count, 1 + same_class / count)

    def _whole(self, traces: Indices) -> Fingerprints:
        """Of all samples of those rising traces."""
        step = max(1, _READ_VALUES // self._runs[0].samples)
        parts: list[Fingerprints] = []
        for run, first in zip(self._runs, self._starts, strict=False):
            rows = traces[(traces >= first) & (traces < first + len(run))] - first
            parts += (
                fingerprints(run.traces[rows[top : top + step]])
                for top in range(0, len(rows), step)
            )
        return np.concatenate(parts)

    def _refuse_sequences(self, originals: Indices, copies: Indices) -> None:
        offsets, places, counts = np.unique(
            copies - originals, return_index=True, return_counts=True
        )
        for one in np.argsort(-counts)[:_TRIED_SEQUENCES]:
            stretch = copies[places[one]] + np.arange(_SEQUENCE)
            if offsets[one] < _SEQUENCE or stretch[-1] >= self._starts[-1]:
                continue
            prints = self._whole(stretch)
            if len(set(prints)) > 2 and (prints == self._whole(stretch - offsets[one])).all():
                count = counts[one] * int(self._stride)
                self._refuse(stretch[0] - offsets[one], stretch[0], count)

    def _refuse(self, original: int, copy: int, count: int) -> None:
        (first, start), (second, again) = (self._place(trace) for trace in (original, copy))
        how_many = "about " * bool(self._stride > 1) + f"{count:,} traces"
        if first is second:
            raise InputError(
                f"{first.path} repeats traces, which would count twice: {how_many} from trace "
                f"{again} on are copies of those from {start} on. Leave them out with --traces, "
                "or import each trace once"
            )
        raise InputError(
            f"cannot join {first.path} and {second.path}: they repeat traces. In the second, "
            f"{how_many} from trace {again} on are copies of those from {start} on in the first"
        )

    def _place(self, trace: int) -> tuple[Run, int]:
        index = int(np.searchsorted(self._starts, trace, "right")) - 1
        run = self._runs[index]
        return run, int(run.row_numbers[trace - self._starts[index]])


def check_joinable(runs: Sequence[Run]) -> None:
    for first, second in itertools.combinations(runs, 2):
        refusal = f"cannot join {first.path} and {second.path}"
        ours, theirs = _conditions(first), _conditions(second)
        for what in ours:
            if ours[what] != theirs.get(what, ours[what]):  # a run may not have recorded it
                raise InputError(f"{refusal}: they differ in {what}")
        campaign, other = first.unchecked_info.campaign, second.unchecked_info.campaign
        if campaign and other:
            if campaign.seed == other.seed and _shared_rows(first, second)[0].size:
                raise InputError(f"{refusal}: they have one seed, so they repeat traces")
        elif _same_rows(first, second):
            raise InputError(f"{refusal}: they repeat traces")


def _conditions(run: Run) -> dict[str, Any]:
    info = run.unchecked_info
    return info.conditions() | {
        "preprocessing": [(one.name, one.settings) for one in info.steps if one.name != "traces"],
        "the number or type of samples": (run.samples, run.traces.dtype),
    }


def _shared_rows(run: Run, other: Run) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Some rows of each that had the same numbers when they were recorded."""
    ours, theirs = run.row_numbers, other.row_numbers
    our_start = their_start = 0
    shared = np.empty((2, 0), np.intp)
    while our_start < len(ours) and their_start < len(theirs) and shared.shape[1] < _OVERLAP_TRACES:
        some = ours[our_start : our_start + BATCH_ROWS]
        others = theirs[their_start : their_start + BATCH_ROWS]
        _, here, there = np.intersect1d(some, others, assume_unique=True, return_indices=True)
        shared = np.hstack([shared, [our_start + here, their_start + there]])
        compared = min(some[-1], others[-1])
        our_start += int(np.searchsorted(some, compared, "right"))
        their_start += int(np.searchsorted(others, compared, "right"))
    return shared[0, :_OVERLAP_TRACES], shared[1, :_OVERLAP_TRACES]


def _same_rows(run: Run, other: Run) -> bool:
    """Two choices from one recording can overlap without sharing traces in a row."""
    ours, theirs = _shared_rows(run, other)
    pairs = zip(ours, theirs, strict=True)
    return bool(ours.size) and all(np.array_equal(run.traces[a], other.traces[b]) for a, b in pairs)
