"""fobos ttest, assess, power, align and watch"""

import functools
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fobos
from fobos.cli import common, output
from fobos.cli.command import VERDICTS, command
from fobos.cli.common import Steps, preprocessing_options
from fobos.cli.values import Decorator, RangeType, quantity_option
from fobos.errors import InputError
from fobos.report.text import FORMATS
from fobos.util.units import MEGABITS, PICOJOULES, SAMPLES, SECONDS

if TYPE_CHECKING:
    from fobos.analysis.runs.ttest import Assessment
    from fobos.api.watching import Glimpse
    from fobos.evaluation.lab.result import LabAssessment
    from fobos.evaluation.result import CoreAssessment

_ASSESS_REPORT, _FOLDER_REPORT, _FOLDER_TTEST_REPORT = "assess.html", "report.html", "ttest.html"

_from_run = functools.partial(quantity_option, show_default="the run's")


def _output_options(usual_report: str) -> Decorator:
    return common.together(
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
            type=common.choice(*FORMATS),
            default="png",
            help="The file format for --figures.",
        ),
        common.force_option,
        common.json_option,
    )


@dataclass(frozen=True)
class _Outputs:
    report: Path | None
    figures: Path | None
    figure_format: str
    force: bool
    as_json: bool

    def check(self, runs: Sequence[Path], order: int) -> None:
        """Before the work, so that a name that is taken costs no time."""
        from fobos.api.reports import check_figures, check_report

        if self.report:
            check_report(self.report, runs, self.force)
        if self.figures:
            check_figures(self.figures, self.figure_format, order, self.force)

    def conclude(self, test: "Assessment", body: Sequence[str] = ()) -> int:
        figures = []
        if self.report:
            fobos.write_report(test, self.report, self.force)
        if self.figures:
            figures = fobos.write_figures(test, self.figures, self.figure_format, self.force)
        return output.conclude(test.description(), self.as_json, self.report, figures, body)


@command(
    "fobos ttest masked.h5 --order 2",
    "fobos ttest monday.h5 tuesday.h5 --samples 1k:5k --low-pass 20MHz",
    statuses=VERDICTS,
)
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=common.PATH)
@common.order_option()
@common.threshold_option
@common.scheduler_option
@_output_options("the first RUN's name, with .html")
@preprocessing_options
def ttest(
    runs: tuple[Path, ...],
    order: int,
    threshold: float | None,
    scheduler: str | None,
    steps: Steps,
    report: Path | None,
    no_report: bool,
    **options: Any,
) -> int:
    """Test runs for leakage, and write a report.

    This is the fixed-versus-random test of TVLA: it compares the two classes of traces at every
    sample with Welch's t-test. Several runs with the same settings are tested as one. In place of a
    run, you can give the folder of fobos assess, to get the result of its t-test again.
    """
    first = runs[0]
    if first.suffix.lower() == ".html":
        raise InputError(f"{first} is a report, for a web browser; give the run file instead")
    usual = first / _FOLDER_TTEST_REPORT if first.is_dir() else first.with_suffix(".html")
    outputs = _Outputs(common.chosen_report(report, no_report, usual), **options)
    outputs.check(runs, order)
    # A folder has no traces to open.
    with nullcontext(runs) if steps == Steps() else steps.taken_on(*runs) as sources:
        test = fobos.ttest(*sources, order=order, threshold=threshold, scheduler=scheduler)
        return outputs.conclude(test)


@command(
    "fobos assess ascon-128-masked",
    "fobos assess my-core --junit fobos.xml --sarif fobos.sarif --baseline main.json",
    "fobos assess ascon-128-masked -n 20M -o long --resume",
    "fobos assess my-core --bench lab.toml --bitstream dut.bit",
    statuses=VERDICTS,
)
@click.argument("core")
@common.traces_option(
    show_default="100k",
    help="The number of traces for the t-test. Each scenario gets 20k traces, or this number "
    "if it is lower.",
)
@common.folder_option(
    "Keep the results in this folder, so that you can resume or extend the assessment.",
    default=None,
    show_default="none",
)
@common.order_option(
    default=None,
    show_default="the core's security_order",
    help="Run the t-test and probing at orders 1 to K.",
)
@common.bench_option(
    show_default="virtual",
    help="A bench file, which describes a lab or holds the settings of the simulation; see "
    "fobos list benches.",
)
@common.campaign_options
@common.bitstream_option
@click.option(
    "--keep-going",
    is_flag=True,
    help="Run all scenarios to their end, instead of stopping at the first clear leak.",
)
@click.option(
    "--baseline",
    type=common.PATH,
    metavar="FILE|DIR",
    show_default="none",
    help="Say which findings are new, fixed or unchanged since an earlier assessment. Give "
    "its folder, or a file with its --json output. This implies --keep-going.",
)
@click.option(
    "--junit",
    type=common.FILE,
    show_default="none",
    help="Also write the result to this file as JUnit XML, for a CI server.",
)
@click.option(
    "--sarif",
    type=common.FILE,
    show_default="none",
    help="Also write the findings to this file as SARIF, which code hosts show beside the source.",
)
@common.scheduler_option
@click.option(
    "--resume",
    is_flag=True,
    help="Continue or extend the assessment in DIR, with the settings that it was started with.",
)
@_output_options(f"{_ASSESS_REPORT}, or DIR/{_FOLDER_REPORT}")
def assess(
    report: Path | None,
    no_report: bool,
    figures: Path | None,
    figure_format: str,
    as_json: bool,
    **options: Any,
) -> int:
    """Tell whether a core leaks, and at which line.

    It simulates the core in all its scenarios, such as stalled buses, empty inputs and wrong tags.
    It checks the outputs, and runs a t-test of the power with its control, a test of each net, the
    probing test and a test of the timing. It also looks for logic that no scenario used. One
    verdict covers all of these. It stops at the first clear leak, and stores no traces.

    If --bench names a lab, it measures instead. It captures two sets of traces with different fixed
    inputs, and one set for each scenario that the lab can run. These runs are kept in DIR, which is
    CORE-lab by default.
    """
    folder = options["folder"]
    usual = folder / _FOLDER_REPORT if folder else Path(_ASSESS_REPORT)
    report = common.chosen_report(report, no_report, usual)
    if report and any(options[name] == report for name in ("junit", "sarif", "baseline")):
        raise InputError(f"{report} is the report; give the other file another name")
    outputs = _Outputs(report, figures, figure_format, options["force"], as_json)
    outputs.check([], options["order"] or 1)
    found = fobos.assess(**options)
    return outputs.conclude(found, _assessment_lines(found))


