"""fobos doctor, fobos emulate"""

import signal
import statistics
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import fobos
from fobos.cli import common, output
from fobos.cli.command import ERROR_STATUS, command

_LATEST_OPERATIONS = 10


@command(
    "fobos doctor --bench lab.toml",
    statuses={0: "every check passed", ERROR_STATUS: "something to fix, or an error"},
)
@click.argument("core", required=False)
@common.bench_option(
    required=True, help="The bench file of the lab. To write one, start from fobos copy bench lab."
)
@common.recipe_option(default="default")
@common.json_option
def doctor(bench: str, core: str | None, recipe: str, as_json: bool) -> int:
    """Check a lab from serial link to probe, and say what to fix.

    It makes the checks that a capture makes, and stops at the first that fails. Give the core that
    is on the DUT, unless the bench file names it, and the recipe that you will capture with.
    """
    found = fobos.doctor(bench, core, recipe)
    values = {"ok": found.ok, "checks": [*map(vars, found.findings)], "proposal": found.proposal}
    lines = (f"{'ok ' if one.ok else 'FIX'}  {one.name}: {one.text}" for one in found.findings)
    output.show(as_json, values, lines)
    return 0 if found.ok else ERROR_STATUS


@command("fobos emulate ascon-128 --bench-out emulated.toml", statuses={0: "ended by Ctrl-C"})
@click.argument("core")
@click.option(
    "--bench-out",
    type=common.FILE,
    required=True,
    help="The bench file to write, once the lab is listening.",
)
@click.option(
    "--scope",
    type=common.choice("keysight", "tektronix", "rigol", "lecroy", "picoscope", "husky", "cwlite"),
    default="keysight",
    help="The oscilloscope's maker or family.",
)
@click.option(
    "--target",
    type=common.choice("serial", "cw305"),
    default="serial",
    help="Where the controller is: on a serial port, or behind a CW305's USB.",
)
@common.rdi_option(default="prng")
@click.option(
    "--fault",
    "faults",
    multiple=True,
    metavar="NAME",
    show_default="none",
    help="A fault to inject, such as no-probe, no-trigger, clipping, damaged-byte or "
    "hung-dut; the option may be repeated. The error for an unknown name lists all "
    "faults.",
)
@common.force_option
def emulate(bench_out: Path, **options: Any) -> None:
    """Serve an emulated lab on this computer, until Ctrl-C.

    The lab has a controller, a DUT with the core, and an oscilloscope, so that you can try a
    capture without hardware. In another terminal, give its bench file to fobos doctor or fobos
    capture.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with fobos.emulate(bench_out=bench_out, **options) as lab, suppress(KeyboardInterrupt):
        output.say(
            f"Serving {lab.port} and {lab.scope.address}. Use --bench {output.quoted(bench_out)}"
        )
        while True:
            time.sleep(1)
    if latest := list(lab.operation_watts)[-_LATEST_OPERATIONS:]:
        output.say(f"The last operations drew {1e3 * statistics.fmean(latest):.4g} mW on average.")


COMMANDS = [doctor, emulate]
