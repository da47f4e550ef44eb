"""Writing a run so that it survives being killed at any moment.

HDF5 has no journal, so a kill while it changes its own structures can ruin a file. Here they never
change: every dataset has its full size before the file gets its name. A commit writes rows into
their place, waits for the disk, and only then raises the one number in /committed.
"""

import math
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from fobos.errors import InputError
from fobos.files import refuse_existing, replacing, sole_writer
from fobos.progress import progress
from fobos.store.info import FORMAT, FORMAT_VERSION, RunInfo
from fobos.store.run import CONTROL, COUNT_TYPE, Rows, Run

_NO_LABEL = 255  # so that a script which ignores /committed cannot take empty rows for a class


class RunWriter:
    """Writes at the datasets' places in the file. HDF5 takes no part, so no reader blocks it."""

    def __init__(self, path: Path) -> None:
        with Run(path) as run:
            self.committed = len(run)
            self._places = {name: (rows.offset, rows.dtype) for name, rows in run.columns.items()}
            self._count_offset = run.count_offset
            if any(rows.offset is None and all(rows.shape) for rows in run.columns.values()):
                raise InputError(f"{path} was repacked by another program, so it cannot be filled")
        self._file = path.open("r+b")

    def commit(self, columns: Mapping[str, NDArray[Any]]) -> None:
        """Appends the same traces to every column."""
        for name, (offset, kind) in self._places.items():
            rows = np.ascontiguousarray(columns[name], kind)
            if offset is not None:
                self._write(offset + self.committed * rows[:1].nbytes, rows)
        os.fsync(self._file.fileno())
        count = self.committed + len(columns["traces"])
        self._write(self._count_offset, np.array([count], COUNT_TYPE))
        self.committed = count

    def _write(self, offset: int, values: NDArray[Any]) -> None:
        self._file.seek(offset)
        self._file.write(values.data)
        self._file.flush()

    def close(self) -> None:
        self._file.close()


@contextmanager
def creating(
    path: Path,
    info: RunInfo,
    planned: int,
    like: Mapping[str, NDArray[Any] | Rows],
    control: Mapping[str, NDArray[Any] | Rows],
) -> Iterator[RunWriter]:
    """A run with rows like those, which takes the place of `path` when the block ends well."""
    with replacing(path) as draft:
        size = planned * sum(math.prod(r.shape[1:]) * r.dtype.itemsize for r in like.values())
        if size > (free := shutil.disk_usage(draft.parent).free):
            raise InputError(
                f"{path}: {planned:,} traces need {size / 1e9:,.1f} GB, "
                f"but the disk has {free / 1e9:,.1f} GB free"
            )
        with h5py.File(draft, "w") as file:
            file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
            file.attrs["info"] = info.model_dump_json()
            file["committed"] = np.array(0, COUNT_TYPE)
            for name, rows in control.items():
                file[f"{CONTROL}/{name}"] = rows[:]
            for name, rows in like.items():
                layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
                layout.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
                fill = _NO_LABEL if name == "labels" else None
                shape = (planned, *rows.shape[1:])
                file.create_dataset(name, shape, rows.dtype, dcpl=layout, fillvalue=fill)
        with closing(RunWriter(draft)) as writer:
            yield writer


def resize(path: Path, planned: int) -> None:
    """Makes room for that many traces in all, by copying; the old file stands until the end."""
    run = Run(path)
    with run, creating(path, run.info, planned, run.columns, run.control) as writer:
        _copy(run, writer, f"Copying {path.name}")
        run.close()  # Windows cannot replace an open file


def save(run: Run, path: Path, force: bool) -> None:
    """Stores a run, or a view of one, as a finished run of its own."""
    refuse_to_save(run, path, force)
    if not len(run):
        raise InputError(f"{run.path} has no traces yet")
    info = run.info
    with sole_writer(path):
        refuse_existing(path, force)
        with creating(path, info, len(run), run.columns, run.control) as writer:
            _copy(run, writer, f"Writing {path.name}")


def refuse_to_save(run: Run, path: Path, force: bool) -> None:
    if path.exists() and path.samefile(run.path):
        raise InputError(f"{path} is the run itself; give the new one another name")
    refuse_existing(path, force)


def _copy(run: Run, writer: RunWriter, label: str) -> None:
    with progress(label, len(run)) as reached:
        for rows in run.batches():
            writer.commit({name: column[rows] for name, column in run.columns.items()})
            reached(rows.stop)
