"""fobos import, fobos export, fobos info"""

from pathlib import Path
from typing import Any

import click

import fobos
from fobos.cli import common
from fobos.cli.preprocessing import preprocessed


@click.command("import")
@click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(exists=True)
)
@common.run_output_option
@click.option("--labels", metavar="FILE", help="0 (fixed) or 1 (random) for each trace.")
@click.option("--fixed", metavar="RULE", help="Make labels: key, key=HEX, plaintext[0]=00, ...")
@click.option("--plaintext", metavar="FILE", help="A row of bytes for each trace.")
@click.option("--ciphertext", metavar="FILE", help="A row of bytes for each trace.")
@click.option("--key", metavar="FILE|HEX", help="A row of bytes for each trace, or one for all.")
@click.option("--dataset", metavar="NAME", help="The traces in an HDF5, .mat or .npz file.")
@click.option("--channel", metavar="NAME", help="The scope's channel, such as 2 or CH2.")
@click.option("--transpose", is_flag=True, help="Each column is a trace, not each row.")
@click.option("--unsigned", is_flag=True, help="The samples are unsigned, whatever the file says.")
@click.option("--min-samples", type=click.IntRange(1), default=1, help="Leave out shorter traces.")
@click.option("--adc-range", type=(float, float), metavar="LOW HIGH", help="Limits, as stored.")
@click.option("--volts-per-code", type=float, help="The scale; floats are volts unless given.")
@click.option("--offset-volts", type=float, help="The voltage of a stored zero.")
@click.option("--coupling", type=click.Choice(["dc", "ac"], case_sensitive=False))
@click.option("--sample-rate", type=float, metavar="HZ", help="Samples a second.")
@click.option("--clock", type=float, metavar="HZ", help="The core's clock.")
@common.shunt_option
@common.gain_option
@common.supply_option
@common.force_option
@common.json_option
def import_traces(sources: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Make one run from other tools' traces.

    A SOURCE is a ChipWhisperer project, a FOBOS capture, a folder of files, or a file: .npy, .npz,
    .trs, .ets, .h5, .mat, .trc, .isf, .wfm, .bin or .csv. A FILE is text, .npy, or FILE:DATASET.

    Example: fobos import traces.npy --labels classes.txt -o run.h5
    """
    common.show_run(fobos.import_traces(*sources, **options), as_json)


@click.command()
@click.argument("run", type=common.FILE)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="A .npy, .trs or .ets file, or a folder. By default, the run's name with the format's.",
)
@click.option("--format", type=click.Choice(["npy", "trs", "ets", "fobos"], case_sensitive=False))
@common.force_option
@common.json_option
@preprocessed
def export(run: Any, output: Path | None, format: Any, force: bool, as_json: bool) -> None:
    """Write a run for other tools. Importing the export gives the same run again.

    Example: fobos export run.h5 -o run.trs
    """
    ending = "-fobos" if format == "fobos" else f".{format or 'npy'}"
    done = fobos.export(run, output or Path(run.path.stem + ending), format=format, force=force)
    lines = [f"Wrote {done.traces:,} traces of {done.samples:,} samples:"]
    common.show(as_json, vars(done), lines + [f"  {file}" for file in done.files])


@click.command()
@click.argument("run", type=common.FILE)
@common.json_option
def info(run: Path, as_json: bool) -> None:
    """Show what a run holds and how it was made."""
    with fobos.open(run) as opened:
        common.show_run(opened.summary(), as_json)


COMMANDS = [import_traces, export, info]
