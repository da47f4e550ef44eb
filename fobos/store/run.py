"""Reading a run file. Only committed traces are ever shown."""

import copy
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fobos.errors import InputError
from fobos.store.info import FORMAT, RunInfo, read_info
from fobos.store.rows import Rows, counting
from fobos.store.run_file import RunFile, Stored, check_storage
from fobos.util.display import Displayable
from fobos.util.files import decoding

COUNT_TYPE = "<i8"
CONTROL = "control"
RECORDED_ROWS = "recorded_rows"


@dataclass(frozen=True, repr=False)
class Summary(Displayable):
    """What a run holds and how it was made. Every analysis accepts it in place of the path."""

    renderer = "fobos.report.wording:describe_summary"

    path: Path
    """The path of the run file."""
    traces: int
    """The number of traces that the run holds."""
    planned: int
    """The number of traces that it holds when it is complete."""
    samples: int
    """The number of samples in a trace."""
    sample_type: str
    """The NumPy type of the samples, such as `"int16"`."""
    fixed: int | None
    """The number of traces in the fixed class, or None if the run has no labels."""
    random: int | None
    """The number of traces in the random class, or None if the run has no labels."""
    info: RunInfo
    """The settings and the origin of the run."""

    @property
    def complete(self) -> bool:
        """Whether the capture has finished."""
        return self.traces == self.planned


class Remarks(NamedTuple):
    notes: list[str]
    blockers: list[str]


StepCheck = Callable[[Rows], Remarks]
"""What a step has to say about the traces, given by their recorded rows, that are used at last."""


class Run:
    """A run file, or a preprocessed view of one. Closing either closes both."""

    traces: Rows
    """The traces x samples. Index them like a NumPy array, which reads only that part."""
    samples: int
    """The number of samples in a trace."""
    columns: dict[str, Rows]
    """Every array that has a row for each trace, by its path in the file.

    Examples are `"labels"` and `"inputs/plaintext"`. Each is read as `traces` is.
    """
    control: dict[str, Rows]
    """The `"traces"` and `"labels"` of the run's control. It is empty if the run has none."""
    outliers: tuple["Run", ...] = ()
    """The traces that each drop_outliers step of this view left out."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        """The path of the run file."""
        self._checks: tuple[StepCheck, ...] = ()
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
        version = int(attributes["format_version"])
        self.unchecked_info = read_info(attributes["info"], version, self.path)
        """As `info`, without the remarks that take a pass over the traces to find."""
        count = self._file.count = int(file["committed"][()])
        self.count_offset: int = file["committed"].id.get_offset()
        self.planned, self.samples = file["traces"].shape
        if file["traces"].dtype.kind not in "iuf" or not self.samples:
            raise InputError(f"{self.path} is damaged: its traces have no samples that are numbers")

        names: list[str] = []
        file.visit(names.append)
        self.columns, self.control = {}, {}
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
        check: StepCheck | None = None,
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
        """The settings and the origin of the run, with any preprocessing."""
        notes, blockers = self.unchecked_info.notes, self.unchecked_info.doubts
        for check in self._checks:
            found = check(self.row_numbers)
            notes, blockers = notes + found.notes, blockers + found.blockers
        return self.unchecked_info.model_copy(update={"notes": notes, "doubts": blockers})

    @property
    def recorded_samples(self) -> int:
        """The number of samples that a trace had before any preprocessing."""
        done = self.unchecked_info.preprocessing
        return done.recorded_samples if done else self.samples

    @property
    def row_numbers(self) -> Rows:
        """The index that each trace had before any was left out, in rising order."""
        return self.columns.get(RECORDED_ROWS, counting(len(self)))

    @functools.cached_property
    def labels(self) -> NDArray[np.uint8] | None:
        """The class of each trace, 0 for fixed and 1 for random, or None without labels."""
        return self._whole("labels")

    @functools.cached_property
    def busy_cycles(self) -> NDArray[np.uint32] | None:
        """The number of clock cycles that the core worked in each trace, if it was recorded."""
        return self._whole("busy_cycles")

    @functools.cached_property
    def lengths(self) -> NDArray[np.uint32] | None:
        """The number of samples that each imported trace had before cropping, if recorded."""
        return self._whole("lengths")

    def _whole(self, name: str) -> NDArray[Any] | None:
        return self.columns[name][:] if name in self.columns else None

    def batches(self) -> Iterator[slice]:
        """Yields slices of the traces that each fit in memory, for use as `run.traces[rows]`."""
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
        """Closes the file, for the run and all its views."""
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def read_summary(path: str | Path) -> Summary:
    with Run(path) as run:
        return run.summary()
