"""Boolean expressions as a graph of ANDs and XORs, and a clock cycle on such expressions.

A *literal* is twice a node's number, plus 1 if it is inverted; 0 and 1 are the constants. A node
comes after its operands, and no two nodes are alike.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fobos.hdl import netlist
from fobos.hdl.netlist import Nets, Storage
from fobos.sim.circuit import MAX_PASSES
from fobos.sim.lanes import subroutine
from fobos.sim.storage import clock_wins_race
from fobos.util.jit import kernel

Literals = NDArray[np.int32]
UNKNOWN = -1
"""In the place of a literal."""

CONSTANT, MASK, PUBLIC, SECRET, DERIVED, AND, XOR = range(7)
"""The kinds of node. DERIVED is an input that is some function of the secrets, such as a tag."""

NODE = np.dtype(
    [
        ("left", np.int32),
        ("right", np.int32),
        ("newest", np.int32),  # the last of the masks that it depends on, or 0
        ("kind", np.int8),
        ("tainted", np.bool_),  # whether it depends on a secret
    ],
    align=True,
)


class Graph(NamedTuple):
    nodes: NDArray[Any]
    table: NDArray[np.int32]
    """The gates' nodes, hashed by their operands."""
    size: NDArray[np.int64]
    """One entry: the nodes in use. Once that is all of them, new literals are meaningless."""

    @classmethod
    def with_room_for(cls, nodes: int) -> "Graph":
        slots = 1 << (2 * nodes - 1).bit_length()
        return cls(np.zeros(nodes, NODE), np.zeros(slots, np.int32), np.ones(1, np.int64))

    @property
    def is_full(self) -> bool:
        return bool(self.size[0] == len(self.nodes))

    def variables(self, kind: int, count: int) -> Literals:
        """The literals of so many new variables."""
        new = np.minimum(self.size[0] + np.arange(count), len(self.nodes) - 1).astype(np.int32)
        self.size[0] = min(self.size[0] + count, len(self.nodes))
        self.nodes["kind"][new], self.nodes["tainted"][new] = kind, kind in (SECRET, DERIVED)
        self.nodes["newest"][new] = new * (kind == MASK)
        return np.asarray(2 * new)


class SymbolicCircuit(NamedTuple):
    """As fobos.sim.circuit.Circuit, with a literal in the place of each plane."""

    gates: Nets
    storage: Storage
    values: Literals
    driven: Literals
    clocks: Literals
    cells: Literals
    loaded: Literals
    """For each flip-flop, the enable and the value of its last asynchronous load."""
    halfway: Literals
    """Each net before the clock last fell."""
    changed: NDArray[np.bool_]


@subroutine
def _node(graph: Graph, kind: int, left: int, right: int) -> int:
    nodes, table = graph.nodes, graph.table
    slot = ((left * 0x9E3779B1 + right) * 0x5851F42D4C957F2D >> 32) + kind & len(table) - 1
    while table[slot]:
        node = nodes[table[slot]]
        if node.left == left and node.right == right and node.kind == kind:
            return 2 * int(table[slot])
        slot = slot + 1 & len(table) - 1
    new = int(graph.size[0])
    if new == len(nodes):
        return 0
    node, first, second = nodes[new], nodes[left >> 1], nodes[right >> 1]
    node.left, node.right, node.kind = left, right, kind
    node.newest, node.tainted = max(first.newest, second.newest), first.tainted | second.tainted
    table[slot], graph.size[0] = new, new + 1
    return 2 * new


@subroutine
def _xor(graph: Graph, a: int, b: int) -> int:
    low, high = min(a, b), max(a, b)
    if low < 2 or low ^ high < 2:
        return low ^ high
    return _node(graph, XOR, low & ~1, high & ~1) ^ (low ^ high) & 1


@subroutine
def _and(graph: Graph, a: int, b: int) -> int:
    low, high = min(a, b), max(a, b)
    if low < 2:
        return high * low
    if low ^ high < 2:
        return low * (low == high)
    # Cell libraries spell an XOR as ~(x & y) & ~(~x & ~y), which would hide a mask.
    first, second = graph.nodes[low >> 1], graph.nodes[high >> 1]
    both_nand = low & high & 1 and first.kind == AND and second.kind == AND
    if both_nand and first.left ^ second.left == 1 and first.right ^ second.right == 1:
        return _xor(graph, first.left, first.right)
    return _node(graph, AND, low, high)


@subroutine
def _gate(graph: Graph, kind: int, a: int, b: int, select: int) -> int:
    if kind == netlist.MUX:
        if select < 2:
            return b if select else a
        return _xor(graph, a, _and(graph, select, _xor(graph, a, b)))
    if kind in (netlist.AND, netlist.OR):
        inverted = int(kind == netlist.OR)
        return _and(graph, a ^ inverted, b ^ inverted) ^ inverted
    return _xor(graph, a, b) ^ int(kind == netlist.XNOR)


