"""What a verdict needs once the traces are read. It is far smaller than their accumulators."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.arrays import Floats
from fobos.analysis.evidence import Evidence
from fobos.analysis.ttest import TTest, TTestResult, result_of
from fobos.analysis.verdict import in_both_halves

_BY_SAMPLE = [field.name for field in fields(TTestResult) if field.name != "counts"]


@dataclass(frozen=True)
class Findings:
    order: int
    counts: tuple[int, int]
    result: TTestResult | None
    """None if a class is too small to test."""
    repeated: NDArray[np.bool_]
    """Orders x samples: where both halves show one leak. Empty without a result."""
    growth: dict[int, Floats]
    durations: TTest
    overruns: int

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        whole = evidence.whole
        result = result_of(whole.samples)
        halves = [tested for half in evidence.halves if (tested := result_of(half.samples))]
        repeated = in_both_halves(result, halves) if result else np.empty((0, 0), np.bool_)
        timing = whole.durations, whole.overruns
        return cls(evidence.order, whole.samples.counts, result, repeated, evidence.growth, *timing)

    def widened(self, samples: int) -> Self:
        """With room for so many samples, which `fill` must then give."""
        if self.result is None:
            return self

        def room(values: NDArray[Any]) -> Any:
            return np.zeros((len(values), samples), values.dtype)

        result = replace(self.result, **{one: room(vars(self.result)[one]) for one in _BY_SAMPLE})
        return replace(self, result=result, repeated=room(self.repeated), growth=dict(self.growth))

    def fill(self, samples: slice, stripe: "Findings") -> None:
        """With the findings on those samples of the same traces."""
        if self.result is None:
            return
        for name in _BY_SAMPLE:
            vars(self.result)[name][:, samples] = vars(stripe.result)[name]
        self.repeated[:, samples] = stripe.repeated
        for count, peaks in stripe.growth.items():
            self.growth[count] = np.maximum(self.growth[count], peaks)
