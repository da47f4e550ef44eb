"""Compiled kernels."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba.extending

from fobos.util.outputs import sole_writer
from fobos.util.paths import cache_folder
from fobos.util.progress import note

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles on first use, runs without the interpreter lock, and is cached between runs.

    numba watches only the kernel's own file, and would keep running the old code of a helper in
    another. So the cache is named after every source in the kernel's package, in those that it
    takes kernels from, and in the simulator's, whose subroutines any kernel may reach.
    """
    used = [
        value.py_func for value in function.__globals__.values() if numba.extending.is_jitted(value)
    ]
    packages = {Path(inspect.getfile(one)).parent for one in [function, *used]}
    sources = _digest(frozenset({*packages, Path(__file__).parents[1] / "sim"}))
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
            if (loaded := load(*arguments)) is None:
                _announce_compiling()
            return loaded
        except Exception:  # numba does not wait for the disk, so a power cut can leave half a file
            saving(compiled._cache.flush)()
            return None

    compiled._cache.load_overload = load_unless_damaged
    return cast(Function, compiled)


@functools.cache
def _announce_compiling() -> None:
    if sys.stderr.isatty():  # where someone waits for a bar that does not move
        note("Compiling for this processor, which takes up to two minutes on the first use.")


@functools.cache
def _digest(packages: frozenset[Path]) -> str:
    sources = [Path(__file__), *sorted(path for one in packages for path in one.glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
