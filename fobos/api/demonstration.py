"""The demo, from Python."""

from dataclasses import replace
from pathlib import Path

from fobos.api.arguments import checked
from fobos.api.demo import Outcome, run_demo
from fobos.api.results import ShownAssessment, ShownPower


@checked
def demo(folder: str | Path = "fobos-demo", *, force: bool = False) -> list[Outcome]:
    """Assesses an unprotected and a protected core. Runs in the folder are kept, unless `force`."""
    return [
        replace(
            outcome,
            assessment=ShownAssessment.of(outcome.assessment),
            power=outcome.power and ShownPower.of(outcome.power),
        )
        for outcome in run_demo(Path(folder), force)
    ]
