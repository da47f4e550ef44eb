"""Moving each trace by whole samples onto the time axis of a reference trace."""

import functools
import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.preprocessing.jitter import EXAMPLES, SHIFTS, USUAL_SHIFT_SHARE
from fobos.analysis.preprocessing.matching import (
    MIN_WINDOW,
    Matcher,
    Matches,
    fit,
    shifted,
    usual_trace,
)
from fobos.analysis.preprocessing.views import (
    AnyRun,
    Indices,
    Spool,
    computed,
    probe,
    read_rows,
    recorded,
    used_portions,
    with_traces,
)
from fobos.analysis.preprocessing.windows import sample_span
from fobos.analysis.runs.quality import TOLERATED
from fobos.analysis.ttest import TTest, result_of
from fobos.analysis.verdict import PASS_P, peak_of
from fobos.errors import InputError
from fobos.store.info import Step
from fobos.store.rows import Rows
from fobos.store.run import Remarks, Run

# Matched in one call. With fewer, the allocator returns the working memory after every piece.
_PORTIONS = 8


class ShiftTest:
    def __init__(self) -> None:
        self._test = TTest(order=2)

    def update(self, shifts: NDArray[Any], labels: NDArray[Any]) -> None:
        # A few large shifts own the variance of the first, but not that of the second.
        self._test.update(np.stack([shifts, np.arcsinh(shifts, dtype=float)], axis=1), labels)

    def blockers(self) -> list[str]:
        result = result_of(self._test)
        if not result or min(peak_of(result, order).p_value for order in (1, 2)) >= PASS_P:
            return []
        fixed, random = (
            f"{mean:.2f} (deviation {deviation:.2f})"
            for mean, deviation in zip(result.means[:, 0], result.deviations[:, 0], strict=True)
        )
        return [
            f"Alignment treated the classes differently: one was {fixed} samples late and the "
            f"other {random}. It may have removed a timing leak; test without it."
        ]


class _Shifts:
    """Each is found when it is first needed."""

    def __init__(self, source: Rows, matcher: Matcher) -> None:
        self._source, self._matcher = source, matcher
        self._spool = Spool([("shift", np.int32), ("found", np.bool_), ("known", np.bool_)])

    def of(self, rows: Indices) -> Matches:
        matches = self._spool.at(rows)
        if (new := ~matches["known"]).any():
            reach = self._matcher.reach(self._source.shape[1])
            found = self._matcher.match(read_rows(self._source, rows[new], reach))
            matches["shift"][new], matches["found"][new] = found
            matches["known"] = True
            self._spool.put(rows, matches)
        return Matches(matches["shift"].astype(np.int64), matches["found"])


def align(run: AnyRun, window: slice | None, max_shift: int | None, reference: Run) -> AnyRun:
    """Onto the first trace of `reference`."""
    chosen, max_shift = _limits(run, window, max_shift, reference)
    examples = probe(reference, EXAMPLES)
    matcher = fit(examples, chosen, max_shift)
    filler = usual_trace(examples, matcher)
    filler = (filler if run.traces.dtype.kind == "f" else filler.round()).astype(run.traces.dtype)
    own = _Shifts(run.traces, matcher)

    def move(source: Rows) -> Rows:
        shifts = own if source is run.traces else _Shifts(source, matcher)

        def read(rows: Indices, part: slice) -> NDArray[Any]:
            late = shifts.of(rows).shifts
            start = int(np.clip(part.start + late.min(), 0, run.samples - 1))
            stop = int(np.clip(part.stop + late.max(), start + 1, run.samples))
            traces = read_rows(source, rows, slice(start, stop))
            return shifted(traces, late - start, range(part.start, part.stop), filler[part])

        return computed(source, source.shape, source.dtype, read)

    start, stop = matcher.window.start, matcher.window.stop
    step = Step(
        name="align",
        settings={
            "start": start,
            "stop": stop,
            "max_shift": matcher.max_shift,
            "pattern": hashlib.sha256(matcher.pattern.tobytes()).hexdigest(),
        },
        text=f"Aligned by up to {matcher.max_shift:,} samples to samples {start:,} to "
        f"{stop - 1:,} of trace {reference.row_numbers[0]:,} of {reference.path.name}.",
    )
    column = computed(run.traces, (len(run),), np.int32, lambda rows, _: own.of(rows).shifts)
    check = functools.partial(_remarks, run, own)
    return with_traces(run, recorded(run, step), move, check, {SHIFTS: column})


def _limits(
    run: Run, window: slice | None, max_shift: int | None, reference: Run
) -> tuple[range | None, int]:
    if reference.samples != run.samples:
        raise InputError(
            f"{run.path} has {run.samples:,} samples, but the reference {reference.samples:,}"
        )
    chosen = None if window is None else sample_span(window, run.samples)
    if (width := len(chosen) if chosen else run.samples) < MIN_WINDOW:
        raise InputError(f"alignment needs a window of {MIN_WINDOW} samples or more, not {width}")
    if max_shift is None:
        max_shift = run.samples // USUAL_SHIFT_SHARE
    if not 0 < max_shift < run.samples:
        raise InputError(
            f"the largest shift must be from 1 to {run.samples - 1:,} samples, not {max_shift:,}"
        )
    return chosen, max_shift


def _remarks(run: Run, own: _Shifts, used: Rows) -> Remarks:
    moved = lost = 0
    earliest, latest, test = run.samples, -run.samples, ShiftTest()
    for rows in used_portions(run, used, "Aligning", _PORTIONS):
        shifts, found = own.of(rows)
        moved, lost = moved + int(np.count_nonzero(shifts)), lost + int(np.count_nonzero(~found))
        earliest, latest = min(earliest, shifts.min()), max(latest, shifts.max())
        if "labels" in run.columns:
            test.update(shifts, read_rows(run.columns["labels"], rows))

    notes, blockers = ["Alignment moved no trace."], []
    if moved:
        notes = [
            f"Alignment moved {moved:,} of {len(used):,} traces, which were "
            f"{earliest:,} to {latest:,} samples late. What it pushed over an end of "
            "the trace is not covered; what was never recorded is filled with the median trace."
        ]
    if lost:
        notes.append(f"{lost:,} traces match the reference nowhere, and stay where they were.")
    if lost > TOLERATED * len(used):
        blockers.append(
            f"{lost / len(used):.0%} of the traces could not be aligned. Choose another window or "
            "reference trace, or test without alignment."
        )
    return Remarks(notes, blockers + test.blockers())
