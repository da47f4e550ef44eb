"""The error types. Each message names the cause and, where there is one, the remedy."""


class FobosError(Exception):
    """The base of all errors that fobos raises when it refuses something or cannot do it.

    The message names the cause and, where there is one, the remedy. In Python it names keyword
    arguments and functions, where the command line names options and commands.

    Examples:
        >>> import fobos
        >>> try:
        ...     fobos.info("missing.h5")
        ... except fobos.FobosError as error:
        ...     print(type(error).__name__, "missing.h5" in str(error))
        InputError True
    """


class InputError(FobosError, ValueError):
    """An argument, an array or a file is faulty. This is also a `ValueError`."""


class CoreError(FobosError):
    """A core cannot be synthesized, hangs or gives a wrong answer."""


class ScenarioError(CoreError):
    """A core hangs or gives a wrong answer under a recipe, whose name is in `scenario`."""

    def __init__(self, message: str, scenario: str = "") -> None:
        super().__init__(message)
        self.scenario = scenario


class LabError(FobosError):
    """A board, a cable or an instrument is missing, set up wrongly or misbehaving."""


class TransientError(LabError):
    """A fault of the lab that reconnecting and trying again may cure."""
