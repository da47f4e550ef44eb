"""Running a plan: which measurements each core gets."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from fobos.errors import FobosError
from fobos.progress import note
from fobos.study.outcome import Outcome
from fobos.study.plan import Job, Plan
from fobos.study.results import Results
from fobos.study.shelf import Shelf

_Measured = TypeVar("_Measured")


def run_plan(plan: Plan, folder: Path, afresh: bool) -> Results:
    shelf = Shelf(folder, plan.description.seed, plan.keep_traces, afresh)
    outcomes = [_measure(job, shelf, plan.placements) for job in plan.jobs]
    return Results(plan, shelf.seed, outcomes, shelf.measured)


def _measure(job: Job, shelf: Shelf, placements: int) -> Outcome:
    """A measurement that fails costs neither the others nor the other cores."""
    errors: list[str] = []

    def attempt(needed: object, measure: Callable[[], _Measured]) -> _Measured | None:
        try:
            return measure() if needed else None
        except FobosError as error:
            note(f"{job.name}: {error}")
            errors.append(str(error))
            return None

    ttest = attempt(True, lambda: shelf.assessment(job, masks=True))
    if ttest is None:
        return Outcome(job, None, None, None, None, None, errors)
    undecided = ttest.verdict != "leakage"
    nets = attempt(job.locate_traces and (undecided or job.always_locate), lambda: shelf.nets(job))
    control = attempt(job.control_traces and undecided, lambda: shelf.assessment(job, masks=False))
    cost = attempt(job.cost, lambda: shelf.cost(job, placements))
    power = attempt(job.power_traces, lambda: shelf.power(job))
    outcome = Outcome(job, ttest, nets, control, cost, power, errors)
    note(f"{job.name}: {outcome.verdict}")
    return outcome
