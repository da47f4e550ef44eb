"""One bit for each of 512 traces, as a value that kernels compute on with & | ^ and ~.

It is an LLVM vector, which the compiler splits on processors with narrower registers.
In memory it is a plane: one row of a C-contiguous uint64 matrix. Plane 8i + j is bit j of byte i.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numba.extending
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import NDArray

from fobos.ciphers import Bytes
from fobos.util.jit import Function, kernel

LANES = 512
WORDS = LANES // 64

Planes = NDArray[np.uint64]

_VECTOR = ir.VectorType(ir.IntType(64), WORDS)
_Codegen = Callable[[Any, Any, Any, Any], Any]

_SLICE_SQUARES = 500  # taken at a time, so that a long message is not copied whole


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()
extending.register_model(_LanesType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def new_planes(count: int) -> Planes:
    """Zeroed planes that start on a cache line, so that none straddles two."""
    buffer = np.zeros((count + 1) * WORDS, np.uint64)
    skip = -buffer.ctypes.data % (WORDS * 8) // 8
    return buffer[skip : skip + count * WORDS].reshape(count, WORDS)


def new_stack(blocks: int, count: int) -> Planes:
    """So many zeroed planes for each block."""
    return new_planes(blocks * count).reshape(blocks, count, WORDS)


def _intrinsic(typer: Callable[..., tuple[Any, _Codegen]]) -> Any:
    return extending.intrinsic(typer)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


@_intrinsic
def load(_: Any, planes: Any, row: Any) -> tuple[Any, _Codegen]:
    return _LANES(planes, types.intp), lambda context, builder, signature, arguments: builder.load(
        _address(context, builder, signature, arguments), align=8, typ=_VECTOR
    )


@_intrinsic
def store(_: Any, planes: Any, row: Any, value: Any) -> tuple[Any, _Codegen]:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.void(planes, types.intp, _LANES), codegen


@_intrinsic
def stream(_: Any, planes: Any, row: Any, value: Any) -> tuple[Any, _Codegen]:
    """As `store`, into `new_planes` that are not read soon: it does not fetch them into a cache."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        hint = builder.module.add_metadata([ir.IntType(32)(1)])
        builder.store(arguments[2], address, align=WORDS * 8).set_metadata("nontemporal", hint)
        return context.get_dummy_value()

    return types.void(planes, types.intp, _LANES), codegen


@_intrinsic
def every_lane(_: Any, bit: Any) -> tuple[Any, _Codegen]:
    ones, zeros = ir.Constant(_VECTOR, [-1] * WORDS), ir.Constant(_VECTOR, [0] * WORDS)
    return _LANES(types.boolean), lambda _, builder, __, bits: builder.select(bits[0], ones, zeros)


@_intrinsic
def any_lane(_: Any, value: Any) -> tuple[Any, _Codegen]:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = builder.icmp_unsigned("!=", arguments[0], ir.Constant(_VECTOR, [0] * WORDS))
        flags = builder.bitcast(words, ir.IntType(WORDS))
        return builder.icmp_unsigned("!=", flags, flags.type(0))

    return types.boolean(_LANES), codegen


def _repeated(builder: Any, word: Any) -> Any:
    vector = ir.Constant(_VECTOR, None)
    for index in range(WORDS):
        vector = builder.insert_element(vector, word, ir.IntType(32)(index))
    return vector


def _call(builder: Any, name: str, result: Any, vector: Any) -> Any:
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(result, [_VECTOR]), f"llvm.{name}.v{WORDS}i64"
    )
    return builder.call(function, [vector])


@_intrinsic
def every_word(_: Any, word: Any) -> tuple[Any, _Codegen]:
    return _LANES(types.int64), lambda _, builder, __, words: _repeated(builder, words[0])


@_intrinsic
def shift_left(_: Any, lanes: Any, bits: Any) -> tuple[Any, _Codegen]:
    """Each word on its own, as in `shift_right`."""
    return _LANES(lanes, types.int64), lambda _, builder, __, arguments: builder.shl(
        arguments[0], _repeated(builder, arguments[1])
    )


@_intrinsic
def shift_right(_: Any, lanes: Any, bits: Any) -> tuple[Any, _Codegen]:
    return _LANES(lanes, types.int64), lambda _, builder, __, arguments: builder.lshr(
        arguments[0], _repeated(builder, arguments[1])
    )


