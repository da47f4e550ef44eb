"""The one acquisition loop: vectors, bench, check, commit."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from fobos.capture.bench import Bench, Columns
from fobos.errors import CoreError, FobosError, InputError
from fobos.progress import note, progress
from fobos.store.run import Run
from fobos.store.writer import RunWriter, creating, resize
from fobos.vectors.sharing import first_difference
from fobos.vectors.source import VectorSource


def start_run(source: VectorSource, bench: Bench, path: Path, traces: int) -> None:
    """Replaces `path` only once the bench has given a right answer."""
    first = measure(source, bench, range(min(traces, bench.batch_size)))
    with creating(path, bench.info, traces, first, bench.control) as writer:
        writer.commit(first)
    _fill(source, bench, path, traces)


def resume_run(source: VectorSource, bench: Bench, path: Path, traces: int) -> None:
    with Run(path) as run:
        _check_same_campaign(run, source, bench)
        if len(run) > traces or len(run) == run.planned == traces:
            return
        planned = run.planned
    if planned != traces:
        resize(path, traces)
    _fill(source, bench, path, traces)


def feed(
    source: VectorSource, bench: Bench, traces: range, take: Callable[[Columns], None]
) -> None:
    """Hands those traces on in batches, each once its outputs have been checked."""
    start = traces.start
    with progress(f"Capturing {source.core.name}", traces.stop, start) as reached:
        while start < traces.stop:
            stop = min(start - start % bench.batch_size + bench.batch_size, traces.stop)
            take(measure(source, bench, range(start, stop)))
            reached(start := stop)


def _fill(source: VectorSource, bench: Bench, path: Path, traces: int) -> None:
    with closing(RunWriter(path)) as writer:
        try:
            feed(source, bench, range(writer.committed, traces), writer.commit)
        except (KeyboardInterrupt, FobosError):
            note(f"{path} keeps {writer.committed:,} of {traces:,} traces; --resume goes on.")
            raise


def measure(source: VectorSource, bench: Bench, traces: range) -> Columns:
    vectors = source.batch(traces)
    measured = bench.measure(vectors)
    if fault := first_difference(vectors.streams["do"], measured["outputs/do"], source.core.shares):
        raise CoreError(f"{source.core.name} is wrong in trace {traces[fault.trace]}: {fault.text}")
    return measured | source.columns(vectors)


def _check_same_campaign(run: Run, source: VectorSource, bench: Bench) -> None:
    refusal = f"cannot resume {run.path}"
    old, new = run.info.conditions(), bench.info.conditions()
    for what in old:
        if old[what] != new.get(what):
            raise InputError(f"{refusal}: this capture differs from it in {what}")
    if run.info.campaign and run.info.campaign.seed != source.seed:
        raise InputError(f"{refusal}: its seed is {run.info.campaign.seed}, not {source.seed}")
    # Settings cannot show that a later release draws or simulates in another way. This does.
    last = range(len(run) - 1, len(run))
    again = measure(source, bench, last) if bench.repeatable else source.columns(source.batch(last))
    for name, rows in again.items():
        if not np.array_equal(rows, run.columns[name][last.start :]):
            raise InputError(f"{refusal}: its last trace, repeated, has other {name}")
