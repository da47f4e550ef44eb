"""A virtual campaign that keeps no traces, only checkpoints of its accumulators."""

import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from fobos.analysis.evidence import Evidence, Part
from fobos.analysis.ttest import TTest
from fobos.capture.bench import Bench, Columns
from fobos.capture.checkpoints import Checkpoint, checkpoints_in, stored_traces
from fobos.capture.loop import check_same_settings, measure
from fobos.errors import FobosError, InputError
from fobos.progress import note, progress
from fobos.vectors.source import VectorSource
from fobos.workers import in_batches, spread

CHECKPOINT_INTERVAL_S = 10
# A long campaign has long jobs, or merging their results would hold up a large cluster.
_WANTED_JOBS = 1000
_MOST_BATCHES = 32


def accumulate(source: VectorSource, bench: Bench, order: int, traces: int, folder: Path) -> None:
    """Goes on from the checkpoint that saves the most work."""
    first = measure(source, bench, range(1))
    stored = checkpoints_in(folder).values()
    usable = [one.evidence.replanned(traces) for one in stored if _same(one.first_trace, first)]
    evidence = max([Evidence(order, traces), *usable], key=len)
    if len(evidence):
        note(f"Going on from {len(evidence):,} traces.")
    try:
        _fill(Checkpoint(evidence, bench.info, first), source, bench, folder)
    except (KeyboardInterrupt, FobosError):
        note(f"{folder} keeps {stored_traces(folder):,} of {traces:,} traces; --resume goes on.")
        raise


def _fill(checkpoint: Checkpoint, source: VectorSource, bench: Bench, folder: Path) -> None:
    evidence, saved = checkpoint.evidence, time.monotonic()
    order, traces = evidence.order, evidence.planned
    batches = min(max(traces // (bench.batch_size * _WANTED_JOBS), 1), _MOST_BATCHES)
    jobs = in_batches(range(len(evidence), traces), batches * bench.batch_size)
    with (
        progress(f"Testing {source.core.name}", traces, len(evidence)) as reached,
        closing(spread(partial(_parts, source, bench, order, traces), jobs)) as results,
    ):
        for parts in results:
            for part in parts:
                evidence.add(part)
            if checkpoint.complete or time.monotonic() - saved >= CHECKPOINT_INTERVAL_S:
                checkpoint.write(folder)
                saved = time.monotonic()
            reached(len(evidence))


def check_resumable(source: VectorSource, bench: Bench, order: int, folder: Path) -> None:
    first = measure(source, bench, range(1))
    for checkpoint in checkpoints_in(folder).values():
        refusal = f"cannot resume {folder}"
        check_same_settings(checkpoint.info, bench.info, refusal)
        if checkpoint.evidence.order != order:
            raise InputError(f"{refusal}: its order is {checkpoint.evidence.order}, not {order}")
        if not _same(checkpoint.first_trace, first):
            raise InputError(f"{refusal}: its first trace, repeated, is another")


def _parts(
    source: VectorSource, bench: Bench, order: int, planned: int, traces: range
) -> list[Part]:
    """One for each of the evidence's cuts."""
    ends = {cut.stop for cut in Evidence.cuts(planned, traces)}
    parts, part = [], Part(TTest(order))
    for batch in in_batches(traces, bench.batch_size):
        columns = measure(source, bench, batch)
        for cut in Evidence.cuts(planned, batch):
            rows = slice(cut.start - batch.start, cut.stop - batch.start)
            samples, labels, cycles = (
                columns[name][rows] for name in ("traces", "labels", "busy_cycles")
            )
            part.samples.update(samples, labels)
            part.add_durations(cycles, labels, samples.shape[1])
            if cut.stop in ends:
                parts.append(part)
                part = Part(TTest(order))
    return parts


def _same(stored: Columns, now: Columns) -> bool:
    return all(np.array_equal(stored.get(name, ()), rows) for name, rows in now.items())
