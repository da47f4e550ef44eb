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
    """What shows a leak in the probing model."""

    probes: list[Probe]
    """As many as the order of the leak. The first is at the finding's statement."""
    signals: list[LeakingSignal]
    """The smallest set that was found to leak, of those that the probes see."""
    unmasked: list[str]
    """The bits of secrets of which those signals depend on every share."""
    proved: bool
    score: float | None
    """-log10 p on fresh simulations; None if it is proved."""
    pattern: str | None = None
    """The values of the signals, as in "01", whose frequency differs most between the classes."""
    frequencies: tuple[float, float] | None = None
    """Of that pattern in the fixed class, and in the random one."""


@dataclass(frozen=True)
class Leak:
    """A statement of one instance where a leak begins."""

    net: str
    """Like `t`, where the gravest carrier is strongest."""
    instance: str
    file: str
    line: int
    cycle: int
    """Like `phase`, when it first leaks, through any carrier."""
    t: float | None
    """None unless the per-net test names this statement."""
    phase: str
    carrier: Carrier
    """The gravest of any cycle."""
    nets: int
    """Of this statement, at which a leak begins in any cycle."""
    may_follow: bool
    """Whether it depends on nets that leaked earlier, and so may vanish with them."""
    strongest_cycle: int
    strongest_phase: str
    meaning: str
    """What the carrier means for the design."""
    source: str
    """The line as it was when it was tested."""
    shown_by: list[Evidence] = field(default_factory=lambda: ["simulation"])
    module: str = ""
    """The instance, or for a library cell the instance that holds it."""
    order: int = 1
    """The number of probes that it takes."""
    witness: Witness | None = None
    """For the first findings of the probing model."""
    fields: list[str] = field(default_factory=list)
    """Those that it depends on, of the fields in which the classes differ."""
    scenarios: list[str] = field(default_factory=list)
    """Those in which it leaks. Its cycles and signals are those of the first."""
    waiver: str | None = None
    """The reason for which it is waived, if it is."""
    assembly: Line | None = None
    """What a processor executes in `cycle`."""

    @property
    def statement(self) -> Statement:
        return Statement(self.instance, self.file, self.line)

    @property
    def place(self) -> str:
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
