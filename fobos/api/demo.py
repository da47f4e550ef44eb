"""The demo campaign: an unprotected and a protected core, from Verilog to report."""

from dataclasses import dataclass
from pathlib import Path

from fobos.analysis.assessment import Assessment
from fobos.analysis.power import Power
from fobos.analysis.verdict import Verdict
from fobos.api.arguments import checked
from fobos.api.reports import write_report
from fobos.api.results import ShownAssessment, ShownPower
from fobos.errors import FobosError
from fobos.study.plan import plan_study
from fobos.study.running import run_plan


@dataclass(frozen=True)
class Outcome:
    title: str
    assessment: ShownAssessment
    expected: Verdict
    report: Path
    power: ShownPower | None


@checked
def demo(folder: str | Path = "fobos-demo", *, force: bool = False) -> list[Outcome]:
    """Assesses an unprotected and a protected core. Runs in the folder are kept, unless `force`.

    A verdict other than the expected one is an error.
    """

    def reported(
        title: str, name: str, test: Assessment, expected: Verdict, power: Power | None = None
    ) -> Outcome:
        report = write_report(test, Path(folder, f"{name}.html"), force)
        if test.verdict != expected:
            raise FobosError(f"{title} gave {test.verdict}, not {expected}; see {report}")
        shown = ShownPower.of(power) if power else None
        return Outcome(title, ShownAssessment.of(test), expected, report, shown)

    outcomes = []
    for one in run_plan(plan_study("demo"), Path(folder), afresh=force).outcomes:
        if one.errors or not one.ttest:
            raise FobosError(" ".join(one.errors))
        outcomes.append(reported(one.name, one.name, one.ttest, one.job.expected, one.power))
        if one.control:
            names = f"{one.name}, masks off", f"{one.name}-masks-off"
            outcomes.append(reported(*names, one.control, "leakage"))
    return outcomes
