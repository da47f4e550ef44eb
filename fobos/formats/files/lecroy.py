"""LeCroy's .trc, mapped into memory. The libraries for it load the whole file.

Besides, lecroyscope 1.0.0 fails on read-only files, assumes little-endian samples, and needs
xdrlib, which Python 3.13 lacks. RigolWFM 1.6.0 reads no segments, and only the high byte of 16-bit
codes.
"""

from pathlib import Path
from typing import Any

from fobos.errors import InputError
from fobos.formats.source import Request, Source, choose_channel, mapped, rate_of
from fobos.store.info import Channel
from fobos.store.wavedesc import DESCRIPTOR_BYTES, MARK, read_descriptor

_HEAD_BYTES = 64 + DESCRIPTOR_BYTES
_SWEEPS = (0, 1, 7, 8)  # record types; the others are histograms, spectra, envelopes and so on
_COUPLINGS: dict[int, Any] = {0: "dc", 2: "dc", 4: "ac"}


def read(path: Path, request: Request) -> Source:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if (start := head.find(MARK)) < 0:
        raise InputError(f"{path} is not a LeCroy waveform: it has no WAVEDESC")
    if not head.startswith(b"LECROY_2", start + 16):
        raise InputError(f"{path} is cut short, or does not follow LeCroy's template 2")
    wave = read_descriptor(head[start:])
    points, segments = wave.points, max(wave.segments, 1)
    if wave.record_type not in _SWEEPS or wave.second_array_bytes:
        raise InputError(f"{path} holds an envelope, histogram or spectrum, not plain sweeps")
    if points % segments or points * wave.width != wave.sample_bytes:
        raise InputError(
            f"{path} is damaged: {points:,} points do not make {segments:,} segments "
            f"and {wave.sample_bytes:,} bytes"
        )
    if wave.times and wave.times not in (segments, wave.planned_segments):
        raise InputError(f"{path} is damaged: {wave.times:,} triggers for {segments:,} segments")
    with path.open("rb") as file:
        file.seek(start + wave.samples_at + max(wave.sample_bytes, 0))
        if file.read(_HEAD_BYTES).strip(b"\r\n\0"):
            raise InputError(f"{path} is damaged: it goes on after the last of its samples")
    shape, kind = (segments, points // segments), f"{wave.order}i{wave.width}"
    block = mapped(path, start + wave.samples_at, shape, kind)
    (low, high), is_volts = wave.grid, wave.unit == b"V"
    channel = Channel(
        volts_per_code=wave.gain if is_volts else None,
        offset_volts=wave.offset if is_volts else 0,
        limits=(int(low), int(high)) if low < 0 < high else None,
        coupling=_COUPLINGS.get(wave.coupling),
    )
    source = Source(str(path), [block], [path], channel, rate_of(wave.interval_s))
    return choose_channel(path, [f"C{wave.channel}"], request, lambda _: source)
