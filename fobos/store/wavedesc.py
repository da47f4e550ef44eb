"""LeCroy's waveform descriptor (template LECROY_2_3), alike in a .trc file and on the wire.

User text, trigger times and two rare blocks follow it, and then the samples.
"""

import struct
from typing import Any, NamedTuple

MARK = b"WAVEDESC"
DESCRIPTOR_BYTES = 346
_TIME_BYTES = 16


class Descriptor(NamedTuple):
    """Places are in bytes from its start."""

    order: str
    width: int
    """Of a sample, in bytes."""
    times_at: int
    samples_at: int
    sample_bytes: int
    second_array_bytes: int
    points: int
    """Of all segments together."""
    segments: int
    planned_segments: int
    times: int
    """The trigger times that follow: in a sequence, one for each segment."""
    gain: float
    offset: float
    """value = code x gain + offset"""
    grid: tuple[float, float]
    """The codes at its lower and upper edge."""
    interval_s: float
    start_s: float
    unit: bytes
    record_type: int
    coupling: int
    channel: int
    """From 1."""


def read_descriptor(data: bytes) -> Descriptor:
    order = "<" if data[34] else ">"

    def field(offset: int, kind: str) -> Any:
        return struct.unpack_from(order + kind, data, offset)[0]

    lengths = [field(offset, "I") for offset in range(36, 60, 4)]
    return Descriptor(
        order=order,
        width=2 if field(32, "h") else 1,
        times_at=sum(lengths[:3]),
        samples_at=sum(lengths),
        sample_bytes=field(60, "i"),
        second_array_bytes=field(64, "i"),
        points=field(116, "i"),
        segments=field(144, "i"),
        planned_segments=field(314, "h"),
        times=lengths[3] // _TIME_BYTES,
        gain=field(156, "f"),
        offset=-field(160, "f"),
        grid=(field(168, "f"), field(164, "f")),
        interval_s=field(176, "f"),
        start_s=field(180, "d"),
        unit=field(196, "48s").partition(b"\0")[0],
        record_type=field(316, "h"),
        coupling=field(326, "h"),
        channel=field(344, "h") + 1,
    )
