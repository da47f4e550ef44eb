"""One trace of a simulation as a VCD file."""

from collections.abc import Sequence
from typing import TextIO

import numpy as np
import vcd

from fobos.dut.description import Dut
from fobos.hdl.netlist import Netlist
from fobos.sim import driver
from fobos.sim.simulator import Simulator, Stimulus, start_settled

_HALF_PERIOD_NS = 5  # so cycle n starts at 10 n ns
_AFTER_LAST_WORD_CYCLES = 50


def write_vcd(
    file: TextIO,
    core: Dut,
    netlist: Netlist,
    stimulus: Stimulus,
    probes: Sequence[tuple[int, int]] = (),
) -> None:
    """Writes the settled value of every named signal in the stimulus's first trace.

    Each of the `probes`, a net and a cycle, gets a scope with that net and a mark on that cycle.
    """
    response = Simulator(core.name, netlist, "settled").run(stimulus)
    moves = [int(moved.max(initial=0)) for moved in response.moved_at.values()]
    cycles = max([int(response.busy_cycles[0]) - 1, *moves]) + _AFTER_LAST_WORD_CYCLES
    circuit, harness = start_settled(netlist, stimulus)
    word, bit = divmod(stimulus.first_lane, 64)
    clock_name = core.clock_port or "cycle"
    wires = {key: nets for key, nets in netlist.wires.items() if key.lower() != clock_name.lower()}

    with vcd.VCDWriter(file, timescale="1 ns") as writer:
        top = core.top
        clock = writer.register_var(top, clock_name, "wire", size=1)
        variables = []
        for name, nets in wires.items():
            *scope, leaf = "_".join(name.split()).split(".")
            variables.append(
                (writer.register_var([top, *scope], leaf, "wire", size=len(nets)), nets)
            )
        marks = []
        for number, (net, cycle) in enumerate(probes, start=1):
            variables.append(
                (writer.register_var(f"probe{number}", "net", "wire", 1), np.array([net]))
            )
            marks.append((writer.register_var(f"probe{number}", "probed", "wire", 1), cycle))
        for cycle in range(cycles):
            driver.step(circuit, harness, cycle)
            values = (circuit.values[:, word] >> np.uint64(bit) & np.uint64(1)).astype(np.uint8)
            time = 2 * cycle * _HALF_PERIOD_NS
            writer.change(clock, time, 1)
            for variable, nets in variables:
                packed = np.packbits(values[nets], bitorder="little")
                writer.change(variable, time, int.from_bytes(packed.tobytes(), "little"))
            for mark, marked in marks:
                writer.change(mark, time, int(cycle == marked))
            writer.change(clock, time + _HALF_PERIOD_NS, 0)
