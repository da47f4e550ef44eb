"""From toggles to the voltage behind a shunt and an amplifier."""

import numpy as np
from numpy.typing import NDArray

from fobos.emulator.boards import Burst

Floats = NDArray[np.float64]

SUPPLY_VOLTS, SHUNT_OHM, GAIN = 1.2, 1.0, 25.0
USUAL_CLOCK_HZ = 10e6
_TOGGLE_J, _FLIP_FLOP_J, _STATIC_W = 0.25e-12, 0.1e-12, 2e-3
_VOLTS_PER_WATT = SHUNT_OHM * GAIN / SUPPLY_VOLTS
_PULSE_CYCLES = 0.2  # from an edge to the peak of its current
_TAIL_EDGES = 5  # after which a pulse has given all but 0.01 % of its charge


def peak_volts(toggles: int, flip_flops: int) -> float:
    """Of a cycle with that many toggles, at the usual clock."""
    joules = toggles * _TOGGLE_J + flip_flops * _FLIP_FLOP_J
    return (_STATIC_W + joules * USUAL_CLOCK_HZ / (np.e * _PULSE_CYCLES)) * _VOLTS_PER_WATT


class Supply:
    """The DUT's power during a burst, and while it idles before and after."""

    def __init__(self, burst: Burst, flip_flops: int) -> None:
        self._period_s, self._busy = burst.period_s, burst.busy
        self._toggles = np.pad(burst.toggles.ravel(), 1)
        self._clock_j = flip_flops * _FLIP_FLOP_J

    def volts(self, times_s: Floats) -> Floats:
        """Times count from the burst's first edge. Each edge draws a pulse t exp(-t)."""
        edges = 2 * np.asarray(times_s) / self._period_s
        latest = np.floor(edges).astype(np.int64)
        watts = np.full(edges.shape, _STATIC_W)
        for earlier in range(_TAIL_EDGES):
            edge = latest - earlier
            joules = self._toggles.take(edge + 1, mode="clip") * _TOGGLE_J
            joules += self._clock_j * (edge % 2 == 0)
            age = (edges - edge) / (2 * _PULSE_CYCLES)
            watts += joules * age * np.exp(-age) / (_PULSE_CYCLES * self._period_s)
        return np.asarray(watts * _VOLTS_PER_WATT)

    def operation_watts(self) -> list[float]:
        """The true mean power over the busy cycles of each operation."""
        bounds = np.flatnonzero(np.diff(self._busy, prepend=False, append=False)).reshape(-1, 2)
        toggles = self._toggles[1:-1].reshape(-1, 2).sum(axis=1)
        return [
            _STATIC_W + (toggles[start:stop].mean() * _TOGGLE_J + self._clock_j) / self._period_s
            for start, stop in bounds
            if stop - start > 1  # the wrapper also pauses for a cycle between vectors
        ]
