"""What a search for leaking nets gives."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.verdict import Verdict
from fobos.store.info import Campaign

Carrier = Literal["settled values", "settled transitions", "glitches", "timing"]


@dataclass(frozen=True)
class Leak:
    """A statement of one instance where a leak begins, at its first cycle and strongest net."""

    net: str
    instance: str
    file: str
    line: int
    cycle: int
    t: float
    phase: str
    carrier: Carrier
    nets: int
    """Of this statement, at which a leak begins in any cycle."""
    may_follow: bool
    """Whether it depends on nets that leaked earlier, and so may vanish with them."""


@dataclass(frozen=True, repr=False)
class Findings:
    verdict: Verdict
    leaks: list[Leak]
    """The likeliest cause first."""
    reasons: list[str]
    scope: list[str]
    """What the verdict rests on, and what it does not cover."""
    campaign: Campaign
    fixed: int
    random: int
    tests: int
    threshold: float
    """The score above which a net leaks."""
    delay_seeds: list[int]
    instances: list[str]
    peaks: NDArray[np.float32]
    """Instances x cycles: the highest score of any net."""

    def __repr__(self) -> str:
        first = f", first {self.leaks[0]}" if self.leaks else ""
        return (
            f"<{self.campaign.core}: {self.verdict} on {self.fixed + self.random:,} traces{first}>"
        )
