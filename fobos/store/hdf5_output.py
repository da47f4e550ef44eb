"""Writing HDF5 on a disk that may be full.

Left to itself, HDF5 only prints a failure to write what it had buffered, and cannot close the file
afterwards. So it gets a file that keeps the failure for us.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py


class _File(io.FileIO):
    failure: OSError | None = None
    may_raise = False

    def write(self, data: Any, /) -> int:
        left = whole = memoryview(data).cast("B")
        with self._keeping_failure():
            while left and not self.failure:
                left = left[super().write(left) :]
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        with self._keeping_failure():
            super().truncate(size)
        return size or 0

    @contextmanager
    def _keeping_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error
            if self.may_raise:
                raise


@contextmanager
def writing_hdf5(path: Path) -> Iterator[Any]:
    """Yields an h5py file to add to, which is new if there is none. Any failure is an OSError."""
    is_new = not path.exists()
    with _File(path, "w+" if is_new else "r+") as raw:
        try:
            with h5py.File(raw, "w" if is_new else "r+") as file:
                raw.may_raise = True
                try:
                    yield file
                finally:
                    raw.may_raise = False
        except Exception:
            if not raw.failure:
                raise
    if raw.failure:
        raise raw.failure
