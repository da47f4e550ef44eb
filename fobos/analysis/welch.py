"""Welch's t from the means and variances of two classes."""

from typing import NamedTuple

import numpy as np

from fobos.analysis.arrays import Floats

ROUNDING = 1e-9  # a difference of moments this small, relative to them, is taken for zero


class Welch(NamedTuple):
    t: Floats
    freedom: Floats
    confirmed: Floats


def welch(
    difference: Floats, fixed_variance: Floats, random_variance: Floats, counts: tuple[int, int]
) -> Welch:
    """From variances over n."""
    fixed, random = counts[0] - 1, counts[1] - 1
    fixed_error = fixed_variance / fixed
    error = fixed_error + random_variance / random
    certain = np.where(difference == 0, 0.0, np.copysign(np.inf, difference))
    pooled = (fixed_variance / counts[1] + random_variance / counts[0]) * (
        sum(counts) / (fixed + random)
    )
    t, confirmed = (
        np.divide(difference, np.sqrt(variance), out=certain.copy(), where=variance > 0)
        for variance in (error, np.maximum(error, pooled))
    )
    part = np.divide(fixed_error, error, out=np.full_like(error, 0.5), where=error > 0)
    return Welch(t, 1 / (part**2 / fixed + (1 - part) ** 2 / random), confirmed)
