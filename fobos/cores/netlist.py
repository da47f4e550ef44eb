"""A synthesized design as arrays, in an order in which it can be evaluated."""

import graphlib
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.errors import CoreError

Nets = NDArray[np.int32]

ZERO, ONE = 0, 1  # the constant nets
AND, OR, XOR, XNOR, MUX = range(5)
# A NOT is an XNOR with zero, as an input that a cell lacks is tied to zero.
_KINDS = {"$_AND_": AND, "$_OR_": OR, "$_XOR_": XOR, "$_XNOR_": XNOR, "$_NOT_": XNOR, "$_MUX_": MUX}
_FLIP_FLOP = "$_DFF_P_"
_CLOCK = "clk"


@dataclass(frozen=True, eq=False)
class Netlist:
    """Nets are numbered: the two constants, the inputs, the flip-flops, then one for each gate."""

    inputs: dict[str, Nets]
    """By port name in lower case, least significant bit first. The clock is not among them."""
    outputs: dict[str, Nets]
    flip_flops: Nets
    """The net that each flip-flop samples."""
    initial: NDArray[np.bool_]
    """Each flip-flop's power-up value: zero, unless the source gives one."""
    gates: Nets
    """Rows of (kind, a, b, select); a MUX gives b while select is 1."""

    @property
    def first_flip_flop(self) -> int:
        return 2 + sum(len(nets) for nets in self.inputs.values())

    @property
    def first_gate(self) -> int:
        return self.first_flip_flop + len(self.flip_flops)

    @property
    def net_count(self) -> int:
        return self.first_gate + len(self.gates)

    def digest(self) -> str:
        ports = [*self.inputs.values(), *self.outputs.values()]
        arrays: list[NDArray[Any]] = [*ports, self.flip_flops, self.initial, self.gates]
        return hashlib.sha256(b"".join(part.astype("<i4").tobytes() for part in arrays)).hexdigest()


def read_netlist(module: dict[str, Any]) -> Netlist:
    """From one flattened module in Yosys's JSON form."""
    ports = {name.lower(): port for name, port in module["ports"].items()}
    inputs = {name: port["bits"] for name, port in ports.items() if port["direction"] == "input"}
    outputs = {name: port["bits"] for name, port in ports.items() if name not in inputs}
    if _CLOCK not in inputs:
        raise CoreError(f"the top module has no input named {_CLOCK}")
    clock = inputs.pop(_CLOCK)

    flip_flops, gates = _sort_cells(module, clock)
    order = _evaluation_order(module, gates)
    driven = [bit for bits in inputs.values() for bit in bits]
    driven += [pins["Q"][0] for pins in flip_flops] + order
    number = {"0": ZERO, "1": ONE} | {bit: index + 2 for index, bit in enumerate(driven)}

    def nets(bits: Iterable[Any]) -> Nets:
        try:
            return np.array([number[bit] for bit in bits], np.int32)
        except KeyError as error:
            raise CoreError(
                f"{_name(module, error.args[0])} feeds logic, which the simulator does not support"
            ) from None

    powered_up = {
        bit
        for wire in module["netnames"].values()
        for bit, value in zip(wire["bits"], wire["attributes"].get("init", "")[::-1], strict=False)
        if value == "1"
    }
    gate_inputs = nets(bit for output in order for bit in gates[output][1]).reshape(-1, 3)
    return Netlist(
        inputs={name: nets(bits) for name, bits in inputs.items()},
        outputs={name: nets(bits) for name, bits in outputs.items()},
        flip_flops=nets(pins["D"][0] for pins in flip_flops),
        initial=np.array([pins["Q"][0] in powered_up for pins in flip_flops], np.bool_),
        gates=np.column_stack([np.array([gates[bit][0] for bit in order], np.int32), gate_inputs]),
    )


_Gates = dict[int, tuple[int, list[Any]]]  # output bit -> (kind, input bits)


def _sort_cells(module: dict[str, Any], clock: list[int]) -> tuple[list[dict[str, Any]], _Gates]:
    flip_flops = []
    gates: _Gates = {}
    driven = {
        bit
        for port in module["ports"].values()
        if port["direction"] == "input"
        for bit in port["bits"]
    }
    for cell in module["cells"].values():
        kind, pins = cell["type"], cell["connections"]
        if kind not in _KINDS and (kind != _FLIP_FLOP or pins["C"] != clock):
            what = _name(module, pins["Q"][0]) if "Q" in pins else "a cell"
            raise CoreError(
                f"{what} is a {kind}; the simulator takes gates, and flip-flops on the rising "
                f"edge of {_CLOCK} with a synchronous reset or none"
            )
        (output,) = pins["Q" if kind == _FLIP_FLOP else "Y"]
        if output in driven or isinstance(output, str):
            raise CoreError(f"{_name(module, output)} has more than one driver")
        driven.add(output)
        if kind == _FLIP_FLOP:
            flip_flops.append(pins)
        else:
            gates[output] = _KINDS[kind], [pins.get(pin, ["0"])[0] for pin in "ABS"]
    return flip_flops, gates


def _evaluation_order(module: dict[str, Any], gates: _Gates) -> list[int]:
    """By level, and within a level by kind, which keeps the simulator's branches predictable."""
    graph = graphlib.TopologicalSorter(
        {output: [bit for bit in inputs if bit in gates] for output, (_, inputs) in gates.items()}
    )
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        names = sorted({_name(module, bit) for bit in error.args[1]}, key=len)
        raise CoreError(f"a combinational loop runs through {', '.join(names[:3])}") from None
    order: list[int] = []
    while level := graph.get_ready():
        order += sorted(level, key=lambda output: (gates[output][0], output))
        graph.done(*level)
    return order


def _name(module: dict[str, Any], bit: Any) -> str:
    wires = [
        (wire["hide_name"], len(name), name)
        for name, wire in module["netnames"].items()
        if bit in wire["bits"]
    ]
    return str(min(wires)[2]) if wires else f"net {bit}"
