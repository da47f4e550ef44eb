"""The virtual bench: a trace is the number of toggles in the core's netlist in each cycle."""

import tomllib
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fobos.capture.bench import Measurement
from fobos.cores.description import Core
from fobos.cores.cells import read_netlist
from fobos.cores.synthesis import synthesize
from fobos.cores.yosys import tool_version
from fobos.errors import CoreError
from fobos.files import read_text, read_toml
from fobos.jit import map_on_threads, thread_count
from fobos.paths import DATA, built_in_or_file
from fobos.sim.lanes import LANES
from fobos.sim.simulator import Response, Simulator, Stimulus
from fobos.store.info import Campaign, RunInfo, Simulation, VirtualSettings
from fobos.vectors.randomness import sequence
from fobos.vectors.source import Vectors, VectorSource
from fobos.verify.known_answers import check_known_answers
from fobos.verify.timing import cycles_per_block, find_phases

_TAIL_CYCLES = 4  # recorded after the last output word, when a core may still clear its state
_PROBE_CYCLES = 2048
_BLOCKS_PER_THREAD = 2


class _BenchFile(VirtualSettings):
    kind: Literal["virtual"]


def load_settings(name: str | Path) -> VirtualSettings:
    defaults = tomllib.loads(read_text(DATA / "configs" / "virtual.toml"))
    file = read_toml(built_in_or_file(name, "configs/*.toml", "bench"), _BenchFile, **defaults)
    return VirtualSettings(**file.model_dump(exclude={"kind"}))


def checked_simulator(core: Core) -> Simulator:
    """A settled simulator of a netlist that has passed its known answers."""
    netlist = read_netlist(synthesize(core.sources, core.top, core.parameters))
    simulator = Simulator(core, netlist, "settled")
    check_known_answers(simulator)
    return simulator


def probe(simulator: Simulator, source: VectorSource) -> tuple[Vectors, Response]:
    """A trial run. Its seed is fixed, so that what is derived from it is the same for any seed."""
    vectors = VectorSource(source.core, source.recipe, 0, source.masks).batch(range(LANES))
    stimulus = _stimulus(vectors, vectors.traces, 0, source.masks)
    return vectors, simulator.run(stimulus, _PROBE_CYCLES)


class VirtualBench:
    def __init__(self, source: VectorSource, settings: VirtualSettings) -> None:
        core = source.core
        settled = checked_simulator(core)
        netlist = settled.netlist
        self._source, self._noise = source, settings.noise
        self._simulator = Simulator(core, netlist, settings.model, settings.delay_seed)

        vectors, trial = probe(self._simulator, source)
        # Where timing varies, later traces may be slower than any in the trial.
        self._cycles = int(trial.busy_cycles.max() + np.ptp(trial.busy_cycles)) + _TAIL_CYCLES
        self._count_type = np.uint16 if 2 * int(trial.toggles.max()) < 2**16 else np.uint32

        self.batch_size = LANES * _BLOCKS_PER_THREAD * thread_count()
        self.info = RunInfo(
            bench="virtual",
            sample_rate_hz=settings.clock_hz,
            clock_hz=settings.clock_hz,
            fixed_input=source.fixed_input_digest(),
            campaign=Campaign(
                core=core.name,
                core_digest=netlist.digest(),
                cipher=core.cipher,
                width=core.width,
                shares=core.shares,
                recipe=source.recipe.model_dump(mode="json", exclude_defaults=True),
                differing_fields=list(source.differing_fields),
                all_random=source.all_random,
                seed=source.seed,
                masks=source.masks,
                block_bits=core.model.block_bytes * 8,
                cycles_per_block=cycles_per_block(settled),
                phases=find_phases(vectors, trial.moved_at),
            ),
            simulation=Simulation(
                settings=settings,
                synthesis=tool_version(),
                gates=len(netlist.gates),
                flip_flops=len(netlist.flip_flops),
            ),
        )

    def measure(self, vectors: Vectors) -> Measurement:
        # Trace i always runs in lane i % LANES of block i // LANES, which fixes its rdi and noise.
        start, stop = vectors.traces.start, vectors.traces.stop
        blocks = [
            range(max(first, start), min(first + LANES, stop))
            for first in range(start - start % LANES, stop, LANES)
        ]
        parts = map_on_threads(lambda traces: self._measure_block(vectors, traces), blocks)
        return Measurement(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def _measure_block(self, vectors: Vectors, traces: range) -> tuple[NDArray[Any], ...]:
        seed = self._source.seed
        stimulus = _stimulus(vectors, traces, seed, self._source.masks)
        response = self._simulator.run(stimulus, self._cycles)
        samples: NDArray[Any] = response.toggles.astype(self._count_type)
        if not np.array_equal(samples, response.toggles):
            raise CoreError("a cycle has over twice the toggles of any in the trial run")
        if self._noise:
            generator = np.random.default_rng(sequence(seed, "noise", traces.start // LANES))
            noise = generator.standard_normal((LANES, self._cycles))[stimulus.first_lane :]
            samples = (samples + self._noise * noise[: len(traces)]).astype(np.float32)
        return samples, response.do, response.busy_cycles.astype(np.uint32)


def _stimulus(vectors: Vectors, traces: range, seed: int, masks: bool) -> Stimulus:
    """For some of the vectors, all in one block."""
    rows = slice(traces.start - vectors.traces.start, traces.stop - vectors.traces.start)
    block, first_lane = divmod(traces.start, LANES)
    return Stimulus(
        pdi=vectors.pdi[rows],
        sdi=vectors.sdi[rows],
        lengths={bus: stream.words.shape[1] for bus, stream in vectors.streams.items()},
        rdi_key=int(sequence(seed, "rdi", block).generate_state(1, np.uint64)[0]),
        masks=masks,
        first_lane=first_lane,
    )
