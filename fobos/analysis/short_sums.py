"""Order 1 on samples of 8 or 16 bits: sums in integers, which keep up with the memory."""

from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from fobos.analysis.clipping import COUNT_TYPE, Tally, emit_count
from fobos.analysis.layout import aligned_rows
from fobos.analysis.sweeps import Sweep, compiled_once

_ROWS = 1 << 15  # so many values of 16 bits add up within int32
# So many values of this many bits add up within uint32. With 16, LLVM 20 aborts the process.
_LOW_BITS = 17
_WIDTH = 16


def short_sums(traces: NDArray[Any], rows: NDArray[np.intp], tally: Tally | None) -> NDArray[Any]:
    """The exact sums of x - pivot and of its square; the pivot is the first of `rows`."""
    limits, counts = (tally[:2], tally[2:]) if tally else ((), ())
    values, squares = np.zeros((2, traces.shape[1]), np.int64)
    for top in range(0, len(rows), _ROWS):
        plain, wrapped, upper = aligned_rows(3, traces.shape[1], np.int32)
        sweep = _summing(traces.dtype, bool(tally))
        sweep(traces, rows[top : top + _ROWS], *limits, plain, wrapped, upper, *counts)
        values += plain
        lower = (wrapped - (upper << _LOW_BITS)).view(np.uint32)
        squares += (upper.astype(np.int64) << _LOW_BITS) + lower
    pivot = traces[rows[0]].astype(np.int64)
    differences = values - len(rows) * pivot
    return np.array([differences, squares - pivot * (values + differences)])


@compiled_once
def _summing(kind: np.dtype[Any], counting: bool) -> Sweep:
    """Squares are summed modulo 2^32, and their upper bits apart. Together they give the sum."""

    def step(builder: Any, value: Any, limits: list[Any], totals: list[Any]) -> list[Any]:
        wide = ir.VectorType(ir.IntType(32), value.type.count)
        x = (builder.sext if kind.kind == "i" else builder.zext)(value, wide)
        square = builder.mul(x, x)
        terms = x, square, builder.lshr(square, wide([_LOW_BITS] * wide.count))
        sums = [builder.add(*pair) for pair in zip(totals[:3], terms, strict=True)]
        return sums + [emit_count(builder, kind, value, limits, one) for one in totals[3:]]

    limits, counts = ([kind, kind], [COUNT_TYPE]) if counting else ([], [])
    return Sweep(step, kind, [*limits], [*[np.int32] * 3, *counts], _WIDTH)
