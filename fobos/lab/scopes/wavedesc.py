"""LeCroy's waveform: a descriptor, user text, trigger times and samples, in that order."""

import struct
from typing import Any

import numpy as np

from fobos.errors import TransientError
from fobos.lab.scopes.capture import Capture, decode

_DESCRIPTOR_BYTES = 346


def parse_waveform(data: bytes) -> Capture:
    if not data.startswith(b"WAVEDESC") or len(data) < _DESCRIPTOR_BYTES:
        raise TransientError("sent a short block, or a waveform without its descriptor")
    order = "<" if data[34] else ">"

    def field(offset: int, kind: str) -> Any:
        return struct.unpack_from(order + kind, data, offset)[0]

    width = 2 if field(32, "h") else 1
    times_at = field(36, "i") + field(40, "i")
    samples_at = times_at + field(48, "i")
    points, segments = field(116, "i"), field(144, "i")
    size = samples_at + field(60, "i")
    if len(data) != size:
        kind = "short" if len(data) < size else "long"
        raise TransientError(f"{kind} block of {len(data):,} bytes, not {size:,}")
    ordered = _DESCRIPTOR_BYTES <= times_at <= samples_at < size
    if not ordered or segments < 1 or points % segments or points * width != size - samples_at:
        raise TransientError(f"sent {size - samples_at:,} bytes for {points:,} points")
    if segments == 1:
        times = np.array([[0.0, field(180, "d")]])
    elif samples_at - times_at == 16 * segments:
        times = np.frombuffer(data[times_at:samples_at], f"{order}f8").reshape(segments, 2)
    else:
        raise TransientError(f"sent {segments} segments without a time for each")
    # The words of an 8-bit model stop at 127 * 256.
    edge = 127 * 256 ** (width - 1)
    return Capture(
        decode(data[samples_at:], f"{order}i{width}", segments),
        volts_per_code=field(156, "f"),
        offset_volts=-field(160, "f"),
        limits=(-edge, edge),
        interval_s=field(176, "f"),
        start_s=times[:, 1].astype(np.float64),
        trigger_s=times[:, 0] - times[0, 0],
    )
