"""The test of one net in one cycle, with a chance that holds for any distribution.

The class of a trace is a fair coin. If a net does not leak, the sum of its deviations from the
mean, taken with the sign of the class, is therefore a sum of fixed numbers with random signs. The
score z is that sum over its standard deviation. Its tail is at most 3.18 times the normal one
(Bentkus and Dzindzalieta, 2015), however rarely the net toggles: k events give at most sqrt(k).
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fobos.sim.tally import Sums

Floats = NDArray[np.float64]

VALUE, CHANGE, TOGGLES = range(3)  # rows of scores; one more follows for each delay assignment
_TAIL_FACTOR = 3.18
_DETECTION_RATE = 0.95


def scores(settled: Sums, toggles: Sums, sizes: NDArray[np.int64]) -> tuple[Floats, Any]:
    """For one cycle: z as tests x nets, and whether each net differs between any two traces.

    `sizes` has a row for each delay assignment: its traces in the fixed class, and in both.
    """
    value_fixed, value, change_fixed, change = settled.T.astype(np.float64)
    fixed, total = sizes.sum(axis=0)
    parts = [
        _signed_sum(value_fixed, value, value, fixed, total),
        _signed_sum(change_fixed, change, change, fixed, total),
    ]
    each = [
        _signed_sum(*sums.T.astype(np.float64), *size)
        for sums, size in zip(toggles, sizes, strict=True)
    ]
    signed, squares = np.array([*parts, np.sum(each, axis=0), *each]).swapaxes(0, 1)
    return _ratio(signed, squares), squares.any(axis=0)


def score(samples: Floats, is_fixed: NDArray[np.bool_]) -> float:
    """The z of one number a trace."""
    centred = samples - samples.mean()
    return float(_ratio(np.where(is_fixed, centred, -centred).sum(), centred @ centred))


def _signed_sum(
    in_fixed: Floats, in_both: Floats, squares: Floats, fixed: int, total: int
) -> tuple[Floats, Floats]:
    """And the sum of squared deviations, which is its variance."""
    mean = in_both / total
    return 2 * (in_fixed - fixed * mean), squares - in_both * mean


def _ratio(signed: Any, squares: Any) -> Any:
    # A net that is the same in every trace is no evidence.
    return signed / np.sqrt(np.where(squares > 0, squares, np.inf))


def student_t(z: float, fixed: int, total: int) -> float:
    """The same difference, fixed minus random, as a t with pooled variances."""
    explained = z * z * total / (4 * fixed * (total - fixed))
    if explained > 1 - 1e-9:
        return math.copysign(math.inf, z)
    return math.copysign(math.sqrt((total - 2) * explained / (1 - explained)), z)


def chance(z: float, tests: int) -> float:
    """A bound on that of so high a score in any of the tests, if nothing leaks."""
    return min(1.0, float(tests * 2 * _TAIL_FACTOR * special.ndtr(-abs(z))))


def threshold(wanted_chance: float, tests: int) -> float:
    return float(-special.ndtri(wanted_chance / (tests * 2 * _TAIL_FACTOR)))


def smallest_effect(limit: float, traces: int) -> float:
    """The difference of means, in standard deviations, that 95 % of runs would score above it."""
    return 2 * (limit + float(special.ndtri(_DETECTION_RATE))) / math.sqrt(traces)
