"""Something known of each trace, kept in a temporary file so that memory does not limit a run."""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fobos.outputs import writing

_IN_MEMORY = 1 << 20  # bytes
_BLOCK_ROWS = 1 << 16  # the longest stretch that is read at once


class Spool:
    """A list of values of one type. Rows are given rising; one that was never put holds zero."""

    def __init__(self, kind: DTypeLike) -> None:
        self._kind, self._count = np.dtype(kind), 0
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._count

    def at(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        values = np.empty(len(rows), self._kind)
        with self._lock:
            for part, first, stretch in self._stretches(rows):
                values[part] = stretch[rows[part] - first]
        return values

    def put(self, rows: NDArray[np.int64], values: NDArray[Any]) -> None:
        with self._lock, writing(Path(tempfile.gettempdir())):
            if len(rows) and rows[-1] >= self._count:
                self._count = int(rows[-1]) + 1
                self._file.truncate(self._count * self._kind.itemsize)  # moves it to disk if large
            for part, first, stretch in self._stretches(rows):
                stretch[rows[part] - first] = values[part]
                self._file.seek(first * self._kind.itemsize)
                self._file.write(stretch.tobytes())
            self._file.flush()

    def append(self, values: NDArray[Any]) -> None:
        self.put(len(self) + np.arange(len(values)), values)

    def __getstate__(self) -> NDArray[Any]:
        """A cluster's workers cannot see the file, so each gets the values."""
        return self.at(np.arange(len(self)))

    def __setstate__(self, values: NDArray[Any]) -> None:
        Spool.__init__(self, values.dtype)
        self.append(values)

    def _stretches(self, rows: NDArray[np.int64]) -> Iterator[tuple[slice, int, NDArray[Any]]]:
        """Some of the rows, the first of those, and all values from it to the last."""
        start = 0
        while start < len(rows):
            first = int(rows[start])
            stop = int(np.searchsorted(rows, first + _BLOCK_ROWS))
            stretch = np.zeros(rows[stop - 1] - first + 1, self._kind)
            self._file.seek(first * self._kind.itemsize)
            self._file.readinto(stretch.view(np.uint8).data)
            yield slice(start, stop), first, stretch
            start = stop
