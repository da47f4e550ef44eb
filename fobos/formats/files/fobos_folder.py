"""The folder of a FOBOS capture, as its versions 2 and 3 write one."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from fobos.errors import InputError
from fobos.formats.files import npy
from fobos.formats.files.npy import write_header, write_marked_header
from fobos.formats.labels import as_matrix, read_hex_lines, read_labels
from fobos.formats.record import (
    EXPORTED,
    ExportJob,
    VectorEncoder,
    lost_record_blocker,
    record_path,
)
from fobos.formats.source import Request, Source
from fobos.store.columns import CIPHERTEXT, KEY, PLAINTEXT, Columns
from fobos.util.files import read_text

_TRACES_FILE, _CONFIG_FILE = "powerTraces.npy", "acquisitionConfig.json"
_CLASSES_FILE, _VECTORS_FILE = "fvrchoicefile.txt", "dinFile.txt"
# The names that FOBOS 1 to 3 use. Vectors and classes may also lie in the project's folder.
_TRACES = (_TRACES_FILE, "measurements/rawDataAligned.npy")
_CLASSES = (_CLASSES_FILE, f"../{_CLASSES_FILE}", f"../../{_CLASSES_FILE}")
_VECTORS = (_VECTORS_FILE, f"../{_VECTORS_FILE}", f"../../{_VECTORS_FILE}")
_OUTPUTS = ("ciphertext.txt", "doutFile.txt", "doutFile", "outputs/ciphertexts.txt")
_BLOCK, _KEY = slice(4, 20), slice(24, 40)
_ONE_BLOCK = bytes.fromhex("00C0 0010 00C1 0010 0081 0010 0080 0001")  # the rest of such a vector

# The first column that a run has fills the file.
_HEX_FILES = {
    _VECTORS_FILE: ("inputs/din",),
    "ciphertext.txt": ("outputs/dout", "outputs/do", CIPHERTEXT),
    "plaintext.txt": (PLAINTEXT,),
    "key.txt": (KEY,),
}


def traces_file(folder: Path) -> Path | None:
    return _first_file(folder, _TRACES)


def is_traces_file(path: Path) -> bool:
    return path.name in _TRACES and path == traces_file(path.parent)


def refuse_other_folder(folder: Path) -> None:
    """A workspace, a project or a folder of vectors, whose text would pass for bad traces."""
    inner = (found for place in ("*", "capture/*", "*/capture/*") for found in folder.glob(place))
    if first := min(filter(traces_file, inner), default=None):
        raise InputError(f"{folder} holds FOBOS captures; name those to import, such as {first}")
    if (folder / _VECTORS_FILE).is_file():
        raise InputError(f"{folder} holds FOBOS's vectors, but no {_TRACES_FILE}")


def read(path: Path, request: Request) -> Source:
    source = npy.read(traces_file(path) or path, request)
    source.name, count = str(path), source.count

    def first_entries(file: Path, entries: Any) -> Any:
        source.files.append(file)
        # FOBOS prepares its vectors first, and may then capture fewer.
        if len(entries) < count:
            raise InputError(f"{file} has {len(entries):,} entries for {count:,} traces")
        if len(entries) > count:
            source.notes.append(f"{file.name} has {len(entries):,} entries; the first apply.")
        return entries[:count]

    if "labels" not in request.given and (file := _first_file(path, _CLASSES)):
        source.columns["labels"] = first_entries(file, read_labels(file))
        if file.parent != path:
            source.notes.append(f"The classes are from {file.resolve()}.")
            source.blockers += _later_campaign_blockers(path, file, count)
    for name, candidates in ("inputs/din", _VECTORS), ("outputs/dout", _OUTPUTS):
        if file := _first_file(path, candidates):
            lines = read_hex_lines(file)
            filled = [*filter(None, lines)]
            # An empty output is a DUT that timed out, unless each trace has its output without it.
            has_gaps = name == "outputs/dout" and len(filled) != count
            lines = first_entries(file, lines if has_gaps else filled)
            source.columns[name] = as_matrix(lines)
            source.columns[f"{name}_bytes"] = np.array([len(line) for line in lines], np.uint32)
            if silent := lines.count(b""):
                source.notes.append(f"The DUT gave no output for {silent:,} traces.")
    if "inputs/din" in source.columns:
        source.columns |= _block_cipher_fields(source.columns)
    if (file := path / _CONFIG_FILE).is_file():
        _read_config(file, source)
    source.blockers += lost_record_blockers(path, source)
    return source


def lost_record_blockers(folder: Path, source: Source) -> list[str]:
    """In an export of 0.3.0, only the settings have a mark."""
    config = folder / _CONFIG_FILE
    is_lost = not source.record and config.is_file() and EXPORTED in read_text(config)
    return [lost_record_blocker(source.files[0])] if is_lost else []


def _later_campaign_blockers(capture: Path, classes: Path, count: int) -> list[str]:
    """A project keeps only its latest vectors, and with masks no output shows wrong classes."""
    files = [folder / _VECTORS_FILE for folder in (capture, classes.parent)]
    if not all(file.is_file() for file in files):
        return []
    own, latest = ([*filter(None, read_hex_lines(file))][:count] for file in files)
    if own == latest:
        return []
    return [
        f"The vectors beside {classes.resolve()} are not those of this capture, so the classes "
        "may not be either. Import again with --labels."
    ]


def _block_cipher_fields(columns: Columns) -> Columns:
    """For CPA, from vectors that are one block on pdi and its key on sdi."""
    din, fields = columns["inputs/din"], {}
    commands = np.delete(din, np.r_[_BLOCK, _KEY], axis=1) if din.shape[1] == 48 else None
    if commands is not None and (commands == [*_ONE_BLOCK]).all():
        fields = {PLAINTEXT: din[:, _BLOCK], KEY: din[:, _KEY]}
        if "outputs/dout" in columns and (columns["outputs/dout_bytes"] >= 16).all():
            fields[CIPHERTEXT] = columns["outputs/dout"][:, :16]
    return fields


def _read_config(file: Path, source: Source) -> None:
    source.files.append(file)
    try:  # some notebooks append text to it
        config = json.JSONDecoder().raw_decode(read_text(file).lstrip())[0]
        rates = [float(config.get(key, 0)) * 1e6 for key in ("samplingFreq", "DUTClk")]
    except (ValueError, TypeError, AttributeError):
        source.notes.append(f"{file.name} was not understood, so the rates are unknown.")
        return
    source.sample_rate_hz, source.clock_hz = (rate if 0 < rate < 1e15 else None for rate in rates)


def _first_file(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def files(output: Path) -> list[Path]:
    names = (_TRACES_FILE, _CLASSES_FILE, _CONFIG_FILE, *_HEX_FILES)
    return [*(output / name for name in names), record_path(output / _TRACES_FILE)]


def write(job: ExportJob, output: Path) -> None:
    run, header = job.run, io.BytesIO()
    write_header(header, (run.samples,), run.traces.dtype)
    with job.draft(output / _TRACES_FILE).open("wb") as file:
        write_marked_header(file, (run.samples,), run.traces.dtype)
        for rows, traces in job.traces(run.traces.dtype):
            file.write(header.getvalue() if rows.start else b"")
            file.write(header.getvalue().join(trace.tobytes() for trace in traces))
    if run.labels is not None:
        job.draft(output / _CLASSES_FILE).write_bytes((run.labels + np.uint8(ord("0"))).tobytes())
    for name, columns in _HEX_FILES.items():
        if column := next((column for column in columns if column in run.columns), None):
            _write_lines(job, output / name, run.columns[column].__getitem__, f"{column}_bytes")
        elif name == _VECTORS_FILE and job.vectors:
            _write_lines(job, output / name, job.vectors, "")

    rate, clock = run.info.sample_rate_hz, run.info.clock_hz
    config = {
        "traceNum": len(run),
        "samplesPerTrace": int(run.samples),
        "samplingFreq": rate and rate / 1e6,
        "DUTClk": clock and clock / 1e6,
        "comment": EXPORTED,
    }
    known = {key: value for key, value in config.items() if value}
    job.draft(output / _CONFIG_FILE).write_text(json.dumps(known, indent=4) + "\n")
    job.record(job.draft(record_path(output / _TRACES_FILE)))


def _write_lines(job: ExportJob, path: Path, read: VectorEncoder, lengths_column: str) -> None:
    lengths = job.run.columns.get(lengths_column)
    with job.draft(path).open("w", newline="\n") as file:
        for rows in job.run.batches():
            strings = [row.tobytes() for row in read(rows)]
            if lengths is not None:
                strings = [s[:length] for s, length in zip(strings, lengths[rows], strict=True)]
            for string in strings:
                print(
                    string.hex().upper() if path.name == _VECTORS_FILE else string.hex(" "),
                    file=file,
                )
