"""What the capture loop needs from a bench."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers import Bytes
from fobos.store.info import RunInfo
from fobos.vectors.source import Vectors


@dataclass(frozen=True)
class Measurement:
    traces: NDArray[Any]
    do: Bytes
    """Traces x words x bytes, in shares."""
    busy_cycles: NDArray[np.uint32]


class Bench(Protocol):
    """A bench that is set up for one campaign."""

    @property
    def info(self) -> RunInfo: ...

    @property
    def batch_size(self) -> int:
        """A batch never crosses a multiple of this."""

    def measure(self, vectors: Vectors) -> Measurement: ...
