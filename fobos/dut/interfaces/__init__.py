"""How values reach a design's ports, and how its outputs come back.

To add an interface, write a subclass of `Dut` with its keys, whose `connect` gives an `Interface`,
and name that subclass in INTERFACES. A terms.toml in its folder gives the words of its reports.
"""

from __future__ import annotations

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

from fobos.dut.condition import AS_GIVEN, Condition
from fobos.errors import CoreError, InputError

if TYPE_CHECKING:  # reading a description must not load the simulator
    from fobos.ciphers import Bytes
    from fobos.dut.description import Dut
    from fobos.dut.randomness import Randomness
    from fobos.dut.recipe import Choice, Recipe
    from fobos.hdl.netlist import Netlist
    from fobos.sim.simulator import Hang, Response, Stimulus
    from fobos.softcore.program import Line
    from fobos.store.columns import Columns
    from fobos.store.execution import Execution
    from fobos.store.info import Phase

DEFAULT_INTERFACE = "lwc"
INTERFACES = {
    "lwc": "fobos.dut.interfaces.lwc.description:LwcCore",
    "ports": "fobos.dut.interfaces.ports.description:PortsCore",
    "softcore": "fobos.dut.interfaces.softcore.description:SoftCore",
}
"""By the `interface` key of a core or a recipe, the class of its descriptions."""

FieldValues = Mapping[tuple[int, str], "Bytes"]
"""Traces x bytes, by operation and field."""


def description_class(keys: Mapping[str, Any], origin: str) -> tuple[str, type[Dut]]:
    """The interface that a file's keys name, and its class. Raises InputError if unknown."""
    given = keys.get("interface", DEFAULT_INTERFACE)
    if (name := str(given).strip().lower()) not in INTERFACES:
        raise InputError(
            f"{origin}: interface: {name[:40]!r} is unknown; there is {', '.join(INTERFACES)}"
        )
    return name, pkgutil.resolve_name(INTERFACES[name])


class IdleDesignError(CoreError):
    """A design does not do its work as it is described. `stimulus` shows that in one trace."""

    def __init__(self, message: str, stimulus: Stimulus | None = None) -> None:
        super().__init__(message)
        self.stimulus = stimulus


class InputField(NamedTuple):
    """A value that a campaign draws for each trace: a big-endian number, in whole bytes."""

    operation: int
    name: str
    bits: int
    choice: Choice
    if_zero: str | None = None
    """Why it must never be zero, if it must not."""


@dataclass(frozen=True)
class Vectors(ABC):
    """A batch of traces before they are run. An interface adds its inputs and right outputs."""

    traces: range
    labels: Bytes
    """0 for the fixed class, 1 for the random one."""

    @abstractmethod
    def contents(self) -> Sequence[Bytes]:
        """All that is sent and expected, for a digest."""


class KnownAnswer(Protocol):
    """The cases that come from one known answer. Each has a `name`; the rest is the interface's."""

    @property
    def cases(self) -> Sequence[Any]:
        """Its single operations."""

    @property
    def extra_cases(self) -> Sequence[Any]:
        """Those derived from it, such as two operations in a row."""

    @property
    def has_results(self) -> bool:
        """Without any, the netlist with its masks off stands in for them."""


@dataclass(frozen=True)
class CaseResult:
    """One case as it ran."""

    name: str
    stimulus: Stimulus
    """Repeats it alone, with the same stalls, masks and power-up state."""
    busy_cycles: int
    random_bits: int
    """Those that it took."""
    passed: bool
    explain: Callable[[], str]
    """For a failure, says what went wrong first."""
    followed: bool = False
    """Whether it passed only with another operation behind it."""


def all_passed(core: Dut, results: Iterable[CaseResult]) -> list[CaseResult]:
    """Takes the results in turn, and raises CoreError at the first failure."""
    passed = []
    for result in results:
        if not result.passed:
            raise CoreError(f"{core.name} fails {result.name}: {result.explain()}")
        passed.append(result)
    return passed


