"""Steps on WIDTH samples at once, as LLVM vectors: numba would keep a running sum in memory."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from fobos.analysis.layout import CACHE_LINE

WIDTH = 64
_INT, _SHORT = ir.IntType(32), ir.IntType(16)
_intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic


class _Array:
    """A contiguous array, in which an offset counts values from its start."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any) -> None:
        self._builder, self._data = builder, context.make_array(kind)(context, builder, array).data

    def address(self, offset: Any, kind: Any) -> Any:
        return self._builder.bitcast(self._builder.gep(self._data, [offset]), kind.as_pointer())

    def read(self, offset: Any, kind: Any) -> Any:
        return self._builder.load(self.address(offset, kind), align=1, typ=kind)

    def write(self, offset: Any, value: Any) -> None:
        self._builder.store(value, self.address(offset, value.type), align=1)


def _repeated(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, _INT(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, WIDTH)(None))


@_intrinsic
def copy_row(_: Any, traces: Any, source: Any, lowest: Any, tile: Any, target: Any) -> Any:
    """tile[target:] = traces[source:] - lowest, for short integers; nothing for other types."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        if tile.dtype == types.uint16:
            given = ir.VectorType(context.get_data_type(traces.dtype), WIDTH)
            row = _Array(context, builder, traces, values[0]).read(values[1], given)
            widen = builder.sext if traces.dtype.signed else builder.zext
            base = _repeated(builder, builder.trunc(values[2], _SHORT))
            row = builder.sub(widen(row, base.type), base)
            _Array(context, builder, tile, values[3]).write(values[4], row)
        return context.get_dummy_value()

    return types.void(traces, types.intp, types.intp, tile, types.intp), emit


@_intrinsic
def prefetch(_: Any, sums: Any, place: Any) -> Any:
    """A hint, which does no harm past the end of the array."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for sample in range(0, WIDTH, CACHE_LINE // 8):
            offset = builder.add(values[1], values[1].type(sample))
            line = _Array(context, builder, sums, values[0]).address(offset, ir.IntType(8))
            builder.call(hint, [line, _INT(1), _INT(3), _INT(1)])  # data to write, kept close
        return context.get_dummy_value()

    return types.void(sums, types.intp), emit


@_intrinsic
def add_rows(
    _: Any, tile: Any, order: Any, start: Any, count: Any, owed: Any, sums: Any, place: Any
) -> Any:
    """sums[place:] += the tile's rows order[start:][:count], less count * owed for integers."""
    return types.void(tile, order, types.intp, types.intp, owed, sums, types.intp), _emit_add


def _emit_add(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    tile, order, owed, sums = (
        _Array(context, builder, signature.args[index], values[index]) for index in (0, 1, 4, 5)
    )
    start, count, place = values[2], values[3], values[6]
    doubles = ir.VectorType(ir.DoubleType(), WIDTH)

    def read_row(index: Any, vector: Any) -> Any:
        row = builder.zext(order.read(builder.add(start, index), _SHORT), start.type)
        return tile.read(builder.mul(row, start.type(WIDTH)), vector)

    if signature.args[0].dtype == types.float64:
        running = cgutils.alloca_once_value(builder, doubles(None))
        with cgutils.for_range(builder, count) as loop:
            row = read_row(loop.index, doubles)
            builder.store(builder.fadd(builder.load(running), row), running)
        total = builder.load(running)
    else:
        times = _repeated(builder, builder.sitofp(count, ir.DoubleType()))
        total = builder.sitofp(_emit_short_sum(builder, count, read_row), doubles)
        total = builder.fsub(total, builder.fmul(times, owed.read(start.type(0), doubles)))
    sums.write(place, builder.fadd(sums.read(place, doubles), total))
    return context.get_dummy_value()


def _emit_short_sum(builder: Any, count: Any, read_row: Callable[[Any, Any], Any]) -> Any:
    """Sums neighbouring samples as one 32-bit number, and the upper of them apart.

    The lower's sum is the difference. That is quicker than widening each sample.
    """
    half = WIDTH // 2
    pairs = ir.VectorType(_INT, half)
    sixteen = pairs([16] * half)
    both, upper = (cgutils.alloca_once_value(builder, pairs(None)) for _ in range(2))
    with cgutils.for_range(builder, count) as loop:
        row = read_row(loop.index, pairs)
        builder.store(builder.add(builder.load(both), row), both)
        builder.store(builder.add(builder.load(upper), builder.lshr(row, sixteen)), upper)
    odd = builder.load(upper)
    even = builder.sub(builder.load(both), builder.shl(odd, sixteen))
    in_turn = [sample // 2 + sample % 2 * half for sample in range(WIDTH)]
    return builder.shuffle_vector(even, odd, ir.VectorType(_INT, WIDTH)(in_turn))
