"""fobos import, fobos info"""

from pathlib import Path
from typing import Any

import click

import fobos
from fobos.cli import common


@click.command("import")
@click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(exists=True)
)
@common.run_output_option
@click.option("--labels", type=common.FILE, help="0 (fixed) or 1 (random) a trace; .npy or text.")
@click.option("--plaintext", type=common.FILE, help="A row of bytes a trace; .npy or hex lines.")
@click.option("--min-samples", type=click.IntRange(1), default=1, help="Leave out shorter traces.")
@click.option("--adc-range", type=(float, float), metavar="LOW HIGH", help="Limits, as stored.")
@click.option("--volts-per-code", type=float, help="The scale; floats are volts unless given.")
@click.option("--offset-volts", type=float, default=0.0, help="The voltage of a stored zero.")
@click.option("--coupling", type=click.Choice(["dc", "ac"], case_sensitive=False))
@click.option("--sample-rate", type=float, metavar="HZ", help="Samples a second.")
@click.option("--clock", type=float, metavar="HZ", help="The core's clock.")
@common.shunt_option
@common.gain_option
@common.supply_option
@common.force_option
@common.json_option
def import_traces(sources: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Make a run from .npy files (traces x samples) or FOBOS capture folders.

    Example: fobos import traces.npy --labels classes.txt -o run.h5
    """
    common.show_run(fobos.import_traces(*sources, **options), as_json)


@click.command()
@click.argument("run", type=common.FILE)
@common.json_option
def info(run: Path, as_json: bool) -> None:
    """Show what a run holds and how it was made."""
    with fobos.open(run) as opened:
        common.show_run(opened.summary(), as_json)


COMMANDS = [import_traces, info]
