"""Runs from other tools' files, and into them."""

from pathlib import Path
from typing import Literal

from fobos.api.arguments import checked
from fobos.api.opening import RunLike, opened
from fobos.errors import InputError
from fobos.formats.exporting import Export, export_run
from fobos.formats.files import raw
from fobos.formats.importing import Options, import_run
from fobos.lab import din_file
from fobos.store.columns import CIPHERTEXT, KEY, PLAINTEXT
from fobos.store.info import RunInfo
from fobos.store.run import Summary, read_summary
from fobos.util.files import validate
from fobos.util.units import Gain, Hertz, SampleRate, Samples, Shunt, Volts

Sources = str | Path | list[str | Path] | tuple[str | Path, ...]


@checked
def import_traces(
    *sources: str | Path,
    output: str | Path,
    labels: str | Path | None = None,
    plaintext: str | Path | None = None,
    ciphertext: str | Path | None = None,
    key: str | Path | None = None,
    fixed: str | None = None,
    fixed_traces: Sources = (),
    random_traces: Sources = (),
    dataset: str | None = None,
    channel: str | int | None = None,
    transpose: bool = False,
    unsigned: bool = False,
    sample_type: str | None = None,
    samples_per_trace: Samples | None = None,
    header_bytes: int = 0,
    min_samples: Samples = 1,
    adc_range: tuple[float, float] | None = None,
    volts_per_code: Volts | None = None,
    offset_volts: Volts | None = None,
    coupling: Literal["dc", "ac"] | None = None,
    sample_rate: SampleRate | None = None,
    clock: Hertz | None = None,
    shunt: Shunt | None = None,
    gain: Gain | None = None,
    supply: Volts | None = None,
    force: bool = False,
) -> Summary:
    """Makes one run from the traces of other tools.

    The samples keep their type. The scale, the sample rate and other settings come from the source
    if it has them, and an argument overrides the source. A failed import leaves no file behind.

    Labels, plaintexts, ciphertexts and keys are read from text, from a `.npy` file, or from an
    array in an HDF5, `.mat` or `.npz` file, which you name as `"FILE:DATASET"`.

    Args:
        *sources: Files or folders, whose traces are joined in this order. A source is a
            ChipWhisperer project, a FOBOS capture, a folder of files, or one file: `.npy`, `.npz`,
            `.trs`, `.ets`, `.h5`, `.mat`, `.trc`, `.isf`, `.wfm`, `.bin`, `.csv`, ot-sca's `.db` or
            raw samples. An array has the shape traces x samples.
        output: The run file to write.
        labels: A file with the class of each trace: 0 for fixed or 1 for random.
        plaintext: A file with the plaintexts, as traces x bytes or as a line of hex for each trace.
        ciphertext: A file with the ciphertexts, in the same form.
        key: A file with the key of each trace or one key for all, or that key in hex.
        fixed: A rule that makes the labels by picking the fixed class. `"key"` picks the traces
            with the most common key. Other rules give a value, as in `"key=HEX"` or
            `"plaintext[0]=00"`.
        fixed_traces: In place of `sources`, a source or a list of sources that hold only the fixed
            class.
        random_traces: The sources that hold only the random class. They go with `fixed_traces`.
        dataset: The name of the array of traces in an HDF5, `.mat` or `.npz` file. By default, it
            is found if there is one clear candidate.
        channel: The scope's channel to import, such as 2 or `"CH2"`. If a source has several and
            you choose none, the run cannot pass a test.
        transpose: Whether to read each column as a trace, instead of each row.
        unsigned: Whether to read integer samples as unsigned, whatever the file says.
        sample_type: Read the sources as raw samples of this type, such as `"int8"`, `"int16"` or
            `"float32"`. They are little-endian, unless the type is written as in `"int16be"`.
        samples_per_trace: The number of samples in each trace of a raw file. Without it, the source
            must be a folder with one raw file for each trace.
        header_bytes: The number of bytes to skip at the start of each raw file.
        min_samples: Traces with fewer samples are left out. The others are cropped to the shortest.
        adc_range: The lowest and the highest value of the ADC as they are stored, such as
            `(0, 1023)`. They serve to detect clipping.
        volts_per_code: The voltage of one step of the stored values. Without it, floats are read as
            volts.
        offset_volts: The voltage of a stored zero.
        coupling: The coupling of the scope's input, `"dc"` or `"ac"`. `fobos.power` needs DC.
        sample_rate: The number of samples per second.
        clock: The core's clock frequency, in hertz. With the sample rate, it lets results give
            clock cycles.
        shunt: The resistance of the shunt, in ohms, for `fobos.power`.
        gain: The voltage gain between the shunt and the scope, for `fobos.power`.
        supply: The core's supply voltage, in volts, for `fobos.power`.
        force: Whether to replace `output`, if it exists.

    Returns:
        A summary of the run, which every analysis accepts in place of the file's path. Its
        `info.notes` say what the import did, and its `info.doubts` what rules out a pass.

    Raises:
        InputError: A file is missing, damaged or ambiguous, the files do not agree, or `output`
            exists.

    Examples:
        >>> import fobos
        >>> import numpy as np
        >>> np.save("traces.npy", np.random.default_rng(1).normal(size=(400, 50)))
        >>> np.save("labels.npy", np.arange(400) % 2)
        >>> run = fobos.import_traces(
        ...     "traces.npy", labels="labels.npy", sample_rate="100 MS/s", output="run.h5"
        ... )
        >>> run.samples, run.fixed, run.random, run.info.sample_rate_hz
        (50, 200, 200, 100000000.0)
    """
    by_class = [_paths(fixed_traces), _paths(random_traces)]
    if any(by_class) and sources:
        raise InputError(
            f"{sources[0]} has no class; give --fixed-traces or --random-traces for each source"
        )
    if any(by_class) and not all(by_class):
        raise InputError("give both --fixed-traces and --random-traces")
    if not (paths := [*_paths(sources), *by_class[0], *by_class[1]]):
        raise InputError("there is nothing to import")
    measurement = {
        "volts_per_code": volts_per_code,
        "offset_volts": offset_volts,
        "limits": adc_range,
        "coupling": coupling,
        "shunt_ohm": shunt,
        "gain": gain,
        "supply_volts": supply,
    }
    known = {"bench": "imported", "sample_rate_hz": sample_rate, "clock_hz": clock}
    given = {name: value for name, value in measurement.items() if value is not None}
    places = {"labels": labels, PLAINTEXT: plaintext, CIPHERTEXT: ciphertext, KEY: key}
    options = Options(
        validate(RunInfo, known | {"channel": given}, "import"),
        {column: str(place) for column, place in places.items() if place is not None},
        fixed=fixed,
        classes=[label for label, own in enumerate(by_class) for _ in own],
        raw=raw.layout(sample_type, samples_per_trace, header_bytes),
        dataset=dataset,
        channel=None if channel is None else str(channel),
        transpose=transpose,
        unsigned=unsigned,
        min_samples=min_samples,
    )
    import_run(paths, Path(output), options, force)
    return read_summary(output)