@kernel
def gate(graph: Graph, kind: int, a: int, b: int, select: int) -> int:
    """The literal of one of a netlist's kinds of gate."""
    return _gate(graph, kind, a, b, select)


@kernel
def settle(graph: Graph, circuit: SymbolicCircuit, first_source: int, last_source: int) -> None:
    """Applies that part of `driven`, and evaluates the gates whose inputs change."""
    gates, values, driven, changed = circuit.gates, circuit.values, circuit.driven, circuit.changed
    changed[: len(driven)] = False
    for net in range(first_source, last_source):
        changed[net], values[net] = values[net] != driven[net], driven[net]
    for index in range(len(gates)):
        net, a, b, select = len(driven) + index, gates[index, 1], gates[index, 2], gates[index, 3]
        changed[net] = False
        if changed[a] or changed[b] or changed[select] or values[net] == UNKNOWN:
            new = _gate(graph, gates[index, 0], values[a], values[b], values[select])
            changed[net], values[net] = new != values[net], new


@kernel
def clock(graph: Graph, circuit: SymbolicCircuit) -> bool:
    """As fobos.sim.circuit.clock. Returns whether the cycle could be expressed."""
    storage, values, driven = circuit.storage, circuit.values, circuit.driven
    if not _access_memories(circuit):
        return False
    if storage.clock < 0:
        for index, net in enumerate(storage.data):
            driven[storage.first_net + index] = values[net]
        settle(graph, circuit, 0, len(driven))
        return bool(graph.size[0] < len(graph.nodes))
    for level in 1, 0:
        driven[storage.clock] = level
        settle(graph, circuit, storage.clock, storage.clock + 1)
        passes = 0
        while _sample_triggered(graph, circuit) or (level and not passes):
            settle(graph, circuit, 0, len(driven))
            passes += 1
            if passes == MAX_PASSES:
                return False
        for net in range(len(values) * level):
            circuit.halfway[net] = values[net]
    return bool(graph.size[0] < len(graph.nodes))


@subroutine
def _sample_triggered(graph: Graph, circuit: SymbolicCircuit) -> bool:
    storage, values, loaded, changes = circuit.storage, circuit.values, circuit.loaded, False
    for index, (clock, inverted, load, load_inverted, value) in enumerate(storage.controls):
        level, net = values[clock] ^ inverted, storage.first_net + index
        rose = _and(graph, level, circuit.clocks[index] ^ 1)
        circuit.clocks[index] = level
        data, earlier = values[storage.data[index]], len(storage.controls) + index
        sampled = circuit.clocks[earlier] if clock_wins_race(storage, index) else data
        circuit.clocks[earlier] = data
        new = _gate(graph, netlist.MUX, values[net], sampled, rose)
        loading = values[load] ^ load_inverted
        # To repeat a load changes no value, but it would give a new expression in every pass.
        if rose or loaded[index, 0] != loading or loaded[index, 1] != values[value]:
            new = _gate(graph, netlist.MUX, new, values[value], loading)
            loaded[index, 0], loaded[index, 1] = loading, values[value]
        circuit.driven[net] = new
        changes |= new != values[net]
    return changes


@subroutine
def _access_memories(circuit: SymbolicCircuit) -> bool:
    """Returns False if an address or a write enable is no constant."""
    values, cells = circuit.values, circuit.cells
    for width, address_bits, first_output, first_pin, first_cell in circuit.storage.memories:
        pins = circuit.storage.pins[first_pin + 1 :]
        writes = values[circuit.storage.pins[first_pin]]
        written = read = 0
        if writes > 1:
            return False
        for bit in range(address_bits):
            write_bit, read_bit = values[pins[bit]] * writes, values[pins[address_bits + bit]]
            if max(write_bit, read_bit) > 1:
                return False
            written, read = written | write_bit << bit, read | read_bit << bit
        for bit in range(width):
            circuit.driven[first_output + bit] = cells[first_cell + read * width + bit]
            if writes:
                cells[first_cell + written * width + bit] = values[pins[2 * address_bits + bit]]
    return True


@kernel
def reach(nodes: NDArray[Any], roots: Literals, is_end: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The nodes marked in `is_end` that those literals depend on, other than through such nodes."""
    seen = np.zeros(roots.max() // 2 + 1, np.bool_)
    for literal in roots:
        seen[literal >> 1] = True
    for index in range(len(seen) - 1, -1, -1):
        if seen[index] and not is_end[index]:
            seen[nodes[index].left >> 1] = seen[nodes[index].right >> 1] = True
            seen[index] = False
    return np.flatnonzero(seen)
