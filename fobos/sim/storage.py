"""What a clock edge does to flip-flops and memories, for 512 traces at once."""

from typing import Any

import numpy as np

from fobos.hdl.netlist import Storage
from fobos.sim.lanes import WORDS, Planes, any_lane, every_lane, load, store, subroutine


@subroutine
def sample_all(storage: Storage, values: Planes, driven: Planes) -> None:
    """The rising edge of a plain design."""
    for index, net in enumerate(storage.data):
        store(driven, storage.first_net + index, load(values, net))


@subroutine
def clock_wins_race(storage: Storage, index: int) -> bool:
    """Whether that flip-flop samples its data as it was before the change that clocks it.

    Where one change reaches both its clock and its data through gates, as with `enable_q & clk`,
    a design that works has the clock arrive first.
    """
    first_gate = storage.first_net + len(storage.data)
    return bool(min(storage.controls[index, 0], storage.data[index]) >= first_gate)


@subroutine
def sample_triggered(storage: Storage, values: Planes, driven: Planes, clocks: Planes) -> bool:
    """For flip-flops whose own clock has risen since `clocks`, and those that load.

    Returns whether any changes.
    """
    changes = every_lane(False)
    for index, (clock, inverted, load_net, load_inverted, value) in enumerate(storage.controls):
        level = load(values, clock) ^ every_lane(inverted != 0)
        rose = level & ~load(clocks, index)
        store(clocks, index, level)
        old = load(values, storage.first_net + index)
        data, earlier = load(values, storage.data[index]), len(storage.controls) + index
        sampled = load(clocks, earlier) if clock_wins_race(storage, index) else data
        store(clocks, earlier, data)
        new = old ^ (old ^ sampled) & rose
        loading = load(values, load_net) ^ every_lane(load_inverted != 0)
        new = new ^ (new ^ load(values, value)) & loading
        store(driven, storage.first_net + index, new)
        changes = changes | new ^ old
    return bool(any_lane(changes))


@subroutine
def access_memories(
    storage: Storage, values: Planes, driven: Planes, cells: Planes, toggles: Planes
) -> int:
    """The rising edge. Cells that flip go into `toggles` from row 1; returns the next free row."""
    row = 1
    for width, address_bits, first_output, first_pin, first_cell in storage.memories:
        pins = storage.pins[first_pin + 1 :]
        left = every_lane(True)
        while any_lane(left):  # once, unless the traces have got out of step
            address, lanes = _one_address(
                values, pins[address_bits : 2 * address_bits], left, toggles[row:]
            )
            left = left ^ lanes
            for bit in range(width):
                old = load(driven, first_output + bit)
                word = load(cells, first_cell + address * width + bit)
                store(driven, first_output + bit, old ^ (old ^ word) & lanes)

        left = load(values, storage.pins[first_pin])
        if any_lane(left):
            toggles[row : row + width] = 0
            while any_lane(left):
                address, lanes = _one_address(
                    values, pins[:address_bits], left, toggles[row + width :]
                )
                left = left ^ lanes
                for bit in range(width):
                    cell = first_cell + address * width + bit
                    flips = (load(cells, cell) ^ load(values, pins[2 * address_bits + bit])) & lanes
                    store(cells, cell, load(cells, cell) ^ flips)
                    store(toggles, row + bit, load(toggles, row + bit) | flips)
            row += width
    return row


@subroutine
def _one_address(values: Planes, nets: Any, among: Any, scratch: Planes) -> tuple[int, Any]:
    """The address of one of those lanes, and all of them that have it."""
    store(scratch, 0, among)
    word = 0
    while word < WORDS - 1 and not scratch[0, word]:
        word += 1
    lowest = scratch[0, word] & ~(scratch[0, word] - np.uint64(1))
    address = 0
    for bit, net in enumerate(nets):
        is_one = values[net, word] & lowest != 0
        address |= is_one << bit
        among = among & (load(values, net) ^ every_lane(not is_one))
    return address, among