@_intrinsic
def add_ones(_: Any, sums: Any, lanes: Any, shift: Any) -> tuple[Any, _Codegen]:
    """Adds the ones in each word of `lanes`, shifted left, to that word of `sums`."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        ones = _call(builder, "ctpop", _VECTOR, arguments[1])
        return builder.add(arguments[0], builder.shl(ones, _repeated(builder, arguments[2])))

    return _LANES(sums, lanes, types.int64), codegen


@_intrinsic
def sum_of_words(_: Any, sums: Any) -> tuple[Any, _Codegen]:
    return types.int64(sums), lambda _, builder, __, arguments: _call(
        builder, "vector.reduce.add", ir.IntType(64), arguments[0]
    )


def _define_operator(python_operator: Any, instruction: str, operands: int) -> None:
    extending.type_callable(python_operator)(
        lambda _: (
            (lambda a: _LANES if a == _LANES else None)
            if operands == 1
            else (lambda a, b: _LANES if a == b == _LANES else None)
        )
    )
    extending.lower_builtin(python_operator, *[_LanesType] * operands)(
        lambda _, builder, __, arguments: getattr(builder, instruction)(*arguments)
    )


_define_operator(operator.and_, "and_", 2)
_define_operator(operator.or_, "or_", 2)
_define_operator(operator.xor, "xor", 2)
_define_operator(operator.invert, "not_", 1)


def subroutine(function: Function) -> Function:
    """For what only kernels call, and what allocates nothing.

    Unlike a kernel it gets no entry from Python, which takes seconds to compile for a tuple of
    dozens of arrays, and it does not count references to them.
    """
    return cast(Function, numba.extending.register_jitable(_nrt=False)(function))


def plane_count(size: int) -> int:
    """The planes that `fill_planes` writes for so many bytes a trace."""
    return -(-size // 8) * 64


def to_planes(data: Bytes, first_lane: int = 0) -> Planes:
    """From the traces x bytes of one block. Other lanes are zero."""
    planes = new_planes(plane_count(data.shape[1]))
    fill_planes(planes, data, first_lane)
    return planes[: data.shape[1] * 8]


def fill_planes(planes: Planes, data: Bytes, first_lane: int) -> None:
    """As `to_planes`, into the first of those planes. They may be a stack, for several blocks."""
    stack = planes if planes.ndim == 3 else planes[None]
    blocks, step = len(stack), max(_SLICE_SQUARES // len(stack), 1) * 8
    for first in range(0, data.shape[1], step):
        some = data[:, first : first + step]
        squares = -(-some.shape[1] // 8)
        rows = np.zeros((blocks * LANES, squares * 8), np.uint8)
        rows[first_lane : first_lane + len(data), : some.shape[1]] = some
        words = rows.view("<u8").reshape(blocks, WORDS, 64, squares)
        part = np.ascontiguousarray(words.transpose(0, 3, 2, 1)).reshape(-1, WORDS)
        _transpose_squares(part)
        stack[:, first * 8 :][:, : squares * 64] = part.reshape(blocks, -1, WORDS)


def from_planes(planes: Planes) -> Bytes:
    """To lanes x bytes. A stack gives the lanes of each block in turn."""
    stack = planes if planes.ndim == 3 else planes[None]
    (blocks, count, _), step = stack.shape, max(_SLICE_SQUARES // len(stack), 1)
    rows = np.empty((blocks, WORDS, 64, -(-count // 64)), "<u8")
    for first in range(0, rows.shape[3], step):
        some = stack[:, first * 64 :][:, : step * 64]
        squares = -(-some.shape[1] // 64)
        part = new_stack(blocks, squares * 64)
        part[:, : some.shape[1]] = some
        _transpose_squares(part.reshape(-1, WORDS))
        words = part.reshape(blocks, squares, 64, WORDS)
        rows[..., first : first + squares] = words.transpose(0, 3, 2, 1)
    return rows.reshape(blocks * LANES, rows.shape[3]).view(np.uint8)[:, : -(-count // 8)]


@kernel
def _transpose_squares(planes: Planes) -> None:
    """Transposes each 64 x 64 square of bits, by swapping ever smaller corners."""
    for top in range(0, len(planes), 64):
        half, low_bits = 32, np.uint64(0xFFFFFFFF)
        while half:
            shift = np.uint64(half)
            for row in range(top, top + 64):
                if not row & half:
                    for word in range(WORDS):
                        swap = (planes[row, word] >> shift ^ planes[row + half, word]) & low_bits
                        planes[row, word] ^= swap << shift
                        planes[row + half, word] ^= swap
            half //= 2
            low_bits ^= low_bits << np.uint64(half)
