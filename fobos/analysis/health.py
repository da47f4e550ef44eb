"""Signs that a channel could not have shown a leak: clipping, and flat traces."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.arrays import native
from fobos.jit import kernel

TOLERATED = 0.05  # of the traces
_FLAT_SAMPLES = 64  # a shorter trace can be flat by chance


class Health:
    """`limits` are the lowest and the highest value that the ADC can give, if there is one."""

    def __init__(self, samples: int, limits: tuple[float, float] | None) -> None:
        self._limits = limits
        self._traces = self._flat = 0
        self._clipped = np.zeros(samples, np.int64)

    def update(self, traces: NDArray[Any]) -> None:
        traces = native(traces)
        self._traces += len(traces)
        if traces.shape[1] >= _FLAT_SAMPLES:
            self._flat += _count_flat(traces)
        if self._limits:
            low, high = np.array(self._limits, traces.dtype)
            _count_clipped(traces, low, high, self._clipped)

    def faults(self) -> list[str]:
        faults = []
        if self._flat > TOLERATED * self._traces:
            faults.append(
                f"The signal is dead in {self._flat / self._traces:.0%} of the traces: they are "
                "flat. Check the probe and capture again."
            )
        if self._limits and self._clipped.max() > TOLERATED * self._traces:
            faults.append(
                f"The signal is clipped: sample {self._clipped.argmax()} is at an ADC limit "
                f"({self._limits[0]:g} or {self._limits[1]:g}) in "
                f"{self._clipped.max() / self._traces:.0%} of the traces. Widen the range and "
                "capture again; if those are not the limits, import with --adc-range."
            )
        return faults


@kernel
def _count_flat(traces: NDArray[Any]) -> int:
    flat = 0
    for trace in traces:
        for value in trace:
            if value != trace[0]:
                break
        else:
            flat += 1
    return flat


@kernel
def _count_clipped(traces: NDArray[Any], low: Any, high: Any, clipped: NDArray[np.int64]) -> None:
    for row in range(len(traces)):
        hits = 0
        for sample in range(traces.shape[1]):
            hits |= (traces[row, sample] <= low) | (traces[row, sample] >= high)
        if hits:  # rare, and looking is quicker than counting
            for sample in range(traces.shape[1]):
                clipped[sample] += (traces[row, sample] <= low) | (traces[row, sample] >= high)
