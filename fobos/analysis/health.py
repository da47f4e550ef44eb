"""Signs that a measured channel could not have shown a leak: clipped, flat or frozen traces."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.arrays import sweepable
from fobos.analysis.sweeps import Sweep, compiled_once

TOLERATED = 0.05  # of the traces
_FEWEST_SAMPLES = 16  # a shorter trace can be flat, or like the last, by chance
_WIDTH = 32  # samples in one vector


class Health:
    """`limits` are the lowest and the highest value that the ADC can give."""

    def __init__(self, samples: int, limits: tuple[float, float]) -> None:
        self._limits = limits
        self._traces = self._dead = 0
        self._clipped = np.zeros(samples, np.int64)
        self._last: NDArray[Any] | None = None

    def update(self, traces: NDArray[Any]) -> None:
        """With the next whole traces."""
        self.count_clipped(traces)
        self.count_dead(len(dead_rows(traces, self._last)), among=len(traces))
        if len(traces):
            self._last = traces[-1].copy()

    def count_clipped(self, traces: NDArray[Any]) -> None:
        traces = sweepable(traces)
        low, high = np.array(self._limits, traces.dtype)[:, None].repeat(traces.shape[1], axis=1)
        clipped = np.zeros(traces.shape[1], np.uint32)
        _counting(traces.dtype)(traces, np.arange(len(traces)), low, high, clipped)
        self._clipped += clipped

    def count_dead(self, dead: int, among: int) -> None:
        self._dead += dead
        self._traces += among

    def merge(self, other: "Health", first_sample: int = 0) -> None:
        """Adds the counts of the other, whose samples begin at that one."""
        self._clipped[first_sample : first_sample + len(other._clipped)] += other._clipped
        self.count_dead(other._dead, other._traces)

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
    if traces.shape[1] < _FEWEST_SAMPLES or not len(traces):
        return np.empty(0, np.intp)
    dead = np.zeros(len(traces), np.bool_)
    dead[0] = before is not None and np.array_equal(traces[0], before)
    dead[_equal_rows(traces, np.broadcast_to(traces[:, :1], traces.shape))] = True
    dead[1 + _equal_rows(traces[1:], traces[:-1])] = True
    return np.flatnonzero(dead)


def _equal_rows(ours: NDArray[Any], theirs: NDArray[Any]) -> NDArray[np.intp]:
    """Live traces differ early, so it compares ever longer stretches of ever fewer."""
    rows, start = np.flatnonzero(ours[:, 1] == theirs[:, 1]), 0
    while len(rows) and start < ours.shape[1]:
        stretch = slice(start, 8 * (start + 1))
        rows = rows[(ours[rows, stretch] == theirs[rows, stretch]).all(axis=1)]
        start = stretch.stop
    return rows


@compiled_once
def _counting(kind: np.dtype[Any]) -> Sweep:
    def step(builder: Any, value: Any, limits: list[Any], counts: list[Any]) -> list[Any]:
        compares = {"i": builder.icmp_signed, "u": builder.icmp_unsigned, "f": builder.fcmp_ordered}
        low = compares[kind.kind]("<=", value, limits[0])
        high = compares[kind.kind](">=", value, limits[1])
        return [builder.add(counts[0], builder.zext(builder.or_(low, high), counts[0].type))]

    return Sweep(step, kind, [kind, kind], [np.uint32], _WIDTH)
