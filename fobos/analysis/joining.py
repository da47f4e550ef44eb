"""Whether several runs may be tested as one."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.errors import InputError
from fobos.store.run import Run

_OVERLAP_TRACES = 16  # so many equal traces in a row are no accident


def check_joinable(runs: Sequence[Run]) -> None:
    for first, second in itertools.combinations(runs, 2):
        refusal = f"cannot join {first.path} and {second.path}"
        ours, theirs = _conditions(first), _conditions(second)
        for what in ours:
            if ours[what] != theirs.get(what):
                raise InputError(f"{refusal}: they differ in {what}")
        campaign, other = first.unchecked_info.campaign, second.unchecked_info.campaign
        if campaign and other:
            if campaign.seed == other.seed and _shared_rows(first, second)[0].size:
                raise InputError(f"{refusal}: they have one seed, so they repeat traces")
        elif (
            _same_rows(first, second)
            or _starts_inside(first, second)
            or _starts_inside(second, first)
        ):
            raise InputError(f"{refusal}: they repeat traces")


def _conditions(run: Run) -> dict[str, Any]:
    info = run.unchecked_info
    return info.conditions() | {
        "preprocessing": [(one.name, one.settings) for one in info.steps if one.name != "traces"],
        "the number or type of samples": (run.samples, run.traces.dtype),
    }


def _shared_rows(run: Run, other: Run) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Some rows of each that had the same numbers when they were recorded."""
    _, ours, theirs = np.intersect1d(run.recorded_rows, other.recorded_rows, return_indices=True)
    return ours[:_OVERLAP_TRACES], theirs[:_OVERLAP_TRACES]


def _same_rows(run: Run, other: Run) -> bool:
    """Two choices from one recording can overlap without sharing traces in a row."""
    ours, theirs = _shared_rows(run, other)
    return bool(ours.size) and np.array_equal(run.traces[ours], other.traces[theirs])


def _starts_inside(run: Run, other: Run) -> bool:
    start = run.traces[:_OVERLAP_TRACES]
    for rows in other.batches() if len(start) else ():
        traces = other.traces[rows.start : rows.stop + len(start)]
        for row in np.flatnonzero((traces == start[0]).all(axis=1)):
            if np.array_equal(traces[row : row + len(start)], start):
                return True
    return False
