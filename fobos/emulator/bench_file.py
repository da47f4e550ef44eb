"""The bench file that points a capture at an emulated lab."""

import json
import zlib
from pathlib import Path

from fobos.emulator import supply
from fobos.emulator.lab import EmulatedLab
from fobos.errors import InputError

_SAMPLES_PER_CYCLE = 5
_SEGMENTS = 42
_REPLY_TIMEOUT_S = 10  # simulated cycles take far longer than real ones


def is_untouched(path: Path) -> bool:
    """Whether it is such a file that nobody has edited, and so is worth nothing once stale."""
    if not path.is_file():
        return False
    first, _, rest = path.read_bytes().partition(b"\n")
    return first == _mark(rest)


def _mark(rest: bytes) -> bytes:
    return b"# Good for as long as this fobos emulate runs (%08x)." % zlib.crc32(rest)


def bench_file(lab: EmulatedLab, core: str, rdi: str, peak_volts: float) -> bytes:
    tables: dict[str, dict[str, object]] = {
        "control": {
            "port": lab.port,
            "clock_hz": supply.USUAL_CLOCK_HZ,
            "reply_timeout_s": _REPLY_TIMEOUT_S,
        },
        "dut": {"core": core, "rdi": rdi},
        "probe": {
            "shunt_ohm": supply.SHUNT_OHM,
            "gain": supply.GAIN,
            "supply_volts": supply.SUPPLY_VOLTS,
        },
        "scope": {
            "address": lab.scope.address,
            "trigger_source": lab.scope.trigger_source,
            "range_volts": round(1.3 * peak_volts, 2),
            "centre_volts": round(0.5 * peak_volts, 2),
            "sample_rate_hz": _SAMPLES_PER_CYCLE * supply.USUAL_CLOCK_HZ,
            "segments": _SEGMENTS,
        },
    }
    lines = ['kind = "lab"']
    for name, table in tables.items():
        lines += [f"\n[{name}]", *(f"{key} = {_as_toml(value)}" for key, value in table.items())]
    try:
        rest = "".join(f"{line}\n" for line in lines).encode()
    except UnicodeEncodeError:
        raise InputError(f"the path {core!a} is not UTF-8, so no bench file can hold it") from None
    return _mark(rest) + b"\n" + rest


def _as_toml(value: object) -> str:
    """JSON's strings and numbers are TOML's too, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
