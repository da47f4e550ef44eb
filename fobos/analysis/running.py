"""A t-test that can be looked at while it works through a run. It gives no verdict."""

import numpy as np

from fobos.analysis.arrays import Floats
from fobos.analysis.reading import labels_of
from fobos.analysis.ttest import TTest, TTestResult, result_of
from fobos.store.run import Run

_STEP_VALUES = 1 << 22  # a step then takes a moment
_FEWEST_ROWS = 64  # with fewer, merging the moments of long traces costs more than reading them


class RunningTest:
    def __init__(self, order: int) -> None:
        self._test = TTest(order)
        self.traces = 0
        self.growth: dict[int, Floats] = {}
        """By number of traces, the highest |t| of each order at each look."""

    def step(self, run: Run) -> None:
        """Takes in some of the traces that it has not seen."""
        fitting = next(run.batches(), slice(0, 0)).stop
        stop = min(
            len(run), self.traces + min(fitting, max(_FEWEST_ROWS, _STEP_VALUES // run.samples))
        )
        rows = slice(self.traces, stop)
        self._test.update(run.traces[rows], labels_of(run)[rows])
        self.traces = stop

    def look(self) -> TTestResult | None:
        """None while a class is too small to test."""
        if result := result_of(self._test):
            self.growth[self.traces] = np.abs(result.t).max(axis=1)
        return result
