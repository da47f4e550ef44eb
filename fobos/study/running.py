"""Running a plan: each core is evaluated, and gets its cost and power."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fobos.analysis.runs.power import Power
from fobos.dut.cost import Cost
from fobos.dut.recipe import load_recipe
from fobos.errors import FobosError
from fobos.evaluation.combining import Evaluation, evaluate
from fobos.evaluation.store import ResultStore
from fobos.evaluation.wording import explanation
from fobos.study.plan import Plan, StudyJob
from fobos.util.display import Displayable
from fobos.util.progress import note
from fobos.util.spelling import for_caller, respelt

WITHOUT_NETS = "no per-net test"


@dataclass(frozen=True, repr=False, kw_only=True)
class Outcome(Evaluation):
    """The measurements of one core in a study.

    A measurement is None if it was not asked for, was not needed, or failed.
    """

    job: StudyJob
    cost: Cost | None
    """The area, the speed and the randomness."""
    power: Power | None
    """The power and the energy."""
    errors: list[str]
    """The message of each measurement that failed."""

    @property
    def name(self) -> str:
        """The name of the core in the study."""
        return self.job.name

    @property
    def reasons(self) -> list[str]:
        """Any errors, followed by sentences on why the verdict is what it is."""
        return respelt(self.errors + explanation(self))

    @property
    def as_expected(self) -> bool:
        """Whether it has the verdict that the study expects, and no errors."""
        return self.verdict == self.job.expected and not self.errors

    @property
    def max_t(self) -> float | None:
        """The highest |t| of any order."""
        peaks = [one.max_t for one in self.ttest.orders] if self.ttest else []
        return max((abs(peak) for peak in peaks if peak is not None), default=None)

    @property
    def limits(self) -> list[str]:
        """What makes its pass weaker than the usual one, such as added noise or waivers."""
        if self.verdict != "no-leakage" or not self.ttest:
            return []
        info, recipe = self.ttest.runs[0].info, self.job.recipe
        settings = info.simulation.settings if info.simulation else None
        applies = {
            f"recipe {recipe.name}": recipe != load_recipe("default"),
            "settled model": settings and settings.model == "settled",
            "added noise": settings and settings.noise,
            WITHOUT_NETS: settings and not self.nets,
            "no scenarios": self.nets and not self.job.scenarios,
            "waivers": self.job.core.waivers,
            "emulated lab": info.is_emulated,
            # Then nothing tells a stored run from one of a design that was loaded later.
            "no bitstream on record": info.lab and not info.lab.bitstream,
        }
        return [limit for limit, holds in applies.items() if holds]

    def __repr__(self) -> str:
        return f"<{self.name}: {self.verdict}>"


@dataclass(frozen=True, repr=False)
class Results(Displayable):
    """What a study found for all its cores."""

    renderer = "fobos.study.publishing:describe"

    plan: Plan
    seed: int
    """The seed of all its campaigns."""
    outcomes: list[Outcome]
    """The measurements of each core."""
    measured: list[str]
    """The names of the measurements that this call made. The others were already in the folder."""

    @property
    def title(self) -> str:
        """The title of the study."""
        return self.plan.description.title

    @property
    def surprises(self) -> list[Outcome]:
        """The outcomes that have errors, or another verdict than the expected one."""
        return [outcome for outcome in self.outcomes if not outcome.as_expected]

    @property
    def groups(self) -> dict[str, list[Outcome]]:
        return {
            name: [one for one in self.outcomes if one.job.core.is_masked == masked]
            for name, masked in (("unprotected cores", False), ("protected cores", True))
        }

    @property
    def pairs(self) -> list[tuple[Outcome, Outcome]]:
        """Each pair of an unprotected core and its protected form."""
        by_name = {outcome.name: outcome for outcome in self.outcomes}
        return [
            (by_name[partner], outcome)
            for outcome in self.outcomes
            if (partner := outcome.job.partner) and partner in by_name
        ]


def run_plan(plan: Plan, folder: Path, afresh: bool) -> Results:
    store = ResultStore(folder, plan.description.seed, plan.keep_traces, afresh)
    outcomes = [_measure(job, store, plan.placements) for job in plan.jobs]
    return Results(plan, store.seed, outcomes, store.measured)


def _measure(job: StudyJob, store: ResultStore, placements: int) -> Outcome:
    errors: list[str] = []

    def attempt(measure: Callable[[], Any]) -> Any:
        """A failure is kept, and costs no other measurement."""
        try:
            return measure()
        except FobosError as error:
            note(f"{job.name}: {for_caller(str(error))}")
            errors.append(str(error))
            return None

    evaluation, cost, power = evaluate(job, store, attempt), None, None
    if evaluation.ttest:
        if job.cost:
            cost = attempt(lambda: store.cost(job, placements))
        if job.power_traces:
            power = attempt(lambda: store.power(job, job.power_bench, job.power_traces))
        note(f"{job.name}: {evaluation.verdict}")
    return Outcome(**vars(evaluation), cost=cost, power=power, errors=errors)