def _paths(sources: Sources) -> list[Path]:
    return [Path(sources)] if isinstance(sources, str | Path) else [*map(Path, sources)]


@checked
def export(
    run: RunLike,
    output: str | Path,
    *,
    format: Literal["npy", "trs", "ets", "fobos"] | None = None,
    force: bool = False,
) -> Export:
    """Writes a run in the format of another tool.

    The export comes with a record of what its format has no room for, so importing it gives the
    same run again. A preprocessed view is exported with its preprocessing applied.

    Args:
        run: The path of a run file, an open run or a view of one, or a result that has a run.
        output: The file to write or, for the FOBOS format, the folder.
        format: `"npy"` for NumPy, `"trs"` for Riscure, `"ets"` for eShard, or `"fobos"` for FOBOS.
            By default, the suffix of `output` decides, and a name without one is a FOBOS folder.
        force: Whether to replace an earlier export.

    Returns:
        The `format`, and all `files` that were written.

    Raises:
        InputError: The run cannot be read or is empty, the format is unknown, or the output exists.

    Examples:
        >>> import fobos
        >>> run = fobos.acquire("ascon-128", 500, "run.h5", seed=1)  # an unprotected core
        >>> import numpy as np
        >>> fobos.export(run, "traces.npy").format
        'npy'
        >>> np.load("traces.npy").shape == (500, run.samples), np.load("traces.labels.npy").shape
        (True, (500,))
    """
    with opened(run) as source:
        return export_run(source, Path(output), format, din_file.stored_vectors(source), force)
