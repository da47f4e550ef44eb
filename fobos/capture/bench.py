"""What the capture loop needs from a bench."""

from typing import Protocol

import numpy as np

from fobos.dut.interfaces import Vectors
from fobos.store.columns import Columns
from fobos.store.info import RunInfo


def joined(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class Bench(Protocol):
    """A bench that is set up for one campaign."""

    info: RunInfo
    control: Columns
    """Traces and labels that prove that the bench can see, if it needs such proof."""
    batch_size: int
    """The most traces of a batch. A bench that is not repeatable may change it for the next."""
    repeatable: bool
    """Whether a vector always gives the same trace. Then batches are measured side by side."""

    def measure(self, vectors: Vectors, upcoming: Vectors | None = None) -> Columns:
        """At least `traces` and the interface's outputs, as docs/files.md describes them.

        A bench may start to load `upcoming`, which the next call will probably bring.
        """
