"""LeCroy's .trc, by the template LECROY_2_3: a descriptor, other blocks, then the samples.

lecroyscope is the tests' reference. It opens files for writing, and takes all for little-endian.
"""

import struct
from pathlib import Path
from typing import Any

from fobos.errors import InputError
from fobos.store.info import Channel
from fobos.store.source import Request, Source, choose_channel, mapped, rate_of

_HEAD_BYTES = 64 + 346
_LENGTHS_BEFORE_SAMPLES = range(36, 60, 4)
_SWEEPS = (0, 1, 7, 8)  # record types; the others are histograms, spectra, envelopes and so on
_COUPLINGS: dict[int, Any] = {0: "dc", 2: "dc", 4: "ac"}


def read(path: Path, request: Request) -> Source:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if (start := head.find(b"WAVEDESC")) < 0:
        raise InputError(f"{path} is not a LeCroy waveform: it has no WAVEDESC")
    if not head.startswith(b"LECROY_2", start + 16):
        raise InputError(f"{path} is cut short, or does not follow LeCroy's template 2")
    order = "<" if head[start + 34] else ">"

    def field(offset: int, kind: str) -> Any:
        return struct.unpack_from(order + kind, head, start + offset)[0]

    width, points, segments = 2 if field(32, "h") else 1, field(116, "i"), max(field(144, "i"), 1)
    if field(316, "h") not in _SWEEPS or field(64, "i"):
        raise InputError(f"{path} holds an envelope, histogram or spectrum, not plain sweeps")
    if points % segments or points * width != field(60, "i"):
        raise InputError(
            f"{path} is damaged: {points:,} points do not make {segments:,} segments "
            f"and {field(60, 'i'):,} bytes"
        )
    samples_at = start + sum(field(offset, "I") for offset in _LENGTHS_BEFORE_SAMPLES)
    block = mapped(path, samples_at, (segments, points // segments), f"{order}i{width}")
    low, high = field(168, "f"), field(164, "f")  # the edges of the grid
    is_volts = field(196, "48s").startswith(b"V\0")
    channel = Channel(
        volts_per_code=field(156, "f") if is_volts else None,
        offset_volts=-field(160, "f") if is_volts else 0,
        limits=(int(low), int(high)) if low < 0 < high else None,
        coupling=_COUPLINGS.get(field(326, "h")),
    )
    source = Source(str(path), [block], [path], channel, rate_of(field(176, "f")))
    return choose_channel(path, [f"C{field(344, 'h') + 1}"], request, lambda _: source)
