"""The ChipWhisperer Husky and Lite, which sample in step with the DUT's clock."""

import math
from contextlib import ExitStack, suppress
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fobos.errors import LabError, TransientError
from fobos.lab import newae
from fobos.lab.relay import EmulatorPort
from fobos.lab.scopes.capture import Capture, Scope, Setup
from fobos.lab.scopes.driver import poll
from fobos.lab.scopes.panel import SLACK
from fobos.lab.scopes.settings import AnyScopeSettings
from fobos.lab.target import TargetBoard, TargetSettings, TooLongError
from fobos.store.info import ROUNDING
from fobos.util.units import Decibels


class _Model(NamedTuple):
    library_name: str
    bits: int
    top_rate_hz: float
    gains_db: tuple[float, float]


_MODELS = {
    "husky": _Model("Husky", 12, 200e6, (-15, 65)),
    "husky-plus": _Model("HuskyPlus", 12, 250e6, (-15, 65)),
    "lite": _Model("Lite", 10, 105e6, (-6.5, 56)),
}
_LEAST_CLOCK_HZ = 5e6  # of a Husky's PLL, and of a Lite's clock manager
_CLOCK_TOLERANCE = 0.005
_CRYSTAL_EXACT_HZ = 10e6  # which a Husky's PLL makes exactly from its own crystal
_ARMED, _HAS_DATA = 1, 2  # in the status register
_WORD = 3  # samples, of which a Husky's segment must have a whole number
_FEWEST_POINTS = 9
_PRESAMPLES = range(8, 32768)  # on a Husky, unless there are none
_LITE_POINTS = 24_400
_MOST_SEGMENTS = 1024  # for which a Husky keeps trigger times
_REARM_SAMPLES = 64
_LIBRARY_WAIT_S = 0.2


class ChipWhispererSettings(AnyScopeSettings):
    """A ChipWhisperer scope on USB. docs/instruments.md explains each key."""

    connection_advice = newae.CONNECTION_ADVICE
    trigger_advice = "check the trigger cable, which goes to its pin IO4, and its ground"

    model: Literal["husky", "husky-plus", "lite"]
    serial: str | None = Field(None, min_length=1)
    emulator: EmulatorPort | None = None
    gain_db: Decibels
    samples_per_cycle: int = Field(4, ge=1, le=30, strict=True)
    coupling: Literal["ac"] = "ac"
    segments: int = Field(1000, ge=1, strict=True)

    @model_validator(mode="after")
    def _suits_the_model(self) -> Self:
        low, high = _MODELS[self.model].gains_db
        if not low <= self.gain_db <= high:
            raise ValueError(f"gain_db must be from {low:g} to {high:g} on a {self.model}")
        if self.model == "lite" and self.samples_per_cycle not in (1, 4):
            raise ValueError("samples_per_cycle must be 1 or 4 on a lite")
        return self

    @property
    def name(self) -> str:
        return f"ChipWhisperer {self.model}"

    def check_target(self, target: TargetSettings) -> None:
        if target.clock_hz < _LEAST_CLOCK_HZ:
            raise ValueError("a ChipWhisperer locks only to a clock_hz of 5 MHz or more")
        if target.clock_hz * self.samples_per_cycle > (top := _MODELS[self.model].top_rate_hz):
            raise ValueError(
                f"a {self.model} takes at most {top / 1e6:g} MS/s; "
                "lower samples_per_cycle or clock_hz"
            )

    def keys_for(self, range_volts: float, centre_volts: float) -> dict[str, float]:
        low, high = _MODELS[self.model].gains_db
        span = max(range_volts + 2 * abs(centre_volts), 10 ** (-high / 20))
        return {"gain_db": max(math.floor(-20 * math.log10(span)), low)}

    def connect(self, board: TargetBoard | None) -> Scope:
        if board is None:
            raise LabError("takes the DUT's clock, and so needs the connected target")
        return (_Lite if self.model == "lite" else _Husky)(self, board.clock_hz)


