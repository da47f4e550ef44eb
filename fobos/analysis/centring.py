"""Centring for the statistics that multiply samples, in the terms of `Moments`."""

from typing import Any

from numpy.typing import NDArray

from fobos.analysis.moments import Moments
from fobos.analysis.power_sums import Floats


def centred(values: NDArray[Any], moments: Moments) -> Floats:
    """Exactly zero where a column is constant."""
    result: Floats = values - moments.origin
    result -= moments.offset * moments.unit
    return result


def mean_distance(first: Moments, second: Moments) -> Floats:
    """The second's mean minus the first's, without losing digits to an offset."""
    offsets = second.offset * second.unit - first.offset * first.unit
    return (second.origin - first.origin) + offsets
