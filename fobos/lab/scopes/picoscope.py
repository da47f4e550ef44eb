"""PicoScopes in rapid-block mode."""

import math
import time
import warnings
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fobos.errors import LabError, TransientError
from fobos.lab.pico import PicoUnit
from fobos.lab.relay import EmulatorPort
from fobos.lab.scopes.capture import Capture, Scope, Setup
from fobos.lab.scopes.driver import most_segments, poll
from fobos.lab.scopes.panel import SLACK
from fobos.lab.scopes.settings import FreeRunningSettings
from fobos.lab.target import TargetBoard, TooLongError
from fobos.util.units import Seconds

Letter = Literal["A", "B", "C", "D", "E", "F", "G", "H"]
_DRIVERS = {"3000E": "psospa", "5000D": "ps5000a", "5000E": "psospa", "6000E": "ps6000a"}
_AUX_VOLTS = 1.25  # the fixed level of the trigger input of an E series
_TRIGGER_RANGE_VOLTS = 5.0  # either way from zero
_MARGIN = 2  # samples at each end, since the sample clock is not locked to the trigger
_REARM_S = 5e-6  # above the 2 us of the slowest series at its top rate
_REARM_SAMPLES = 100
_STAMP_MODULUS = 2**48  # the later series count to 2^56
_STAMP_RESET = 0x0100_0000


class PicoScopeSettings(FreeRunningSettings):
    """A PicoScope on USB. docs/instruments.md explains each key."""

    connection_advice = "check the USB cable, `series` and `serial`, and close Pico's own program"

    series: Literal["3000E", "5000D", "5000E", "6000E"]
    serial: str | None = Field(None, pattern=r"^[ -~]+$")
    emulator: EmulatorPort | None = None
    channel: Letter = "A"
    trigger_source: Literal["external"] | Letter = "external"
    sample_bits: Literal[8, 10, 12, 14, 15, 16] = 8
    segments: int = Field(1000, ge=1, strict=True)
    arm_s: Seconds = Field(0.005, ge=0, le=10)

    @model_validator(mode="after")
    def _suits_the_series(self) -> Self:
        if self.trigger_source == self.channel:
            raise ValueError("trigger_source and channel must be different inputs")
        if self.impedance_ohm == 50 and self.series == "5000D":
            raise ValueError("the 5000D series has no 50 ohm input")
        if self.impedance_ohm == 50 and self.coupling == "ac":
            raise ValueError("a PicoScope has no AC coupling at 50 ohm")
        level = self.trigger_volts / self.trigger_attenuation
        if (
            self.has_fixed_level
            and "trigger_volts" in self.model_fields_set
            and level != _AUX_VOLTS
        ):
            raise ValueError(
                f"the AUX input of the {self.series} series triggers at {_AUX_VOLTS} V; "
                "leave trigger_volts out, or give a channel as trigger_source"
            )
        if abs(level) >= _TRIGGER_RANGE_VOLTS:
            raise ValueError(
                f"trigger_volts must be within {_TRIGGER_RANGE_VOLTS:g} V at the input"
            )
        return self

    @property
    def has_fixed_level(self) -> bool:
        """Whether the trigger's input is one whose level cannot be set."""
        return self.trigger_source == "external" and self.series != "5000D"

    @property
    def name(self) -> str:
        return f"PicoScope {self.serial or self.series}"

    def connect(self, board: TargetBoard | None) -> Scope:
        return PicoScope(self)


