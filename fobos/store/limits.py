"""The ADC limits of traces that come without them, so that clipping can still be seen."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PILE_UP_SIGMAS = 4
_CODE_BITS = range(7, 25)


def infer_limits(traces: NDArray[Any]) -> tuple[Any, Any]:
    """The ends of the type, unless the extremes of these traces look like those of an ADC."""
    kind = np.iinfo(traces.dtype) if traces.dtype.kind in "iu" else np.finfo(np.float64)
    if traces.dtype.kind == "f" and traces.itemsize < 8:
        kind = np.finfo(traces.dtype)
    low, high = traces.min(), traces.max()
    is_code = traces.dtype.kind in "iu"
    at_bottom = is_code and any(low.item() == -(2**bits) for bits in _CODE_BITS)
    at_top = is_code and any(high.item() == 2**bits - 1 for bits in _CODE_BITS)
    number = int if is_code else float
    return (
        number(low if at_bottom or _piles_up(traces, low) else kind.min),
        number(high if at_top or _piles_up(traces, high) else kind.max),
    )


def _piles_up(traces: NDArray[Any], extreme: Any) -> bool:
    """Noise thins out towards its extreme; clipped noise is more often there than next to it."""
    hits = (traces == extreme).sum(axis=0)
    # A sample that is always there shows no noise to judge by.
    sample = np.where(hits < len(traces) - 1, hits, 0).argmax()
    values, counts = np.unique(traces[:, sample], return_counts=True)
    if len(values) < 3 or extreme not in values:
        return False
    outer, inner = counts[:2] if values[0] == extreme else counts[:-3:-1]
    return bool(outer - inner > _PILE_UP_SIGMAS * math.sqrt(outer + inner))
