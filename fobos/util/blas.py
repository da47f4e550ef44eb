"""The threads of numpy's BLAS, which compete with ours, and spin for a while after each product."""

import functools
from contextlib import AbstractContextManager
from typing import Any, cast

import numpy  # noqa: F401 (the controller sees only the libraries that are loaded)
from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)


def blas_threads(count: int) -> AbstractContextManager[Any]:
    """Inside it, each matrix product of the whole process uses at most so many."""
    libraries = _controller().select(user_api="blas")
    allowed = [library["num_threads"] for library in libraries.info()]  # the user may want fewer
    return cast(AbstractContextManager[Any], libraries.limit(limits=min([count, *allowed])))
