"""Keysight's .bin, which Rigol's copies: a waveform for each channel and segment, in volts.

RigolWFM 1.6.0 reads this format too, but loads the whole file and finds no segments.
"""

import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

from fobos.errors import InputError
from fobos.formats.source import Request, Source, choose_channel, mapped, rate_of

_SWEEPS = (1, 3)  # waveform types: normal and averaged
_FLOATS, _VOLT = 1, 1
_LENGTHS = {"01": "I", "03": "Q", "10": "I"}  # their type, by version


class _BinWaveform(NamedTuple):
    name: str
    is_analog: bool
    is_volts: bool
    interval_s: float
    offset: int
    points: int
    number: int
    """Of its segment."""


def read(path: Path, request: Request) -> Source:
    size, channels = path.stat().st_size, dict[str, list[_BinWaveform]]()
    with path.open("rb") as file:
        if (version := file.read(4)[2:].decode()) not in _LENGTHS:
            raise InputError(
                f"{path} has version {version} of .bin; fobos reads {', '.join(_LENGTHS)}"
            )
        length = _LENGTHS[version]
        _, count = struct.unpack(f"<{length}I", file.read(struct.calcsize(f"<{length}I")))
        for number in range(1, count + 1):
            waveform = _next_waveform(file, length)
            channels.setdefault(waveform.name or str(number), []).append(waveform)
        if file.tell() != size:
            raise InputError(
                f"{path} is cut short or damaged: its headers account for {file.tell():,} "
                f"of its {size:,} bytes"
            )
    channels = {name: parts for name, parts in channels.items() if _are_analog(path, parts)}
    if not channels:
        raise InputError(f"{path} holds only envelopes, histograms or logic, no analog waveform")

    def read_channel(index: int) -> Source:
        segments = list(channels.values())[index]
        blocks = [mapped(path, part.offset, (1, part.points), "<f4") for part in segments]
        rate, is_volts = rate_of(segments[0].interval_s), segments[0].is_volts
        return Source(str(path), blocks, [path], sample_rate_hz=rate, floats_are_volts=is_volts)

    return choose_channel(path, list(channels), request, read_channel)


def _are_analog(path: Path, segments: list[_BinWaveform]) -> bool:
    numbers = {segment.number for segment in segments}
    kinds = {segment.is_analog for segment in segments}
    if len(kinds) > 1 or max(numbers) - min(numbers) >= len(numbers):
        raise InputError(f"{path} is damaged: a segment of {segments[0].name!r} is missing")
    return kinds.pop()


def _next_waveform(file: BinaryIO, length: str) -> _BinWaveform:
    """Each header starts with its own size."""
    start = file.tell()
    layout = struct.Struct("<IIII16xd12xI56x16s")
    header_bytes, kind, buffers, points, interval, unit, name = layout.unpack(
        file.read(layout.size)
    )
    if header_bytes < layout.size or not 0 < buffers <= 2:
        raise ValueError(f"no waveform starts at byte {start:,}")
    # Old scopes have no segments, and a shorter header.
    number = struct.unpack("<8xI", file.read(12))[0] if header_bytes >= layout.size + 12 else 0
    place, buffer = start + header_bytes, struct.Struct(f"<IHH{length}")
    for _ in range(buffers):
        file.seek(place)
        header_bytes, content, width, size = buffer.unpack(file.read(buffer.size))
        place += header_bytes + size
    file.seek(place)
    is_analog = kind in _SWEEPS and (content, width) == (_FLOATS, 4)
    if is_analog and size != 4 * points:
        raise ValueError(f"the waveform at byte {start:,} has {size:,} bytes for {points:,} points")
    label = name.partition(b"\0")[0].decode("latin-1").strip()
    return _BinWaveform(label, is_analog, unit == _VOLT, interval, place - size, points, number)
