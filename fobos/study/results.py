"""What a study finds for all its cores."""

from dataclasses import dataclass

from fobos.study.outcome import Outcome
from fobos.study.plan import Plan


@dataclass(frozen=True, repr=False)
class Results:
    plan: Plan
    seed: int
    outcomes: list[Outcome]
    measured: list[str]
    """What this call measured. The rest was in the folder."""

    @property
    def title(self) -> str:
        return self.plan.description.title

    @property
    def surprises(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.as_expected]

    @property
    def groups(self) -> dict[str, list[Outcome]]:
        return {
            name: [one for one in self.outcomes if one.job.core.is_masked == masked]
            for name, masked in (("unprotected cores", False), ("protected cores", True))
        }

    @property
    def pairs(self) -> list[tuple[Outcome, Outcome]]:
        """Each unprotected core with a protected one."""
        by_name = {outcome.name: outcome for outcome in self.outcomes}
        return [
            (by_name[partner], outcome)
            for outcome in self.outcomes
            if (partner := outcome.job.partner) and partner in by_name
        ]
