"""The transitions of a `block_ram`'s cells, as sets of signals for proofs and simulations.

A cell is no net. But what it holds was on the memory's data pin when it was last written, so the
transition of an overwritten cell is that pin in two cycles. It counts only as a single probe.
"""

from typing import NamedTuple

import numpy as np

from fobos.dut.campaign import Campaign
from fobos.dut.interfaces import Programmed
from fobos.nettest.probing.exact.unrolling import overwrites_in
from fobos.nettest.probing.plan import Probes
from fobos.nettest.probing.proving import Proven, Prover
from fobos.nettest.probing.sets import Indices, Sets, signal, step_of
from fobos.sim import driver
from fobos.sim.lanes import LANES
from fobos.sim.simulator import FOREVER, start_settled

_NOT_RULED_OUT = (
    "One share may overwrite another in a `block_ram`, and no test rules that out. "
    "Write the memory as an array of registers, whose cells are all probed."
)


class Overwrites(NamedTuple):
    proven: Proven
    left: Probes | None
    """Those that simulations must test, if there are any."""
    blockers: list[str]


def examine_overwrites(
    campaign: Campaign, prover: Prover | None, steps: int, cycles: range, order: int
) -> Overwrites:
    """Finds those in these cycles, and tries proofs on them. A cycle has so many `steps`."""
    proven, every, left = Proven(), None, None
    if prover:
        every = _as_probes(prover.unrolling.overwrites, steps, cycles)
        proven = prover.given(every)
        [left] = proven.unions
        is_in_reset = (step_of(left.sets.members) < 0).any()  # which no simulation records
        if is_in_reset or prover.cycles != cycles:
            every = left = None
    # One block of traces misses a rare address. A program's coverage rules that out.
    if every is None and (not prover or isinstance(campaign.interface, Programmed)):
        every = left = _simulated(campaign, steps, cycles)
    is_blocked = every is None or (every.sets.total > 0 and order > 1)
    return Overwrites(
        proven, left if left and left.sets.total else None, [_NOT_RULED_OUT] * is_blocked
    )


def _as_probes(overwrites: Indices, steps: int, cycles: range) -> Probes:
    """From rows of (net, step, later step), those in these cycles."""
    nets, *both = overwrites.T
    probes, signals = signal(nets, both[1] // steps), signal(nets, both).T
    return Probes(Sets.of(signals), probes[:, None]).take(np.isin(step_of(probes), cycles))


def _simulated(campaign: Campaign, steps: int, cycles: range) -> Probes | None:
    """Those in which both values vary. None if the traces of a block write to different cells."""
    netlist, labels = campaign.netlist, np.arange(LANES, dtype=np.uint8) % 2
    stimulus = campaign.stimulus(range(LANES), campaign.batch(range(LANES), labels))
    (circuit, harness), storage = start_settled(netlist, stimulus), netlist.storage
    # As with expressions, 0 and 1 are constants. Any other value has a number of its own.
    pins = np.empty((cycles.stop, len(storage.pins)), np.int32)
    for cycle in range(cycles.stop):
        driver.step(circuit, harness, cycle)
        ones = np.bitwise_count(circuit.values[storage.pins]).sum(axis=1)
        pins[cycle] = np.where(ones % LANES, 2 + cycle, ones // LANES)
    for _, address_bits, _, first_pin, _ in storage.memories:
        writes = pins[pins[:, first_pin] > 0, first_pin : first_pin + 1 + address_bits]
        if (writes > 1).any():
            return None
    return _as_probes(overwrites_in(storage, pins, range(steps - 1, FOREVER, steps)), steps, cycles)
