"""Pico's C drivers ps5000a, ps6000a and psospa, as their headers declare them."""

import json
import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from fobos.emulator.scopes.recorder import LOGIC_HIGH_VOLTS, Acquisition, Timebase, screen_for
from fobos.emulator.scopes.usb import SHARED_FAULTS, UsbScope

_NOT_FOUND, _NOT_RESPONDING, _BAD_PARAMETER, _BAD_TIMEBASE, _BAD_RANGE = 3, 7, 13, 14, 15
_BAD_CHANNEL, _BAD_TRIGGER_CHANNEL, _TOO_MANY_SAMPLES, _TOO_MANY_SEGMENTS = 16, 17, 29, 30
_NO_SAMPLES, _BUSY, _NO_BUFFER, _NO_MAINS, _BAD_OFFSET, _BAD_RESOLUTION = 37, 39, 70, 282, 80, 288
_STAMP_RESET = 0x0100_0000
_RANGES_VOLTS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20)
_BITS = {0: 8, 10: 10, 1: 12, 2: 14, 3: 15, 4: 16}
_AC, _RISING, _CLEAR_ALL = 0, 2, 1
_EXT, _AUX = 4, 1001
_EXT_VOLTS = 5
_SERIAL = "EMULATED"
_MEMORY, _MOST_SEGMENTS, _SEGMENT_OVERHEAD = 1 << 25, 10_000, 64  # less than any real one's


@dataclass(frozen=True)
class _Model:
    driver: str
    bits: tuple[int, ...]
    stamp_bits: int


_MODELS = {
    "5244D": _Model("ps5000a", (8, 12, 14, 15, 16), 48),
    "6424E": _Model("ps6000a", (8, 10, 12), 56),
    "3418E": _Model("psospa", (8, 10), 56),
}

Pointer = dict[str, int]


@dataclass(frozen=True)
class _Channel:
    volts: float
    offset: float
    ac: bool


class _Status(Exception):
    pass


def _require(condition: object, status: int) -> None:
    if not condition:
        raise _Status(status)


