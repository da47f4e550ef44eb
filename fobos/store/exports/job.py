"""What a format's writer works with. All of its files appear together, or none does."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fobos.progress import progress
from fobos.store.record import write_record
from fobos.store.run import Run

Vectors = Callable[[slice], NDArray[Any]]
"""Gives those traces' inputs as FOBOS's wrapper takes them."""


class Job:
    def __init__(self, run: Run, draft_of: Callable[[Path], Path], vectors: Vectors | None) -> None:
        self.run, self.vectors = run, vectors
        self.written: list[Path] = []
        self.is_exact = True
        """Whether the format's sample type has held every value."""
        self._draft_of, self._digest = draft_of, hashlib.sha256()

    def draft(self, path: Path) -> Path:
        """The first file asked for gets its name last, so traces never lack their record."""
        self.written.append(path)
        return self._draft_of(path)

    def traces(self, kind: DTypeLike) -> Iterator[tuple[slice, NDArray[Any]]]:
        with progress("Exporting", len(self.run)) as reached:
            for rows in self.run.batches():
                stored = traces = self.run.traces[rows]
                if not np.can_cast(traces.dtype, kind):
                    ends = np.finfo(np.float32)
                    stored = np.clip(traces.astype(np.float64), ends.min, ends.max).astype(kind)
                    # Whole numbers are compared as float64, which is sure only below this.
                    is_sure = traces.dtype.kind == "f" or np.abs(stored).max() < 2**53
                    self.is_exact &= is_sure and np.array_equal(stored, traces)
                stored = np.ascontiguousarray(stored, kind)
                self._digest.update(stored.data)
                yield rows, stored
                reached(rows.stop)

    def record(self, draft: Path) -> None:
        """Call it after the traces."""
        run, info = self.run, self.run.info
        if len(run) < run.planned:
            note = f"The capture was unfinished: {len(run):,} of {run.planned:,} traces."
            info = info.model_copy(update={"notes": [*info.notes, note]})
        write_record(draft, run, info, self._digest.hexdigest(), with_traces=not self.is_exact)
