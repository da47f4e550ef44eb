"""Reading the blocks of a source in portions that fit in memory."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.errors import InputError
from fobos.files import decoding
from fobos.store.rows import BATCH_BYTES
from fobos.store.source import Block

_TELLING_TRACES = 16


def _rows(block: Block, rows: slice, samples: int) -> NDArray[Any]:
    """A copy, so that the pages of a large file do not stay mapped."""
    with decoding(block.origin, "readable"):
        traces = np.array(block.read(rows)[:, :samples], block.dtype.newbyteorder("="), order="C")
    if traces.dtype.kind == "f" and not np.isfinite(traces).all():
        row, sample = np.argwhere(~np.isfinite(traces))[0]
        trace = block.first + range(block.count)[rows][row]
        raise InputError(f"{block.origin}: trace {trace} holds NaN or infinity at sample {sample}")
    return traces


def _batch_rows(blocks: Sequence[Block], samples: int) -> int:
    return max(1, BATCH_BYTES // (samples * blocks[0].dtype.itemsize))


def batches(blocks: Sequence[Block], samples: int) -> Iterator[NDArray[Any]]:
    step, parts, count = _batch_rows(blocks, samples), [], 0
    for block in blocks:
        for start in range(0, block.count, step):
            parts.append(_rows(block, slice(start, start + step), samples))
            count += len(parts[-1])
            if count >= step:
                yield np.concatenate(parts)
                parts, count = [], 0
    if parts:
        yield np.concatenate(parts)


def spread_of_traces(blocks: Sequence[Block], samples: int) -> NDArray[Any]:
    """About a batch of traces, taken evenly from the whole set."""
    total = sum(block.count for block in blocks)
    stride, parts, before = -(-total // _batch_rows(blocks, samples)), [], 0
    reach = -(-_batch_rows(blocks, samples) // stride) * stride  # the rows mapped at once
    for block in blocks:
        for start in range(-before % stride, block.count, reach):
            parts.append(_rows(block, slice(start, start + reach, stride), samples))
        before += block.count
    return np.concatenate(parts)


def fingerprint(blocks: Sequence[Block]) -> bytes:
    """Of the first few traces."""
    digest, left = hashlib.sha256(), _TELLING_TRACES
    for block in blocks[:_TELLING_TRACES]:
        if left > 0:
            digest.update(_rows(block, slice(left), block.samples).tobytes())
            left -= block.count
    return digest.digest()