class PicoScope:
    """Its driver keeps the settings and reports none back, so each call's status is the proof."""

    synchronous = False

    def __init__(self, settings: PicoScopeSettings) -> None:
        self._settings, self.sample_rate_hz = settings, settings.sample_rate_hz
        self.emulated = settings.emulator is not None
        self._channel = _number(settings.channel)
        self._connect()

    def configure(self, start_s: float, length_s: float, segments: int) -> Setup:
        api, settings = self._unit.api, self._settings
        api.stop()
        readback = self._set_inputs() | self._set_trigger()
        self._set_timebase()
        self._before = math.ceil(max(-start_s, 0) / self._interval_s) + _MARGIN
        after = math.ceil(max(start_s + length_s, 0) / self._interval_s) + _MARGIN
        self._points = self._before + after

        def fits(count: int) -> bool:
            try:
                api.memory_segments(count)
                api.get_timebase(self._timebase, self._points)
            except TransientError:
                raise
            except LabError:  # too many segments or samples
                return False
            return True

        self._segments = most_segments(segments, fits)
        if not fits(self._segments):
            raise TooLongError(
                f"has no memory for {self._points:,} samples; "
                "lower sample_rate_hz or shorten the window"
            )
        api.set_no_of_captures(self._segments)
        readback |= {
            "sample_bits": settings.sample_bits,
            "sample_rate_hz": float(f"{1 / self._interval_s:.9g}"),
            "segments": self._segments,
        }
        busy_s = (self._points + _REARM_SAMPLES) * self._interval_s
        return Setup(self._segments, readback, busy_s + _REARM_S)

    def arm(self) -> None:
        api = self._unit.api
        api.stop()
        # The package takes the samples before the trigger as a percentage, and rounds down.
        api.run_block_capture(
            self._timebase, self._points, 100 * (self._before + 0.5) / self._points
        )
        # No call tells when a trigger would be taken.
        time.sleep(self._settings.arm_s + self._before * self._interval_s)

    def is_done(self) -> bool:
        return self._unit.is_ready()

    def wait(self, timeout_s: float) -> bool:
        return poll(self.is_done, timeout_s)

    def read(self) -> Capture:
        api, package = self._unit.api, self._unit.package
        # The driver writes into this, so it must live until the driver has another.
        codes = np.zeros((self._segments, self._points), np.int16)
        for segment, row in enumerate(codes):
            anew = segment == 0 and self._settings.series != "5000D"
            action = package.ACTION.ADD | package.ACTION.CLEAR_ALL * anew
            api.set_data_buffer(self._channel, self._points, segment, action=action, buffer=row)
        self._lent = codes
        with warnings.catch_warnings(action="ignore", category=package.OverrangeWarning):
            points, beyond = api.get_values_bulk(self._points, 0, self._segments - 1)
        if points != self._points:
            raise TransientError(f"sent {points:,} points of each segment, not {self._points:,}")
        limits = api.min_adc_value, api.max_adc_value
        flagged = codes[[self._settings.channel in channels for channels in beyond]]
        if not ((flagged <= limits[0]) | (flagged >= limits[1])).any(axis=1).all():
            raise LabError("clips, though no sample is at a limit to show it; raise range_volts")
        return Capture(
            codes,
            volts_per_code=self._reach_volts / limits[1],
            offset_volts=self._settings.centre_volts,
            limits=limits,
            interval_s=self._interval_s,
            start_s=np.full(self._segments, -self._before * self._interval_s),
            trigger_s=self._trigger_times(),
        )

    def reconnect(self) -> None:
        self.close()
        self._connect()

    def close(self) -> None:
        self._unit.close()

    def _connect(self) -> None:
        given = self._settings
        self._unit = PicoUnit(
            _DRIVERS[given.series], given.serial, given.sample_bits, given.emulator
        )
        api = self._unit.api
        try:
            self._model = api.get_unit_info(self._unit.package.UNIT_INFO.PICO_VARIANT_INFO)
            self.identity = f"Pico Technology,{self._model},{api.get_unit_serial()}"
        except BaseException:
            self.close()
            raise

    def _set_inputs(self) -> dict[str, str | float]:
        api, package, given = self._unit.api, self._unit.package, self._settings
        # A model's second digit counts its channels. On USB power, a 5000D has only two.
        for channel in range(int(self._model[1]) if getattr(api, "ac_adaptor", True) else 2):
            api.set_channel(channel, enabled=False)
        step, reach_volts = self._range_for(given.range_volts / 2 / given.attenuation)
        coupling = "DC_50OHM" if given.impedance_ohm == 50 else given.coupling.upper()
        # The offset is added to the signal.
        offset = -given.centre_volts / given.attenuation
        api.set_channel(self._channel, step, coupling=package.COUPLING[coupling], offset=offset)
        self._reach_volts = reach_volts * given.attenuation
        return {
            "channel": given.channel,
            "range_volts": 2 * self._reach_volts,
            "centre_volts": given.centre_volts,
            "coupling": given.coupling,
            "impedance_ohm": given.impedance_ohm,
            "attenuation": given.attenuation,
        }

    def _range_for(self, least_volts: float) -> tuple[int, float]:
        """The finest range that reaches so far either way from its centre, and its reach."""
        package = self._unit.package
        for step in package.RANGE:
            if (volts := package.RANGE_LIST[step] / 1000) >= least_volts * (1 - SLACK):
                return step, volts
        raise LabError(f"has no range of {2 * least_volts:g} V; lower range_volts")

    def _set_trigger(self) -> dict[str, str | float]:
        api, package, given = self._unit.api, self._unit.package, self._settings
        source, volts = package.CHANNEL.TRIGGER_AUX, given.trigger_volts / given.trigger_attenuation
        if given.trigger_source != "external":
            source = _number(given.trigger_source)
            api.set_channel(source, self._range_for(_TRIGGER_RANGE_VOLTS)[0])
        if given.has_fixed_level:
            api.set_aux_io_mode(package.AUXIO_MODE.INPUT)
        level = (0, "adc") if given.has_fixed_level else (volts, "v")
        api.set_simple_trigger(source, *level, direction=package.TRIGGER_DIR.RISING, auto_trigger=0)
        return {
            "trigger_source": given.trigger_source,
            "trigger_volts": _AUX_VOLTS if given.has_fixed_level else given.trigger_volts,
        }

    def _set_timebase(self) -> None:
        """The nearest may be too slow. The one before it is then the next faster."""
        api, longest_s = self._unit.api, (1 + SLACK) / self.sample_rate_hz
        nearest = api.get_nearest_sampling_interval(1 / self.sample_rate_hz)
        self._timebase = nearest["timebase"]
        if nearest["actual_sample_interval"] > longest_s:
            if self._timebase <= api.get_minimum_timebase_stateless()["timebase"]:
                raise LabError(
                    f"samples at only {1 / nearest['actual_sample_interval']:g} Hz, not "
                    f"{self.sample_rate_hz:g} Hz; lower sample_rate_hz or sample_bits"
                )
            self._timebase -= 1
        api.memory_segments(1)
        interval_ns = api.get_timebase(self._timebase, _MARGIN)["Interval(ns)"]
        self._interval_s: float = float(f"{interval_ns:.7g}") * 1e-9  # from single precision

    def _trigger_times(self) -> NDArray[np.float64] | None:
        records = self._unit.trigger_records(self._segments)
        stamps = np.array([(stamp - records[0][1]) % _STAMP_MODULUS for _, stamp in records])
        if any(status & _STAMP_RESET for status, _ in records[1:]) or (np.diff(stamps) <= 0).any():
            return None
        return np.asarray(stamps * self._interval_s)


def _number(letter: str) -> int:
    return ord(letter) - ord("A")
