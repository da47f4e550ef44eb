"""Teledyne LeCroy WaveRunner, of 8 bits, and HDO, of 12."""

import re
import struct
from typing import Any

import numpy as np

from fobos.emulator.scopes.instrument import (
    Instrument,
    RefusalCause,
    Refused,
    between,
    convert,
    has_stale_window,
    ladder,
    nearest,
    one_of,
    step_below,
    switch,
    whole,
)
from fobos.emulator.scopes.recorder import Timebase

_CHANNELS = ("C1", "C2", "C3", "C4")
_RATES = ladder((1, 2.5, 5), 500, 1e10)
_MEMORY = 16_000_000
_HORIZONTAL = "app.acquisition.horizontal"
_VBS_STATEMENT = re.compile(r"'\s*([\w.]+)\s*=\s*\"?([^\"']*?)\"?\s*'")
_TRIGGER_COUPLING = "app.acquisition.trigger.edge.coupling"
_NOISE_FILTERS = ("None", "0.5bits", "1bits", "1.5bits", "2bits", "2.5bits", "3bits")
_READY_LEAD_S = 0.001
_WORDS_PER_DIVISION = 8000


class EmulatedLeCroy(Instrument):
    models = ("WAVERUNNER9254M", "HDO6104A")
    vertical_knob = "C1:VDIV"
    time_knob = "TDIV"
    has_header_tree = False

    def power_on(self) -> None:
        self._errors = {"CMR": 1, "EXR": 0}  # left by the last user
        self._events, self._arm_unread = 8193, False
        self._segments, self._sequence = 2, False
        self._window = {"SP": 4, "NP": 500, "FP": 10, "SN": 1}
        self.handle("*IDN?", lambda _: f"LECROY,{self.model},EMULATED,9.2.0")
        self.handle("CMR?", lambda _: self._read_error("CMR"))
        self.handle("EXR?", lambda _: self._read_error("EXR"))
        self.handle("INR?", self._read_events)
        self.handle("VBS", self._assign)
        self.handle("VBS?", self._evaluate)
        self.setting("CHDR", "SHORT", one_of("OFF", "SHORT", "LONG"))
        for channel in _CHANNELS:
            self._declare_channel(channel)
        # The external input as it is, and divided. Some models divide by five.
        divided = {"EX5": 2.05} if self.model.startswith("HDO") else {"EX10": 4.1}
        reaches = dict.fromkeys(_CHANNELS, 4.1) | {"EX": 0.41} | divided
        for source, volts in reaches.items():
            self.setting(f"{source}:TRSL", "NEG", one_of("POS", "NEG"))
            self.setting(f"{source}:TRLV", 0.0, between(-volts, volts, digits=3))
        triggers = (f"EDGE,SR,{source},HT,OFF" for source in reaches)
        self.setting("TRSE", "EDGE,SR,C1,HT,TI,HV,0.5 S", one_of(*triggers))
        self.setting("TRMD", "AUTO", self._set_mode)
        self.setting("TDIV", 5e-8, nearest(ladder((1, 2, 5), 2e-11, 1000)))
        self.setting("TRDL", 0.0, lambda text: between(-1e4, 5 * self.values["TDIV"], 5)(text))
        self.setting("CFMT", "DEF9,WORD,BIN", one_of("DEF9,BYTE,BIN", "DEF9,WORD,BIN"))
        self.setting("CORD", "HI", one_of("HI", "LO"))
        self.handle("BWL?", lambda _: ",".join(f"{channel},OFF" for channel in _CHANNELS))
        self.handle("SEQ", self._set_sequence)
        self.handle("SEQ?", lambda _: f"{'ON' if self._sequence else 'OFF'},{self._segments},25E+3")
        self.handle("WFSU", self._set_window)
        self.handle("WFSU?", lambda _: ",".join(f"{k},{v}" for k, v in self._window.items()))
        processing = {
            "averagesweeps": (4, whole(1, 10**6)),
            "enhancerestype": ("2.5bits", one_of(*_NOISE_FILTERS)),
            "interpolatetype": ("Sinxx", one_of("Linear", "Sinxx")),
            "invert": (-1, lambda text: -int(text.lower() not in ("0", "false"))),
            "deskew": (0.0, between(-0.1, 0.1)),
        }
        self._properties: dict[str, tuple[Any, Any]] = {
            **{f"app.acquisition.c{n}.{k}": v for n in "1234" for k, v in processing.items()},
            _TRIGGER_COUPLING: ("HFREJ", one_of("DC", "AC", "LFREJ", "HFREJ")),
            f"{_HORIZONTAL}.samplerate": (1e10, nearest(_RATES)),
            f"{_HORIZONTAL}.maximize": (
                "SetMaximumMemory",
                one_of("SetMaximumMemory", "FixedSampleRate"),
            ),
        }
        self.values |= {name: initial for name, (initial, _) in self._properties.items()}

    def sweep(self) -> Timebase:
        values = self.values
        segments, span_s = self._segments if self._sequence else 1, 10 * values["TDIV"]
        fixed = values[f"{_HORIZONTAL}.maximize"] == "FixedSampleRate"
        asked = values[f"{_HORIZONTAL}.samplerate"] if fixed else 100_000 / span_s
        rate = step_below(_RATES, min(asked, _MEMORY / segments / span_s))
        source = values["TRSE"].split(",")[2]
        wired = self.is_wired(source, values[f"{source}:TRLV"])
        wired = wired and not values.get(f"app.acquisition.{source.lower()}.invert")
        return Timebase(
            first_s=-values["TRDL"] - span_s / 2 - 1 / rate,
            interval_s=1 / rate,
            points=round(span_s * rate) + 2,  # one beyond each edge of the screen
            segments=segments,
            ac=values["C1:CPL"] == "A1M",
            auto=False,
            averages=values["app.acquisition.c1.averagesweeps"] if values["C1:TRA"] == "ON" else 1,
            sees_trigger=wired and values[f"{source}:TRSL"] == "POS",
            reports_phase=True,
            inverted=bool(values["app.acquisition.c1.invert"]),
            trigger_filtered=values[_TRIGGER_COUPLING] != "DC",
            holdoff_s=0 if values["TRSE"].endswith("OFF") else 0.5,
            smoothed=values["app.acquisition.c1.enhancerestype"] != "None",
        )

    def refuse(self, cause: RefusalCause, unit: str) -> None:
        register = "CMR" if cause in ("header", "value") else "EXR"
        self._errors[register] = {"header": 1, "value": 5, "range": 25}.get(cause, 22)

    def show(self, value: Any) -> str:
        return f"{value:.5E}" if isinstance(value, float) else str(value)

    def label(self, header: str) -> str:
        return "" if self.values["CHDR"] == "OFF" else f"{header} "

    def _declare_channel(self, channel: str) -> None:
        def scale(text: str) -> float:
            ratio = self.values[f"{channel}:ATTN"]
            return between(0.001 * ratio, 10 * ratio, digits=3)(text)

        self.setting(f"{channel}:TRA", "ON", lambda text: "ON" if switch(text) else "OFF")
        self.setting(f"{channel}:ATTN", 10.0, nearest(ladder((1, 2, 5), 1, 10_000)))
        self.setting(f"{channel}:VDIV", 10.0, scale)
        self.setting(f"{channel}:OFST", 0.0, between(-10, 10, digits=4))
        self.setting(f"{channel}:CPL", "A1M", one_of("D50", "D1M", "A1M", "GND"))
        self.handle(f"{channel}:WF?", lambda part: self._waveform(channel, part.upper() or "ALL"))

    def _read_error(self, register: str) -> str:
        code, self._errors[register] = self._errors[register], 0
        return str(code)

    def _latch_events(self) -> None:
        if self._arm_unread and self.recorder.phase(_READY_LEAD_S) in ("ready", "stopped"):
            self._arm_unread = False
            self._events |= 8192
        self._events |= self.recorder.finished
        self.recorder.finished = False

    def _read_events(self, _: str) -> str:
        self._latch_events()
        events, self._events = self._events, 0
        return str(events)

    def _set_mode(self, text: str) -> str:
        mode = one_of("AUTO", "NORM", "SINGLE", "STOP")(text)
        self._latch_events()
        self.recorder.stop()
        self._arm_unread = mode == "SINGLE"
        if mode == "SINGLE":
            self.arm()
        return mode

    def _set_sequence(self, text: str) -> None:
        state, *sizes = text.split(",")
        self._sequence = bool(switch(state))
        if sizes:
            self._segments = whole(2, 5000)(sizes[0])

    def _set_window(self, text: str) -> None:
        fields = text.upper().split(",")
        for key, value in zip(fields[::2], fields[1::2], strict=False):
            self._window[one_of(*self._window)(key)] = whole(0, _MEMORY)(value)

    def _assign(self, statement: str) -> None:
        # A statement that fails sets no error register.
        if (found := _VBS_STATEMENT.fullmatch(statement)) and found[1].lower() in self._properties:
            self.values[found[1].lower()] = self._properties[found[1].lower()][1](found[2])

    def _evaluate(self, statement: str) -> str:
        name = found[2].lower() if (found := _VBS_STATEMENT.fullmatch(statement)) else ""
        if name == f"{_HORIZONTAL}.samplingrate":
            return f"{1 / self.sweep().interval_s:.12g}"
        if name not in self._properties:
            return "Object doesn't support this property or method"
        return str(self.values[name]).removesuffix(".0")

    def _waveform(self, channel: str, part: str) -> bytes:
        if part not in ("ALL", "DESC", "TIME", "DAT1"):
            raise Refused("value")
        record = self.stored()
        window = self._window | ({"NP": 50} if has_stale_window(record) else {})
        step, first = max(window["SP"], 1), window["FP"]
        chosen = record.segments[window["SN"] - 1 :][:1] if window["SN"] else record.segments
        order = "<" if self.values["CORD"] == "LO" else ">"
        width = 2 if "WORD" in self.values["CFMT"] else 1
        bits = 12 if self.model.startswith("HDO") and width == 2 else 8
        offset, half = record.settings[f"{channel}:OFST"], 2 ** (bits - 1)
        level = record.settings[f"{channel}:VDIV"] / _WORDS_PER_DIVISION * 2 ** (16 - bits)
        per_level = 2 ** (8 * width - bits)
        rows = [
            one.volts(1, int(channel[1]))[first::step][: window["NP"] or None] for one in chosen
        ]
        samples = b"".join(
            (convert(row, -offset, level, -half, half - 1) * per_level)
            .astype(f"{order}i{width}")
            .tobytes()
            for row in rows
        )
        interval_s = record.sweep.interval_s
        times = [(s.time_s - chosen[0].time_s, s.first_s + first * interval_s) for s in chosen]
        time_bytes = np.array(times, f"{order}f8").tobytes() if len(chosen) > 1 else b""
        descriptor = bytearray(346)
        for place, kind, *values in (
            (0, "16s16s", b"WAVEDESC", b"LECROY_2_3"),
            (32, "hhi", width - 1, order == "<", len(descriptor)),
            (48, "i", len(time_bytes)),
            (60, "i", len(samples)),
            (76, "16s", f"LECROY{self.model}".encode()),
            (116, "i", len(samples) // width),
            (144, "i", len(chosen)),
            (156, "ff", level / per_level, offset),
            (164, "ffh", 31745 / 256 ** (2 - width), -32001 / 256 ** (2 - width), bits),
            (176, "fd", interval_s * step, times[0][1] if times else 0),
            (296, "dbbbbh", 0.0, 0, 0, 1, 1, 2020),  # the date of the trigger
        ):
            struct.pack_into(order + kind, descriptor, place, *values)
        parts = {"DESC": bytes(descriptor), "TIME": time_bytes, "DAT1": samples}
        data = parts.get(part, b"".join(parts.values()))
        return f"{part},".encode() + self.samples_block(record, data, 9)
