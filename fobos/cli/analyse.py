"""fobos ttest, fobos power"""

from pathlib import Path

import click

import fobos
from fobos.cli import common

VERDICT_STATUS = {"no-leakage": 0, "leakage": 1, "inconclusive": 3}


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=common.FILE)
@click.option(
    "--order", type=click.IntRange(1, 3), default=1, metavar="K", help="Test orders 1 to K."
)
@click.option("--threshold", type=float, metavar="X", help="Judge by the plain |t| > X.")
@click.option(
    "--report", type=common.FILE, help="The HTML report; beside the first run unless given."
)
@click.option("--no-report", is_flag=True, help="Write no report.")
@click.option("--figures", type=common.FOLDER, help="Also save each figure in this folder.")
@click.option("--figure-format", type=click.Choice(["png", "pdf", "svg"]), default="png")
@common.force_option
@common.json_option
def ttest(
    runs: tuple[Path, ...],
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
    from fobos.api.analyse import check_outputs
    from fobos.report.wording import explanation, scope

    if report and no_report:
        raise click.UsageError("--report and --no-report exclude each other")
    report = None if no_report else report or runs[0].with_suffix(".html")
    if not force:
        check_outputs(report, figures, figure_format, order)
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
        "orders": [vars(one) for one in test.orders],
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
    result = fobos.power(run, **given)
    kind = " (estimate)" if result.estimate else ""
    lines = [
        f"Mean power      {result.mean_mw:.4g} mW{kind}, from {result.traces:,} traces",
        f"Peak power      {result.peak_mw:.4g} mW{kind}",
    ]
    if result.energy_per_bit_nj is not None:
        lines.append(
            f"Energy per bit  {result.energy_per_bit_nj:.4g} nJ{kind}, "
            f"at {result.throughput_mbps:.4g} Mbit/s"
        )
    common.show(as_json, vars(result), lines + result.notes)


COMMANDS = [ttest, power]
