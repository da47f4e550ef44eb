"""Runs a campaign on the netlist, and gives the sums of all nets cycle by cycle.

The sums of all cycles would not fit into memory. So every trace runs through one window of cycles,
and then waits in a temporary file for the next.
"""

import itertools
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fobos.cores.netlist import Netlist
from fobos.errors import CoreError
from fobos.jit import thread_count
from fobos.progress import progress
from fobos.sim import handshake, tally
from fobos.sim.circuit import Circuit, net_delays, power_up, restore, watch
from fobos.sim.handshake import Harness
from fobos.sim.lanes import LANES, Planes
from fobos.sim.simulator import Simulator, Stimulus
from fobos.sim.tally import SETTLED_SUMS, TOGGLE_SUMS, Sums
from fobos.sim.transpose import from_planes, to_planes
from fobos.vectors.sharing import first_difference
from fobos.vectors.source import Vectors, VectorSource
from fobos.verify.locate.checkpoint import load_harness, save_harness

DELAY_ASSIGNMENTS = 3
WINDOW_BYTES = 256 * 2**20
_STAGES_PER_THREAD = 4


class Survey:
    """Each delay assignment gets an equal part of the traces."""

    def __init__(
        self,
        source: VectorSource,
        netlist: Netlist,
        stimulus: Callable[[Vectors], Stimulus],
        traces: int,
        cycles: int,
    ) -> None:
        self.source, self.netlist, self.cycles = source, netlist, cycles
        self._stimulus = stimulus
        assignments = min(DELAY_ASSIGNMENTS, traces)
        ends = [traces * part // assignments for part in range(assignments + 1)]
        self._parts = [range(start, stop) for start, stop in itertools.pairwise(ends)]
        # The campaign's seed picks the delays, so that another run tries others.
        self.delay_seeds = [source.seed + part for part in range(assignments)]
        self._blocks = [
            (index, range(max(first, part.start), min(first + LANES, part.stop)))
            for index, part in enumerate(self._parts)
            for first in range(part.start - part.start % LANES, part.stop, LANES)
        ]
        self.is_fixed = np.zeros(traces, np.bool_)
        """Known from the first cycle on."""
        self.busy_cycles = np.zeros(traces, np.int32)
        """Known after the last cycle; 0 for a trace that had not finished by then."""

    @property
    def sizes(self) -> NDArray[np.int64]:
        """For each delay assignment, its traces in the fixed class and in both."""
        return np.array([(self.is_fixed[p.start : p.stop].sum(), len(p)) for p in self._parts])

    def __iter__(self) -> Iterator[tuple[Sums, Sums]]:
        """For each cycle the settled sums by net, and the toggle sums by assignment and net."""
        nets, parts = self.netlist.net_count, len(self._parts)
        longest = max(1, WINDOW_BYTES // (4 * nets * (SETTLED_SUMS + parts * TOGGLE_SUMS)))
        windows = np.array_split(np.arange(self.cycles), -(-self.cycles // longest))
        settled = np.empty((len(windows[0]), nets, SETTLED_SUMS), np.uint32)
        toggles = np.empty((parts, len(windows[0]), nets, TOGGLE_SUMS), np.uint32)
        traces, work = len(self.is_fixed), 0
        with (
            tempfile.TemporaryDirectory(prefix="fobos-") as folder,
            progress(f"Testing the nets of {self.source.core.name}", traces) as reached,
        ):
            for cycles in windows:
                settled[:], toggles[:] = 0, 0
                window = range(cycles[0], cycles[-1] + 1)
                for count in self._run_window(window, settled, toggles, Path(folder)):
                    work += count * len(window)
                    reached(work // self.cycles)
                for index in range(len(window)):
                    yield settled[index], toggles[:, index]

    def _run_window(
        self, window: range, settled: Sums, toggles: Sums, folder: Path
    ) -> Iterator[int]:
        """Yields the size of each block that is through."""
        # The threads share the sums, and follow each other through stages of a few cycles.
        size = -(-len(window) // (_STAGES_PER_THREAD * thread_count()))
        stages = [
            (slice(start, min(start + size, len(window))), threading.Lock())
            for start in range(0, len(window), size)
        ]

        def run_block(block: tuple[int, range]) -> int:
            part, traces = block
            file = folder / str(traces.start)
            circuit, harness, classes = (
                self._resume(part, file) if window.start else self._start(part, traces)
            )
            circuit = watch(circuit)
            for rows, lock in stages:
                with lock:
                    first, sums = window.start + rows.start, (settled[rows], toggles[part, rows])
                    tally.tally_cycles(circuit, harness, first, classes, *sums)
            if window.stop == self.cycles:
                self._check(traces, harness)
            else:
                with file.open("wb") as opened:
                    save_harness(opened, harness)
                    for planes in classes, circuit.driven, circuit.clocks, circuit.cells:
                        np.save(opened, planes)
            return len(traces)

        pool = ThreadPoolExecutor(thread_count())
        try:
            yield from pool.map(run_block, self._blocks)
        except RuntimeError as error:
            raise CoreError(f"{self.source.core.name}: {error}") from None
        finally:
            pool.shutdown(cancel_futures=True)

    def _start(self, part: int, traces: range) -> tuple[Circuit, Harness, Planes]:
        vectors = self.source.batch(traces)
        simulator = Simulator(self.source.core, self.netlist, "glitch", self.delay_seeds[part])
        circuit, harness = simulator.prepare(self._stimulus(vectors))
        handshake.reset(circuit, harness)
        is_fixed = self.is_fixed[traces.start : traces.stop] = vectors.labels == 0
        classes = (is_fixed | 2).astype(np.uint8)  # bit 1 marks the lanes in use
        return circuit, harness, to_planes(classes[:, None], traces.start % LANES)

    def _resume(self, part: int, file: Path) -> tuple[Circuit, Harness, Planes]:
        with file.open("rb") as opened:
            harness = load_harness(opened)
            classes, *state = (np.load(opened) for _ in range(4))
        circuit = power_up(self.netlist, net_delays(self.netlist, "glitch", self.delay_seeds[part]))
        restore(circuit, *state)
        return circuit, harness, classes

    def _check(self, traces: range, harness: Harness) -> None:
        core, first_lane = self.source.core, traces.start % LANES
        lanes = slice(first_lane, first_lane + len(traces))
        self.busy_cycles[traces.start : traces.stop] = harness.busy_cycles[lanes]
        if from_planes(harness.surplus)[lanes, 0].any():
            raise CoreError(f"{core.name} puts more words on do than the API allows")
        if not harness.busy_cycles[lanes].all():
            return  # such a run cannot pass
        expected = self.source.batch(traces).streams["do"]
        _, words, word_bytes = expected.words.shape
        given = from_planes(harness.do.words)[lanes, : words * word_bytes * core.shares]
        if fault := first_difference(expected, given.reshape(len(traces), words, -1), core.shares):
            raise CoreError(f"{core.name} is wrong in trace {traces[fault.trace]}: {fault.text}")
