"""Runs a campaign on the netlist, and lets an observer sum up what the nets do.

The sums of all cycles would not fit into memory. So every trace runs through one window of cycles,
and then waits in a temporary file for the next.
"""

import functools
import io
import itertools
import json
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from fobos.dut.campaign import Campaign
from fobos.dut.interfaces import Vectors
from fobos.sim import driver
from fobos.sim.circuit import Circuit, DelayModel, net_delays, power_up, restore, watch
from fobos.sim.driver import Harness
from fobos.sim.lanes import LANES, Planes, from_planes, to_planes
from fobos.sim.simulator import Simulator, read_response, settling
from fobos.util.outputs import temporary_folder
from fobos.util.parallel import cluster_threads, in_batches, map_on_threads, spread, thread_count
from fobos.util.progress import progress

DELAY_ASSIGNMENTS = 3
WINDOW_BYTES = 128 * 2**20
_PAUSED_BYTES = 64 * 2**20  # of one task
_BLOCKS_PER_THREAD = 32  # a task then takes some seconds
_STAGES_PER_THREAD = 4

WindowSums = TypeVar("WindowSums")


class Observer(Protocol[WindowSums]):
    """What a net test keeps of a simulation: sums over the traces, for each cycle of a window.

    It and its sums travel between the machines of a cluster. The order of traces must not matter.
    """

    def bytes_per_cycle(self, assignments: int) -> int:
        """The size of the sums for so many assignments of delays. It decides a window's length."""

    def empty(self, cycles: int, assignments: int) -> WindowSums:
        """The sums of no traces."""

    def add(
        self,
        sums: WindowSums,
        rows: slice,
        first_cycle: int,
        circuit: Circuit,
        harness: Harness,
        classes: Planes,
    ) -> None:
        """Adds one block to those cycles of sums that have one assignment of delays.

        It calls driver.step for each cycle itself, so that the loop can be compiled. `classes` has
        two planes: the lanes of the fixed class, and those of either. Other threads add to other
        rows at the same time.
        """

    def merge(self, total: WindowSums, sums: WindowSums, assignment: int) -> None:
        """Adds the sums of some traces, which all had that assignment of delays, to `total`."""


class Delays(NamedTuple):
    """The assignments of gate delays, each of which gets an equal part of the traces."""

    model: DelayModel
    seeds: range


class Snapshot(NamedTuple):
    """One block between two cycles."""

    harness: Harness
    classes: Planes
    state: list[Planes]
    """What `restore` takes."""

    def to_bytes(self) -> bytes:
        """Not as .npy, whose header goes through `ast`: in Python 3.11 that fails among threads."""
        arrays = [np.asarray(value) for value in (*self.harness, self.classes, *self.state)]
        layout = json.dumps([(dtype_to_descr(one.dtype), one.shape) for one in arrays])
        return b"".join([layout.encode(), b"\n", *(one.tobytes() for one in arrays)])

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        file = io.BytesIO(data)
        layout = iter(json.loads(file.readline()))

        def value() -> Any:
            fields, shape = next(layout)
            array = np.empty(shape, descr_to_dtype(fields))
            file.readinto(array.reshape(-1).view(np.uint8).data)
            return array if array.ndim else array[()]

        harness = Harness(*(value() for _ in Harness._fields))
        return cls(harness, value(), [value() for _ in range(3)])


@dataclass(frozen=True)
class Task:
    delay_seed: int
    window: range
    blocks: list[range]
    paused: list[bytes]
    """Each block after the window before; none in the first."""


class BlockResult(NamedTuple):
    """Of one block."""

    is_fixed: NDArray[np.bool_]
    busy_cycles: NDArray[np.int64]
    paused: bytes
    """Empty after the last window."""
    stopped_in: str
    """After the last window, the operation that the first unfinished trace is in, if any."""


