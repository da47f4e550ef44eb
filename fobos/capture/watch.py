"""Whether traces still show the operation, so that a probe that falls off is noticed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.errors import LabError, TransientError

_SIGMAS = 12  # between a working and a dead signal; the limit lies halfway
_LOST = "the traces no longer show the operation; check the probe and the trigger"


class Watch:
    """Projects traces on the difference between a working and an idle DUT. It sees no label."""

    def __init__(self, working: NDArray[Any], idle: NDArray[Any]) -> None:
        # Half of the traces make the pattern and half try it, or its own noise would flatter it.
        self._pattern = working[::2].mean(axis=0) - idle[::2].mean(axis=0)
        self._pattern -= self._pattern.mean()  # a supply may drift
        high, low = working[1::2] @ self._pattern, idle[1::2] @ self._pattern
        distance = high.mean() - low.mean()
        self._limit = low.mean() + distance / 2
        self._needed = (_SIGMAS * high.std(ddof=1) / distance) ** 2 if distance > 0 else np.inf
        self._sum, self._count = 0.0, 0

    def check(self, traces: NDArray[Any]) -> None:
        margins = traces @ self._pattern - self._limit
        if self._needed <= 1:
            if margins.min() < 0:
                raise TransientError(_LOST)
            return
        self._sum, self._count = self._sum + margins.sum(), self._count + len(margins)
        if self._count >= self._needed:
            if self._sum < 0:
                raise LabError(_LOST)
            self._sum, self._count = 0.0, 0
