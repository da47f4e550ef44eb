"""fobos import, fobos export, fobos info"""

import functools
from pathlib import Path
from typing import Any

import click

import fobos
from fobos.cli import common, output
from fobos.cli.command import command
from fobos.cli.common import Steps, preprocessing_options
from fobos.cli.values import quantity_option
from fobos.util.units import BYTES, HERTZ, SAMPLE_RATE, SAMPLES, VOLTS

_SOURCES_OWN = "the source's"
_added = functools.partial(click.option, show_default=_SOURCES_OWN)
_of_one_class = functools.partial(
    click.option, metavar="SOURCE", multiple=True, type=click.Path(exists=True), show_default="none"
)
_measured = functools.partial(quantity_option, show_default=_SOURCES_OWN)


@command(
    "fobos import traces.npy --labels classes.txt -o run.h5",
    "fobos import scope-files --channel 2 --clock 781kHz -o scope.h5",
    "fobos import project.cwp --fixed key -o project.h5",
    "fobos import raw.bin --sample-type int16 --samples-per-trace 5000 -o raw.h5",
    name="import",
)
@click.argument("sources", metavar="SOURCE...", nargs=-1, type=click.Path(exists=True))
@common.run_output_option
@_added(
    "--labels",
    metavar="FILE",
    help="A file with the class of each trace: 0 for fixed or 1 for random.",
)
@click.option(
    "--fixed",
    metavar="RULE",
    show_default="none",
    help="Make the labels by a rule that picks the fixed class. The rule key picks the "
    "traces with the most common key. Other rules give a value, as in key=HEX or "
    "plaintext[0]=00.",
)
@_of_one_class(
    "--fixed-traces", help="A source that holds only the fixed class. The option may be repeated."
)
@_of_one_class(
    "--random-traces", help="A source that holds only the random class. The option may be repeated."
)
@_added(
    "--plaintext",
    metavar="FILE",
    help="A file with the plaintext of each trace, as a row of bytes.",
)
@_added(
    "--ciphertext",
    metavar="FILE",
    help="A file with the ciphertext of each trace, as a row of bytes.",
)
@_added(
    "--key",
    metavar="FILE|HEX",
    help="A file with the key of each trace or one key for all, or that key in hex.",
)
@click.option(
    "--dataset",
    metavar="NAME",
    show_default="found, if it is clear",
    help="The name of the array of traces in an HDF5, .mat or .npz file.",
)
@click.option(
    "--channel",
    metavar="NAME",
    show_default="the only one",
    help="The scope's channel to import, such as 2 or CH2.",
)
@click.option("--transpose", is_flag=True, help="Read each column as a trace, instead of each row.")
@click.option(
    "--unsigned", is_flag=True, help="Read integer samples as unsigned, whatever the file says."
)
@click.option(
    "--sample-type",
    metavar="TYPE",
    show_default="none",
    help="Read raw samples of this type: int8, uint8, int16, float32 and so on, or int16be for "
    "big-endian ones.",
)
@quantity_option(
    "--samples-per-trace",
    unit=SAMPLES,
    least=1,
    metavar="N",
    show_default="in a folder, each file is one trace",
    help="The number of samples in each trace of a raw file.",
)
@quantity_option(
    "--header-bytes",
    unit=BYTES,
    least=0,
    default=0,
    metavar="N",
    help="Skip this many bytes at the start of each raw file.",
)
@quantity_option(
    "--min-samples",
    unit=SAMPLES,
    least=1,
    default=1,
    metavar="N",
    help="Leave out traces that have fewer samples than this.",
)
@_added(
    "--adc-range",
    type=(float, float),
    metavar="LOW HIGH",
    help="The ADC's lowest and highest value as stored, to detect clipping.",
)
@_measured(
    "--volts-per-code",
    unit=VOLTS,
    metavar="V",
    help="The voltage of one step of the stored values. Without it, floats are read as volts.",
)
@_measured("--offset-volts", unit=VOLTS, metavar="V", help="The voltage of a stored zero.")
@_added(
    "--coupling",
    type=common.choice("dc", "ac"),
    help="The coupling of the scope's input. fobos power needs dc.",
)
@_measured(
    "--sample-rate", unit=SAMPLE_RATE, metavar="HZ", help="The number of samples per second."
)
@_measured(
    "--clock",
    unit=HERTZ,
    metavar="HZ",
    help="The core's clock frequency. With the sample rate, it lets results give clock cycles.",
)
@common.probe_options(_SOURCES_OWN)
@common.force_option
@common.json_option
def import_traces(sources: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Make one run from other tools' traces.

    A SOURCE is a ChipWhisperer project, a FOBOS capture, a folder of files, or one file: .npy,
    .npz, .trs, .ets, .h5, .mat, .trc, .isf, .wfm, .bin, .csv, ot-sca's .db or raw samples. If each
    class has its own source, give --fixed-traces and --random-traces instead.

    A FILE of labels, plaintexts, ciphertexts or keys is text, a .npy file, or an array in an HDF5,
    .mat or .npz file, which you name as FILE:DATASET.
    """
    output.show_run(fobos.import_traces(*sources, **options), as_json)


@command("fobos export run.h5 -o run.trs", "fobos export run.h5 --format fobos --traces :2000")
@common.run_argument
@click.option(
    "-o",
    "--output",
    "target",
    type=common.PATH,
    show_default="RUN's name, with the format's ending",
    help="The .npy, .trs or .ets file to write, or a folder for the FOBOS format.",
)
@click.option(
    "--format",
    type=common.choice("npy", "trs", "ets", "fobos"),
    show_default="by the output's ending, or npy",
    help="The format to write: NumPy's, Riscure's, eShard's or that of FOBOS.",
)
@common.force_option
@common.json_option
@preprocessing_options
def export(
    run: Path, steps: Steps, target: Path | None, format: Any, force: bool, as_json: bool
) -> None:
    """Write a run for other tools.

    The export comes with a record of what its format has no room for, so importing it gives the
    same run again.
    """
    ending = "-fobos" if format == "fobos" else f".{format or 'npy'}"
    with steps.taken_on(run) as (prepared,):
        done = fobos.export(prepared, target or Path(run.stem + ending), format=format, force=force)
    heading = f"Wrote {done.traces:,} traces of {done.samples:,} samples:"
    output.show(as_json, vars(done), output.section(heading, map(str, done.files)))


@command("fobos info run.h5")
@common.run_argument
@common.json_option
def info(run: Path, as_json: bool) -> None:
    """Show what a run holds and how it was made."""
    output.show_run(fobos.info(run), as_json)


COMMANDS = [import_traces, export, info]
