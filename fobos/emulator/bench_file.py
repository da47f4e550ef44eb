"""The bench file that points a capture at an emulated lab."""

import json
from pathlib import Path

from fobos.emulator import supply
from fobos.emulator.lab import EmulatedLab

_MARK = "# Written by fobos emulate, and good for as long as that runs.\n"
_SAMPLES_PER_CYCLE = 5
_SEGMENTS = 42
_REPLY_TIMEOUT_S = 10  # simulated cycles take far longer than real ones


def is_emulated_bench(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(_MARK.strip().encode())


def bench_text(lab: EmulatedLab, core: str, rdi: str, peak_volts: float) -> str:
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
        # JSON's strings and numbers are TOML's too.
        lines += [
            f"\n[{name}]",
            *(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in table.items()),
        ]
    return _MARK + "\n".join(lines) + "\n"
