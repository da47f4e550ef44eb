"""fobos ttest, fobos power, fobos align, fobos watch"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fobos
from fobos.cli import common
from fobos.cli.preprocessing import preprocessed, span

if TYPE_CHECKING:
    from fobos.analysis.assessment import Assessment
    from fobos.api.watching import Glimpse
    from fobos.store.run import Run

VERDICT_STATUS = {"no-leakage": 0, "leakage": 1, "inconclusive": 3}

order_option = click.option(
    "--order", type=click.IntRange(1, 3), default=1, metavar="K", help="Test orders 1 to K."
)
threshold_option = click.option(
    "--threshold", type=float, metavar="X", help="Judge by the plain |t| > X."
)


def order_values(test: "Assessment") -> list[dict[str, Any]]:
    recorded = test.runs[0].info.recorded_sample
    return [
        vars(one) | {"recorded_sample": None if one.sample is None else recorded(one.sample)}
        for one in test.orders
    ]


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=common.FILE)
@order_option
@threshold_option
@click.option(
    "--report", type=common.FILE, help="The HTML report; beside the first run unless given."
)
@click.option("--no-report", is_flag=True, help="Write no report.")
@click.option("--figures", type=common.FOLDER, help="Also save each figure in this folder.")
@click.option("--figure-format", type=click.Choice(["png", "pdf", "svg"]), default="png")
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
    """Test runs for leakage, as one, and write a report.

    Exit status: 0 no-leakage, 1 leakage, 3 inconclusive, 2 error.

    Example: fobos ttest masked.h5 --order 2
    """
    from fobos.api.analyse import check_figures, check_report
    from fobos.report.wording import explanation, scope

    if report and no_report:
        raise click.UsageError("--report and --no-report exclude each other")
    report = None if no_report else report or runs[0].path.with_suffix(".html")
    if report:
        check_report(report, [run.path for run in runs], force)
    if figures:
        check_figures(figures, figure_format, order, force)
    test = fobos.ttest(*runs, order=order, threshold=threshold)
    reasons, limits = explanation(test), scope(test)
    lines = [f"Verdict: {test.verdict}", *(f"  {line}" for line in reasons + limits)]
    if report:
        lines.append(f"Report: {fobos.write_report(test, report, force)}")
    if figures:
        lines += (
            f"Figure: {path}" for path in fobos.write_figures(test, figures, figure_format, force)
        )
    values = {
        "verdict": test.verdict,
        "fixed": test.fixed,
        "random": test.random,
        "orders": order_values(test),
        "preprocessing": [
            run.info.preprocessing and run.info.preprocessing.model_dump() for run in test.runs
        ],
        "reasons": reasons,
        "scope": limits,
        "smallest_effect": test.smallest_effect,
        "report": report,
    }
    common.show(as_json, values, lines)
    return VERDICT_STATUS[test.verdict]


@click.command()
@click.argument("run", type=common.FILE)
@common.shunt_option
@common.gain_option
@common.supply_option
@click.option("--throughput", type=float, metavar="MBPS", help="Of a long message, in Mbit/s.")
@click.option("--toggle-energy", type=float, metavar="PJ", help="For a simulated run.")
@click.option("--flip-flop-energy", type=float, metavar="PJ", help="A cycle, for a simulated run.")
@common.json_option
def power(run: Path, as_json: bool, **given: float | None) -> None:
    """Give mean power, peak power and energy per bit. Defaults come from the run.

    Example: fobos power run.h5 --shunt 1 --gain 25 --supply 1.2 --throughput 5.87
    """
    from fobos.report.wording import power_facts

    result = fobos.power(run, **given)
    common.show(as_json, vars(result), [*common.as_lines(power_facts(result)), *result.notes])


@click.command()
@click.argument("run", type=common.FILE)
@common.run_output_option
@click.option(
    "--window", type=span, metavar="A:B", help="The samples to match; chosen unless given."
)
@click.option(
    "--max-shift", type=int, metavar="N", help="In samples; a quarter of a trace unless given."
)
@click.option(
    "--reference", type=click.IntRange(0), default=0, metavar="I", help="The trace to align to."
)
@common.force_option
@common.json_option
def align(as_json: bool, **options: Any) -> None:
    """Move every trace of RUN onto the time axis of its first, and store them as a new run.

    Example: fobos align jittery.h5 -o aligned.h5
    """
    common.show_run(fobos.align(**options), as_json)


@click.command()
@click.argument("run", type=common.FILE)
@order_option
@click.option("--figure", type=common.FILE, help="Keep the t-curve in this .png, .pdf or .svg.")
@click.option(
    "--patience", type=float, default=300, metavar="S", help="Give up after so long without traces."
)
@common.force_option
def watch(run: Path, order: int, figure: Path | None, patience: float, force: bool) -> None:
    """Follow the t-test of RUN while another process captures it. It gives no verdict.

    Example: fobos watch masked.h5 --figure live.png
    """
    from fobos.api.analyse import check_format, write_figure
    from fobos.files import refuse_existing

    if figure:
        check_format(figure.suffix.removeprefix("."))
        refuse_existing(figure, force)

    def show(glimpse: "Glimpse") -> None:
        click.echo(glimpse.line())
        if figure and glimpse.result:
            write_figure(glimpse.plot(), figure)

    fobos.watch(run, order=order, show=show).wait(patience)
    click.echo(f"For the verdict: fobos ttest {run}")


COMMANDS = [ttest, power, align, watch]
