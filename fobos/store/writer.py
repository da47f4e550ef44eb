"""Writing a run so that it survives being killed at any moment.

HDF5 has no journal, so a kill while it changes its own structures can ruin a file. Here they never
change: every dataset has its full size before the file gets its name. A commit writes rows into
their place, waits for the disk, and only then raises the one number in /committed.
"""

import math
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
from numpy.typing import NDArray

from fobos.errors import InputError
from fobos.files import replacing, sync
from fobos.progress import progress
from fobos.store.info import FORMAT, FORMAT_VERSION, RunInfo
from fobos.store.run import Rows, Run

_NO_LABEL = 255  # so that a script which ignores /committed cannot take empty rows for a class


class RunWriter:
    def __init__(self, file: Any) -> None:
        self._file = file
        self.committed = int(file["committed"][()])

    def commit(self, columns: Mapping[str, NDArray[Any]]) -> None:
        """Appends the same traces to every column."""
        stop = self.committed + len(columns["traces"])
        for name, rows in columns.items():
            self._file[name][self.committed : stop] = rows
        self._file.flush()
        sync(Path(self._file.filename))
        self._file["committed"][()] = stop
        self._file.flush()
        self.committed = stop


@contextmanager
def creating(
    path: Path, info: RunInfo, planned: int, like: Mapping[str, NDArray[Any] | Rows]
) -> Iterator[RunWriter]:
    """A run with rows like those, which takes the place of `path` when the block ends well."""
    with replacing(path) as draft:
        size = planned * sum(math.prod(r.shape[1:]) * r.dtype.itemsize for r in like.values())
        if size > (free := shutil.disk_usage(draft.parent).free):
            raise InputError(
                f"{path}: {planned:,} traces need {size / 1e9:,.1f} GB, "
                f"but the disk has {free / 1e9:,.1f} GB free"
            )
        with h5py.File(draft, "w", libver="earliest") as file:  # later ones flag an open file
            file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
            file.attrs["info"] = info.model_dump_json()
            file["committed"] = 0
            for name, rows in like.items():
                layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
                layout.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
                fill = _NO_LABEL if name == "labels" else None
                shape = (planned, *rows.shape[1:])
                file.create_dataset(name, shape, rows.dtype, dcpl=layout, fillvalue=fill)
            yield RunWriter(file)


@contextmanager
def appending(path: Path) -> Iterator[RunWriter]:
    try:
        file = h5py.File(path, "r+")
    except BlockingIOError:
        raise InputError(f"{path} is open in another program; close it there") from None
    with file:
        yield RunWriter(file)


def resize(path: Path, planned: int) -> None:
    """Makes room for that many traces in all, by copying; the old file stands until the end."""
    run = Run(path)
    with run, creating(path, run.info, planned, run.columns) as writer:
        with progress(f"Copying {path.name}", len(run)) as reached:
            for rows in run.batches():
                writer.commit({name: column[rows] for name, column in run.columns.items()})
                reached(rows.stop)
        run.close()  # Windows cannot replace an open file
