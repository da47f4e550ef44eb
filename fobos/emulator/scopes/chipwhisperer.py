"""The registers of the ChipWhisperer Husky and Lite, as NewAE's gateware has them."""

import math
from abc import abstractmethod
from collections import defaultdict
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fobos.emulator.newae import NewAeDevice, i2c_reply
from fobos.emulator.relay import Unplugged
from fobos.emulator.scopes.recorder import Acquisition, Timebase, Waveform
from fobos.emulator.scopes.usb import SHARED_FAULTS, UsbScope

_GAIN, _SETTINGS, _STATUS, _DATA, _EXT_HZ, _CLOCKS, _SYSTEM_HZ, _ADC_HZ = 0, 1, 2, 3, 5, 6, 7, 8
_VERSION, _DECIMATE, _SAMPLES, _PRESAMPLES, _OFFSET, _CLOCK_PINS = 10, 15, 16, 17, 26, 38
_TRIGGER_PINS, _TRIGGER_MODULE = 39, 40
_RESET, _HIGH_GAIN, _RISING_EDGE, _ARM, _TRIGGER_NOW = 0x01, 0x02, 0x24, 0x08, 0x40  # settings
_ARMED, _HAS_DATA = 1, 2
_IO4, _HS1 = 0x20, 3
_SYSTEM_CLOCK_HZ, _COUNTER_CYCLES = 96_000_000, 2**23
_POLLS_BEFORE_RELAPSE = 2  # one to see it done, and one before reading

_LITE_FIFO_BYTES, _LITE_SYNC, _LITE_DEPTH = 18, 0xAC, 24_573

_TIMES_STATUS, _TIMES, _SEGMENTS, _ERRORS, _AMPLIFIER, _CLOCK_MONITOR = 14, 18, 32, 44, 61, 82
_DONE, _DEPTH, _SEGMENT_DEPTH, _SAD_SAMPLES = 89, 93, 94, 104
_MMCM_PORTS, _MMCM_WRITE = (62, 64), 0x80  # each takes an address, and the next register data
_FIFO_OVERFLOW, _PRESAMPLE_ERROR, _SEGMENT_ERROR = 0x08, 0x10, 0x80
_PLL_REQUEST, _PLL_STATUS, _PLL_LOCKED = 0x29, 7, 1 << 11
_CRYSTAL_HZ = 12e6
_SPAN_PER_PEAK = 2.2  # AC coupling can put the peak on either side of zero


