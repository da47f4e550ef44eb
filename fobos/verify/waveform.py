"""One trial as a VCD file: every named wire, settled, once a cycle."""

from typing import TextIO

import numpy as np
import vcd

from fobos.sim import handshake
from fobos.sim.simulator import Simulator
from fobos.verify.scripts import Trial

_HALF_PERIOD_NS = 5  # so cycle n starts at 10 n ns
_AFTER_LAST_WORD_CYCLES = 50


def write_vcd(file: TextIO, simulator: Simulator, trial: Trial) -> None:
    moved_at = simulator.attempt(trial.stimulus).moved_at
    cycles = max(int(moved.max(initial=0)) for moved in moved_at.values()) + _AFTER_LAST_WORD_CYCLES
    circuit, harness = simulator.prepare(trial.stimulus)
    word, bit = divmod(trial.stimulus.first_lane, 64)
    wires = {name: nets for name, nets in simulator.netlist.wires.items() if name.lower() != "clk"}

    with vcd.VCDWriter(file, timescale="1 ns") as writer:
        top = simulator.core.top
        clock = writer.register_var(top, "clk", "wire", size=1)
        variables = []
        for name, nets in wires.items():
            *scope, leaf = "_".join(name.split()).split(".")
            variables.append(
                (writer.register_var([top, *scope], leaf, "wire", size=len(nets)), nets)
            )
        handshake.reset(circuit, harness)
        for cycle in range(cycles):
            handshake.step(circuit, harness, cycle)
            values = (circuit.values[:, word] >> np.uint64(bit) & np.uint64(1)).astype(np.uint8)
            time = 2 * cycle * _HALF_PERIOD_NS
            writer.change(clock, time, 1)
            for variable, nets in variables:
                packed = np.packbits(values[nets], bitorder="little")
                writer.change(variable, time, int.from_bytes(packed.tobytes(), "little"))
            writer.change(clock, time + _HALF_PERIOD_NS, 0)
