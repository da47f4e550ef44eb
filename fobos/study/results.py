"""Running a plan, and what comes of it."""

from dataclasses import dataclass
from pathlib import Path

from fobos.study.outcome import Outcome, measure_job
from fobos.study.plan import Plan
from fobos.study.shelf import Shelf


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


def run_plan(plan: Plan, folder: Path, afresh: bool) -> Results:
    shelf = Shelf(folder, plan.description.seed, plan.keep_traces, afresh)
    outcomes = [measure_job(job, shelf, plan.placements) for job in plan.jobs]
    return Results(plan, shelf.seed, outcomes, shelf.measured)
