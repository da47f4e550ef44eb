"""The demo campaign: an unprotected and a protected core, from Verilog to report."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fobos.analysis.assessment import Assessment
from fobos.analysis.power import Power
from fobos.analysis.verdict import Verdict
from fobos.api.analyse import write_report
from fobos.errors import FobosError
from fobos.study.plan import plan_study
from fobos.study.results import run_plan


@dataclass(frozen=True)
class Outcome:
    title: str
    assessment: Assessment
    expected: Verdict
    report: Path
    power: Power | None


def run_demo(folder: Path, force: bool) -> Iterator[Outcome]:
    """Runs already in the folder are kept, unless `force`."""

    def reported(test: Assessment, name: str) -> Path:
        return write_report(test, folder / f"{name}.html", force)

    for one in run_plan(plan_study("demo"), folder, afresh=force).outcomes:
        if one.errors or not one.ttest:
            raise FobosError(" ".join(one.errors))
        yield Outcome(
            one.name, one.ttest, one.job.expected, reported(one.ttest, one.name), one.power
        )
        if control := one.control:
            report = reported(control, f"{one.name}-masks-off")
            yield Outcome(f"{one.name}, masks off", control, "leakage", report, None)
