"""Tektronix's .isf: the replies to WFMPre? and CURVe?, once for each channel that was saved."""

import re
from pathlib import Path

from fobos.errors import InputError
from fobos.store.formats.tektronix_wfm import screen_limits
from fobos.store.info import Channel
from fobos.store.source import Request, Source, choose_channel, mapped, rate_of

_PREAMBLE_BYTES = 4096
_CURVE = re.compile(r"CURVE? +#([1-9])", re.IGNORECASE)
_SETTING = re.compile(r'(\w+) +("[^"]*"|[^;]*)')
_POINTS = re.compile(r"NR_PT? +(\d+)", re.IGNORECASE)
_KINDS = {"RI": "i", "RP": "u", "FP": "f"}


def read(path: Path, request: Request) -> Source:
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
    width, kind = int(_setting(preamble, "BYT_N")), _KINDS[_setting(preamble, "BN_F")]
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
