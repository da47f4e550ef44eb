"""What a measurement of coverage gives."""

from dataclasses import asdict, dataclass
from pathlib import PurePath
from typing import Any, Literal

GapKind = Literal["leg", "register", "event", "instruction", "branch"]

_MOST_BLOCKERS = 5


@dataclass(frozen=True)
class Gap:
    """A gap in the coverage: a statement that no scenario used in every way that it can be used."""

    net: str
    """One of the nets that the statement drives."""
    instance: str
    """The path of the instance that has the statement."""
    file: str
    """The source file of the statement."""
    line: int
    """The line number of the statement."""
    source: str
    """The text of that line."""
    kind: GapKind
    """The kind of gap.

    A leg of a multiplexer never passed shares, or a register that they can reach never changed. An
    event is a control signal that never changed; it is listed only if shares could meet. An
    instruction of a processor's program unmasks what may differ from run to run, and at a branch
    that value chooses the path.
    """
    nets: int
    """How many of the statement's nets are concerned."""
    never: str
    """What never happened, in words."""
    meets_at: str | None
    """The net that leaked when this was forced to happen, with its place, or None if none did."""

    @property
    def shares_could_meet(self) -> bool:
        """Whether forcing it gave a leak. Such a gap rules out a pass."""
        return self.meets_at is not None

    @property
    def is_in_program(self) -> bool:
        return self.kind in ("instruction", "branch")

    @property
    def may_be_waived(self) -> bool:
        """A waiver of a branch would accept all that its other paths do, unseen."""
        return self.kind != "branch"

    @property
    def blocker(self) -> str:
        """Why it rules out a pass if shares could meet, and what to do."""
        if self.kind == "branch":
            return (
                f"The program branches at {self.place} (`{self.source}`): {self.never}. No waiver "
                "accepts that. Compute without the branch, or assess each path with its choice as "
                "a constant in `data`."
            )
        if self.kind == "instruction":
            return (
                f"Shares meet at {self.place} (`{self.source}`): {self.never}. "
                "Keep that from addresses, distances, sums and tables, or waive the line."
            )
        return (
            f"Shares could meet behind {self.place}: {self.never}, and when that is forced, "
            f"{self.meets_at} leaks. "
            "Add a recipe that does it to `scenarios` in the core's file, or remove that logic."
        )

    @property
    def place(self) -> str:
        """The file name and the line, as in `toy.v:42`."""
        return f"{PurePath(self.file).name}:{self.line}"

    def as_json(self) -> dict[str, Any]:
        """Its entry under `uncovered`."""
        return asdict(self) | {"shares_could_meet": self.shares_could_meet}


@dataclass(frozen=True)
class Coverage:
    """What the scenarios of one core leave untried."""

    uncovered: tuple[Gap, ...] = ()
    """Those where shares could meet come first."""
    legs: int = 0
    """The legs of multiplexers and gates that shares can reach."""
    unused_legs: int = 0
    trials: int = 0
    """The simulations in which something unused was forced."""
    instructions: int = 0
    """Of a processor's program."""
    executed: int = 0
    """Those of them that a run comes to."""

    @property
    def blockers(self) -> tuple[str, ...]:
        """What rules out a pass."""
        grave = [gap for gap in self.uncovered if gap.shares_could_meet]
        lines = [gap.blocker for gap in grave[:_MOST_BLOCKERS]]
        if more := len(grave) - len(lines):
            lines.append(
                f"Shares could meet behind {more:,} more unused statement{'s' * (more > 1)}."
            )
        return tuple(lines)
