"""Arguments from Python get the same checks as those from the command line."""

import functools
import inspect
import re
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
            raise _by_name(first_fault(error, ""), function) from None

    return call


def _by_name(fault: InputError, function: Callable[..., object]) -> InputError:
    """pydantic knows a positional argument only by its number."""
    parameters = inspect.signature(function).parameters.values()
    names = [one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD]
    by_number = {str(number): name for number, name in enumerate(names, start=1)}
    cause = re.sub(r"^\d+", lambda found: by_number.get(found[0], found[0]), str(fault))
    return InputError(f"{function.__name__}: {cause}")


def check_count(traces: int) -> None:
    if traces < 1:
        raise InputError(f"the number of traces must be a whole number from 1 up, not {traces!r}")
