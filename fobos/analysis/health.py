"""Signs that a measured channel could not have shown a leak: clipped, flat or frozen traces."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.arrays import native
from fobos.jit import kernel

TOLERATED = 0.05  # of the traces
_FEWEST_SAMPLES = 16  # a shorter trace can be flat, or like the last, by chance


class Health:
    """`limits` are the lowest and the highest value that the ADC can give."""

    def __init__(self, samples: int, limits: tuple[float, float]) -> None:
        self._limits = limits
        self._traces = self._dead = 0
        self._clipped = np.zeros(samples, np.int64)

    def update(self, traces: NDArray[Any]) -> None:
        traces = native(traces)
        self._traces += len(traces)
        if traces.shape[1] >= _FEWEST_SAMPLES:
            self._dead += _count_dead(traces)
        low, high = np.array(self._limits, traces.dtype)
        _count_clipped(traces, low, high, self._clipped)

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


@kernel
def _count_dead(traces: NDArray[Any]) -> int:
    dead = 0
    for row in range(len(traces)):
        flat, copied = True, row > 0
        for sample in range(traces.shape[1]):
            flat &= traces[row, sample] == traces[row, 0]
            copied &= traces[row, sample] == traces[row - 1, sample]
            if not (flat or copied):
                break
        dead += flat or copied
    return dead


@kernel
def _count_clipped(traces: NDArray[Any], low: Any, high: Any, clipped: NDArray[np.int64]) -> None:
    for row in range(len(traces)):
        hits = 0
        for sample in range(traces.shape[1]):
            hits |= (traces[row, sample] <= low) | (traces[row, sample] >= high)
        if hits:  # rare, and looking is quicker than counting
            for sample in range(traces.shape[1]):
                clipped[sample] += (traces[row, sample] <= low) | (traces[row, sample] >= high)
