"""A program on the soft core, as an Interface."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fobos.ciphers import BLOCK_CIPHERS, Bytes
from fobos.dut.interfaces import BlockCost, IdleDesignError, ProgramCoverage
from fobos.dut.interfaces.ports.answers import PortsAnswer
from fobos.dut.interfaces.ports.description import PortsRecipe
from fobos.dut.interfaces.ports.driving import RANDOM_PORT, Bits, Pace, PortsSimulator
from fobos.dut.interfaces.ports.interface import PortsInterface, PortsVectors
from fobos.dut.interfaces.ports.liveness import Activity
from fobos.dut.interfaces.softcore.description import RANDOM_BITS, SoftCore
from fobos.dut.recipe import Recipe
from fobos.hdl.netlist import Netlist
from fobos.sim.simulator import Hang, OutputStream, Response, Stimulus
from fobos.softcore.flow import Flow, follow
from fobos.softcore.image import Image
from fobos.store.execution import IDLE, Execution, ProgramLine
from fobos.store.info import Phase

_REQUESTS, _RESULTS = "done", "extdvalid"  # the streams, as their handshakes name them
_PHASES = "loading", "program", "reading"
_KEPT_CORES = 8
_DRAWN = {"fill": "drawn"}
_SCENARIOS: dict[str, dict[str, Any]] = {
    "ones": {"fill": "ones", "idle": True, "reset": True},
    "back-to-back": {"operations": 2, "sequence": [_DRAWN, {"again": True}]},
    "after-reset": {"operations": 2, "sequence": [{"mode": "random"}, _DRAWN], "restart": "reset"},
}
"""The processor ignores its ports while it runs, so operations differ only in what they find."""


@dataclass(frozen=True)
class _Simulator(PortsSimulator):
    def stimulus(self, vector: Bits, pace: Pace = Pace()) -> Stimulus:  # noqa: B008
        """A random word stays until it is taken, so the processor gets no more than it asks for."""
        stimulus, ready = super().stimulus(vector, pace), int(self.netlist.outputs["rdi_ready"][0])
        return replace(stimulus, random=[replace(port, ready=ready) for port in stimulus.random])

    def awaited(self, hang: Hang) -> str:
        return f"its program does not end within {self.layout.longest_wait:,} cycles (longest_wait)"


@dataclass(frozen=True)
class _Design:
    """Two that are equal behave alike. The many campaigns of one core share what is known of it."""

    netlist: Netlist
    settings: str
    interface: "SoftCoreInterface" = field(compare=False)


class SoftCoreInterface(PortsInterface):
    """fobos.dut.interfaces.Interface and Programmed explain the methods."""

    core: SoftCore

    def __init__(self, core: SoftCore) -> None:
        super().__init__(core)
        self.simulator = _Simulator(**vars(self.simulator))
        reads = len(self.layout.streams[1].literals)
        self._start_word = len(self.layout.streams[0].literals) - reads - 1

    @cached_property
    def activity(self) -> Activity:
        """Raises InputError for a fault of the program, and IdleDesignError if it does no work."""
        return _checked(self._design)[0]

    def scenarios(self) -> dict[str, Recipe | str]:
        _ = self.activity
        return {
            name: PortsRecipe.model_validate(
                {"name": name, "interface": self.core.interface} | keys
            )
            for name, keys in _SCENARIOS.items()
        }

    def right_results(self, values: Mapping[str, Bytes]) -> tuple[dict[str, Bytes], str]:
        if self.core.cipher is None:
            return super().right_results(values)
        ciphertext = BLOCK_CIPHERS[self.core.cipher].encrypt(values["key"], values["plaintext"])
        return {"ciphertext": ciphertext}, f"the model of {self.core.cipher} gives"

    def known_answers(self, path: Path | None = None) -> tuple[list[PortsAnswer], int]:
        """A cipher needs no inputs of our choice, since its model checks every trace."""
        answers, skipped = super().known_answers(path)
        return [one for one in answers if one.has_results or not self.core.cipher], skipped

    def check_exercised(self, vectors: PortsVectors) -> None:
        _ = self.activity
        super().check_exercised(vectors)

    def phases(self, vectors: PortsVectors, response: Response) -> list[Phase]:
        operations = vectors.bits.shape[1]
        requests = response.moved_at[_REQUESTS].reshape(operations, -1).tolist()
        ends = [cycles[0] for cycles in requests[1:]] + [int(response.busy_cycles.max())]
        name, phases = self.core.image.entry.name, []
        for index, (cycles, end) in enumerate(zip(requests, ends, strict=True)):
            edges = cycles[0], cycles[self._start_word] + 1, cycles[self._start_word + 1], end
            phases += [
                Phase(operation=index, operation_name=name, name=phase, start=start, stop=stop)
                for phase, start, stop in zip(_PHASES, edges, edges[1:], strict=False)
                if start < stop
            ]
        return phases

    def untested(self, recipe: Recipe, netlist: Netlist | None) -> list[str]:
        """Its streams cannot stall, and its constants choose the program."""
        kept = "an operation", "the cycles"
        uses = [use for use in super().untested(recipe, netlist) if use.startswith(kept)]
        return [*uses, "other programs"]

    def block_cost(self, netlist: Netlist) -> BlockCost:
        """A block is one run of the program, without the loading before it or the reading after."""
        return _checked(self._design)[1]

    def execution(self, netlist: Netlist, stimulus: Stimulus, cycles: int) -> Execution:
        pins = np.append(netlist.outputs["pc"], netlist.outputs["done"])
        watch = OutputStream(name="pc", data=pins, lengths=cycles)
        pauses = stimulus.pauses
        if pauses is not None:  # it has a column for each stream, and then for each random port
            pauses = np.insert(pauses, len(stimulus.streams), False, axis=1)
        watched = replace(stimulus, streams=[*stimulus.streams, watch], pauses=pauses)
        words = replace(self.simulator, netlist=netlist).run(watched).outputs["pc"][0]
        done, addresses = np.divmod(words.copy().view("<u2")[:, 0], 1 << len(pins) - 1)
        lines = [ProgramLine(**vars(line)) for line in self.core.image.program.lines]
        return Execution.of(lines, np.where(done, IDLE, addresses.astype(np.int16)))

    def program_coverage(self) -> ProgramCoverage:
        flow = self._flow
        return ProgramCoverage(
            instructions=len(self.core.image.program.lines),
            executed=flow.executed,
            unmasked=flow.unmasked,
            branches=flow.branches,
            covers_netlist=self.core.has_built_in_processor,
        )

    @property
    def _flow(self) -> Flow:
        inputs = tuple((name, *one.addresses) for name, one in self.core.secrets.items())
        return _followed(self.core.image, inputs, self.core.longest_wait)

    @property
    def _design(self) -> _Design:
        return _Design(self.simulator.netlist, self.core.model_dump_json(), self)

    @cached_property
    def _advice(self) -> str:
        return "; see whether the program reads a register or a byte that it has not written"

    def _random_bits(self, cycles: int) -> int:
        return int(self.block_cost(self.simulator.netlist).random_bits)


@functools.lru_cache(maxsize=_KEPT_CORES)
def _followed(image: Image, inputs: tuple[tuple[Any, ...], ...], most_cycles: int) -> Flow:
    return follow(image, {name: addresses for name, *addresses in inputs}, most_cycles)


@functools.lru_cache(maxsize=_KEPT_CORES)
def _checked(design: _Design) -> tuple[Activity, BlockCost]:
    """The program is followed first, since that names the line of a fault."""
    interface = design.interface
    _ = interface._flow
    simulator, liveness = interface.simulator, interface.liveness()
    stimulus = simulator.unmasked_stimulus(liveness.random_values(1))
    if cause := liveness.idleness():
        raise IdleDesignError(f"{simulator.name} {cause}", stimulus)
    response, none = simulator.run(stimulus), np.zeros(0, np.int32)
    busy = int(response.busy_cycles[0])
    last_words = tuple(int(response.moved_at[name][-1]) for name in (_REQUESTS, _RESULTS))
    started, ended = response.moved_at[_REQUESTS][interface._start_word :][:2].tolist()
    cost = BlockCost(ended - started - 1, RANDOM_BITS * response.random_words.get(RANDOM_PORT, 0))
    return Activity(busy, busy, None, last_words, none.astype(np.bool_), none), cost
