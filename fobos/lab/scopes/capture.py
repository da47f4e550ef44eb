"""What a scope hands back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Setup:
    segments: int  # what every arm() will capture
    readback: dict[str, str | float]
    # The least time from one trigger of a batch to the next. Time bases come in steps, so the
    # scope may record for several times the window, and it is deaf meanwhile.
    spacing_s: float


@dataclass(frozen=True, eq=False)
class Capture:
    """Volts are code * volts_per_code + offset_volts."""

    codes: NDArray[np.integer[Any]]  # segments x points
    volts_per_code: float
    offset_volts: float
    limits: tuple[int, int]  # a code at or beyond either is clipped
    interval_s: float
    start_s: NDArray[np.float64]  # each segment's first sample, from its own trigger
    trigger_s: NDArray[np.float64] | None  # each segment's trigger, from the first


def decode(data: bytes, kind: str, segments: int) -> NDArray[np.integer[Any]]:
    """Samples of a NumPy type such as "<i2", as rows in native byte order."""
    codes = np.frombuffer(data, kind)
    return codes.astype(codes.dtype.newbyteorder("=")).reshape(segments, -1)
