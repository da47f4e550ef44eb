"""The virtual bench: a trace is the number of toggles in the core's netlist in each cycle."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.capture.bench import Columns
from fobos.capture.rehearsal import block_stimulus, describe_campaign, rehearse
from fobos.cores.yosys import tool_version
from fobos.errors import CoreError
from fobos.sim.lanes import LANES
from fobos.sim.simulator import Simulator
from fobos.store.info import RunInfo, Simulation, VirtualSettings
from fobos.vectors.randomness import sequence
from fobos.vectors.source import Vectors, VectorSource


class VirtualBench:
    repeatable = True
    batch_size = LANES

    def __init__(self, source: VectorSource, settings: VirtualSettings) -> None:
        rehearsal = rehearse(source)
        netlist, trial = rehearsal.netlist, rehearsal.trial
        self._source, self._noise = source, settings.noise
        self._simulator = Simulator(source.core, netlist, settings.model, settings.delay_seed)

        self._cycles = rehearsal.cycles
        self._count_type = np.uint16 if 2 * int(trial.toggles.max()) < 2**16 else np.uint32

        self.control: Columns = {}
        self.info = RunInfo(
            bench="virtual",
            sample_rate_hz=settings.clock_hz,
            clock_hz=settings.clock_hz,
            fixed_input=source.fixed_input_digest(),
            campaign=describe_campaign(source, rehearsal),
            simulation=Simulation(
                settings=settings,
                synthesis=tool_version(),
                gates=len(netlist.gates),
                flip_flops=len(netlist.flip_flops),
            ),
        )

    def measure(self, vectors: Vectors) -> Columns:
        # Trace i always runs in lane i % LANES of block i // LANES, which fixes its rdi and noise.
        traces, seed = vectors.traces, self._source.seed
        stimulus = block_stimulus(vectors, traces, seed, self._source.masks)
        response = self._simulator.run(stimulus, self._cycles)
        samples: NDArray[Any] = response.toggles.astype(self._count_type)
        if not np.array_equal(samples, response.toggles):
            raise CoreError("a cycle has over twice the toggles of any in the trial run")
        if self._noise:
            generator = np.random.default_rng(sequence(seed, "noise", traces.start // LANES))
            noise = generator.standard_normal((LANES, self._cycles))[stimulus.first_lane :]
            samples = (samples + self._noise * noise[: len(traces)]).astype(np.float32)
        busy_cycles = response.busy_cycles.astype(np.uint32)
        return {"traces": samples, "outputs/do": response.do, "busy_cycles": busy_cycles}
