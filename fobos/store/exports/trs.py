"""Riscure's .trs, version 2. Its samples are int8, int16, int32 or float32."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from fobos.store.exports.job import Job
from fobos.store.formats.trs import PARAMETERS
from fobos.store.record import EXPORTED, record_path
from fobos.store.run import Run

_CODINGS = {"i1": 0x01, "<i2": 0x02, "<i4": 0x04, "<f4": 0x14}
_BYTE, _SHORT = 0x01, 0x02
_LONGEST_FIELD = 8192  # bytes; a trace's data has a signed 16-bit length


def files(output: Path) -> list[Path]:
    return [output, record_path(output)]


def write(job: Job, output: Path) -> None:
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
