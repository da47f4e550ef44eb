"""The t-test's inner loop: sums of (x - pivot)^p over the traces of one class."""

from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from fobos.analysis.arrays import Floats
from fobos.analysis.clipping import COUNT_TYPE, Tally, emit_count
from fobos.analysis.layout import aligned_rows
from fobos.analysis.short_sums import short_sums
from fobos.analysis.sweeps import Sweep, compiled_once

_WIDTH = 8  # samples in one vector


def power_sums(
    traces: NDArray[Any], rows: NDArray[np.intp], scale: Floats, highest: int, tally: Tally | None
) -> Floats:
    """Row p - 1 is the sum of ((x - pivot) * scale)^p; the pivot is the first of `rows`.

    `scale` applies to float64 alone: no other type can overflow. A `tally` is kept in the
    same pass, which spares reading the traces again.
    """
    if highest == 2 and traces.itemsize <= 2:
        return short_sums(traces, rows, tally).astype(np.float64)
    sums = aligned_rows(highest, traces.shape[1], np.float64)
    limits, counts = (tally[:2], tally[2:]) if tally else ((), ())
    sweep = _summing(traces.dtype, highest, bool(tally))
    sweep(traces, rows, traces[rows[0]], scale, *limits, *sums, *counts)
    return sums


def largest_magnitudes(traces: Floats, rows: NDArray[np.intp]) -> Floats:
    """NaN is passed over."""
    largest = np.zeros(traces.shape[1])
    _comparing()(traces, rows, largest)
    return largest


@compiled_once
def _summing(kind: np.dtype[Any], highest: int, counting: bool) -> Sweep:
    def step(builder: Any, value: Any, givens: list[Any], totals: list[Any]) -> list[Any]:
        d1 = _difference(builder, kind, value, *givens[:2])
        d2 = builder.fmul(d1, d1)
        d3 = builder.fmul(d2, d1)
        factors = [(d1, d1), (d2, d1), (d2, d2), (d3, d2), (d3, d3)][: highest - 1]
        terms = [d1, *(builder.fmul(*pair, flags=["contract"]) for pair in factors)]
        pairs = zip(totals[:highest], terms, strict=True)
        sums = [builder.fadd(*pair, flags=["contract"]) for pair in pairs]
        return sums + [
            emit_count(builder, kind, value, givens[2:], one) for one in totals[highest:]
        ]

    width = 2 * _WIDTH if highest <= 2 else _WIDTH  # more sums would not fit AVX2's registers
    limits, counts = ([kind, kind], [COUNT_TYPE]) if counting else ([], [])
    return Sweep(step, kind, [kind, np.float64, *limits], [*[np.float64] * highest, *counts], width)


def _difference(builder: Any, kind: np.dtype[Any], value: Any, pivot: Any, scale: Any) -> Any:
    """value - pivot as doubles, with nothing lost to overflow or to a large common offset."""
    doubles, signed = scale.type, kind.kind == "i"
    if kind == np.float64:
        return builder.fsub(builder.fmul(value, scale), builder.fmul(pivot, scale))
    if kind == np.float32:
        return builder.fsub(builder.fpext(value, doubles), builder.fpext(pivot, doubles))
    if kind.itemsize <= 2:  # the integer units have time to spare
        widen = builder.sext if signed else builder.zext
        wider = ir.VectorType(ir.IntType(32), doubles.count)
        return builder.sitofp(builder.sub(widen(value, wider), widen(pivot, wider)), doubles)
    if kind.itemsize == 4:
        convert = builder.sitofp if signed else builder.uitofp
        return builder.fsub(convert(value, doubles), convert(pivot, doubles))
    below = (builder.icmp_signed if signed else builder.icmp_unsigned)("<", value, pivot)
    distance = builder.select(below, builder.sub(pivot, value), builder.sub(value, pivot))
    magnitude = builder.uitofp(distance, doubles)
    return builder.select(below, builder.fneg(magnitude), magnitude)


@compiled_once
def _comparing() -> Sweep:
    def step(builder: Any, value: Any, _: list[Any], totals: list[Any]) -> list[Any]:
        (largest,) = totals
        for candidate in value, builder.fneg(value):
            above = builder.fcmp_ordered(">", candidate, largest)
            largest = builder.select(above, candidate, largest)
        return [largest]

    return Sweep(step, np.float64, [], [np.float64], _WIDTH)
