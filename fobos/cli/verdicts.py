"""fobos ttest"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

import fobos
from fobos.cli import common, output
from fobos.cli.command import VERDICT_STATUS, VERDICTS, command
from fobos.cli.preprocessing import preprocessed
from fobos.cli.values import Decorator

if TYPE_CHECKING:
    from fobos.analysis.assessment import Assessment
    from fobos.store.run import Run


def _verdict_options(usual_report: str) -> Decorator:
    return common.together(
        common.order_option,
        common.threshold_option,
        common.report_options(usual_report),
        click.option(
            "--figures",
            type=common.FOLDER,
            metavar="DIR",
            show_default="only in the report",
            help="Also save each figure in this folder.",
        ),
        click.option(
            "--figure-format",
            type=click.Choice(["png", "pdf", "svg"]),
            default="png",
            help="Of those files.",
        ),
    )


@dataclass(frozen=True)
class _Outputs:
    report: Path | None
    figures: Path | None
    figure_format: str
    force: bool

    def check(self, runs: list[Path], order: int) -> None:
        """Before the work, so that a name that is taken costs no time."""
        from fobos.api.analyse import check_figures, check_report

        if self.report:
            check_report(self.report, runs, self.force)
        if self.figures:
            check_figures(self.figures, self.figure_format, order, self.force)

    def conclude(self, test: "Assessment", as_json: bool) -> int:
        from fobos.report.wording import explanation, scope

        reasons, limits = explanation(test), scope(test)
        lines = output.section(f"Verdict: {test.verdict}", reasons + limits)
        if self.report:
            lines.append(f"Report: {fobos.write_report(test, self.report, self.force)}")
        if self.figures:
            files = fobos.write_figures(test, self.figures, self.figure_format, self.force)
            lines += (f"Figure: {path}" for path in files)
        values = output.pick(test, "verdict fixed random smallest_effect") | {
            "orders": output.order_values(test),
            "preprocessing": [
                run.info.preprocessing and run.info.preprocessing.model_dump() for run in test.runs
            ],
            "reasons": reasons,
            "scope": limits,
            "report": self.report,
        }
        output.show(as_json, values, lines)
        return VERDICT_STATUS[test.verdict]


@command(
    "fobos ttest masked.h5 --order 2",
    "fobos ttest monday.h5 tuesday.h5 --samples 1k:5k --low-pass 20MHz",
    statuses=VERDICTS,
)
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=common.FILE)
@_verdict_options("the first RUN's name, with .html")
@common.force_option
@common.json_option
@preprocessed
def ttest(
    runs: list["Run"],
    order: int,
    threshold: float | None,
    report: Path | None,
    no_report: bool,
    figures: Path | None,
    figure_format: str,
    force: bool,
    as_json: bool,
) -> int:
    """Test runs for leakage, and write a report.

    It compares the fixed and the random class at every sample, by Welch's t-test. Several runs of
    one campaign are tested as one.
    """
    report = common.chosen_report(report, no_report, runs[0].path.with_suffix(".html"))
    outputs = _Outputs(report, figures, figure_format, force)
    outputs.check([run.path for run in runs], order)
    return outputs.conclude(fobos.ttest(*runs, order=order, threshold=threshold), as_json)


COMMANDS = [ttest]