class BlockCost(NamedTuple):
    """What one more block of a long message takes."""

    cycles: float
    random_bits: float


class Interface(Protocol):
    """All that the rest of fobos knows of one core's ports.

    It travels to a cluster's workers, which have no sources, so a method that needs the netlist is
    given it. It gets only recipes that `fit` returned, and only vectors that `encode` made.
    """

    @property
    def field_names(self) -> Sequence[str]:
        """In the order in which a report lists them."""

    @property
    def advice(self) -> str | None:
        """What to try if the core gives its known answers, but fails in a recipe."""

    def fit(self, recipe: Recipe) -> Recipe:
        """The recipe, or one that takes its place. Raises InputError if the core cannot run it."""

    def scenarios(self) -> Mapping[str, Recipe | str]:
        """By name, the recipes that cover what the default leaves out, or why one is of no use.

        It has `default` only if the core cannot run the built-in recipe of that name.
        """

    def fields(self, recipe: Recipe) -> Iterable[InputField]:
        """The fields of one trace. Raises InputError for one that the core cannot take."""

    def encode(
        self,
        recipe: Recipe,
        traces: range,
        labels: Bytes,
        values: FieldValues,
        masks: Randomness | None,
    ) -> Vectors:
        """Shares the values and works out the right outputs. Without `masks`, each mask is zero."""

    def stimulus(self, netlist: Netlist, vectors: Any, rows: slice) -> Stimulus:
        """The kernel's data for those rows. The campaign adds the key, the lane and `masks`.

        Raises CoreError if the netlist's ports are not as described.
        """

    def outputs(self, response: Response) -> Columns:
        """The outputs as a run stores them. Raises CoreError if the core broke the protocol."""

    def first_wrong(self, vectors: Any, outputs: Columns) -> tuple[int, str] | None:
        """The first row whose outputs are wrong, with what is wrong; None if all are right."""

    def check_exercised(self, vectors: Any) -> None:
        """Raises CoreError if the values that all those traces share leave the core idle."""

    def describe_hang(self, vectors: Any, hang: Hang) -> tuple[str, str]:
        """The operation that a trace has stopped in, and what it waits for."""

    def columns(self, vectors: Any) -> Columns:
        """What a run stores of the vectors, besides their labels."""

    def phases(self, vectors: Any, response: Response) -> list[Phase]:
        """The stretches of a trace, in the order of time."""

    def timing_nets(self, netlist: Netlist) -> list[int]:
        """The outputs that steer when inputs arrive or a trace ends. There may be none."""

    def untested(self, recipe: Recipe, netlist: Netlist | None) -> list[str]:
        """Uses of the core that a campaign with this recipe never makes."""

    def known_answers(self, path: Path | None = None) -> tuple[Sequence[KnownAnswer], int]:
        """Those in `path` or else the core's own, and how many more the core is not meant for."""

    def replay(
        self, netlist: Netlist, cases: Sequence[Any], condition: Condition = AS_GIVEN
    ) -> Iterator[CaseResult]:
        """Runs cases of known answers, with the condition applied to their stimulus."""

    def block_cost(self, netlist: Netlist) -> BlockCost | None:
        """None for a design without blocks. Raises CoreError if it fails a long message."""


class ProgramCoverage(NamedTuple):
    """What stands between one run of a program and all of its runs."""

    instructions: int
    executed: int
    unmasked: list[tuple[Line, str]]
    """Each line that unmasks more than constants, with what that is."""
    branches: list[tuple[Line, str]]
    """The same, apart, for those where that chooses the path. Without any of either, the
    processor's control does the same in every run."""
    covers_netlist: bool
    """Whether the netlist is known to do nothing but what its program says."""


@runtime_checkable
class Programmed(Protocol):
    """What the `Interface` of a processor has besides."""

    def execution(self, netlist: Netlist, stimulus: Stimulus, cycles: int) -> Execution:
        """The lines that the first trace of that stimulus executes in so many cycles."""

    def program_coverage(self) -> ProgramCoverage:
        """Raises InputError for a fault of the program."""
