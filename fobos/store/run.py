"""Reading a run file. Only committed traces are ever shown."""

import copy
import functools
import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fobos.errors import InputError
from fobos.files import decoding, validate
from fobos.store.hdf5 import check_storage
from fobos.store.info import FORMAT, FORMAT_VERSION, RunInfo
from fobos.store.run_file import RunFile, Stored

BATCH_BYTES = 1 << 26
BATCH_ROWS = 1 << 18  # short traces come with inputs and indices that are larger than they are
COUNT_TYPE = "<i8"
CONTROL = "control"
RECORDED_ROWS = "recorded_rows"
_DENSE = 4


class Rows:
    """The committed rows of a dataset, read when indexed as a numpy array would be."""

    def __init__(self, dataset: Any, count: int) -> None:
        self._dataset = dataset
        self.shape: tuple[int, ...] = (count, *dataset.shape[1:])
        self.dtype: np.dtype[Any] = dataset.dtype
        self.ndim = len(self.shape)

    @property
    def offset(self) -> int | None:
        """Of the first row, in bytes from the start of the file; None if rows are in chunks."""
        return cast(int | None, self._dataset.offset)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> NDArray[Any]:
        rows, *rest = key if isinstance(key, tuple) and key else (key,)
        if rows is Ellipsis:
            rows, rest = slice(None), [Ellipsis, *rest]
        if isinstance(rows, int | np.integer):
            values = self._dataset[(range(len(self))[rows], *rest)]
        elif isinstance(rows, slice) and (rows.step or 1) > 0:
            values = self._dataset[(slice(*rows.indices(len(self))), *rest)]
        else:  # HDF5 reads rows in rising order, and each only once
            rising, order = np.unique(self._numbers(rows), return_inverse=True)
            values = self._scattered(rising, rest)[order]
        return cast(NDArray[Any], values)

    def borrow(self, rows: range, samples: slice) -> NDArray[Any]:
        """Consecutive traces, to be read at once and dropped: they may be the file's own pages."""
        rows = range(len(self))[rows.start : rows.stop]
        whole = samples.indices(self.shape[1]) == (0, self.shape[1], 1)
        mapped = self._dataset.mapped(rows) if whole and isinstance(self._dataset, Stored) else None
        return self[rows.start : rows.stop, samples] if mapped is None else mapped

    def batches(self, size: int = BATCH_BYTES) -> Iterator[slice]:
        """Rows in portions of at most so many bytes, or of one row."""
        row_bytes = max(1, math.prod(self.shape[1:]) * self.dtype.itemsize)
        step = min(max(1, size // row_bytes), BATCH_ROWS)
        return (slice(start, min(start + step, len(self))) for start in range(0, len(self), step))

    def mean(self) -> float:
        """0 without rows."""
        total = sum(self[rows].sum(dtype=np.float64) for rows in self.batches())
        return float(total / max(1, math.prod(self.shape)))

    def _numbers(self, rows: Any) -> NDArray[np.intp]:
        if isinstance(rows, slice):
            return np.arange(*rows.indices(len(self)))
        # Numpy checks the index, on an array that takes no room.
        np.broadcast_to(np.False_, len(self))[rows]
        chosen = np.asarray(rows)
        if chosen.dtype == np.bool_:
            return np.flatnonzero(chosen)
        return chosen.astype(np.intp) % max(1, len(self))

    def _scattered(self, rising: NDArray[np.intp], rest: list[Any]) -> Any:
        # HDF5 is slow to pick many single rows, so those that lie close are read in one piece.
        if len(rising) and rising[-1] - rising[0] < _DENSE * len(rising):
            return self._dataset[(slice(rising[0], rising[-1] + 1), *rest)][rising - rising[0]]
        return self._dataset[(rising, *rest)]


class _Counting:
    """Stands in for a dataset in which each row holds its own number."""

    def __init__(self, count: int) -> None:
        self.shape, self.dtype = (count,), np.dtype(np.int64)

    def __getitem__(self, key: tuple[Any, ...]) -> Any:
        rows = np.arange(*key[0].indices(*self.shape)) if isinstance(key[0], slice) else key[0]
        return np.asarray(rows, self.dtype)[()]


@dataclass(frozen=True)
class Summary:
    path: Path
    traces: int
    planned: int
    samples: int
    sample_type: str
    fixed: int | None
    """Like `random`, None without labels."""
    random: int | None
    info: RunInfo

    @property
    def complete(self) -> bool:
        return self.traces == self.planned


class Remarks(NamedTuple):
    notes: list[str]
    doubts: list[str]


Check = Callable[[Rows], Remarks]
"""What a step has to say about the traces, given by their recorded rows, that are used at last."""


class Run:
    """A run file, or a preprocessed view of one. Closing either closes both."""

    outliers: tuple["Run", ...] = ()
    """The traces that each drop_outliers step of this view left out."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._checks: tuple[Check, ...] = ()
        self._file = RunFile(self.path)
        try:
            with decoding(self.path, "a run file"):
                self._read_header()
        except BaseException:
            self.close()
            raise

    def _read_header(self) -> None:
        file = self._file.hdf5
        attributes = file.attrs
        if str(attributes.get("format")) != FORMAT:
            raise InputError(f"{self.path} is an HDF5 file, but not a fobos run")
        if (version := int(attributes["format_version"])) > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, but this fobos reads up to "
                f"{FORMAT_VERSION}; upgrade fobos"
            )
        self.unchecked_info = validate(RunInfo, json.loads(attributes["info"]), str(self.path))
        """As `info`, without the remarks that take a pass over the traces to find."""
        count = self._file.count = int(file["committed"][()])
        self.count_offset: int = file["committed"].id.get_offset()
        self.planned, self.samples = file["traces"].shape
        if file["traces"].dtype.kind not in "iuf" or not self.samples:
            raise InputError(f"{self.path} is damaged: its traces have no samples that are numbers")

        names: list[str] = []
        file.visit(names.append)
        self.columns: dict[str, Rows] = {}
        """Everything that has a row for each trace, by its path in the file."""
        self.control: dict[str, Rows] = {}
        """A lab run's proof that the bench could see: `traces` and `labels`."""
        for name in names:
            dataset = file[name]
            if hasattr(dataset, "shape"):
                check_storage(self.path, dataset)
            if name.startswith(f"{CONTROL}/"):
                stored = Stored(self._file, name)
                self.control[name.removeprefix(f"{CONTROL}/")] = Rows(stored, len(dataset))
            elif shape := getattr(dataset, "shape", ()):
                if shape[0] != self.planned or not 0 <= count <= self.planned:
                    raise InputError(
                        f"{self.path} is damaged: {name} has {shape[0]:,} rows, "
                        f"for {count:,} of {self.planned:,} traces"
                    )
                self.columns[name] = Rows(Stored(self._file, name), count)
        self.traces = self.columns["traces"]

    def derived(
        self,
        info: RunInfo,
        columns: Mapping[str, Rows],
        control: Mapping[str, Rows],
        check: Check | None = None,
    ) -> Self:
        """A view in which those replace its own. `check` runs when `info` is first read."""
        view = copy.copy(self)
        for cached in "info", "labels", "busy_cycles", "lengths":
            vars(view).pop(cached, None)
        view.unchecked_info = info
        view.columns, view.control = {**self.columns, **columns}, {**self.control, **control}
        view.traces = view.columns["traces"]
        view.planned, view.samples = view.traces.shape
        view._checks = (*self._checks, check) if check else self._checks
        return view

    @functools.cached_property
    def info(self) -> RunInfo:
        notes, doubts = self.unchecked_info.notes, self.unchecked_info.doubts
        for check in self._checks:
            found = check(self.row_numbers)
            notes, doubts = notes + found.notes, doubts + found.doubts
        return self.unchecked_info.model_copy(update={"notes": notes, "doubts": doubts})

    @property
    def recorded_samples(self) -> int:
        """The length of a trace before any preprocessing."""
        done = self.unchecked_info.preprocessing
        return done.recorded_samples if done else self.samples

    @property
    def row_numbers(self) -> Rows:
        """The number that each trace had before any was left out. They rise."""
        return self.columns.get(RECORDED_ROWS, Rows(_Counting(len(self)), len(self)))

    @property
    def recorded_rows(self) -> NDArray[np.int64]:
        """All of `row_numbers`. Like `labels` it takes memory for each trace; `columns` do not."""
        return self.row_numbers[:]

    @functools.cached_property
    def labels(self) -> NDArray[np.uint8] | None:
        """0 for the fixed class and 1 for the random one."""
        return self._whole("labels")

    @functools.cached_property
    def busy_cycles(self) -> NDArray[np.uint32] | None:
        return self._whole("busy_cycles")

    @functools.cached_property
    def lengths(self) -> NDArray[np.uint32] | None:
        """The samples that each imported trace had before it was cropped."""
        return self._whole("lengths")

    def _whole(self, name: str) -> NDArray[Any] | None:
        return self.columns[name][:] if name in self.columns else None

    def batches(self) -> Iterator[slice]:
        """Rows in portions that fit in memory."""
        return self.traces.batches()

    def summary(self, checked: bool = True) -> Summary:
        random = None
        if (labels := self.columns.get("labels")) is not None:
            random = sum(int(np.count_nonzero(labels[rows])) for rows in labels.batches())
        fixed = None if random is None else len(self) - random
        kind = self.traces.dtype.name
        info = self.info if checked else self.unchecked_info
        return Summary(self.path, len(self), self.planned, self.samples, kind, fixed, random, info)

    def __len__(self) -> int:
        return len(self.traces)

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def read_summary(path: str | Path) -> Summary:
    with Run(path) as run:
        return run.summary()
