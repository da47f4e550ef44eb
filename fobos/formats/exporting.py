"""A run into other tools' formats. In a format's module, `files` names what `write` may make."""

from dataclasses import dataclass
from pathlib import Path

from fobos.errors import InputError
from fobos.formats.files import fobos_folder, hdf5, npy, trs
from fobos.formats.record import ExportJob, VectorEncoder, is_record
from fobos.store.run import Run
from fobos.util.outputs import refuse_existing, refuse_input, replacing_together, sole_writer
from fobos.util.progress import note

_WRITERS = {"npy": npy, "trs": trs, "ets": hdf5, "fobos": fobos_folder}


@dataclass(frozen=True)
class Export:
    """The files that `fobos.export` wrote."""

    path: Path
    """The file or folder to give to another tool, or to import again."""
    format: str
    """`"npy"`, `"trs"`, `"ets"` or `"fobos"`."""
    traces: int
    """The number of traces."""
    samples: int
    """The number of samples in a trace."""
    files: list[Path]
    """Every file that was written."""


def export_run(
    run: Run, output: Path, format: str | None, vectors: VectorEncoder | None, force: bool
) -> Export:
    format = format or ("fobos" if output.is_dir() else output.suffix.lower()[1:] or "fobos")
    if format not in _WRITERS:
        raise InputError(f"{output}: name it .npy, .trs or .ets, or give --format")
    if not len(run):
        raise InputError(f"{run.path} has no traces yet")
    if output.exists() and output.is_dir() != (format == "fobos"):
        raise InputError(f"{output} is {'a' if output.is_dir() else 'not a'} folder")
    writer = _WRITERS[format]
    files = writer.files(output)
    with sole_writer(files[0]):
        for path in files:
            refuse_input(path, [run.path])
            refuse_existing(path, force)
        with replacing_together() as draft_of:
            writer.write(job := ExportJob(run, draft_of, vectors), output)
            left = [path for path in files if path.exists() and path not in job.written]
            if left and not any(map(is_record, files)):
                raise InputError(
                    f"{left[0]} is not from an export, but would pass for part of this one; "
                    "move it, or give the export another name"
                )
        for path in left:
            path.unlink()
    if not job.is_exact:
        note(f"{output.name} has the samples rounded to float32; its record has them exactly.")
    return Export(output, format, len(run), int(run.samples), job.written)
