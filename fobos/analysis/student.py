"""The tails of Student's distribution. Loading scipy for them would take a fifth of a second."""

import math
from statistics import NormalDist

import numpy as np

from fobos.analysis.arrays import Floats

_NEARLY_NORMAL = 1e4  # degrees of freedom, from which the expansion is right to 7 digits
_MOST_TERMS = 1000  # below that, the fraction needs about 100
_SETTLED = 1e-14


def smallest_tail(heights: Floats, freedom: Floats) -> float:
    """The least `tail` of all those pairs."""
    peak = heights.argmax()
    at_peak = tail(float(heights[peak]), float(freedom[peak]))
    if not 0 < at_peak / 2 < 0.5:
        return at_peak
    # A lower one needs more freedom to do better, and no tail is thinner than the normal one.
    rivals = (freedom > freedom[peak]) & (heights >= -NormalDist().inv_cdf(at_peak / 2))
    falling = np.argsort(-heights[rivals])
    heights, freedom = heights[rivals][falling], freedom[rivals][falling]
    unbeaten = np.diff(np.maximum.accumulate(freedom), prepend=0) > 0
    return min([at_peak, *map(tail, heights[unbeaten].tolist(), freedom[unbeaten].tolist())])


def tail(height: float, freedom: float) -> float:
    """The chance of a |t| above that height."""
    ratio = height * height / freedom
    if ratio in (0, math.inf):
        return float(ratio == 0)
    if freedom >= _NEARLY_NORMAL:  # the first terms of the normalising expansion
        square = (freedom - 0.5) * math.log1p(ratio)
        return math.erfc(math.sqrt(square / 2) * (1 + (square + 3) / (48 * (freedom - 0.5) ** 2)))
    # The incomplete beta function I(x; a, 1/2), from the side on which its fraction converges.
    a, x, rest = freedom / 2, 1 / (1 + ratio), ratio / (1 + ratio)
    beta = math.lgamma(a) + math.lgamma(0.5) - math.lgamma(a + 0.5)
    factor = math.exp(-a * math.log1p(ratio) - beta) * math.sqrt(rest)
    if x < (a + 1) / (a + 2.5):
        return factor / (a * _fraction(x, a, 0.5))
    return 1 - factor / (0.5 * _fraction(rest, 0.5, a))


def _fraction(x: float, a: float, b: float) -> float:
    """1 + d1 / (1 + d2 / ...), by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for term in range(1, _MOST_TERMS):
        m = term // 2
        d = x * (-(a + m) * (a + b + m) if term % 2 else m * (b - m))
        d /= (a + term - 1) * (a + term)
        upper, lower = 1 + d / upper, 1 / (1 + d * lower)
        value *= upper * lower
        if term % 2 and abs(upper * lower - 1) < _SETTLED:
            break
    return value
