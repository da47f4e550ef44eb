"""Reading runs for a t-test, as jobs for threads or a cluster, in bounded memory.

Long traces are read in stripes of samples, one after the other, since the accumulators of a whole
trace take many times the room of its result. The sizes here are fixed, so that the result does
not depend on where the jobs ran.
"""

import functools
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fobos.analysis.clipping import Limits
from fobos.analysis.evidence import Evidence, Part
from fobos.analysis.findings import Findings
from fobos.analysis.health import Health, dead_rows
from fobos.analysis.moments import NotFiniteError
from fobos.analysis.passes import even_parts
from fobos.analysis.ttest import TTest
from fobos.errors import InputError
from fobos.progress import progress
from fobos.store.rows import BATCH_ROWS, Rows
from fobos.store.run import Run
from fobos.workers import in_batches, spread

_STRIPE_SAMPLES = 1 << 15
_BLOCK_BYTES = 1 << 25  # what a job holds at once
_JOB_BLOCKS = 4  # so that a job outweighs the sending of its result
# Bounds the memory on a large machine, where so many already read as fast as memory delivers.
_blocks_held = threading.BoundedSemaphore(12)


class _Piece(NamedTuple):
    run: int
    rows: range
    samples: slice


@dataclass(frozen=True)
class _Source:
    """What a job needs of a run."""

    traces: Rows
    labels: Rows
    durations: Rows | None
    longest: float | None
    limits: Limits | None

    @classmethod
    def of(cls, run: Run) -> "_Source":
        info = run.info
        longest = info.recorded_cycles(run.samples) if "busy_cycles" in run.columns else None
        limits = info.channel.limits if info.channel else None
        return cls(run.traces, labels_of(run), durations_of(run), longest, limits)

    def block_rows(self, samples: slice) -> int:
        row_bytes = (samples.stop - samples.start) * self.traces.dtype.itemsize
        return min(BATCH_ROWS, _BLOCK_BYTES // row_bytes)

    def measure(self, order: int, rows: range, samples: slice) -> tuple[Part, Health | None]:
        part = Part(TTest(order))
        health = self.limits and Health(samples.stop - samples.start, self.limits)
        for block in in_batches(rows, self.block_rows(samples)):
            with _blocks_held:
                self._add(block, samples, part, health)
        return part, health

    def _add(self, rows: range, samples: slice, part: Part, health: Health | None) -> None:
        """What concerns whole traces is counted with the first stripe."""
        is_first, own = samples.start == 0, slice(rows.start, rows.stop)
        lead = int(bool(health) and is_first and rows.start > 0)  # the trace before them
        read = self.traces.borrow(range(rows.start - lead, rows.stop), samples)
        traces, labels = read[lead:], self.labels[own]
        try:
            clipped = part.samples.update_and_count(traces, labels, self.limits)
        except NotFiniteError as error:
            raise NotFiniteError(samples.start + error.sample) from None
        if health:
            health.add_clipped(clipped)
        if health and is_first:
            health.add_dead(self._dead(rows, traces, read[0] if lead else None), among=len(rows))
        if self.durations is not None and is_first:
            part.add_durations(self.durations[own], labels, self.longest)

    def _dead(self, rows: range, stripe: NDArray[Any], before: NDArray[Any] | None) -> int:
        suspects = dead_rows(stripe, before)
        if stripe.shape[1] == self.traces.shape[1]:
            return len(suspects)
        pairs = (self.traces[max(row - 1, 0) : row + 1] for row in rows.start + suspects)
        return sum(len(pair) - 1 in dead_rows(pair, None) for pair in pairs)


def labels_of(run: Run) -> Rows:
    if "labels" not in run.columns:
        raise InputError(f"{run.path} has no labels; import it again with --labels")
    return run.columns["labels"]


def durations_of(run: Run) -> Rows | None:
    return run.columns.get("busy_cycles", run.columns.get("lengths"))


def read(runs: Sequence[Run], order: int) -> tuple[Findings, list[str]]:
    """Of runs that may be joined, with the faults of their signals."""
    order, samples = TTest(order).order, runs[0].samples
    sources = [_Source.of(run) for run in runs]
    healths = [source.limits and Health(samples, source.limits) for source in sources]
    planned, stripes = sum(map(len, runs)), even_parts(samples, _STRIPE_SAMPLES)
    pieces = (piece for stripe in stripes for piece in _pieces(sources, stripe))
    measured = spread(functools.partial(_measure, sources, order), pieces)

    with progress("t-test", planned) as reached, closing(measured):
        for done, stripe in enumerate(stripes):
            evidence = Evidence(order, planned)
            while len(evidence) < planned:
                run, part, seen = next(measured)
                evidence.add(part)
                if seen and (health := healths[run]):
                    health.merge(seen, stripe.start)
                reached((done * planned + len(evidence)) // len(stripes))
            found = Findings.of(evidence)
            if not done:
                findings = found.widened(samples)
            findings.fill(stripe, found)
    faults = [fault for one in healths if one for fault in (one.clipping(), one.silence()) if fault]
    return findings, faults


def _pieces(sources: list[_Source], samples: slice) -> Iterator[_Piece]:
    planned, first = sum(len(source.traces) for source in sources), 0
    for index, source in enumerate(sources):
        for cut in Evidence.cuts(planned, range(first, first + len(source.traces))):
            rows = range(cut.start - first, cut.stop - first)
            for some in in_batches(rows, _JOB_BLOCKS * source.block_rows(samples)):
                yield _Piece(index, some, samples)
        first += len(source.traces)


def _measure(sources: list[_Source], order: int, piece: _Piece) -> tuple[int, Part, Health | None]:
    return piece.run, *sources[piece.run].measure(order, piece.rows, piece.samples)