class _ChipWhisperer:
    """The library's `capture` forces a trigger if none comes, so it is called only when done."""

    synchronous = True

    def __init__(self, settings: ChipWhispererSettings, clock_hz: float) -> None:
        self._settings, self._clock_hz, self._model = settings, clock_hz, _MODELS[settings.model]
        self.sample_rate_hz = settings.samples_per_cycle * clock_hz
        self.emulated = settings.emulator is not None
        self._held = ExitStack()
        self._connect()

    def configure(self, start_s: float, length_s: float, segments: int) -> Setup:
        scope, rate = self._scope, self.sample_rate_hz
        before = math.ceil(max(-start_s, 0) * rate - ROUNDING)
        after = math.ceil(max(start_s + length_s, 0) * rate - ROUNDING) + 2
        self._before = before and max(before, _PRESAMPLES.start)
        self._points = max(_WORD * math.ceil((self._before + after) / _WORD), _FEWEST_POINTS)
        with newae.explained():
            scope.sc.arm(False)
            scope.io.vglitch_disable()  # or it would short the supply that it measures
            # Its pins may be joined to outputs of the boards.
            scope.io.hs2 = None
            scope.io.tio1 = scope.io.tio2 = scope.io.tio3 = scope.io.tio4 = "high_z"
            self._lock_to_clock()
            scope.gain.db = self._settings.gain_db
            scope.trigger.triggers = "tio4"
            scope.adc.basic_mode, scope.adc.timeout = "rising_edge", _LIBRARY_WAIT_S
            scope.adc.offset, scope.adc.decimate = 0, 1
            self._segments = self._set_memory(segments)
            scope.adc.samples = self._points
            scope.adc.presamples = self._before
            gain_db = scope.gain.db
            if abs(gain_db - self._settings.gain_db) > 1:
                raise LabError(f"ignored gain_db = {self._settings.gain_db:g}: it is {gain_db:.1f}")
        readback: dict[str, str | float] = {
            "gain_db": round(gain_db, 2),
            "range_volts": _span_volts(gain_db),
            "centre_volts": 0.0,
            "coupling": "ac",
            "samples_per_cycle": self._settings.samples_per_cycle,
            "segments": self._segments,
        }
        return Setup(
            self._segments, readback, (self._points + self._before + _REARM_SAMPLES) / rate
        )

    def arm(self) -> None:
        scope = self._scope
        with newae.explained():
            scope.sc.arm(False)  # it arms at an edge, which an unread capture would leave out
            scope.arm()
            if not poll(lambda: bool(scope.sc.getStatus() & _ARMED), self._settings.timeout_s):
                self._check_clock()
                raise TransientError("was not seen armed: it triggered by itself at once")

    def is_done(self) -> bool:
        with newae.explained():
            return bool(self._scope.sc.getStatus() & (_ARMED | _HAS_DATA) == _HAS_DATA)

    def wait(self, timeout_s: float) -> bool:
        if not (done := poll(self.is_done, timeout_s)):
            with newae.explained():
                self._check_clock()
        return done

    def read(self) -> Capture:
        scope, levels = self._scope, 2**self._model.bits
        with newae.explained():
            if scope.capture(poll_done=True):
                raise TransientError("sent too few samples, or its library forced a trigger")
            self._check_clock()
            # The library's own split into segments slips by a sample with each.
            codes = scope.get_last_trace(as_int=True).astype(np.uint16).reshape(self._segments, -1)
            self._check_record(codes)
            span = _span_volts(scope.gain.db)
            return Capture(
                codes,
                volts_per_code=span / levels,
                offset_volts=-span / 2,
                limits=(0, levels - 1),
                interval_s=1 / self.sample_rate_hz,
                start_s=np.full(self._segments, -self._before / self.sample_rate_hz),
                trigger_s=self._trigger_times(),
            )

    def reconnect(self) -> None:
        self.close()
        self._connect()

    def close(self) -> None:
        with suppress(TransientError), newae.explained():
            self._held.close()

    def _connect(self) -> None:
        given = self._settings
        try:
            with newae.connecting("a ChipWhisperer", given.emulator, self._held) as library:
                scope = library.scope(name=self._model.library_name, sn=given.serial)
                self._held.callback(scope.dis)
                self._scope, self.identity = scope, f"NewAE,{scope.get_name()},{scope.sn}"
        except BaseException:
            self.close()
            raise

    def _lock_to_clock(self) -> None:
        """Its frequency counter and its lock each take a moment."""
        self._scope.clock.freq_ctr_src = "extclk"
        if poll(self._counts_clock, self._settings.timeout_s):
            self._set_clock()
            poll(lambda: bool(self._scope.clock.adc_locked), self._settings.timeout_s)
        self._check_clock()

    def _counts_clock(self) -> bool:
        return bool(abs(self._scope.clock.freq_ctr / self._clock_hz - 1) < _CLOCK_TOLERANCE)

    def _check_clock(self) -> None:
        if not self._counts_clock():
            raise TransientError(
                f"counts {self._scope.clock.freq_ctr:,} Hz at its pin HS1, and not the DUT's "
                f"{self._clock_hz:,.0f} Hz; check the wire from the DUT's clock"
            )
        if not self._scope.clock.adc_locked:
            raise TransientError("is not locked to the DUT's clock; check the wire to its pin HS1")

    def _require_room(self, points: int) -> None:
        if self._points > points:
            raise TooLongError(
                f"holds only {points:,} samples, not {self._points:,}; "
                "lower samples_per_cycle or shorten the recipe"
            )

    def _set_clock(self) -> None:
        raise NotImplementedError

    def _set_memory(self, most: int) -> int:
        """Returns the number of segments."""
        raise NotImplementedError

    def _check_record(self, codes: NDArray[Any]) -> None:
        raise NotImplementedError

    def _trigger_times(self) -> NDArray[np.float64] | None:
        return None


