"""Arguments from Python get the same checks as those from the command line."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import pydantic

from fobos.errors import InputError
from fobos.files import first_fault

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Converts each argument to its annotated type, so that masks="off" means False."""

    @functools.cache  # and not at import, where every function of a module would cost 3 ms
    def validated() -> Callable[Arguments, Result]:
        return pydantic.validate_call(config={"arbitrary_types_allowed": True})(function)

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        try:
            return validated()(*arguments, **options)
        except pydantic.ValidationError as error:
            raise first_fault(error, function.__name__) from None

    return call


def check_count(traces: int) -> None:
    if traces < 1:
        raise InputError(f"the number of traces must be a whole number from 1 up, not {traces!r}")
