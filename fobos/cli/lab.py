"""fobos doctor, fobos emulate"""

import signal
import statistics
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import fobos
from fobos.cli import common

_LATEST_OPERATIONS = 10


@click.command()
@click.argument("core", required=False)
@click.option("--bench", metavar="FILE", required=True, help="A lab's bench file.")
@click.option("--recipe", metavar="R", default="default", help="The one you will capture with.")
@common.json_option
def doctor(bench: str, core: str | None, recipe: str, as_json: bool) -> int:
    """Check a lab from serial link to probe, and say what to fix.

    CORE is the one on the DUT, if the bench file does not name it. A fault exits with 2.

    Example: fobos doctor --bench lab.toml
    """
    found = fobos.doctor(bench, core, recipe)
    values = {"ok": found.ok, "checks": [*map(vars, found.findings)], "proposal": found.proposal}
    lines = (f"{'ok ' if one.ok else 'FIX'}  {one.name}: {one.text}" for one in found.findings)
    common.show(as_json, values, lines)
    return 0 if found.ok else common.ERROR_STATUS


@click.command()
@click.argument("core")
@click.option("--bench-out", type=common.FILE, required=True, help="Written once it is listening.")
@click.option(
    "--scope", type=click.Choice(["keysight", "tektronix", "rigol", "lecroy"]), default="keysight"
)
@click.option("--rdi", type=click.Choice(["prng", "fifo"]), default="prng", show_default=True)
@click.option(
    "--fault", "faults", multiple=True, metavar="NAME", help="Such as no-probe; repeatable."
)
@common.force_option
def emulate(bench_out: Path, **options: Any) -> None:
    """Serve a control board, a DUT with CORE and a scope on loopback, until Ctrl-C.

    Example: fobos emulate ascon-128 --bench-out emulated.toml
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with fobos.emulate(bench_out=bench_out, **options) as lab, suppress(KeyboardInterrupt):
        click.echo(f"Serving {lab.port} and {lab.scope.address}. Use --bench {bench_out}")
        while True:
            time.sleep(1)
    if latest := list(lab.operation_watts)[-_LATEST_OPERATIONS:]:
        click.echo(f"The last operations drew {1e3 * statistics.fmean(latest):.4g} mW on average.")


COMMANDS = [doctor, emulate]
