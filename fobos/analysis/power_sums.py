"""The t-test's inner loop: sums of (x - pivot)^p over the traces of one class."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numpy.typing import NDArray

from fobos.jit import kernel

_FOLD = 8  # rows summed in registers before the running sums are touched
_WIDTH = 8  # samples in one vector

Floats = NDArray[np.float64]


@kernel
def power_sums(
    traces: NDArray[Any], rows: NDArray[np.intp], scale: Floats, powers: tuple[int, ...]
) -> Floats:
    """Row p - 1 is the sum of ((x - pivot) * scale)^p; the pivot is the first of `rows`.

    `traces` is C-contiguous. `scale` applies to float64 alone: no other type can overflow.
    `powers` counts by its length, which is known when compiling.
    """
    samples = traces.shape[1]
    sums = np.zeros((len(powers), samples))
    # The pivot adds nothing, so it fills up the last fold.
    padded = np.full(len(rows) + _FOLD, rows[0])
    padded[: len(rows)] = rows
    whole = samples - samples % _WIDTH
    for first in range(0, len(rows), _FOLD):
        for sample in range(0, whole, _WIDTH):
            _fold_vector(traces, padded, first, sample, scale, sums, powers)
        for sample in range(whole, samples):
            _fold_scalar(traces, padded, first, sample, scale, sums, powers)
    return sums


@kernel
def largest_magnitudes(traces: Floats, rows: NDArray[np.intp]) -> Floats:
    largest = np.zeros(traces.shape[1])
    for row in rows:
        for sample in range(traces.shape[1]):
            largest[sample] = max(largest[sample], abs(traces[row, sample]))
    return largest


def _fold(width: int) -> Any:
    """Adds _FOLD rows to the sums of `width` samples.

    Written as LLVM vectors because numba's own loops stop at half of an AVX-512 register.
    """

    def typer(
        _: Any, traces: Any, rows: Any, first: Any, sample: Any, scale: Any, sums: Any, powers: Any
    ) -> tuple[Any, Callable[..., Any]]:
        signature = types.void(traces, rows, types.intp, types.intp, scale, sums, powers)
        return signature, lambda *arguments: _emit_fold(width, *arguments)

    return extending.intrinsic(typer)


def _emit_fold(width: int, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    traces, rows, scale, sums = (
        context.make_array(signature.args[index])(context, builder, arguments[index])
        for index in (0, 1, 4, 5)
    )
    first, sample = arguments[2:4]
    kind, power_count = signature.args[0].dtype, len(signature.args[6])
    samples = builder.extract_value(traces.shape, 1)
    doubles = ir.VectorType(ir.DoubleType(), width)

    def address(array: Any, row: Any, vector: Any) -> Any:
        offset = builder.add(builder.mul(row, samples), sample)
        return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

    def read(array: Any, row: Any, vector: Any) -> Any:
        return builder.load(address(array, row, vector), align=1, typ=vector)

    def read_trace(index: Any) -> Any:
        row = builder.load(builder.gep(rows.data, [index]))
        return read(traces, row, ir.VectorType(context.get_data_type(kind), width))

    pivot, factor = read_trace(first.type(0)), read(scale, first.type(0), doubles)
    totals = [read(sums, first.type(power), doubles) for power in range(power_count)]
    for step in range(_FOLD):
        value = read_trace(builder.add(first, first.type(step)))
        d1 = _emit_difference(builder, kind, value, pivot, factor)
        d2 = builder.fmul(d1, d1)
        d3 = builder.fmul(d2, d1)
        totals[0] = builder.fadd(totals[0], d1)
        factors = [(d1, d1), (d2, d1), (d2, d2), (d3, d2), (d3, d3)][: power_count - 1]
        for power, pair in enumerate(factors, start=1):
            product = builder.fmul(*pair, flags=["contract"])
            totals[power] = builder.fadd(totals[power], product, flags=["contract"])
    for power, total in enumerate(totals):
        builder.store(total, address(sums, first.type(power), doubles), align=1)
    return context.get_dummy_value()


def _emit_difference(builder: Any, kind: Any, value: Any, pivot: Any, scale: Any) -> Any:
    """value - pivot as doubles, with nothing lost to overflow or to a large common offset."""
    doubles = scale.type
    if kind == types.float64:
        return builder.fsub(builder.fmul(value, scale), builder.fmul(pivot, scale))
    if kind == types.float32:
        return builder.fsub(builder.fpext(value, doubles), builder.fpext(pivot, doubles))
    if kind.bitwidth < 64:
        convert = builder.sitofp if kind.signed else builder.uitofp
        return builder.fsub(convert(value, doubles), convert(pivot, doubles))
    below = (builder.icmp_signed if kind.signed else builder.icmp_unsigned)("<", value, pivot)
    distance = builder.select(below, builder.sub(pivot, value), builder.sub(value, pivot))
    magnitude = builder.uitofp(distance, doubles)
    return builder.select(below, builder.fneg(magnitude), magnitude)


_fold_vector = _fold(_WIDTH)
_fold_scalar = _fold(1)