def _assessment_lines(found: "CoreAssessment | LabAssessment") -> list[str]:
    words = found.description()
    tests = {row["Test"]: f"{row['Result']:14}{row['On']}".rstrip() for row in words.table}
    lines = output.section(f"Verdict: {found.verdict}", words.reasons)
    lines += output.section("Tests:", output.as_lines(tests))
    lines += output.section("It rests on:", words.limits)
    return lines + output.causes(found.leaks)


@command(
    "fobos power power.h5",
    "fobos power run.h5 --shunt 1ohm --gain 25 --supply 1.2V --throughput 5.87Mbps",
)
@common.run_argument
@common.probe_options("the run's")
@_from_run(
    "--throughput",
    unit=MEGABITS,
    metavar="MBPS",
    help="The core's throughput on a long message, for the energy per bit.",
)
@_from_run(
    "--toggle-energy",
    unit=PICOJOULES,
    metavar="PJ",
    help="For a simulated run, the energy of one toggle.",
)
@_from_run(
    "--flip-flop-energy",
    unit=PICOJOULES,
    metavar="PJ",
    help="For a simulated run, the energy of clocking one flip-flop once.",
)
@common.json_option
def power(run: Path, as_json: bool, **options: float | None) -> None:
    """Give mean power, peak power and energy per bit.

    Capture the run with --recipe power. A measured run must hold the voltage across a shunt,
    DC-coupled. A simulated run gives an estimate from the number of toggles.
    """
    found = fobos.power(run, **options).description()
    output.show(as_json, found.values, [*output.as_lines(found.facts), *found.limits])


@command("fobos align jittery.h5 -o aligned.h5 --max-shift 50")
@common.run_argument
@common.run_output_option
@click.option(
    "--window",
    type=RangeType(SAMPLES),
    show_default="chosen from the traces",
    help="Match the traces on samples A to B - 1, such as 700:1500.",
)
@quantity_option(
    "--max-shift",
    unit=SAMPLES,
    metavar="N",
    show_default="a quarter of a trace",
    help="The largest number of samples by which a trace may move, in either direction.",
)
@click.option(
    "--reference",
    type=click.IntRange(0),
    default=0,
    metavar="I",
    help="The index of the trace to align the others to.",
)
@common.force_option
@common.json_option
def align(as_json: bool, **options: Any) -> None:
    """Undo jitter, and store the traces as a new run.

    Each trace is shifted by a whole number of samples, so that it best matches the reference trace.
    """
    output.show_run(fobos.align(**options), as_json)


@command("fobos watch masked.h5 --figure live.png --patience 10min")
@common.run_argument
@common.order_option()
@click.option(
    "--figure",
    type=common.FILE,
    show_default="none",
    help="Keep a plot of t up to date in this .png, .pdf or .svg file.",
)
@quantity_option(
    "--patience",
    unit=SECONDS,
    default=300,
    metavar="S",
    help="Give up if no new trace arrives for this long.",
)
@common.force_option
def watch(run: Path, order: int, figure: Path | None, patience: float, force: bool) -> None:
    """Follow the t-test of a run while it is captured.

    It prints the highest |t| whenever there are new traces, and ends when the run is complete. It
    gives no verdict; run fobos ttest for that.
    """
    from fobos.api.reports import check_format, write_figure
    from fobos.util.outputs import refuse_existing

    if figure:
        check_format(figure.suffix.removeprefix("."))
        refuse_existing(figure, force)

    def show(glimpse: "Glimpse") -> None:
        output.say(glimpse.line())
        if figure and glimpse.result:
            write_figure(glimpse.plot(), figure)

    fobos.watch(run, order=order, show=show).wait(patience)
    output.say(f"For the verdict: fobos ttest {output.quoted(run)}")


COMMANDS = [assess, ttest, power, align, watch]
