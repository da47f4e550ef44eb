"""fobos power, fobos align, fobos watch"""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fobos
from fobos.cli import common, output
from fobos.cli.command import command
from fobos.cli.values import Span, quantity_option
from fobos.quantities import MEGABITS, PICOJOULES, SAMPLES, SECONDS

if TYPE_CHECKING:
    from fobos.api.watching import Glimpse

_from_run = functools.partial(quantity_option, show_default="the run's")


@command(
    "fobos power power.h5",
    "fobos power run.h5 --shunt 1ohm --gain 25 --supply 1.2V --throughput 5.87Mbps",
)
@common.run_argument
@common.probe_options("the run's")
@_from_run("--throughput", unit=MEGABITS, metavar="MBPS", help="Of a long message.")
@_from_run("--toggle-energy", unit=PICOJOULES, metavar="PJ", help="Of a simulated toggle.")
@_from_run(
    "--flip-flop-energy", unit=PICOJOULES, metavar="PJ", help="Of a simulated flip-flop, a cycle."
)
@common.json_option
def power(run: Path, as_json: bool, **options: float | None) -> None:
    """Give mean power, peak power and energy per bit.

    Capture the run with --recipe power. A measured one must be DC-coupled, across a shunt; a
    simulated one gives an estimate from its toggles.
    """
    from fobos.report.power import power_facts

    result = fobos.power(run, **options)
    output.show(as_json, vars(result), [*output.as_lines(power_facts(result)), *result.notes])


@command("fobos align jittery.h5 -o aligned.h5 --max-shift 50")
@common.run_argument
@common.run_output_option
@click.option(
    "--window",
    type=Span(SAMPLES),
    show_default="chosen from the traces",
    help="Match samples A to B - 1, such as 700:1500.",
)
@quantity_option(
    "--max-shift",
    unit=SAMPLES,
    metavar="N",
    show_default="a quarter of a trace",
    help="The most samples that a trace may move.",
)
@click.option(
    "--reference", type=click.IntRange(0), default=0, metavar="I", help="The trace to align to."
)
@common.force_option
@common.json_option
def align(as_json: bool, **options: Any) -> None:
    """Undo jitter, and store the traces as a new run.

    Every trace is moved onto the time axis of one of them.
    """
    output.show_run(fobos.align(**options), as_json)


@command("fobos watch masked.h5 --figure live.png --patience 10min")
@common.run_argument
@common.order_option()
@click.option(
    "--figure",
    type=common.FILE,
    show_default="none",
    help="Keep the t-curve up to date in this .png, .pdf or .svg file.",
)
@quantity_option(
    "--patience",
    unit=SECONDS,
    default=300,
    metavar="S",
    help="Give up after so long with no trace.",
)
@common.force_option
def watch(run: Path, order: int, figure: Path | None, patience: float, force: bool) -> None:
    """Follow the t-test of a run while it is captured.

    It ends when the run is complete, and gives no verdict.
    """
    from fobos.api.reports import check_format, write_figure
    from fobos.outputs import refuse_existing

    if figure:
        check_format(figure.suffix.removeprefix("."))
        refuse_existing(figure, force)

    def show(glimpse: "Glimpse") -> None:
        output.say(glimpse.line())
        if figure and glimpse.result:
            write_figure(glimpse.plot(), figure)

    fobos.watch(run, order=order, show=show).wait(patience)
    output.say(f"For the verdict: fobos ttest {output.quoted(run)}")


COMMANDS = [power, align, watch]
