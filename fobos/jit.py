"""Compiled kernels, and the threads that run them."""

import functools
import hashlib
import inspect
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar, cast

import numba.extending

from fobos.outputs import sole_writer
from fobos.paths import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


def kernel(function: Function) -> Function:
    """Compiles on first use, runs without the interpreter lock, and is cached between runs.

    numba watches only the kernel's own file, and would keep running the old code of a helper in
    another. So the cache is named after every source in the kernel's package, and in those that it
    takes kernels from.
    """
    used = [
        value.py_func for value in function.__globals__.values() if numba.extending.is_jitted(value)
    ]
    sources = _digest(frozenset(Path(inspect.getfile(one)).parent for one in [function, *used]))
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder("kernels") / sources)
    try:
        compiled = numba.njit(cache=True, nogil=True, fastmath={"contract"})(function)
    finally:
        numba.config.CACHE_DIR = usual
    # Two processes that save at once could file one type's code under another's name.
    saving = sole_writer(cache_folder("kernels") / sources, wait=True)
    compiled._cache.save_overload = saving(compiled._cache.save_overload)
    load = compiled._cache.load_overload

    def load_unless_damaged(*arguments: Any) -> Any:
        try:
            return load(*arguments)
        except Exception:  # numba does not wait for the disk, so a power cut can leave half a file
            saving(compiled._cache.flush)()
            return None

    compiled._cache.load_overload = load_unless_damaged
    return cast(Function, compiled)


@functools.cache
def _digest(packages: frozenset[Path]) -> str:
    sources = [Path(__file__), *sorted(path for one in packages for path in one.glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def thread_count() -> int:
    """The cores this process may use, unless NUMBA_NUM_THREADS says otherwise. A job has 1."""
    return 1 if getattr(_this_thread, "in_job", False) else int(numba.config.NUMBA_NUM_THREADS)


def as_job(function: Callable[[Item], Result], item: Item) -> Result:
    """For a thread of a pool, whose other threads keep the other cores busy."""
    _this_thread.in_job = True
    return function(item)


def map_on_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    if thread_count() == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, items))