class EmulatedPicoScope(UsbScope):
    """Each method with a capital is the C function of that name, without its handle."""

    models = tuple(_MODELS)
    fault_names = (*SHARED_FAULTS, "never-ready", "swallowed-status")

    def __init__(self, model: str, noise_volts: float, seed: int) -> None:
        super().__init__(model, noise_volts, seed)
        self._kind, self._channel_count = _MODELS[model], int(model[1])
        self._is_5000 = self._kind.driver == "ps5000a"
        self._writes: list[tuple[int, str]] = []

    def keys(self, peak_volts: float, sample_rate_hz: float) -> dict[str, object]:
        series = {"kind": "picoscope", "series": f"{self.model[0]}000{self.model[-1]}"}
        return series | screen_for(peak_volts, sample_rate_hz)

    def answer(self, call: str, *arguments: Any) -> Any:
        name = call.removeprefix(self._kind.driver)
        self._writes = []
        try:
            _require(name != call, _NOT_FOUND)
            has_handle = name not in ("OpenUnit", "GetVariantDetails")
            getattr(self, name)(*arguments[has_handle:])
        except _Status as status:
            return status.args[0], self._writes
        return 0, self._writes

    def _write(self, pointer: Pointer, data: bytes) -> None:
        assert len(data) <= pointer["size"], "the library lent too little memory"
        self._writes.append((pointer["address"], data.hex()))

    def _put(self, pointer: Pointer, kind: str, *values: float) -> None:
        self._write(pointer, struct.pack(f"<{kind}", *values))

    def OpenUnit(self, handle: Pointer, serial: str | None, resolution: int, *_: Any) -> None:
        _require(serial in (None, _SERIAL), _NOT_FOUND)
        _require(_BITS[resolution] in self._kind.bits, _BAD_RESOLUTION)
        self._bits = _BITS[resolution]
        self._top = 2**15 - 2 ** (16 - self._bits) if self._bits < 16 else 2**15 - 1
        # It opens with every channel on and no trigger, so that a capture starts at once.
        self._channels = dict.fromkeys(range(self._channel_count), _Channel(20, 0, False))
        self._sees_trigger, self._auto = False, True
        self._segments = self._captures = 1
        self._buffers: dict[tuple[int, int], Pointer] = {}
        self._stuck = False
        self.recorder.stop()
        self.recorder.record = None
        self._put(handle, "h", 1)

    def GetUnitInfo(self, text: Pointer | None, room: int, needed: Pointer, item: int) -> None:
        value = {1: "3.0", 3: self.model, 4: _SERIAL}[item].encode() + b"\0"
        self._put(needed, "h", len(value))
        if text:
            self._write(text, value[:room])

    def GetVariantDetails(self, name: str, length: int, text: Pointer, *_: Any) -> None:
        self._write(text, json.dumps({"NumberOfAnalogueChannels": self._channel_count}).encode())

    def ChannelCombinationsStateless(self, flags: Pointer | None, count: Pointer, *_: Any) -> None:
        self._put(count, "I", 1)
        if flags:
            self._put(flags, "I", 2**self._channel_count - 1)

    def MinimumValue(self, low: Pointer) -> None:
        self._put(low, "h", -self._top)

    def MaximumValue(self, high: Pointer) -> None:
        self._put(high, "h", self._top)

    def GetAdcLimits(self, resolution: int, low: Pointer, high: Pointer) -> None:
        self.MinimumValue(low)
        self.MaximumValue(high)

    def SetBandwidthFilter(self, channel: int, limit: int) -> None:
        _require(channel < self._channel_count, _BAD_CHANNEL)

    def SetAuxIoMode(self, mode: int) -> None:
        _require(mode == 0, _BAD_PARAMETER)

    def SetChannel(self, channel: int, on: int, coupling: int, step: int, offset: float) -> None:
        if on:
            self._switch_on(channel, coupling, _RANGES_VOLTS[step], offset)
        else:
            self.SetChannelOff(channel)

    def SetChannelOn(self, channel: int, coupling: int, *rest: Any) -> None:
        """psospa takes the ends of the range in nanovolts, and ps6000a a step."""
        volts = rest[1] / 1e9 if self._kind.driver == "psospa" else _RANGES_VOLTS[rest[0]]
        self._switch_on(channel, coupling, volts, rest[-2])

    def SetChannelOff(self, channel: int) -> None:
        _require(channel < self._channel_count, _BAD_CHANNEL)
        self._channels.pop(channel, None)

    def _switch_on(self, channel: int, coupling: int, volts: float, offset: float) -> None:
        _require(channel < self._channel_count, _BAD_CHANNEL)
        _require(volts in _RANGES_VOLTS, _BAD_RANGE)
        _require(abs(offset) <= (1.25 if volts < 0.5 else 2.5 if volts < 5 else 20), _BAD_OFFSET)
        self._channels[channel] = _Channel(volts, offset, coupling == _AC)

    def SetSimpleTrigger(
        self, on: int, source: int, level: int, direction: int, delay: int, auto: int
    ) -> None:
        """The trigger's cable goes to the external input and to channel B."""
        external = _EXT if self._is_5000 else _AUX
        _require(source == external or source in self._channels, _BAD_TRIGGER_CHANNEL)
        reach = _EXT_VOLTS if source == external else self._channels[source].volts
        crosses = source == _AUX or 0 < level / self._top * reach < LOGIC_HIGH_VOLTS
        wired = source in (external, 1) and direction == _RISING and not delay
        self._sees_trigger, self._auto = bool(on and wired and crosses), bool(auto or not on)

    def SetAutoTriggerMicroSeconds(self, wait: int) -> None:
        self._auto = bool(wait)

    def _interval_s(self, timebase: int) -> float:
        if self._kind.driver == "psospa":
            return timebase * 1e-12
        if self._is_5000:
            slow = (timebase - 3) / 62.5e6 if self._bits in (12, 16) else (timebase - 2) / 125e6
            return float(2**timebase / 1e9 if timebase < 3 + (self._bits in (12, 16)) else slow)
        return float(2**timebase / 5e9 if timebase < 5 else (timebase - 4) / 156.25e6)

    def _fastest(self) -> int:
        """Channels share the converter, and more bits slow it."""
        shared = max(len(self._channels) - 1, 0).bit_length() + (self._bits > 8)
        if self._kind.driver == "psospa":
            return 200 << shared
        return max(shared, {14: 3, 15: 3, 16: 4}.get(self._bits, 0))

    def GetMinimumTimebaseStateless(
        self, flags: int, timebase: Pointer, interval: Pointer, resolution: int
    ) -> None:
        self._put(timebase, "I", self._fastest())
        self._put(interval, "d", self._interval_s(self._fastest()))

    def NearestSampleIntervalStateless(self, flags: int, wanted_s: float, *rest: Any) -> None:
        if self._kind.driver == "psospa":
            assert rest[0], "it rounds to a faster rate only if asked to"
            best = max(math.floor(wanted_s * 1e12 / 200 + 1e-6) * 200, self._fastest())
        else:
            near = [round(wanted_s * hz) + 3 for hz in (62.5e6, 125e6, 156.25e6)]
            tried = {*range(8), *(one + step for one in near for step in (-1, 0, 1))}
            best = min(
                (timebase for timebase in tried if timebase >= self._fastest()),
                key=lambda timebase: abs(self._interval_s(timebase) - wanted_s),
            )
        self._put(rest[-2], "I", best)
        self._put(rest[-1], "d", self._interval_s(best))

    def _room(self) -> int:
        return (_MEMORY // self._segments - _SEGMENT_OVERHEAD) // max(len(self._channels), 1)

    def GetTimebase(
        self, timebase: int, points: int, interval: Pointer, room: Pointer, segment: int
    ) -> None:
        _require(timebase >= self._fastest(), _BAD_TIMEBASE)
        _require(points <= self._room(), _TOO_MANY_SAMPLES)
        self._put(interval, "f" if self._is_5000 else "d", self._interval_s(timebase) * 1e9)
        self._put(room, "i" if self._is_5000 else "Q", self._room())

    GetTimebase2 = GetTimebase

    def MemorySegments(self, count: int, room: Pointer) -> None:
        _require(1 <= count <= _MOST_SEGMENTS, _TOO_MANY_SEGMENTS)
        self._segments = count
        self._put(room, "i" if self._is_5000 else "Q", _MEMORY // count)

    def SetNoOfCaptures(self, count: int) -> None:
        self._captures = count

    def Stop(self) -> None:
        self.recorder.stop()

    def RunBlock(self, before: int, after: int, timebase: int, *_: Any) -> None:
        _require(self._captures <= self._segments, _TOO_MANY_SEGMENTS)
        _require(timebase >= self._fastest(), _BAD_TIMEBASE)
        _require(before + after <= self._room(), _TOO_MANY_SAMPLES)
        interval_s = self._interval_s(timebase)
        sweep = Timebase(
            first_s=-before * interval_s,
            interval_s=interval_s,
            points=before + after,
            segments=self._captures,
            ac=0 in self._channels and self._channels[0].ac,
            auto=self._auto,
            averages=1,
            sees_trigger=self._sees_trigger,
            reports_phase=True,  # the edge falls anywhere between two samples, and no call says
            inverted=False,
            trigger_filtered=False,
        )
        self._stuck = self.faults.sometimes("never-ready")
        self.recorder.arm(sweep, {"channels": dict(self._channels)})

    def IsReady(self, ready: Pointer) -> None:
        self._put(ready, "h", self.is_complete() and not self._stuck)

    def SetDataBuffer(self, channel: int, buffer: Pointer, points: int, *rest: Any) -> None:
        _require(channel in self._channels, _BAD_CHANNEL)
        if not self._is_5000 and rest[-1] & _CLEAR_ALL:
            self._buffers.clear()
        self._buffers[channel, rest[0 if self._is_5000 else 1]] = buffer

    def _finished(self) -> Acquisition:
        record = self.recorder.to_send()
        _require(record and record.complete, _NO_SAMPLES)
        assert record
        return record

    def GetValuesBulk(self, *arguments: Any) -> None:
        count, first, last = arguments[0:3] if self._is_5000 else arguments[1:4]
        record = self._finished()
        faults = record.faults or set()
        _require("drop-connection" not in faults, _NOT_RESPONDING)
        if self.faults.sometimes("swallowed-status"):  # and the buffers keep what they held
            raise _Status(_NO_MAINS if self.faults.other_way("swallowed-status") else _BUSY)
        points = record.sweep.points // (2 if "short-block" in faults else 1)
        step, beyond = 2 ** (16 - self._bits), [0] * (last - first + 1)
        lent = {place: buffer for place, buffer in self._buffers.items() if place[1] <= last}
        _require({segment for _, segment in lent} >= {*range(first, last + 1)}, _NO_BUFFER)
        for (channel, segment), buffer in lent.items():
            given = record.settings["channels"][channel]
            volts = record.segments[segment].volts(channel=channel + 1)[:points] + given.offset
            codes = (volts / given.volts * self._top / step).round() * step
            beyond[segment - first] |= bool(np.abs(codes).max() > self._top) << channel
            self._write(buffer, codes.clip(-self._top, self._top).astype("<i2").tobytes())
        self._buffers.clear()
        self._put(count, "I" if self._is_5000 else "Q", points)
        self._put(arguments[-1], f"{len(beyond)}h", *beyond)

    def GetTriggerInfoBulk(self, records: Pointer, first: int, last: int) -> None:
        self._trigger_info(records, range(first, last + 1), "<II16xQ")

    def GetTriggerInfo(self, records: Pointer, first: int, count: int) -> None:
        self._trigger_info(records, range(first, first + count), "<IQ28xQ")

    def _trigger_info(self, records: Pointer, segments: range, layout: str) -> None:
        """The counter starts anywhere, and here wraps at once."""
        record, rows = self._finished(), []
        for index in segments:
            since_s = record.segments[index].time_s - record.segments[0].time_s
            stamp = (round(since_s / record.sweep.interval_s) - 1000) % 2**self._kind.stamp_bits
            rows.append(struct.pack(layout, _STAMP_RESET * (index == 0), index, stamp))
        self._write(records, b"".join(rows))
