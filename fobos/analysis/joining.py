"""Whether several runs may be tested as one."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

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
        captured = first.unchecked_info.campaign and second.unchecked_info.campaign
        if _origin(first) == _origin(second) and _share_rows(first, second):
            cause = "have one seed, so they " if captured else ""
            raise InputError(f"{refusal}: they {cause}repeat traces")
        if not captured and (_starts_inside(first, second) or _starts_inside(second, first)):
            raise InputError(f"{refusal}: they repeat traces")


def _conditions(run: Run) -> dict[str, Any]:
    info = run.unchecked_info
    return info.conditions() | {
        "preprocessing": [(one.name, one.settings) for one in info.steps if one.name != "traces"],
        "the number or type of samples": (run.samples, run.traces.dtype),
    }


def _origin(run: Run) -> object:
    """Two runs of one origin have the same trace in each recorded row."""
    info = run.unchecked_info
    return info.campaign.seed if info.campaign else (info.created, info.sources or run.path)


def _share_rows(run: Run, other: Run) -> bool:
    return bool(np.isin(run.recorded_rows, other.recorded_rows).any())


def _starts_inside(run: Run, other: Run) -> bool:
    start = run.traces[:_OVERLAP_TRACES]
    for rows in other.batches() if len(start) else ():
        traces = other.traces[rows.start : rows.stop + len(start)]
        for row in np.flatnonzero((traces == start[0]).all(axis=1)):
            if np.array_equal(traces[row : row + len(start)], start):
                return True
    return False