class _ChipWhisperer(UsbScope, NewAeDevice):
    bits: int
    hardware: int
    least_gain_db: float
    fault_names: ClassVar[tuple[str, ...]] = (
        *SHARED_FAULTS,
        "forced-trigger",
        "early-trigger",
        "no-clock",
        "lost-clock",
    )

    def __init__(self, model: str, noise_volts: float, seed: int) -> None:
        super().__init__(model, noise_volts, seed)
        self.product = f"ChipWhisperer {model}"
        self.forced_triggers = 0
        # The last user left it on another pin, thinned and delayed.
        left = {_TRIGGER_PINS: 0x04, _DECIMATE: 2, _OFFSET: 500, _CLOCK_PINS: _HS1}
        self._registers: dict[int, int] = defaultdict(int, left)
        self._polls_left: float = math.inf
        self._unlocked = self._early = False

    def answer(self, call: str, *arguments: Any) -> Any:
        return NewAeDevice.answer(self, call, *arguments)

    @classmethod
    def highest_peak_volts(cls) -> float:
        return 10 ** (-cls.least_gain_db / 20) / _SPAN_PER_PEAK

    def keys(self, peak_volts: float, sample_rate_hz: float) -> dict[str, object]:
        gain_db = max(math.floor(-20 * math.log10(_SPAN_PER_PEAK * peak_volts)), self.least_gain_db)
        model = self.model.lower().replace(" ", "-")
        return {"kind": "chipwhisperer", "model": model, "gain_db": gain_db}

    @abstractmethod
    def rate_hz(self) -> float:
        """The converter's clock, which is 0 if it stands still."""

    @abstractmethod
    def gain_db(self) -> float: ...

    @abstractmethod
    def packed(self, codes: NDArray[np.int64], record: Acquisition) -> bytes: ...

    @abstractmethod
    def is_in_step(self) -> bool:
        """Whether the converter's clock is made from the DUT's."""

    def input_hz(self) -> float:
        return 0 if self.faults.always("no-clock") else self.clock_hz

    def segments(self) -> int:
        return 1

    def value(self, address: int) -> int:
        counted = {_EXT_HZ: self.input_hz, _ADC_HZ: self.rate_hz}
        if address in counted:
            return round(counted[address]() * _COUNTER_CYCLES / _SYSTEM_CLOCK_HZ)
        if address == _STATUS:
            return self._status()
        fixed = {_VERSION: self.hardware << 11, _SYSTEM_HZ: _SYSTEM_CLOCK_HZ}
        return fixed.get(address, self._registers[address])

    def read_bus(self, address: int, length: int) -> bytes:
        if address == _DATA:
            return self._samples(length)
        return (int(self.value(address)) % (1 << 8 * length)).to_bytes(length, "little")

    def write_bus(self, address: int, data: bytes) -> None:
        before, self._registers[address] = self._registers[address], int.from_bytes(data, "little")
        if address == _SETTINGS:
            risen = data[0] & ~before
            if data[0] & _RESET:
                self.reset()
            if not data[0] & _ARM:
                self.recorder.stop()
            if risen & _ARM:
                self.arm()
            if risen & _TRIGGER_NOW:
                self._force()

    def reset(self) -> None:
        self._unlocked = False

    def arm(self) -> None:
        registers, rate = self._registers, self.rate_hz()
        if not rate:
            return
        edge = registers[_SETTINGS] & _RISING_EDGE == _RISING_EDGE
        wired = registers[_TRIGGER_PINS] == _IO4 and not registers[_TRIGGER_MODULE] & 7
        self._unlocked |= self.faults.sometimes("lost-clock")
        self._early = bool(registers[_PRESAMPLES]) and self.faults.sometimes("early-trigger")
        # Out of step, each cycle drifts against the samples.
        interval_s = (registers[_DECIMATE] + 1) / rate * (1.01 if self._unlocked else 1)
        sweep = Timebase(
            first_s=(registers[_OFFSET] - registers[_PRESAMPLES]) / rate,
            interval_s=interval_s,
            points=registers[_SAMPLES],
            segments=self.segments(),
            ac=True,
            auto=False,
            averages=1,
            sees_trigger=edge and wired,
            reports_phase=not self.is_in_step(),
            inverted=False,
            trigger_filtered=False,
            dead_s=8 / rate,
            locked=self.is_in_step(),
        )
        relapses = self.faults.sometimes("forced-trigger")
        self._polls_left = _POLLS_BEFORE_RELAPSE if relapses else math.inf
        self.recorder.arm(sweep, {"gain_db": self.gain_db()})

    def _status(self) -> int:
        """The first trigger ends the armed state, however many segments are to come."""
        if self.is_complete():
            self._polls_left -= 1
        record = self.recorder.record
        if self._polls_left < 0 or not (record and record.segments):
            return _ARMED * (self._polls_left < 0 or self.recorder.phase() == "ready")
        return _HAS_DATA

    def _force(self) -> None:
        self.forced_triggers += 1
        self._polls_left = math.inf
        self.recorder.force()

    def _samples(self, length: int) -> bytes:
        if not (record := self.recorder.to_send()):
            return bytes(length)
        faults = record.faults or set()
        if "drop-connection" in faults:
            raise Unplugged
        volts = np.concatenate([segment.volts() for segment in record.segments])
        levels = 2**self.bits
        codes = (volts * 10 ** (record.settings["gain_db"] / 20) + 0.5) * levels
        data = self.packed(codes.round().clip(0, levels - 1).astype(np.int64), record)
        return data.ljust(length, b"\0")[: length // 6 * 3 if "short-block" in faults else length]


class EmulatedLite(_ChipWhisperer):
    models = ("Lite",)
    product_id, firmware = 0xACE2, (0, 65, 0)
    bits, hardware, least_gain_db = 10, 8, -6.5

    def reset(self) -> None:
        super().reset()
        self._registers[_SAMPLES] = _LITE_DEPTH

    def is_in_step(self) -> bool:
        return bool(self._registers[_CLOCKS] & 4)

    def rate_hz(self) -> float:
        source = self.input_hz() if self.is_in_step() else _SYSTEM_CLOCK_HZ
        return source * (1 if self._registers[_CLOCKS] & 2 else 4)

    def gain_db(self) -> float:
        base = 5.5 if self._registers[_SETTINGS] & _HIGH_GAIN else -6.5
        return base + 50 * 3.3 * self._registers[_GAIN] / 256

    def value(self, address: int) -> int:
        if address == _CLOCKS:
            present, locked, loaded = 0xA0, 0x40, 2 << 24
            is_locked = bool(self.rate_hz()) and not self._unlocked
            return self._registers[_CLOCKS] & ~locked | present | loaded | locked * is_locked
        return _LITE_DEPTH * 4 // 3 if address == _LITE_FIFO_BYTES else super().value(address)

    def packed(self, codes: NDArray[np.int64], record: Acquisition) -> bytes:
        """Three samples a word. Its top bits are 3 until they give the trigger's place."""
        missing = 2 * self._early
        before = self._registers[_PRESAMPLES] - missing
        rows = np.pad(codes[missing:], (0, 3 + missing - len(codes) % 3), "edge").reshape(-1, 3)
        marks = np.where(np.arange(len(rows)) < before // 3, 3, before % 3)
        words = np.column_stack([rows, marks]) @ [1, 1 << 10, 1 << 20, 1 << 30]
        return bytes([_LITE_SYNC]) + bytes(words.astype(">u4"))


class EmulatedHusky(_ChipWhisperer):
    models = ("Husky", "Husky Plus")
    fault_names = (*_ChipWhisperer.fault_names, "slipped-segments")
    firmware = (1, 5, 0)
    bits, least_gain_db = 12, -15

    def __init__(self, model: str, noise_volts: float, seed: int) -> None:
        super().__init__(model, noise_volts, seed)
        is_plus = model == "Husky Plus"
        self.product_id, self.hardware = 0xACE5 + is_plus, 10 + is_plus
        depths = (327_828, 295_056) if is_plus else (131_070, 98_134)
        self._registers.update({_DEPTH: depths[0], _SEGMENT_DEPTH: depths[1], _SAD_SAMPLES: 192})
        self._pll: dict[int, int] = defaultdict(int)
        self._pll_address = self._errors = 0
        self._mmcms: dict[tuple[int, int], int] = {}
        self._edges_s: list[float] = []
        self._steps: list[int] = []

    def order(self, request: int, value: int, data: bytes) -> None:
        if request == _PLL_REQUEST:
            self._pll_address = data[1]
            if data[0]:
                self._pll[data[1]] = int.from_bytes(data[3:], "little")

    def report(self, request: int) -> bytes:
        if request != _PLL_REQUEST:
            return b""
        self._pll[_PLL_STATUS] = _PLL_LOCKED * (self._vco_hz() > 0 and not self._unlocked)
        return i2c_reply(self._pll[self._pll_address], 2)

    def is_in_step(self) -> bool:
        return bool(self._pll[1] & 0x100) and self._registers[_CLOCK_PINS] & 7 == _HS1

    def _vco_hz(self) -> float:
        """Of its CDCI6214, or 0 outside the range in which that locks."""
        pll, source = self._pll, self.input_hz() if self.is_in_step() else _CRYSTAL_HZ
        hz = source / (pll[27] & 0xFF or 0.5) * (pll[29] & 0x3FFF) * (4 + (pll[29] >> 14))
        return hz if 2.399e9 < hz < 2.801e9 else 0

    def rate_hz(self) -> float:
        divider = (4 + (self._pll[30] & 3)) * (self._pll[49] & 0x3FFF)
        return divider and self._vco_hz() / divider

    def gain_db(self) -> float:
        return (15 if self._registers[_AMPLIFIER] else -15) + 50 * self._registers[_GAIN] / 109

    def segments(self) -> int:
        return max(self._registers[_SEGMENTS], 1)

    def arm(self) -> None:
        super().arm()
        self._steps, self._edges_s = [], []
        self._errors |= _PRESAMPLE_ERROR * self._early

    def trigger(self, time_s: float, signal: Waveform) -> None:
        self.recorder.advance(at_edge=True)
        record = self.recorder.record
        if record and record.segments and not record.complete and self._edges_s:
            is_recording = time_s - record.segments[-1].time_s < record.sweep.busy_s
            self._errors |= _SEGMENT_ERROR * is_recording
        super().trigger(time_s, signal)
        if record:  # it stamps the edges that it saw, each from the one before and 2 short
            self._edges_s = [segment.time_s for segment in record.segments]
            steps = np.diff(self._edges_s) / record.sweep.interval_s
            self._steps = [0, *(round(step) - 2 for step in steps)][: len(self._edges_s)]

    def value(self, address: int) -> int:
        if address == _DONE:
            return self.is_complete()
        now = {_ERRORS: self._errors, _TIMES_STATUS: not self._steps, _CLOCK_MONITOR: 0}
        return now[address] if address in now else super().value(address)

    def write_bus(self, address: int, data: bytes) -> None:
        super().write_bus(address, data)
        if address == _ERRORS and data[0]:
            self._errors = 0
        if address in _MMCM_PORTS:
            place = address, data[0] & ~_MMCM_WRITE
            if data[0] & _MMCM_WRITE:
                self._mmcms[place] = self._registers[address + 1]
            self._registers[address + 1] = self._mmcms.get(place, 0)
        if address == _TIMES:
            self._registers[_TIMES] = self._steps.pop(0)

    def packed(self, codes: NDArray[np.int64], record: Acquisition) -> bytes:
        """Two samples in three bytes."""
        sweep = record.sweep
        # With presamples, only whole words of three samples keep their places.
        slips = sweep.segments > 1 and sweep.first_s < 0 and sweep.points % 3
        if self.faults.sometimes("slipped-segments"):
            slips, self._errors = True, self._errors | _FIFO_OVERFLOW
        if slips:
            codes = np.delete(codes, np.arange(0, len(codes), sweep.points))
        pairs = np.pad(codes, (0, len(codes) % 2)).reshape(-1, 2) @ [1 << 12, 1]
        return bytes(pairs.astype(">u4").view(np.uint8).reshape(-1, 4)[:, 1:].copy())
