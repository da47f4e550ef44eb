"""LeCroy's waveform: a descriptor, user text, trigger times and samples, in that order."""

import numpy as np

from fobos.errors import TransientError
from fobos.lab.scopes.capture import Capture, decode
from fobos.lab.scopes.link import wrong_size
from fobos.store.wavedesc import DESCRIPTOR_BYTES, MARK, read_descriptor

_LONGEST_S = 1e12


def parse_waveform(data: bytes) -> Capture:
    if not data.startswith(MARK) or len(data) < DESCRIPTOR_BYTES:
        raise TransientError("sent a short block, or a waveform without its descriptor")
    wave = read_descriptor(data)
    order, width, points, segments = wave.order, wave.width, wave.points, wave.segments
    times_at, samples_at = wave.times_at, wave.samples_at
    size = samples_at + wave.sample_bytes
    if len(data) != size:
        raise wrong_size(len(data), size)
    ordered = DESCRIPTOR_BYTES <= times_at <= samples_at < size
    if not ordered or segments < 1 or points % segments or points * width != size - samples_at:
        raise TransientError(f"sent {size - samples_at:,} bytes for {points:,} points")
    if segments == 1:
        times = np.array([[0.0, wave.start_s]])
    elif samples_at - times_at == 16 * segments:
        times = np.frombuffer(data[times_at:samples_at], f"{order}f8").reshape(segments, 2)
    else:
        raise TransientError(f"sent {segments} segments without a time for each")
    if not (np.abs(times) < _LONGEST_S).all():  # NaN would pass every check of their spacing
        raise TransientError("sent trigger times that are not numbers")
    # The words of an 8-bit model stop at 127 * 256.
    edge = 127 * 256 ** (width - 1)
    return Capture(
        decode(data[samples_at:], f"{order}i{width}", segments),
        volts_per_code=wave.gain,
        offset_volts=wave.offset,
        limits=(-edge, edge),
        interval_s=wave.interval_s,
        start_s=times[:, 1].astype(np.float64),
        trigger_s=times[:, 0] - times[0, 0],
    )
