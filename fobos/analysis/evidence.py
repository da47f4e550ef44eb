"""All that a verdict needs of a campaign's traces, gathered batch by batch."""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.arrays import Floats
from fobos.analysis.ttest import TTest, result_of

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

    def add_durations(
        self, durations: NDArray[Any], labels: NDArray[Any], longest: float | None
    ) -> None:
        """`longest` is the duration that the samples cover, if known."""
        self.durations.update(durations[:, None], labels)
        self.overruns += int((durations > longest).sum()) if longest else 0

    def __len__(self) -> int:
        return sum(self.samples.counts)

    def __add__(self, other: "Part") -> "Part":
        both = Part(TTest(self.samples.order), overruns=self.overruns + other.overruns)
        for part in self, other:
            both.samples.merge(part.samples)
            both.durations.merge(part.durations)
        return both


@functools.cache
def _growth_points(planned: int) -> frozenset[int]:
    last = max(planned, 1)
    points = np.geomspace(min(_FIRST_GROWTH_POINT, last), last, _GROWTH_POINTS)
    return frozenset(map(round, points.tolist()))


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

    @staticmethod
    def cuts(planned: int, traces: range) -> list[range]:
        """Those traces in pieces that `add` takes: none crosses the half or a point of growth."""
        inside = [stop for stop in {*_growth_points(planned), planned // 2} if stop in traces]
        ends = sorted({traces.start, *inside, traces.stop})
        return [range(start, stop) for start, stop in itertools.pairwise(ends)]

    def add(self, part: Part) -> None:
        """The part of the next piece."""
        self.halves[len(self) >= self.planned // 2] += part
        if len(self) in _growth_points(self.planned) and (result := result_of(self.whole.samples)):
            self.growth[len(self)] = np.abs(result.t).max(axis=1)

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
