"""Riscure's .trs: a header of tags, then for each trace its title, its data and its samples.

trsfile reads the header. The traces are mapped, since it would make an object of each. An export
is of version 2, whose samples are int8, int16, int32 or float32.
"""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from fobos.errors import InputError
from fobos.formats.labels import as_labels
from fobos.formats.record import (
    EXPORTED,
    ExportJob,
    lost_record_blocker,
    record_beside,
    record_path,
)
from fobos.formats.source import Request, Source, mapped, rate_of
from fobos.store.columns import CIPHERTEXT, KEY, PLAINTEXT, Columns
from fobos.store.info import Channel
from fobos.store.run import Run
from fobos.util.optional import importing

PARAMETERS = {"INPUT": PLAINTEXT, "OUTPUT": CIPHERTEXT, "KEY": KEY, "TVLA:SET_INDEX": "labels"}
_ALIASES = {"PLAINTEXT": PLAINTEXT, "CIPHERTEXT": CIPHERTEXT}
_TYPES = {"BYTE": "u1", "SHORT": "<i2", "INT": "<i4", "LONG": "<i8", "FLOAT": "<f4"}
_TYPES |= {"DOUBLE": "<f8", "BOOL": "u1"}

_CODINGS = {"i1": 0x01, "<i2": 0x02, "<i4": 0x04, "<f4": 0x14}
_BYTE, _SHORT = 0x01, 0x02
_LONGEST_FIELD = 8192  # bytes; a trace's data has a signed 16-bit length


_BLOCK_BYTES = 16


def read(path: Path, request: Request) -> Source:
    with importing("formats", f"reading {path}"):
        import trsfile
    # Named, because the library's other engine unpickles.
    with trsfile.open(path, "r", engine="TrsEngine", ignore_unknown_tags=True) as file:
        header = {getattr(tag, "name", tag): value for tag, value in file.get_headers().items()}
        start, stride = file.engine.traceblock_offset, file.engine.trace_length
    count, kind = header["NUMBER_TRACES"], np.dtype(header["SAMPLE_CODING"].format)
    data_at, data_bytes = start + header.get("TITLE_SPACE", 0), header.get("LENGTH_DATA", 0)
    shape, strides = (count, header["NUMBER_SAMPLES"]), (stride, kind.itemsize)
    block = mapped(path, data_at + data_bytes, shape, kind.newbyteorder("<"), strides)
    source = Source(str(path), [block], [path], record=record_beside(path))

    settings = {name: item.value for name, item in header.get("TRACE_SET_PARAMETERS", {}).items()}
    source.sample_rate_hz = rate_of(_scale(header, settings, "X", ("s", "sec", "seconds")) or 0)
    source.channel = Channel(volts_per_code=_scale(header, settings, "Y", ("v", "volt", "volts")))
    if data_bytes:
        data = mapped(path, data_at, (count, data_bytes), np.uint8, (stride, 1)).read(slice(None))
        source.columns = _columns(source, header, data)
    if "KEY" in settings and KEY not in source.columns:
        source.columns[KEY] = np.tile(np.array(settings["KEY"], np.uint8), (count, 1))
    source.columns = {n: rows for n, rows in source.columns.items() if n not in request.given}
    if "labels" in source.columns:
        source.columns["labels"] = as_labels(source.columns["labels"], f"{path}: TVLA:SET_INDEX")
    if header.get("DESCRIPTION", "").startswith(EXPORTED) and not source.record:
        source.blockers.append(lost_record_blocker(path))
    return source


def _scale(
    header: dict[str, Any], settings: dict[str, Any], axis: str, units: tuple[str, ...]
) -> float | None:
    """A scale of 1 is the default, and says nothing."""
    scale = header.get(f"SCALE_{axis}", settings.get(f"{axis}_SCALE", [1])[0])
    unit = header.get(f"LABEL_{axis}", settings.get(f"DISPLAY_HINT:{axis}_LABEL", "")).lower()
    return float(str(np.float32(scale))) if unit in ("", *units) and scale not in (0, 1) else None


