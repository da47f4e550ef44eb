"""Tektronix's .wfm, versions 1 to 3, with FastFrame, and its .isf.

An .isf holds the replies to WFMPre? and CURVe?, once for each channel that was saved.

The libraries for these formats load the whole file. Besides, tm_data_types 0.6.0 opens files for
writing and cannot read an .isf, and RigolWFM 1.6.0 reads one FastFrame frame per call.
"""

import re
import struct
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from fobos.errors import InputError
from fobos.formats.source import Request, Source, choose_channel, mapped, rate_of
from fobos.store.info import Channel

# By version: where the vertical axis, the time axis and the first frame's curve are described.
_PLACES = {b"001": (166, 478, 790), b"002": (168, 480, 792), b"003": (168, 488, 808)}
_WFM_KINDS = ("i2", "i4", "u4", "u8", "f4", "f8", "u1", "i1")
_VECTOR = 2
_TIMING_BYTES, _CURVE_BYTES = 24, 30  # for each frame

_PREAMBLE_BYTES = 4096
_CURVE = re.compile(r"CURVE? +#([1-9])", re.IGNORECASE)
_SETTING = re.compile(r'(\w+) +("[^"]*"|[^;]*)')
_POINTS = re.compile(r"NR_PT? +(\d+)", re.IGNORECASE)
_ISF_KINDS = {"RI": "i", "RP": "u", "FP": "f"}


def screen_limits(kind: np.dtype[Any]) -> tuple[int, int] | None:
    """Models saturate at different codes, so the screen's edge, 5 divisions out, is the limit."""
    edge = {"int8": 125, "int16": 32_000}.get(kind.name)
    return (-edge, edge) if edge else None


def read_wfm(path: Path, request: Request) -> Source:
    with path.open("rb") as file:
        head = file.read(1024)
    if head[7:10] not in _PLACES:
        raise InputError(f"{path} is cut short, or not version 1 to 3 of Tektronix's .wfm")
    order, (volts_at, time_at, curve_at) = "<" if head[0] == 0x0F else ">", _PLACES[head[7:10]]

    def field(offset: int, kind: str) -> Any:
        return struct.unpack_from(order + kind, head, offset)[0]

    if field(122, "i") != _VECTOR or field(volts_at + 76, "i"):
        raise InputError(f"{path} holds an envelope, logic or IQ data, not an analog waveform")
    kind = np.dtype(order + _WFM_KINDS[field(volts_at + 72, "I")])
    # In bytes from a frame's start: where its samples start and stop, and where it ends twice.
    curves = [struct.unpack_from(f"{order}4I", head, curve_at + 14)]
    more, offset = field(72, "I"), field(16, "I")
    header_bytes = curve_at + _CURVE_BYTES + more * (_TIMING_BYTES + _CURVE_BYTES)
    if offset != header_bytes or head[15] != kind.itemsize:
        raise InputError(
            f"{path} is damaged: its header does not fit {more + 1:,} frames of {kind}"
        )
    if more:
        at = curve_at + _CURVE_BYTES + more * _TIMING_BYTES + 14
        table = mapped(path, at, (more, 4), f"{order}u4", (_CURVE_BYTES, 4))
        curves += map(tuple, table.read(slice(None)).tolist())
    notes = []
    if more and head[7:10] != b"001" and field(154, "H"):
        del curves[-1]
        notes.append("Left out the summary frame.")

    blocks, stride = [], max(curves[0][2:])
    for (start, stop), alike in groupby(curve[:2] for curve in curves):
        shape = (len(list(alike)), (stop - start) // kind.itemsize)
        blocks.append(mapped(path, offset + start, shape, kind, (stride, kind.itemsize)))
        offset += shape[0] * stride
    is_volts = field(volts_at + 20, "20s").startswith(b"V")
    channel = Channel(
        volts_per_code=field(volts_at, "d") if is_volts else None,
        offset_volts=field(volts_at + 8, "d") if is_volts else 0,
        limits=screen_limits(kind),
    )
    rate = rate_of(field(time_at, "d"))
    return Source(str(path), blocks, [path], channel, rate, floats_are_volts=is_volts, notes=notes)


def read_isf(path: Path, request: Request) -> Source:
    curves: list[tuple[str, int, int]] = []
    with path.open("rb") as file:
        place = 0
        while (head := file.read(_PREAMBLE_BYTES).decode("latin-1")).strip("\r\n;"):
            if not (curve := _CURVE.search(head)):
                raise InputError(f"{path} is cut short, or not an .isf file with a binary curve")
            start = curve.end() + int(curve[1])
            size = abs(int(head[curve.end() : start]))
            curves.append((head[: curve.start()], place + start, size))
            place = file.seek(place + start + size)
    if place > path.stat().st_size:
        raise InputError(f"{path} is cut short: its last curve claims {size:,} bytes")
    if not curves:
        raise InputError(f"{path} holds no curve")
    names = [_setting(preamble, "WFI", "1").partition(",")[0] for preamble, _, _ in curves]
    return choose_channel(path, names, request, lambda index: _read_curve(path, *curves[index]))


def _setting(preamble: str, short_name: str, default: str | None = None) -> str:
    """A scope writes its names short or in full."""
    for name, value in _SETTING.findall(preamble):
        if name.upper().startswith(short_name):
            return str(value).strip('" ').upper()
    if default is None:
        raise ValueError(f"its preamble has no {short_name}")
    return default


def _read_curve(path: Path, preamble: str, offset: int, size: int) -> Source:
    if _setting(preamble, "PT_F", "Y") != "Y":
        raise InputError(f"{path} holds an envelope; capture in sample mode, not peak detect")
    width, kind = int(_setting(preamble, "BYT_N")), _ISF_KINDS[_setting(preamble, "BN_F")]
    points = {int(number) for number in _POINTS.findall(preamble)}
    if size % width or (points and size // width not in points):
        raise InputError(f"{path} is damaged: its curve's {size:,} bytes do not fit its preamble")
    order = "<" if _setting(preamble, "BYT_O", "MSB") == "LSB" else ">"
    block = mapped(path, offset, (1, size // width), f"{order}{kind}{width}")
    gain, level, zero = (float(_setting(preamble, name)) for name in ("YMU", "YOF", "YZE"))
    is_volts = _setting(preamble, "YUN", "V").startswith("V")
    description = _setting(preamble, "WFI", "")
    channel = Channel(
        volts_per_code=gain if is_volts else None,
        offset_volts=zero - level * gain if is_volts else 0,
        limits=screen_limits(block.dtype),
        coupling="ac" if "AC COUP" in description else "dc" if "DC COUP" in description else None,
    )
    rate = rate_of(float(_setting(preamble, "XIN")))
    return Source(str(path), [block], [path], channel, rate, floats_are_volts=is_volts)
