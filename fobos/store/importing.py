"""Other tools' traces into one run file, whole or not at all."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.errors import InputError
from fobos.files import refuse_existing, sole_writer
from fobos.progress import progress
from fobos.store.annotations import read_labels, read_plaintexts
from fobos.store.doubts import INPUTS, find_doubts
from fobos.store.info import Channel, RunInfo
from fobos.store.limits import infer_limits
from fobos.store.npy import StoredArray
from fobos.store.run import BATCH_BYTES
from fobos.store.sources import Source, open_source, trace_count
from fobos.store.writer import creating

Columns = dict[str, NDArray[Any]]


def import_run(
    paths: Sequence[Path],
    output: Path,
    info: RunInfo,
    labels: Path | None,
    plaintext: Path | None,
    min_samples: int,
    force: bool,
) -> None:
    """`info` holds what the user knows about the measurement."""
    sources = [open_source(path, with_labels=labels is None) for path in paths]
    arrays = [array for source in sources for array in source.arrays]
    inputs = {labels, plaintext, *(file for source in sources for file in source.files)}
    if output.exists() and any(path and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is one of the files to import")
    if len(kinds := {array.dtype.name for array in arrays}) > 1:
        raise InputError(f"the traces are of different types: {', '.join(sorted(kinds))}")

    lengths = np.concatenate([source.lengths for source in sources])
    columns = _join_columns(sources, paths)
    for name, what, path, read in (
        ("labels", "labels", labels, read_labels),
        ("inputs/plaintext", "plaintexts", plaintext, read_plaintexts),
    ):
        if path is not None:
            columns[name] = read(path)
            if len(columns[name]) != len(lengths):
                raise InputError(
                    f"{path} has {len(columns[name]):,} {what} for {len(lengths):,} traces"
                )

    _refuse_repeats(sources, paths)
    notes = [note for source in sources for note in source.notes]
    kept = lengths >= max(min_samples, 1)
    if not kept.any():
        raise InputError(f"no trace has {max(min_samples, 1):,} samples or more")
    if not kept.all():
        notes.append(f"Left out {(~kept).sum():,} traces of under {max(min_samples, 1):,} samples.")
    samples, longest = int(lengths[kept].min()), int(lengths.max())
    if samples < longest:
        notes.append(
            f"Traces of {samples:,} to {longest:,} samples were cropped to the first {samples:,}."
        )
    if samples < longest or not kept.all():
        columns["lengths"] = lengths
    doubts = find_doubts(columns, kept)
    columns = {name: column[kept] for name, column in columns.items()}
    arrays = [array for array in arrays if array.shape[-1] >= samples]
    total = int(kept.sum())

    with sole_writer(output):
        refuse_existing(output, force)
        spread = _spread_of_traces(arrays, samples, total)
        details = {
            "channel": _complete(info.channel or Channel(), spread),
            "fixed_input": _fixed_input(columns),
            "sources": [str(path) for path in paths],
            "notes": notes,
            "doubts": doubts,
        }
        like = columns | {"traces": spread}
        with (
            creating(output, info.model_copy(update=details), total, like, {}) as writer,
            progress("Importing", total) as reached,
        ):
            for traces in _batches(arrays, samples):
                rows = slice(writer.committed, writer.committed + len(traces))
                writer.commit(
                    {name: column[rows] for name, column in columns.items()} | {"traces": traces}
                )
                reached(rows.stop)


def _refuse_repeats(sources: Sequence[Source], paths: Sequence[Path]) -> None:
    seen: dict[bytes, Path] = {}
    for source, path in zip(sources, paths, strict=True):
        rows = (row for array in source.arrays for row in np.atleast_2d(array.mapped()))
        start = hashlib.sha256(b"".join(map(np.ndarray.tobytes, islice(rows, 16)))).digest()
        if start in seen:
            raise InputError(
                f"{seen[start]} and {path} hold the same traces, which would count twice"
            )
        seen[start] = path


def _join_columns(sources: Sequence[Source], paths: Sequence[Path]) -> Columns:
    joined = {}
    for name in dict.fromkeys(name for source in sources for name in source.columns):
        for source, path in zip(sources, paths, strict=True):
            if name not in source.columns:
                raise InputError(f"{path} has no {name}, but other sources do; import it apart")
        parts = [source.columns[name] for source in sources]
        if len({part.shape[1:] for part in parts}) > 1:
            raise InputError(f"the sources are different campaigns: their {name} differ in length")
        joined[name] = np.concatenate(parts)
    return joined


def _rows(array: StoredArray, rows: slice, samples: int) -> NDArray[Any]:
    """A copy, so that the pages of a large file do not stay mapped."""
    traces = np.atleast_2d(array.mapped())[rows, :samples]
    traces = np.array(traces, array.dtype.newbyteorder("="), order="C")
    if traces.dtype.kind == "f" and not np.isfinite(traces).all():
        row, sample = np.argwhere(~np.isfinite(traces))[0]
        trace = range(trace_count(array))[rows][row] if len(array.shape) == 2 else array.index
        raise InputError(f"{array.path}: trace {trace} holds NaN or infinity at sample {sample}")
    return traces


def _batch_rows(arrays: Sequence[StoredArray], samples: int) -> int:
    return max(1, BATCH_BYTES // (samples * arrays[0].dtype.itemsize))


def _batches(arrays: Sequence[StoredArray], samples: int) -> Iterator[NDArray[Any]]:
    step, parts, count = _batch_rows(arrays, samples), [], 0
    for array in arrays:
        for start in range(0, trace_count(array), step):
            parts.append(_rows(array, slice(start, start + step), samples))
            count += len(parts[-1])
            if count >= step:
                yield np.concatenate(parts)
                parts, count = [], 0
    if parts:
        yield np.concatenate(parts)


def _spread_of_traces(arrays: Sequence[StoredArray], samples: int, total: int) -> NDArray[Any]:
    """About a batch of traces, taken evenly from the whole set."""
    stride, parts, before = -(-total // _batch_rows(arrays, samples)), [], 0
    for array in arrays:
        if (first := -before % stride) < trace_count(array):
            parts.append(_rows(array, slice(first, None, stride), samples))
        before += trace_count(array)
    return np.concatenate(parts)


def _complete(channel: Channel, traces: NDArray[Any]) -> Channel:
    limits: tuple[Any, Any] = channel.limits or infer_limits(traces)
    if traces.dtype.kind in "iu":
        ends = np.iinfo(traces.dtype)
        limits = max(int(limits[0]), ends.min), min(int(limits[1]), ends.max)
    if channel.limits and limits[0] >= limits[1]:
        raise InputError(f"the ADC range {channel.limits} must rise, and fit {traces.dtype}")
    scale = channel.volts_per_code
    if scale is None and traces.dtype.kind == "f":
        scale = 1.0  # floats are taken as volts
    return channel.model_copy(update={"limits": limits, "volts_per_code": scale})


def _fixed_input(columns: Columns) -> str | None:
    """Known only if the whole fixed class has one input, or for masked inputs, one output."""
    for name in INPUTS:
        if "labels" in columns and name in columns:
            rows = columns[name][columns["labels"] == 0]
            if len(rows) > 1 and (rows == rows[0]).all():
                return hashlib.sha256(rows[0].tobytes()).hexdigest()
    return None
