"""Tells a single trace of a working DUT from one of an idle DUT, or from no signal at all."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_SIGMAS = 10  # of the idle traces, from them to the weakest working one; the limit lies halfway


class Watch:
    """Projects traces on the difference between the two. It sees no class label."""

    def __init__(self, working: NDArray[Any], idle: NDArray[Any]) -> None:
        # Half of the traces make the pattern and half try it, or its own noise would flatter it.
        self._pattern = working[::2].mean(axis=0) - idle[::2].mean(axis=0)
        self._pattern -= self._pattern.mean()  # a supply may drift
        high, low = working[1::2] @ self._pattern, idle[1::2] @ self._pattern
        floor = max(low.mean(), 0)  # a probe that has fallen off gives zero
        self.is_sure = bool(high.min() - floor > _SIGMAS * low.std(ddof=1))
        self._limit = (high.min() + floor) / 2

    def sees_work(self, traces: NDArray[Any]) -> NDArray[np.bool_]:
        return np.asarray(traces @ self._pattern > self._limit)
