"""Many cores in one comparison, and the demo, which is a study of two."""

from dataclasses import dataclass
from pathlib import Path

from fobos.analysis.runs.power import Power
from fobos.analysis.runs.ttest import Assessment
from fobos.analysis.verdict import Verdict
from fobos.api.arguments import checked
from fobos.api.reports import write_report
from fobos.errors import FobosError
from fobos.evaluation.result import conclude_core
from fobos.report.table import Table
from fobos.study.plan import plan_study
from fobos.study.publishing import publish, refuse_foreign_files
from fobos.study.running import Results, run_plan
from fobos.study.tables import make_tables
from fobos.util.parallel import on_cluster
from fobos.util.units import Traces


@dataclass(frozen=True, repr=False)
class Study(Results):
    report: Path

    @property
    def tables(self) -> dict[str, Table]:
        """By the name of their files."""
        return make_tables(self)


@checked
def run_study(
    file: str | Path,
    folder: str | Path,
    *,
    bench: str | Path | None = None,
    only: list[str] | None = None,
    max_traces: Traces | None = None,
    placements: int | None = None,
    keep_traces: bool = False,
    scheduler: str | None = None,
    force: bool = False,
) -> Study:
    """Measures what the folder lacks, or everything if forced, and writes the report there.

    `file` is a TOML file or a built-in name. docs/cost.md has the options.
    """
    plan = plan_study(
        file,
        bench=bench,
        only=only or (),
        max_traces=max_traces,
        placements=placements,
        keep_traces=keep_traces,
    )
    refuse_foreign_files(Path(folder), force)
    with on_cluster(scheduler):
        results = run_plan(plan, Path(folder), afresh=force)
    return Study(**vars(results), report=publish(results, Path(folder)))


@dataclass(frozen=True)
class DemoResult:
    title: str
    assessment: Assessment
    expected: Verdict
    report: Path
    power: Power | None


@checked
def demo(folder: str | Path = "fobos-demo", *, force: bool = False) -> list[DemoResult]:
    """Runs a short form of `assess` on an unprotected and a protected core.

    Runs in the folder are kept, unless `force`. A verdict other than the expected one is an error.
    """

    def reported(
        title: str, name: str, test: Assessment, expected: Verdict, power: Power | None = None
    ) -> DemoResult:
        report = write_report(test, Path(folder, f"{name}.html"), force)
        if test.verdict != expected:
            raise FobosError(f"{title} gave {test.verdict}, not {expected}; see {report}")
        return DemoResult(title, test, expected, report, power)

    outcomes = []
    for one in run_plan(plan_study("demo"), Path(folder), afresh=force).outcomes:
        if one.errors or not one.ttest:
            raise FobosError(" ".join(one.errors))
        whole = conclude_core(one, "fobos demo")
        outcomes.append(reported(one.name, one.name, whole, one.job.expected, one.power))
        if one.control:
            names = f"{one.name}, masks off", f"{one.name}-masks-off"
            outcomes.append(reported(*names, one.control, "leakage"))
    return outcomes
