"""A finding, as every test of single nets gives it, and how lists of them become one."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Literal, get_args

from fobos.hdl.origins import Statement
from fobos.softcore.program import Line

Carrier = Literal[
    "timing", "settled values", "settled transitions", "glitches", "glitches and transitions"
]
CARRIERS: tuple[Carrier, ...] = get_args(Carrier)
"""The gravest first."""
Evidence = Literal["simulation", "model"]
"""The per-net test, which simulates gate delays, or the probing model."""


@dataclass(frozen=True)
class LeakingSignal:
    """The value of a net in one cycle."""

    net: str
    cycle: int
    shares: list[str] | None
    """Those of the secrets that it depends on. Like `masks`, None if that is not known."""
    masks: list[str] | None


@dataclass(frozen=True)
class ConeNode:
    """A net on the way from the leaking signals to a probe."""

    net: str
    kind: str
    """"input", "register", "memory", "cell", or a gate such as "XOR"."""
    line: int
    reads: list[int]
    """Earlier nodes of the same cone. Gates between them that join nothing may be left out."""


@dataclass(frozen=True)
class Probe:
    """A net in one cycle."""

    net: str
    instance: str
    file: str
    line: int
    cycle: int
    cone: list[ConeNode]
    """The probed net is the last."""
    other_sources: int
    """The registers and inputs in its cone that the leak does not need."""

    @property
    def place(self) -> str:
        return f"{PurePath(self.file).name}:{self.line}"


@dataclass(frozen=True)
class Witness:
    """The probes and signals that show a leak in the probing model."""

    probes: list[Probe]
    """As many probes as the order of the leak, each with its `net`, `file`, `line` and `cycle`.

    The first is at the finding's statement.
    """
    signals: list[LeakingSignal]
    """The smallest leaking set that was found among the signals that the probes see.

    Each has its `net` and `cycle` and, where they are known, the `shares` and `masks` that it
    depends on.
    """
    unmasked: list[str]
    """The secret bits whose shares all reach those signals."""
    proved: bool
    """Whether the leak was shown exactly, and not on simulations."""
    score: float | None
    """The value of -log10(p) on fresh simulations, or None if the leak is proved."""
    pattern: str | None = None
    """The values of the signals, as in "01", whose frequency differs most between the classes."""
    frequencies: tuple[float, float] | None = None
    """The frequency of that pattern in the fixed and the random class."""


@dataclass(frozen=True)
class Leak:
    """A finding: a statement of the source, in one instance, at which a leak begins."""

    net: str
    """The net on which the leak is strongest."""
    instance: str
    """The path of the instance that has the statement."""
    file: str
    """The source file of the statement."""
    line: int
    """The line number of the statement."""
    cycle: int
    """The first clock cycle in which it leaks in any way, counted from the end of the reset."""
    t: float | None
    """Student's t where the leak is strongest, or None if the per-net test did not find it."""
    phase: str
    """What the core is doing in `cycle`."""
    carrier: Carrier
    """The most serious way in which it leaks, such as `"settled values"` or `"glitches"`."""
    nets: int
    """The number of the statement's nets at which a leak begins."""
    may_follow: bool
    """Whether it depends on nets that leaked earlier, and so may vanish when those are fixed."""
    strongest_cycle: int
    """The clock cycle in which the leak through `carrier` is strongest."""
    strongest_phase: str
    """What the core is doing in that cycle."""
    meaning: str
    """A sentence on what the carrier means for the design."""
    source: str
    """The text of the line, as it was when it was tested."""
    shown_by: list[Evidence] = field(default_factory=lambda: ["simulation"])
    """The tests that found it: `"simulation"` for the per-net test, and `"model"` for probing."""
    module: str = ""
    """The instance, or for a library cell the instance that holds it."""
    order: int = 1
    """The number of probes that it takes to see the leak."""
    witness: Witness | None = None
    """The probes and signals that show it. Only the first findings of probing have one."""
    fields: list[str] = field(default_factory=list)
    """The fields that it depends on, among those in which the classes differ."""
    scenarios: list[str] = field(default_factory=list)
    """The scenarios in which it leaks. Its cycles and signals are those of the first."""
    waiver: str | None = None
    """The reason for which it is waived, if it is."""
    assembly: Line | None = None
    """For the soft core, the `file`, `line`, `source` and `address` of the instruction in `cycle`.
    """

    @property
    def statement(self) -> Statement:
        return Statement(self.instance, self.file, self.line)

    @property
    def place(self) -> str:
        """The file name and the line, as in `toy.v:42`."""
        return f"{PurePath(self.file).name}:{self.line}"


def merged(leaks: Iterable[Leak]) -> list[Leak]:
    """Returns one finding for each statement, the likeliest cause first.

    Where two are equally likely, they keep their order.
    """
    by_statement: dict[Statement, Leak] = {}
    for leak in leaks:
        key = leak.statement
        by_statement[key] = _joined(by_statement[key], leak) if key in by_statement else leak
    return sorted(by_statement.values(), key=_rank)


def _rank(leak: Leak) -> tuple[int, bool, int]:
    return leak.order, leak.may_follow, leak.cycle


def _joined(one: Leak, other: Leak) -> Leak:
    """It begins when the first of the two does, and is described by the graver."""
    graver, lesser = sorted(
        (one, other), key=lambda leak: (leak.order, CARRIERS.index(leak.carrier))
    )
    first = min(one, other, key=_rank)
    return replace(
        graver,
        cycle=first.cycle,
        phase=first.phase,
        may_follow=first.may_follow,
        t=lesser.t if graver.t is None else graver.t,
        nets=max(one.nets, other.nets),
        shown_by=sorted({*one.shown_by, *other.shown_by}, reverse=True),
        witness=graver.witness or lesser.witness,
        fields=sorted({*one.fields, *other.fields}),
    )
