"""Compiled kernels, and the threads that run them."""

import functools
import hashlib
import inspect
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from fobos.paths import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")


def kernel(function: Function) -> Function:
    """Compiles on first use, runs without the interpreter lock, and is cached between runs.

    numba watches only the kernel's own file, and would keep running the old code of a helper in
    another. So the cache is named after every source in the kernel's package.
    """
    sources = _digest(Path(inspect.getfile(function)).parent)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder("kernels") / sources)
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, fastmath={"contract"})(function))
    finally:
        numba.config.CACHE_DIR = usual


@functools.cache
def _digest(package: Path) -> str:
    sources = [Path(__file__), *sorted(package.glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def thread_count() -> int:
    """The cores this process may use, unless NUMBA_NUM_THREADS says otherwise."""
    return int(numba.config.NUMBA_NUM_THREADS)


def map_on_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, items))
