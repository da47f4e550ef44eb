"""Simulates both classes of a campaign side by side, and keeps the signals that are asked for."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.dut.campaign import Campaign
from fobos.dut.interfaces import Vectors
from fobos.dut.randomness import port_key
from fobos.nettest.probing import statistic
from fobos.nettest.probing.kernels import reducing
from fobos.nettest.probing.kernels.bits import Bits, new_bits
from fobos.nettest.probing.sets import STEP, Indices, Sets, Signals, net_of, step_of
from fobos.sim.blocks import NO_COUNTERS, Blocks, Counters, Taps
from fobos.sim.lanes import LANES
from fobos.sim.simulator import settling
from fobos.util.parallel import in_batches, map_on_threads, thread_count

UNIT = 2 * LANES
"""Simulations come in whole units: a block of the fixed class, and one of the random class."""
FEWEST_SIMULATIONS = 2 * UNIT
RECORDING_BYTES = 300 * 2**20

_LARGEST_SLICE = 32 * UNIT
_SLICE_BYTES = 16 * 2**20
_FIRST_SAMPLED_TRACE = 2**40  # far beyond those of any test


def whole_units(simulations: float) -> int:
    """Rounded up to a number that can be simulated."""
    return max(math.ceil(simulations / UNIT) * UNIT, FEWEST_SIMULATIONS)


class _Slice(NamedTuple):
    traces: range
    vectors: Vectors
    blocks: Blocks


def _start(campaign: Campaign, traces: range) -> _Slice:
    numbers = range(traces.start // LANES, traces.stop // LANES)
    vectors = campaign.batch(traces, (np.array(numbers) % 2).astype(np.uint8).repeat(LANES))
    keys = [port_key(campaign.seed, block) for block in numbers]
    blocks = Blocks(campaign.netlist, campaign.stimulus(traces, vectors), keys)
    return _Slice(traces, vectors, blocks)


def bytes_per_trace(campaign: Campaign) -> int:
    """What a `Group` takes for each of its traces. Vectors also hold their unshared values."""
    _, vectors, blocks = _start(campaign, range(UNIT))
    return (blocks.size + 2 * sum(part.nbytes for part in vectors.contents())) // UNIT


class Group:
    """Whole units of traces, which all stand at the same cycle.

    Even blocks are of the fixed class, and odd ones of the random class.
    """

    def __init__(self, campaign: Campaign, traces: range, steps: int, trace_bytes: int) -> None:
        self.campaign, self.traces, self.steps = campaign, traces, steps
        self.half = len(traces) // UNIT
        units = min(-(-self.half // thread_count()), _SLICE_BYTES // (trace_bytes * UNIT))
        parts = in_batches(traces, min(max(units, 1) * UNIT, _LARGEST_SLICE))
        self._slices = map_on_threads(partial(_start, campaign), parts)

    @property
    def cycle(self) -> int:
        """The next to run."""
        return self._slices[0].blocks.cycle

    def record(
        self,
        stop: int,
        signals: Signals,
        bits: Bits,
        first_row: int,
        counters: Counters = NO_COUNTERS,
    ) -> None:
        """Runs up to that cycle, and puts those sorted signals into consecutive rows."""
        adding = threading.Lock()
        rows = first_row + np.arange(len(signals))
        taps = np.column_stack([step_of(signals), net_of(signals), rows * (2 * self.half + 1)])

        def advance(one: _Slice) -> None:
            first = (one.traces.start - self.traces.start) // LANES
            unit, label = np.divmod(first + np.arange(len(one.traces) // LANES), 2)
            offsets, own = label * self.half + unit, counters._replace(ones=0 * counters.ones)
            one.blocks.advance(stop, self.steps, Taps(taps, bits.planes, offsets), own)
            with adding:
                np.add(counters.ones, own.ones, out=counters.ones)

        with settling(self.campaign.core.name):
            map_on_threads(advance, self._slices)

    def finish(self) -> NDArray[np.int64]:
        """Runs to the end. Returns classes x traces of busy cycles, with 0 for a trace that hangs.

        Raises CoreError if an output is wrong.
        """

        def finish(one: _Slice) -> NDArray[np.int64]:
            response = one.blocks.finish()
            if response.busy_cycles.all():
                self.campaign.check(one.vectors, self.campaign.interface.outputs(response))
            return response.busy_cycles

        with settling(self.campaign.core.name):
            busy = np.concatenate(map_on_threads(finish, self._slices))
        return busy.reshape(-1, 2, LANES).swapaxes(0, 1).reshape(2, -1)


def identities_of(bits: Bits, rows: int) -> Indices:
    """For each of the first rows, the first that equals it or its complement in all simulations.

    That is row 0 for a constant.
    """

    def on_threads(function: Callable[[int, int], None]) -> None:
        parts = in_batches(range(rows), -(-rows // thread_count()))
        map_on_threads(lambda part: function(part.start, part.stop), parts)

    hashes = np.empty(rows, np.uint64)
    on_threads(partial(reducing.hash_rows, bits, hashes))
    identities = reducing.first_equal(hashes)
    on_threads(partial(reducing.confirm_copies, bits, identities))
    return identities


def literals_of(bits: Bits, identities: Indices, rows: Indices) -> Indices:
    """0 and 1 for constants, and otherwise numbers that are equal only for equal signals."""
    first_bits = bits.planes[rows * (2 * bits.half + 1), 0] & np.uint64(1)
    return np.asarray(2 * identities[rows] + first_bits.astype(np.int64))


@dataclass(frozen=True)
class Samples:
    """Some signals in all simulations of a group. Any sets of them can be tested."""

    signals: Signals
    """Sorted. The first is row 1."""
    recording: Bits

    @classmethod
    def of(cls, group: Group, signals: ArrayLike) -> "Samples":
        """Records them in a group that has not yet run."""
        signals = np.unique(np.asarray(signals, np.int64))
        bits = new_bits(1 + len(signals), group.half)
        last_step = int(step_of(signals).max(initial=0))
        group.record(last_step // group.steps + 1, signals, bits, 1)
        return cls(signals, bits)

    @cached_property
    def identities(self) -> Indices:
        return identities_of(self.recording, 1 + len(self.signals))

    @cached_property
    def _before(self) -> Indices:
        rows = np.searchsorted(self.signals, self.signals - STEP)
        return np.append(0, np.where(self.signals[rows] == self.signals - STEP, 1 + rows, 0))

    def rows(self, signals: ArrayLike) -> Indices:
        """Raises KeyError for a signal that was not recorded."""
        signals = np.asarray(signals, np.int64)
        rows = np.searchsorted(self.signals, signals)
        if np.any(rows == len(self.signals)) or np.any(self.signals[rows] != signals):
            raise KeyError("a signal was not recorded")
        return np.asarray(1 + rows)

    def statistics(self, sets: Sets, wanted: NDArray[np.uint8]) -> statistic.Statistics:
        """Of those tests on sets of signals, as they are given."""
        rows = Sets(sets.starts, self.rows(sets.members))
        return statistic.run_tests(self.recording, rows, wanted, self._before)

    def scores(self, sets: Sets) -> statistic.Floats:
        """For each set, -log10 of the lowest p-value that any test gives it."""
        sets = self._varying(sets)
        found = self.statistics(sets, np.full(sets.total, statistic.ALL_TESTS, np.uint8))
        return np.asarray(statistic.scores_of(found).max(axis=1))

    def score(self, signals: ArrayLike) -> float:
        return float(self.scores(Sets.of([signals]))[0])

    def varying(self, signals: ArrayLike) -> Signals:
        """Those signals without constants, and without copies or complements of earlier ones."""
        return self._varying(Sets.of([signals])).members

    def bits(self, signal: int) -> NDArray[np.bool_]:
        """Classes x simulations, the fixed class first."""
        half, first = self.recording.half, int(self.rows(signal)) * (2 * self.recording.half + 1)
        planes = self.recording.planes[first : first + 2 * half].astype("<u8")
        return np.unpackbits(planes.view(np.uint8), bitorder="little").reshape(2, -1) > 0

    def _varying(self, sets: Sets) -> Sets:
        entries = Sets(sets.starts, np.arange(len(sets.members)))
        kept, _ = reducing.without_repeats(entries, self.identities[self.rows(sets.members)])
        return Sets(kept.starts, sets.members[kept.members])


def sample(campaign: Campaign, steps: int, signals: ArrayLike, simulations: int) -> Samples:
    """Records any signals in simulations that no test has used. A cycle has so many `steps`.

    It takes fewer simulations than it is asked for if they would not fit into memory.
    """
    signals, trace_bytes = np.unique(np.asarray(signals, np.int64)), bytes_per_trace(campaign)
    fitting = RECORDING_BYTES // (trace_bytes + len(signals) // 8)
    count = whole_units(min(simulations, fitting, statistic.LARGEST_GROUP))
    traces = range(_FIRST_SAMPLED_TRACE, _FIRST_SAMPLED_TRACE + count)
    return Samples.of(Group(campaign, traces, steps, trace_bytes), signals)
