"""The parts of the simulator's kernels."""

from typing import cast

import numba.extending

from fobos.jit import Function


def subroutine(function: Function) -> Function:
    """For what only kernels of this package call, and what allocates nothing.

    Unlike a kernel it gets no entry from Python, which takes seconds to compile for a tuple of
    dozens of arrays, and it does not count references to them.
    """
    return cast(Function, numba.extending.register_jitable(_nrt=False)(function))
