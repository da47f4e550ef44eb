"""Many cores in one comparison."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fobos.api.arguments import checked
from fobos.api.display import Card, Shown
from fobos.quantities import Traces
from fobos.report.table import Table, shown
from fobos.study.plan import plan_study
from fobos.study.publishing import headline, publish, refuse_foreign_files, render, scope
from fobos.study.results import Results
from fobos.study.running import run_plan
from fobos.study.tables import make_tables
from fobos.workers import on_cluster

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Study(Shown, Results):
    report: Path

    @property
    def tables(self) -> dict[str, Table]:
        """By the name of their files."""
        return make_tables(self)

    def card(self) -> Card:
        verdicts = self.tables["verdicts"]
        rows = [dict(zip(verdicts.columns, map(shown, row), strict=True)) for row in verdicts.rows]
        return Card(self.title, lines=headline(self), table=rows, scope=scope(self))

    def figures(self) -> dict[str, "Figure"]:
        from fobos.study.charts import draw_charts  # matplotlib is slow to load

        return draw_charts(self)

    def page(self) -> str:
        return render(self)

    def run_files(self) -> list[Path]:
        tests = (test for one in self.outcomes for test in (one.ttest, one.control) if test)
        return [run.path for test in tests for run in test.runs]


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

    `file` is a TOML file or a built-in name. docs/studies.md has the options.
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
