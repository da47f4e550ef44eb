"""Clocks a netlist that has no API, for any number of traces."""

import numpy as np

from fobos.sim.circuit import COUNT_BITS, clock, power_up
from fobos.sim.lanes import LANES, new_planes
from fobos.sim.transpose import from_planes, to_planes


def toggle_counts(netlist, delays, inputs):
    """`inputs` is traces x cycles x bytes, lowest bit first; the result is traces x cycles."""
    blocks = []
    for first in range(0, len(inputs), LANES):
        block = inputs[first : first + LANES]
        circuit, count, counts = power_up(netlist, delays), new_planes(COUNT_BITS), []
        for values in block.swapaxes(0, 1):
            driven = circuit.driven[2 : netlist.first_flip_flop]
            driven[:] = to_planes(values)[: len(driven)]
            clock(circuit, count)
            counts.append(from_planes(count).view("<u4")[: len(block), 0])
        blocks.append(np.column_stack(counts))
    return np.concatenate(blocks)
