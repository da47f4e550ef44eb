"""What each net does in each cycle, summed over the traces of each class."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import NDArray

from fobos.jit import kernel
from fobos.sim.circuit import Circuit, net_toggles
from fobos.sim.handshake import Harness, step
from fobos.sim.lanes import Planes, every_lane, load
from fobos.sim.subroutines import subroutine

Sums = NDArray[np.uint32]

SETTLED_SUMS = 4  # the value in the fixed class and in both, then its change in the same way
TOGGLE_SUMS = 3  # the toggles in the fixed class and in both, then their squares in both
MAX_TRACES = 2**32 // 15**2  # the squares of one delay assignment fit into 32 bits

# Adding up a vector's words is slow, so several sums share a word, in fields of these sizes.
_SETTLED_BITS, _TOGGLE_BITS = 16, 20


@extending.intrinsic  # type: ignore[untyped-decorator]
def _add_ones(_: Any, sums: Any, lanes: Any, shift: Any) -> Any:
    """Adds the ones in each word of `lanes`, shifted left, to that word of `sums`."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[1].type
        ones = _call(builder, "ctpop", vector, arguments[1])
        shifts = ir.Constant(vector, None)
        for word in range(vector.count):
            shifts = builder.insert_element(shifts, arguments[2], ir.IntType(32)(word))
        return builder.add(arguments[0], builder.shl(ones, shifts))

    return sums(sums, lanes, types.int64), codegen


@extending.intrinsic  # type: ignore[untyped-decorator]
def _total(_: Any, sums: Any) -> Any:
    return types.int64(sums), lambda _, builder, __, arguments: _call(
        builder, "vector.reduce.add", ir.IntType(64), arguments[0]
    )


def _call(builder: Any, name: str, result: Any, vector: Any) -> Any:
    function = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(result, [vector.type]),
        f"llvm.{name}.v{vector.type.count}i64",
    )
    return builder.call(function, [vector])


@kernel
def tally_cycle(circuit: Circuit, classes: Planes, settled: Sums, toggles: Sums) -> None:
    """Adds the last cycle of a watched circuit to a row for each net.

    `classes` has two planes: the lanes of the fixed class, and those of either class.
    """
    fixed, used, none = load(classes, 0), load(classes, 1), every_lane(False)
    for net in range(len(settled)):
        value = load(circuit.values, net)
        sums = _add_ones(_add_ones(none, value & fixed, 0), value & used, _SETTLED_BITS)
        if circuit.first_event[net] or len(circuit.counters):
            bits = net_toggles(circuit, net)
            sums = _add_ones(sums, bits[0] & fixed, 2 * _SETTLED_BITS)
            sums = _add_ones(sums, bits[0] & used, 3 * _SETTLED_BITS)
            counts = _toggle_sums(bits, fixed, used)
            for field in range(TOGGLE_SUMS):
                toggles[net, field] += counts >> field * _TOGGLE_BITS & (1 << _TOGGLE_BITS) - 1
        total = _total(sums)
        for field in range(SETTLED_SUMS):
            settled[net, field] += total >> field * _SETTLED_BITS & (1 << _SETTLED_BITS) - 1


@subroutine
def _toggle_sums(bits: Any, fixed: Any, used: Any) -> Any:
    sums = every_lane(False)
    for high in range(len(bits)):
        lanes = bits[high] & used
        sums = _add_ones(sums, lanes & fixed, high)
        sums = _add_ones(sums, lanes, _TOGGLE_BITS + high)
        sums = _add_ones(sums, lanes, 2 * _TOGGLE_BITS + 2 * high)
        for low in range(high):
            sums = _add_ones(sums, lanes & bits[low], 2 * _TOGGLE_BITS + high + low + 1)
    return _total(sums)


@kernel
def tally_cycles(
    circuit: Circuit, harness: Harness, first: int, classes: Planes, settled: Sums, toggles: Sums
) -> None:
    """Runs from cycle `first`, for as many cycles as the sums have."""
    for index in range(len(settled)):
        step(circuit, harness, first + index)
        tally_cycle(circuit, classes, settled[index], toggles[index])
