"""What each net and each input of a gate does in one block of a scenario.

In a cycle, a net is LOW or HIGH in nearly all traces, or else it VARIES. Masks make every share
vary, while control does not. What happens in a few traces alone is too rare for any test to judge,
so it counts as not happening.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fobos.dut.campaign import Campaign
from fobos.hdl.netlist import AND, MUX, OR, Netlist, Nets
from fobos.sim import driver
from fobos.sim.circuit import Circuit
from fobos.sim.driver import Harness
from fobos.sim.lanes import LANES, Planes, add_ones, every_lane, load, sum_of_words
from fobos.sim.simulator import settling, start_settled
from fobos.util.jit import kernel

Flags = NDArray[np.bool_]
Cycles = NDArray[np.int32]

LOW, HIGH, VARIES = range(3)
NEVER = np.iinfo(np.int32).max
FEW_LANES = LANES // 32
_UNSEEN_CYCLES = 2  # at the end: the recording stops before a register shows their effect


@dataclass(frozen=True)
class Usage:
    """The first cycle after the reset in which each thing happened, or NEVER."""

    levels: Cycles
    """Nets x (LOW, HIGH, VARIES)."""
    opened: Cycles
    """Gates x inputs: all gates from that input to some storage or output let it through."""
    passed: Cycles
    """The same, while the input varied."""

    @property
    def varied(self) -> Flags:
        return np.asarray(self.levels[:, VARIES] < NEVER)

    @property
    def is_stuck(self) -> Flags:
        """Whether each net kept one level throughout."""
        return np.asarray(~self.varied & (self.levels[:, :VARIES] == NEVER).any(axis=1))

    def never_had(self, setting: tuple[int, int]) -> bool:
        """Whether a net, the first of the pair, always had the other level than the second."""
        net, level = setting
        return bool((self.levels[net, [level, VARIES]] == NEVER).all())

    def joined(self, other: "Usage") -> "Usage":
        return Usage(*map(np.minimum, vars(self).values(), vars(other).values()))


def ends_of_paths(netlist: Netlist) -> Nets:
    """The nets that storage or an output reads."""
    storage = netlist.storage
    read = storage.data, storage.controls[:, ::2].ravel(), storage.pins, *netlist.outputs.values()
    return np.unique(np.concatenate(read))


def after_reset(campaign: Campaign, netlist: Netlist, block: int = 0) -> tuple[Circuit, Harness]:
    """A settled simulation of one block, whose lower half of the lanes is the fixed class."""
    own = campaign.reseeded(0)  # so that coverage depends on no seed
    own.netlist = netlist
    traces = range(block * LANES, (block + 1) * LANES)
    vectors = own.batch(traces, (np.arange(LANES) >= LANES // 2).astype(np.uint8))
    return start_settled(netlist, own.stimulus(vectors.traces, vectors))


def usage_of(campaign: Campaign) -> Usage:
    """Raises CoreError if the core cannot run the campaign."""
    netlist, cycles = campaign.netlist, campaign.trial.cycles - _UNSEEN_CYCLES
    shapes = (netlist.net_count, 3), (len(netlist.gates), 3), (len(netlist.gates), 3)
    usage = Usage(*(np.full(shape, NEVER, np.int32) for shape in shapes))
    ends, (circuit, harness) = ends_of_paths(netlist), after_reset(campaign, netlist)
    with settling(campaign.core.name):
        for cycle in range(cycles):
            driver.step(circuit, harness, cycle)
            for values in filter(len, (circuit.halfway, circuit.values)):
                _note(netlist.gates, ends, values, cycle, *vars(usage).values())
    return usage


@kernel
def level_of(values: Planes, net: int) -> int:
    ones = sum_of_words(add_ones(every_lane(False), load(values, net), 0))
    return LOW if ones <= FEW_LANES else HIGH if ones >= LANES - FEW_LANES else VARIES


@kernel
def _note(
    gates: Nets,
    ends: Nets,
    values: Planes,
    cycle: int,
    levels: Cycles,
    opened: Cycles,
    passed: Cycles,
) -> None:
    level, is_read = np.empty(len(values), np.uint8), np.zeros(len(values), np.bool_)
    for net in range(len(values)):
        level[net] = level_of(values, net)
        levels[net, level[net]] = min(levels[net, level[net]], cycle)
    for net in ends:
        is_read[net] = True
    first_gate = len(values) - len(gates)
    for index in range(len(gates) - 1, -1, -1):
        if not is_read[first_gate + index]:
            continue
        kind, a, b = gates[index, 0], level[gates[index, 1]], level[gates[index, 2]]
        if kind == MUX:
            select = level[gates[index, 3]]
            is_open = select != HIGH, select != LOW, a != b or a == VARIES
        else:
            closing = LOW if kind == AND else HIGH if kind == OR else -1
            is_open = b != closing, a != closing, False
        for pin in range(3):
            if is_open[pin]:
                source = gates[index, 1 + pin]
                is_read[source] = True
                opened[index, pin] = min(opened[index, pin], cycle)
                if level[source] == VARIES:
                    passed[index, pin] = min(passed[index, pin], cycle)
