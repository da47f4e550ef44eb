"""The threads that run compiled kernels."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fobos.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


def thread_count() -> int:
    """The cores this process may use, unless NUMBA_NUM_THREADS says otherwise. A job has 1."""
    if getattr(_this_thread, "in_job", False):
        return 1
    if given := os.environ.get("NUMBA_NUM_THREADS", "").strip():
        if not given.isdecimal() or not int(given):
            raise InputError(f"NUMBA_NUM_THREADS must be a whole number from 1 up, not {given!r}")
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def as_job(function: Callable[[Item], Result], item: Item) -> Result:
    """For a thread of a pool, whose other threads keep the other cores busy."""
    _this_thread.in_job = True
    return function(item)


def map_on_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    if thread_count() == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, items))
