"""Compiled passes over traces that keep a few totals for each sample.

They are portable LLVM vector code, built with llvmlite alone. Loading numba takes longer than
testing gigabytes, and its loops stop at half of an AVX-512 register. A sweep compiles in about
20 ms, so none is stored.
"""

import ctypes
import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numpy.typing import DTypeLike, NDArray

KernelStep = Callable[[Any, Any, list[Any], list[Any]], list[Any]]
"""From an IR builder and vectors of a trace, the givens and the totals, emits the new totals."""

_FOLD = 8  # traces that are summed in registers before the totals are stored
_AHEAD = 512  # bytes; processors do not fetch ahead across pages by themselves
_INDEX, _ADDRESS, _OPTION = ir.IntType(64), ir.PointerType(), ir.IntType(32)


def compiled_once(build: Callable[..., "ColumnKernel"]) -> Callable[..., "ColumnKernel"]:
    """For each set of arguments, however many threads ask at once."""
    cached, lock = functools.cache(build), threading.Lock()

    def get(*arguments: Any) -> ColumnKernel:
        with lock:
            return cached(*arguments)

    return get


def _lane_type(kind: np.dtype[Any]) -> Any:
    if kind.kind == "f":
        return {4: ir.FloatType(), 8: ir.DoubleType()}[kind.itemsize]
    return ir.IntType(8 * kind.itemsize)


class ColumnKernel:
    """Takes `step` for every sample of some traces, in their order, `width` samples at a time.

    `givens` are the types of the vectors that it reads beside them, with a value for each sample.
    """

    def __init__(
        self,
        step: KernelStep,
        traces: DTypeLike,
        givens: list[DTypeLike],
        totals: list[DTypeLike],
        width: int,
    ) -> None:
        self._kinds = [np.dtype(kind) for kind in (traces, *givens, *totals)]
        module = _Emitter(step, self._kinds, len(givens)).module(width)
        self._engine = _compiled(module)  # it owns the machine code
        arguments = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64]
        arguments += [ctypes.c_void_p] * (len(self._kinds) - 1)
        # A call through ctypes gives up the interpreter lock.
        self._call = ctypes.CFUNCTYPE(None, *arguments)(self._engine.get_function_address("sweep"))

    def __call__(
        self, traces: NDArray[Any], rows: NDArray[np.intp], *vectors: NDArray[Any]
    ) -> None:
        """`vectors` are the givens, and then the totals, which it changes."""
        if not len(rows):
            return
        arrays = traces[rows.max()], *vectors
        if rows.min() < 0 or not all(
            one.dtype == kind and one.shape == traces.shape[1:] and one.flags.c_contiguous
            for one, kind in zip(arrays, self._kinds, strict=True)
        ):
            raise ValueError("a sweep was given arrays that it was not compiled for")
        starts = traces.ctypes.data + rows.astype(np.int64) * traces.strides[0]
        addresses = (vector.ctypes.data for vector in vectors)
        self._call(starts.ctypes.data, len(rows), traces.shape[1], *addresses)


class _Emitter:
    """Of sweep(addresses of the traces, their number, samples, *givens, *totals)."""

    def __init__(self, step: KernelStep, kinds: list[np.dtype[Any]], givens: int) -> None:
        self._step, self._kinds, self._givens = step, kinds, givens
        self._module = ir.Module()
        signature = ir.FunctionType(
            ir.VoidType(), [_ADDRESS, _INDEX, _INDEX] + [_ADDRESS] * (len(kinds) - 1)
        )
        function = ir.Function(self._module, signature, "sweep")
        self._starts, self._count, self._samples, *self._vectors = function.args
        self._builder = ir.IRBuilder(function.append_basic_block())
        signature = ir.FunctionType(ir.VoidType(), [_ADDRESS, _OPTION, _OPTION, _OPTION])
        self._prefetch = ir.Function(self._module, signature, "llvm.prefetch.p0")

    def module(self, width: int) -> Any:
        folded = self._builder.and_(self._count, _INDEX(-_FOLD))
        in_vectors = self._builder.and_(self._samples, _INDEX(-width))
        self._block((_INDEX(0), folded, _FOLD), (_INDEX(0), in_vectors, width))
        self._block((folded, self._count, 1), (_INDEX(0), in_vectors, width))
        self._block((_INDEX(0), self._count, 1), (in_vectors, self._samples, 1))
        self._builder.ret_void()
        return self._module

    def _block(self, rows: tuple[Any, Any, int], samples: tuple[Any, Any, int]) -> None:
        builder, fold, width = self._builder, rows[2], samples[2]
        with self._loop(*rows) as row:
            first = builder.gep(self._starts, [row], source_etype=_INDEX)
            places = (builder.gep(first, [_INDEX(one)], source_etype=_INDEX) for one in range(fold))
            traces = [builder.inttoptr(builder.load(one, typ=_INDEX), _ADDRESS) for one in places]
            with self._loop(*samples) as sample:
                self._fold(traces, sample, width)

    def _fold(self, traces: list[Any], sample: Any, width: int) -> None:
        builder = self._builder

        def read(start: Any, kind: np.dtype[Any]) -> tuple[Any, Any]:
            place = builder.gep(start, [sample], source_etype=_lane_type(kind))
            return place, builder.load(place, align=1, typ=ir.VectorType(_lane_type(kind), width))

        places, vectors = zip(*map(read, self._vectors, self._kinds[1:]), strict=True)
        givens, totals = list(vectors[: self._givens]), list(vectors[self._givens :])
        for trace in traces:
            place, value = read(trace, self._kinds[0])
            ahead = builder.gep(place, [_INDEX(_AHEAD)], source_etype=ir.IntType(8))
            builder.call(self._prefetch, [ahead, _OPTION(0), _OPTION(3), _OPTION(1)])  # to read
            totals = self._step(builder, value, givens, totals)
        for place, total in zip(places[self._givens :], totals, strict=True):
            builder.store(total, place, align=1)

    @contextmanager
    def _loop(self, start: Any, stop: Any, stride: int) -> Iterator[Any]:
        builder, before = self._builder, self._builder.block
        body, after = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(builder.icmp_signed("<", start, stop), body, after)
        builder.position_at_end(body)
        index = builder.phi(_INDEX)
        index.add_incoming(start, before)
        yield index
        following = builder.add(index, _INDEX(stride))
        index.add_incoming(following, builder.block)
        builder.cbranch(builder.icmp_signed("<", following, stop), body, after)
        builder.position_at_end(after)


def _compiled(module: Any) -> Any:
    """For the processor that numba would compile for."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    processor, features = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    if features is None:
        features = "" if processor else binding.get_host_cpu_features().flatten()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=processor or binding.get_host_cpu_name(), features=features, jit=True
    )
    parsed = binding.parse_assembly(str(module))
    parsed.triple = machine.triple
    parsed.verify()
    engine = binding.create_mcjit_compiler(parsed, machine)
    engine.finalize_object()
    return engine
