"""All that a verdict needs of a campaign's traces, gathered batch by batch."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.power_sums import Floats
from fobos.analysis.ttest import MIN_CLASS_SIZE, TTest, TTestResult

Arrays = Mapping[str, NDArray[Any]]

_GROWTH_POINTS = 24
_FIRST_GROWTH_POINT = 20  # traces


@dataclass
class Part:
    """Of some consecutive traces."""

    samples: TTest
    durations: TTest = field(default_factory=lambda: TTest(order=2))
    overruns: int = 0
    """The traces that ran longer than was recorded."""

    def __len__(self) -> int:
        return sum(self.samples.counts)

    def __add__(self, other: "Part") -> "Part":
        both = Part(TTest(self.samples.order), overruns=self.overruns + other.overruns)
        for part in self, other:
            both.samples.merge(part.samples)
            both.durations.merge(part.durations)
        return both


def result_of(test: TTest) -> TTestResult | None:
    """None if a class is too small to test."""
    return test.result() if min(test.counts) >= MIN_CLASS_SIZE else None


class Evidence:
    """It must know the planned number of traces, since the verdict compares the two halves."""

    def __init__(self, order: int, planned: int) -> None:
        self.order, self.planned = order, planned
        self.halves = [Part(TTest(order)), Part(TTest(order))]
        self.growth: dict[int, Floats] = {}
        """By number of traces, the highest |t| of each order."""

    def __len__(self) -> int:
        return sum(map(len, self.halves))

    @property
    def whole(self) -> Part:
        return self.halves[0] + self.halves[1]

    def update(
        self,
        traces: NDArray[Any],
        labels: NDArray[Any],
        durations: NDArray[Any] | None,
        longest: float | None,
    ) -> None:
        """Adds the next traces. `longest` is the duration that their samples cover, if known."""
        first, last = len(self), max(self.planned, 1)
        points = np.geomspace(min(_FIRST_GROWTH_POINT, last), last, _GROWTH_POINTS).round()
        stops = {int(point) - first for point in [*points, self.planned // 2]}
        cuts = sorted({0, len(traces), *(stop for stop in stops if 0 < stop < len(traces))})
        for start, stop in itertools.pairwise(cuts):
            half, rows = self.halves[first + start >= self.planned // 2], slice(start, stop)
            half.samples.update(traces[rows], labels[rows])
            if durations is not None:
                half.durations.update(durations[rows, None], labels[rows])
                half.overruns += int((durations[rows] > longest).sum()) if longest else 0
            if first + stop in points and (result := result_of(self.whole.samples)):
                self.growth[first + stop] = np.abs(result.t).max(axis=1)

    def replanned(self, planned: int) -> "Evidence":
        """As much of it as a campaign of that length can go on from. A half cannot be split."""
        if planned == self.planned:
            return self
        kept = Evidence(self.order, planned)
        fitting = [part for part in (self.halves[0], self.whole) if len(part) <= planned // 2]
        if fitting:
            kept.halves[0] += fitting[-1]
        kept.growth = {count: peaks for count, peaks in self.growth.items() if count <= len(kept)}
        return kept

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {
            "plan": np.array([self.order, self.planned]),
            "overruns": np.array([half.overruns for half in self.halves]),
            "growth.traces": np.array(list(self.growth), np.int64),
            "growth.peaks": np.array(list(self.growth.values())),
        }
        for index, half in enumerate(self.halves):
            arrays |= half.samples.to_arrays(f"samples{index}")
            arrays |= half.durations.to_arrays(f"durations{index}")
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        evidence = cls(*arrays["plan"].tolist())
        counts = arrays["growth.traces"].tolist()
        evidence.growth = dict(zip(counts, arrays["growth.peaks"], strict=True))
        for index, half in enumerate(evidence.halves):
            half.samples.merge_arrays(arrays, f"samples{index}")
            half.durations.merge_arrays(arrays, f"durations{index}")
            half.overruns = int(arrays["overruns"][index])
        return evidence