def _columns(source: Source, header: dict[str, Any], data: Any) -> Columns:
    """Version 2 names its fields. Version 1 may give their places, and mostly does not."""
    fields = {
        name: (item.offset, item.length * item.param_type.byte_size, _TYPES[item.param_type.name])
        for name, item in header.get("TRACE_PARAMETER_DEFINITIONS", {}).items()
        if item.param_type.name in _TYPES and name != "LEGACY_DATA"
    } or {
        name: (header.get(f"{name}_OFFSET", 0), header[f"{name}_LENGTH"], "u1")
        for name in ("INPUT", "OUTPUT", "KEY")
        if header.get(f"{name}_LENGTH", 0) > 0
    }
    blocks, rest = divmod(data.shape[1], _BLOCK_BYTES)
    if not fields and not rest and blocks <= 3:
        names = list(PARAMETERS)[:blocks]
        fields = {name: (at * _BLOCK_BYTES, _BLOCK_BYTES, "u1") for at, name in enumerate(names)}
        meaning = ", ".join(PARAMETERS[name].partition("/")[2] for name in names)
        source.notes.append(f"The unnamed data of each trace was taken for: {meaning}.")

    columns = {}
    for name, (at, size, kind) in (fields or {"data": (0, data.shape[1], "u1")}).items():
        if at < 0 or at + size > data.shape[1]:
            raise InputError(f"{source.name} is damaged: {name} lies outside the data of a trace")
        column = (PARAMETERS | _ALIASES).get(name.upper())
        if column is None or (kind != "u1" and column != "labels"):
            column = "metadata/" + "".join(c if c.isalnum() else "_" for c in name or "_")
        columns[column] = np.array(data[:, at : at + size], order="C").view(kind)
    return columns


def files(output: Path) -> list[Path]:
    return [output, record_path(output)]


def write(job: ExportJob, output: Path) -> None:
    run = job.run
    kind = next((kind for kind in _CODINGS if np.can_cast(run.traces.dtype, kind)), "<f4")
    fields = [
        (name, "<i2", (1,)) if column == "labels" else (name, "u1", run.columns[column].shape[1:])
        for name, column in PARAMETERS.items()
        if column in run.columns and 0 < run.columns[column][:1].size <= _LONGEST_FIELD
    ]
    layout = np.dtype([*fields, ("samples", kind, (run.samples,))])
    with job.draft(output).open("wb") as file:
        file.write(_header(run, kind, np.dtype(fields), record_path(output).name))
        for rows, traces in job.traces(kind):
            batch = np.empty(len(traces), layout)
            batch["samples"] = traces
            for name, _, _ in fields:
                batch[name] = run.columns[PARAMETERS[name]][rows].reshape(len(traces), -1)
            file.write(batch.view(np.uint8).data)
    job.record(job.draft(record_path(output)))


def _header(run: Run, kind: str, data: np.dtype[Any], record: str) -> bytes:
    definitions = [
        struct.pack("<H", len(name))
        + name.encode()
        + struct.pack("<BHH", _SHORT if field.base == "<i2" else _BYTE, field.shape[0], offset)
        for name, (field, offset, *_) in (data.fields or {}).items()
    ]
    tags = {
        0x41: struct.pack("<i", len(run)),
        0x42: struct.pack("<i", run.samples),
        0x43: bytes([_CODINGS[kind]]),
        0x44: struct.pack("<H", data.itemsize),
        0x45: bytes([0]),  # no titles
        0x47: f"{EXPORTED}; the rest of the run is in {record}".encode(errors="replace"),
        0x4F: bytes([2]),  # the version
        0x77: struct.pack("<H", len(definitions)) + b"".join(definitions),
    }
    if rate := run.info.sample_rate_hz:
        tags |= {0x49: b"s", 0x4B: struct.pack("<f", 1 / rate)}
    if run.info.channel and (scale := run.info.channel.volts_per_code):
        tags |= {0x4A: b"V", 0x4C: struct.pack("<f", scale)}
    tags[0x5F] = b""  # ends the header
    return b"".join(bytes([tag]) + _length(len(value)) + value for tag, value in tags.items())


def _length(size: int) -> bytes:
    return bytes([size]) if size < 0x80 else struct.pack("<BH", 0x82, size)
