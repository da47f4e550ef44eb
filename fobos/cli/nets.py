"""fobos locate and probe"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fobos
from fobos.cli import common, output
from fobos.cli.command import VERDICT_STATUS, VERDICTS, command
from fobos.cli.values import RangeType
from fobos.util.units import CYCLES

if TYPE_CHECKING:
    from fobos.nettest.both import Findings, ProbedSuite

_LOCATE_REPORT, _PROBE_REPORT = "locate.html", "probe.html"

_campaign_options = common.together(
    common.order_option(
        default=None, show_default="the core's security_order", help="Test sets of up to K probes."
    ),
    common.recipe_option(show_default="each of the core's scenarios"),
    click.option(
        "--keep-going", is_flag=True, help="Run the other scenarios after one has leaked."
    ),
    common.seed_option,
    common.masks_option(default=True),
    common.scheduler_option,
    click.option(
        "--vcd",
        type=common.FILE,
        show_default="none",
        help="If probing finds a leak, write a waveform that marks its probes to this VCD file.",
    ),
)


@command("fobos locate ascon-128-masked -n 100k", statuses=VERDICTS)
@click.argument("core")
@common.traces_option(
    show_default="20k for the per-net test; probing chooses its own",
    help="The number of traces for each test in each scenario.",
)
@_campaign_options
@common.report_options(_LOCATE_REPORT)
@common.force_option
@common.json_option
def locate(report: Path | None, no_report: bool, as_json: bool, **options: Any) -> int:
    """Name the lines of a core's source that leak.

    It simulates the core with gate delays and tests every net in every clock cycle, so it also
    finds a leak that is too small to show in the power of the whole core. It then runs the test of
    fobos probe, whose result holds for any gate delays.
    """
    report = common.chosen_report(report, no_report, Path(_LOCATE_REPORT))
    found = fobos.locate(report=report, **options)
    return _conclude(found, as_json, report, options["vcd"])


@command(
    "fobos probe ascon-128-masked",
    "fobos probe my-gadget --order 2 --model glitch --cycles 1:4 --vcd leak.vcd",
    statuses=VERDICTS,
)
@click.argument("core")
@common.traces_option(
    show_default="enough for an effect size of 0.1, and more for a small design",
    help="The number of simulations in each scenario, for probes that cannot be proved secure.",
)
@click.option(
    "--model",
    type=common.choice("standard", "glitch", "transition", "glitch+transition"),
    default="glitch+transition",
    help="What a probe sees. With standard, it sees the settled value of its net. With "
    "glitch, it sees all registers and inputs that feed the net. With transition, it "
    "also sees the cycle before.",
)
@click.option(
    "--cycles",
    type=RangeType(CYCLES),
    show_default="all",
    help="Probe only cycles A to B - 1, such as 10:20. Cycle 0 follows the reset. Only one "
    "recipe is then run, in place of all scenarios.",
)
@click.option(
    "--distance",
    type=click.IntRange(0),
    metavar="D",
    show_default="any",
    help="The largest number of cycles between the probes of one set. With 0, they are all "
    "in one cycle.",
)
@_campaign_options
@click.option(
    "--checkpoint",
    type=common.FOLDER,
    show_default="none",
    help="Save progress in this folder, so that the same command continues after an interruption.",
)
@common.report_options(_PROBE_REPORT)
@common.force_option
@common.json_option
def probe(report: Path | None, no_report: bool, as_json: bool, **options: Any) -> int:
    """Verify masking in the robust probing model.

    In this model, a probe on a net sees all that a glitch or a transition could show there,
    whatever the gate delays. Small designs are proved secure, and large ones are tested on
    simulations. A leak is traced to its line of source and to the signals that cause it.
    """
    report = common.chosen_report(report, no_report, Path(_PROBE_REPORT))
    found = fobos.probe(report=report, **options)
    return _conclude(found, as_json, report, options["vcd"])


def _conclude(
    found: "Findings | ProbedSuite", as_json: bool, report: Path | None, vcd: Path | None
) -> int:
    vcd = vcd if any(leak.witness for leak in found.leaks) else None
    description = found.description()
    lines = output.section(f"Verdict: {found.verdict}", description.reasons + description.limits)
    lines += output.causes(found.leaks)
    lines += [f"Report: {report}"] * bool(report) + [f"Waveform: {vcd}"] * bool(vcd)
    output.show(as_json, output.json_of(description, report) | {"vcd": vcd}, lines)
    return VERDICT_STATUS[found.verdict]


COMMANDS = [locate, probe]