@dataclass(frozen=True)
class WindowJob(Generic[WindowSums]):
    """Takes blocks through one window. It is what a cluster's worker gets."""

    campaign: Campaign
    observer: Observer[WindowSums]
    cycles: int
    model: DelayModel

    def run(self, task: Task) -> tuple[WindowSums, list[BlockResult]]:
        window, netlist = task.window, self.campaign.netlist
        sums, length = self.observer.empty(len(window), 1), len(window)
        # The threads share the sums, and follow each other through stages of a few cycles.
        size = -(-length // (_STAGES_PER_THREAD * thread_count()))
        stages = [(stage, threading.Lock()) for stage in in_batches(range(length), size)]

        def run_block(index: int) -> BlockResult:
            traces, is_last = task.blocks[index], window.stop == self.cycles
            # Without a model of the cipher, a batch costs a simulation of its own.
            batch = functools.cache(lambda: self.campaign.batch(traces))
            if window.start:
                harness, classes, state = Snapshot.from_bytes(task.paused[index])
                circuit = power_up(netlist, net_delays(netlist, self.model, task.delay_seed))
                restore(circuit, *state)
            else:
                circuit, (harness, classes, _) = self.start(batch(), task.delay_seed)
            circuit = watch(circuit)
            for stage, lock in stages:
                with lock:
                    rows, first = slice(stage.start, stage.stop), window.start + stage.start
                    self.observer.add(sums, rows, first, circuit, harness, classes)
            lanes = slice(traces.start % LANES, traces.start % LANES + len(traces))
            return BlockResult(
                (from_planes(classes)[lanes, 0] & 1).astype(np.bool_),
                harness.busy_cycles[lanes],
                b"" if is_last else Snapshot(harness, classes, _state(circuit)).to_bytes(),
                self._finish(batch(), circuit, harness) if is_last else "",
            )

        with settling(self.campaign.core.name):
            return sums, map_on_threads(run_block, range(len(task.blocks)))

    def start(self, vectors: Vectors, delay_seed: int) -> tuple[Circuit, Snapshot]:
        campaign, traces = self.campaign, vectors.traces
        simulator = Simulator(campaign.core.name, campaign.netlist, self.model, delay_seed)
        circuit, harness = simulator.prepare(campaign.stimulus(traces, vectors))
        driver.reset(circuit, harness)
        classes = ((vectors.labels == 0) | 2).astype(np.uint8)  # bit 1 marks the lanes in use
        planes = to_planes(classes[:, None], traces.start % LANES)
        return circuit, Snapshot(harness, planes, _state(circuit))

    def _finish(self, vectors: Vectors, circuit: Circuit, harness: Harness) -> str:
        """Checks the outputs, or else gives the operation that an unfinished trace is in."""
        campaign, traces = self.campaign, vectors.traces
        response = read_response(campaign.stimulus(traces, vectors), circuit, harness)
        outputs = campaign.interface.outputs(response)
        if response.hang:  # such a run cannot pass
            return campaign.interface.describe_hang(vectors, response.hang)[0]
        campaign.check(vectors, outputs)
        return ""


def _state(circuit: Circuit) -> list[NDArray[np.uint64]]:
    return [circuit.driven, circuit.clocks, circuit.cells]


class NetScan(Generic[WindowSums]):
    """Shows an observer every cycle of so many traces, and checks their outputs.

    Without `delays`, the campaign's seed picks them, so that another run tries others.
    """

    def __init__(
        self,
        campaign: Campaign,
        observer: Observer[WindowSums],
        traces: int,
        delays: Delays | None = None,
    ) -> None:
        model, seeds = delays or ("glitch", range(campaign.seed, campaign.seed + DELAY_ASSIGNMENTS))
        self.campaign, self.netlist, self.cycles = campaign, campaign.netlist, campaign.trial.cycles
        self.window_bytes = WINDOW_BYTES
        """The most that the sums of one window take."""
        self._observer, self._job = observer, WindowJob(campaign, observer, self.cycles, model)
        assignments = min(len(seeds), traces)
        ends = [traces * part // assignments for part in range(assignments + 1)]
        self._parts = [range(start, stop) for start, stop in itertools.pairwise(ends)]
        self.delay_seeds = list(seeds[:assignments])
        self.is_fixed = np.zeros(traces, np.bool_)
        """Known from the first cycle on."""
        self.busy_cycles = np.zeros(traces, np.int32)
        """Known after the last cycle; 0 for a trace that had not finished by then."""
        self.stopped_in = ""
        """The operation that the first such trace was in."""

    @property
    def counts(self) -> tuple[int, int]:
        """The traces of the fixed class, and of the random one."""
        fixed = int(self.is_fixed.sum())
        return fixed, len(self.is_fixed) - fixed

    @property
    def sizes(self) -> NDArray[np.int64]:
        """For each delay assignment, its traces in the fixed class and in both."""
        return np.array([(self.is_fixed[p.start : p.stop].sum(), len(p)) for p in self._parts])

    def __iter__(self) -> Iterator[WindowSums]:
        """The sums of each window in turn. They are large: drop them before asking for more."""
        parts = len(self._parts)
        longest = max(1, self.window_bytes // self._observer.bytes_per_cycle(parts))
        length = -(-self.cycles // -(-self.cycles // longest))
        groups, work = self._groups(), 0
        title = f"Testing the nets of {self.campaign.core.name}"
        with (
            temporary_folder() as folder,
            progress(title, len(self.is_fixed)) as reached,
        ):
            for window in in_batches(range(self.cycles), length):
                total = self._observer.empty(len(window), parts)
                for count in self._run_window(window, groups, total, folder):
                    work += count * len(window)
                    reached(work // self.cycles)
                yield total

    def _groups(self) -> list[tuple[int, list[range]]]:
        """The blocks of each task, with their part. Sums are whole numbers, so any split will do.

        A task's sums are large, so a cluster gets just enough tasks to keep every thread busy.
        """
        blocks = [list(in_batches(part, LANES)) for part in self._parts]
        threads = cluster_threads()
        wanted = (
            -(-sum(map(len, blocks)) // threads) if threads else _BLOCKS_PER_THREAD * thread_count()
        )
        _, paused = self._job.start(self.campaign.batch(range(1)), self.delay_seeds[0])
        size = min(wanted, max(_PAUSED_BYTES // len(paused.to_bytes()), thread_count()))
        return [
            (part, own[first : first + size])
            for part, own in enumerate(blocks)
            for first in range(0, len(own), size)
        ]

    def _run_window(
        self, window: range, groups: list[tuple[int, list[range]]], total: WindowSums, folder: Path
    ) -> Iterator[int]:
        """Yields the size of each block that is through."""

        def task(part: int, blocks: list[range]) -> Task:
            files = [folder / str(traces.start) for traces in blocks if window.start]
            return Task(self.delay_seeds[part], window, blocks, [f.read_bytes() for f in files])

        tasks = itertools.starmap(task, groups)
        with closing(spread(self._job.run, tasks, threaded=True)) as results:
            for part, blocks in groups:
                sums, outcomes = next(results)
                self._observer.merge(total, sums, part)
                for traces, block in zip(blocks, outcomes, strict=True):
                    self.is_fixed[traces.start : traces.stop] = block.is_fixed
                    self.busy_cycles[traces.start : traces.stop] = block.busy_cycles
                    self.stopped_in = self.stopped_in or block.stopped_in
                    (folder / str(traces.start)).write_bytes(block.paused)
                    yield len(traces)
                del sums, outcomes  # before the next ones are made
