"""What the probing test is asked, and the facts that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.verdict import Peak, TimingVerdict, Verdict
from fobos.dut.campaign import Campaign
from fobos.dut.description import Dut
from fobos.errors import InputError
from fobos.hdl.cones import Cones, ProbingModel, Sight
from fobos.hdl.netlist import Nets
from fobos.nettest.probing.recording import literals_of, sample
from fobos.nettest.probing.sets import Indices, Sets, signal, step_of
from fobos.nettest.probing.statistic import Floats

MAX_ORDER = 3
MAX_SIMULATIONS = 10**11
BY_PROOF = -1
"""In the place of a test."""

_GATING_SIMULATIONS = 2**15


@dataclass(frozen=True, kw_only=True)
class ProbingSettings:
    """Raises InputError for values that make no test."""

    order: int = 1
    model: ProbingModel = "glitch+transition"
    simulations: int | None = None
    """For each order and fixed value. If None, as many as some seconds allow."""
    cycles: range | None = None
    distance: int | None = None
    """The most cycles between the probes of a set. If None, a pass needs them all."""
    trust_gating: bool = False
    proofs: bool = True
    other_fixed_value: bool = True
    """Whether it also tests `Campaign.with_other_fixed_value`."""
    stop_early: bool = False
    """Whether the first leak is enough."""
    control: bool = True
    """Whether a pass needs a leak with the masks off, or above order 1 with too few shares."""
    calls: int = 1
    """So many tests share one rate of false alarms, and the seconds of work that are the default.

    The peak's p-values allow for them all.
    """
    exhaustive: bool = False
    """For benchmarks: only the statistical tests of this order, on one fixed value."""
    checkpoint: Path | None = None
    """A file from which it goes on, if that is of the same test."""

    def __post_init__(self) -> None:
        if not 1 <= self.order <= MAX_ORDER:
            raise InputError(f"the order must be from 1 to {MAX_ORDER}, not {self.order}")
        if self.model not in (models := get_args(ProbingModel)):
            raise InputError(f"the model must be one of {', '.join(models)}, not {self.model!r}")
        if self.simulations is not None and not 1 <= self.simulations <= MAX_SIMULATIONS:
            raise InputError(
                f"the number of simulations must be from 1 to {MAX_SIMULATIONS:,}, "
                f"not {self.simulations:,}"
            )
        if self.calls < 1:
            raise InputError(f"the number of calls must be at least 1, not {self.calls}")
        if self.distance is not None and self.distance < 0:
            raise InputError(f"the distance must not be negative, but is {self.distance}")


def order_to_test(core: Dut, given: int | None) -> int:
    """Returns the given order, or else the core's claim. Raises InputError if it is too high."""
    if given is None and core.security_order > MAX_ORDER:
        raise InputError(
            f"{core.name} claims order {core.security_order}, and probing goes up to "
            f"{MAX_ORDER}; --order {MAX_ORDER} tests that much of the claim"
        )
    return ProbingSettings(order=core.security_order if given is None else given).order


class ProbeCounts(NamedTuple):
    """The numbers of probe sets, by what their result rests on.

    At order 1, a set is one probe. Above that, only the combinations that stand for all others are
    counted.
    """

    proved: int
    """The sets that were proved secure exactly."""
    tested: int
    """The sets whose whole distribution was tested on simulations."""
    partly_tested: int
    """The sets that see too many signals for that, so that only some kinds of leak were tested."""
    untested: int
    """The sets that are too wide for the span test with so few simulations.

    They rule out a pass.
    """


class LeakingSets(NamedTuple):
    """One row for each leak."""

    probes: Sets
    """Each member is a net and a cycle."""
    signals: Sets
    """What they see, as nets and steps, without constants and copies."""
    scores: Floats
    """-log10 of the p-value on fresh simulations; infinite for a proof."""
    tests: Indices
    """The one that showed it, such as kernels.statistics.TABLE, or else BY_PROOF."""
    simulations: Indices
    """The fresh ones that confirmed it."""

    @classmethod
    def of(
        cls, probes: NDArray[Any], signals: Sets, scores: Any, tests: Any, simulations: int
    ) -> "LeakingSets":
        """From sets x order of sorted probes, which may repeat."""
        is_new = np.diff(probes, axis=1, prepend=-1) > 0
        columns = [np.full(len(probes), one) for one in (scores, tests, simulations)]
        return cls(Sets.of_sizes(is_new.sum(axis=1), probes[is_new]), signals, *columns)

    @classmethod
    def joined(cls, parts: Sequence["LeakingSets"]) -> "LeakingSets":
        """The earliest cycle first, and then the fewest signals."""
        nothing = cls.of(np.zeros((0, 1), np.int64), Sets.of([]), 0.0, 0, 0)
        probes, signals, *columns = zip(nothing, *parts, strict=True)
        probes, signals = Sets.joined(probes), Sets.joined(signals)
        order = np.lexsort([signals.sizes, step_of(probes.members[probes.starts[1:] - 1])])
        ordered = [np.concatenate(column)[order] for column in columns]
        return cls(probes.take(order), signals.take(order), *ordered)

    @property
    def total(self) -> int:
        return self.probes.total


@dataclass(frozen=True, kw_only=True)
class ProbingOutcome:
    """The facts of one probing test."""

    verdict: Verdict
    peak: Peak
    blockers: list[str]
    settings: ProbingSettings
    campaign: Campaign
    """With the fixed value that leaked, if any did."""
    fixed_values: list[str]
    """Those that were simulated: "the recipe's", and "zeros" or "drawn". None if all is proved."""
    cones: Cones
    order: int
    """The highest that was reached. A leak ends the test at its own order."""
    simulations: int
    """Of both classes together, for each fixed value; the fewest of any order."""
    tests: int
    counts: ProbeCounts
    effect_size: float | None
    """The phi that 95 % of such runs would not pass in any tested set; None if there is none."""
    tested_bits: int
    """The signals of the widest tested set."""
    cycles: range
    distance: int | None
    """Up to which probes in different cycles were combined; None for any."""
    stopped_early: bool
    """Whether sets were left out since the verdict was plain."""
    trusted: Nets
    timing: TimingVerdict
    control: Verdict | None
    """That of the control, which holds if it leaks; None if it was not needed."""
    control_order: int
    """1 for that with the masks off, and otherwise the probes that its leak took."""
    leaks: LeakingSets

    def sight(self, cycle: int) -> Sight:
        """What the probes see in that cycle. With `trust_gating`, it takes a short simulation."""
        cones, settings = self.cones, self.settings
        if not settings.trust_gating:
            return cones.sight(settings.model)
        steps = np.arange(cycle * cones.steps - 1, (cycle + 1) * cones.steps)
        signals = signal(np.arange(cones.netlist.first_gate), steps[:, None])
        count = min(self.simulations, _GATING_SIMULATIONS)
        samples = sample(self.campaign, cones.steps, signals, count)
        history = literals_of(samples.recording, samples.identities, samples.rows(signals))
        return cones.sight(settings.model, history)