class _Husky(_ChipWhisperer):
    _was_late = False

    def arm(self) -> None:
        self._was_late = False
        with newae.explained():
            self._scope.adc.errors = False
        super().arm()

    def is_done(self) -> bool:
        """Its status shows data from the first segment on."""
        with newae.explained():
            return bool(self._scope.fpga_reg_read("CAPTURE_DONE", 1)[0]) and super().is_done()

    def wait(self, timeout_s: float) -> bool:
        done = super().wait(timeout_s)
        self._was_late |= not done
        return done

    def _set_clock(self) -> None:
        """Each step must suit the PLL by itself. The library only logs one that does not."""
        clock, per_cycle = self._scope.clock, self._settings.samples_per_cycle
        clock.adc_mul = 1
        clock.clkgen_freq = _CRYSTAL_EXACT_HZ
        clock.clkgen_src = "extclk"
        clock.clkgen_freq = round(self._clock_hz)
        clock.adc_mul = per_cycle
        if clock.clkgen_src != "extclk" or abs(clock.adc_freq / self.sample_rate_hz - 1) > SLACK:
            raise LabError(
                f"cannot take {per_cycle} samples in each cycle of {self._clock_hz:,.0f} Hz; "
                "change samples_per_cycle"
            )

    def _check_clock(self) -> None:
        super()._check_clock()
        if self._scope.clock.extclk_error:
            raise TransientError("saw the DUT's clock change; check the wire to its pin HS1")

    def _set_memory(self, most: int) -> int:
        adc = self._scope.adc
        self._require_room(adc.oa.hwMaxSamples)
        if self._before >= _PRESAMPLES.stop:
            raise LabError("keeps too few samples before a trigger; lower trigger_delay_cycles")
        self._scope.trigger.module = "basic"
        adc.stream_mode = adc.segment_cycle_counter_en = False
        adc.segment_cycles = 0
        adc.disable_clip_and_lo_gain_errors(True)  # the codes show both, trace by trace
        adc.segments = max(min(most, _MOST_SEGMENTS, adc.oa.hwMaxSegmentSamples // self._points), 1)
        return int(adc.segments)

    def _check_record(self, codes: NDArray[Any]) -> None:
        if errors := self._scope.adc.errors:
            raise TransientError(f"reports {errors.rstrip(', ')}")

    def _trigger_times(self) -> NDArray[np.float64] | None:
        """Each takes five USB transfers, so they are read only if a trigger may have been lost.

        An extra trigger shows without them: its segment is idle, or the Husky reports an error.
        """
        steps = self._scope.trigger.get_trigger_times() if self._was_late else None
        if steps is None or len(steps) != self._segments - 1:
            return None
        return np.asarray(np.cumsum([0, *steps]) / self.sample_rate_hz)


class _Lite(_ChipWhisperer):
    def _set_clock(self) -> None:
        clock, source = self._scope.clock, f"extclk_x{self._settings.samples_per_cycle}"
        clock.adc_src = source
        clock.adc_phase = 0
        if clock.adc_src != source:
            raise LabError(f"ignored the clock source {source}: it is {clock.adc_src}")

    def _set_memory(self, most: int) -> int:
        """In its segment mode it stalls until its whole memory is full, so that is not used."""
        self._require_room(min(self._scope.adc.oa.hwMaxSamples, _LITE_POINTS))
        self._scope.adc.fifo_fill_mode = "normal"
        return 1

    def _check_record(self, codes: NDArray[Any]) -> None:
        if self._before and codes[0, 0] == 0:  # the library puts zeros for what is missing
            raise TransientError("has too few samples before the trigger, or the signal clips")


def _span_volts(gain_db: float) -> float:
    """Nominal: the library scales the converter's codes to 1 from end to end."""
    return float(f"{10 ** (-gain_db / 20):.6g}")
