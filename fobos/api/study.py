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
    """The result of `fobos.run_study`.

    Its figures are those of `t`, `throughput`, `area`, `power`, `energy` and `published` for which
    it has measurements.
    """

    report: Path
    """The path of the HTML report."""

    @property
    def tables(self) -> dict[str, Table]:
        """The tables of the report, by names such as `"verdicts"`, `"area"`, `"speed"` and
        `"power"`.
        """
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
    """Compares several cores in their verdicts, area, speed, power and energy.

    It measures only what the folder lacks, so the same call continues after an interruption or a
    change. It then writes the report, and its tables as CSV and LaTeX. If a measurement fails, the
    other cores are still measured, and that core's outcome has the message in its `errors`.

    Args:
        file: The name of a built-in study, or a TOML file that lists the cores.
        folder: The folder for the measurements, the tables and the report.
        bench: The name or the file of the bench to measure on. The default is the study's own.
        only: The names of the cores to measure. By default, all are measured.
        max_traces: Limit every test to this many traces, for a quick trial. The report is then
            marked as a short form.
        placements: The number of seeds with which to place and route, for the maximum clock
            frequency. With 0, the frequency is left out. The default is 3 if the extra `bitstream`
            is installed, and otherwise 0.
        keep_traces: Whether to keep simulated traces as run files. A lab's traces are always kept.
        scheduler: The address of a Dask cluster to work on, such as `"tcp://HOST:8786"`. By
            default, this computer does the work.
        force: Whether to measure everything again, and to replace files that are not a study's own.

    Returns:
        The `outcomes` of the cores, the `tables`, and the path of the `report`.

    Raises:
        InputError: An argument or a file is faulty.

    Examples:
        >>> import fobos
        >>> with open("study.toml", "w") as file:
        ...     print('cores = [{ core = "ascon-128", traces = 500, cost = false }]', file=file)
        >>> study = fobos.run_study("study.toml", "results")
        >>> [(one.name, one.verdict, one.as_expected) for one in study.outcomes]
        [('ascon-128', 'leakage', True)]
        >>> study.report.is_file(), study.outcomes[0].power.mean_mw > 0
        (True, True)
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
    """One of the tests that `fobos.demo` made."""

    title: str
    """The name of the core, followed by "masks off" for the control."""
    assessment: Assessment
    """The result of the test."""
    expected: Verdict
    """The verdict that the test must give."""
    report: Path
    """The path of the HTML report."""
    power: Power | None
    """The estimate of the core's power, or None for the control."""


@checked
def demo(folder: str | Path = "fobos-demo", *, force: bool = False) -> list[DemoResult]:
    """Runs a short form of `fobos.assess` on an unprotected and a masked Ascon core.

    It needs no board. The first use takes a minute or two longer, to compile the synthesizer and
    the simulator.

    Args:
        folder: The folder for the reports. The traces are kept in its subfolder `runs`.
        force: Whether to capture again what is already in the folder.

    Returns:
        Three results: of the unprotected core, of the masked core, and of the masked core with its
        masks off.

    Raises:
        FobosError: A test fails to run, or its verdict is not the expected one.

    Examples:
        >>> import fobos
        >>> for one in fobos.demo():
        ...     print(one.title, "-", one.assessment.verdict)
        ascon-128 - leakage
        ascon-128-masked - no-leakage
        ascon-128-masked, masks off - leakage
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
