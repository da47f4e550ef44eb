"""Tektronix: the MSO 4, 5 and 6 series with FastFrame, and the other series without."""

import math
import re
from datetime import datetime
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from fobos.errors import TransientError
from fobos.lab.scopes.capture import Capture, decode
from fobos.lab.scopes.driver import Driver, Input, Span
from fobos.lab.scopes.link import Link, number, numbers, positive
from fobos.lab.scopes.panel import is_word
from fobos.lab.scopes.settings import ScopeSettings
from fobos.lab.target import TooLongError


class _Series(Enum):
    """Models that share a programmer's manual, or all that is used of it."""

    MSO2 = r"MSO2\d"
    MSO456 = r"(MSO[456]|LPD6)\d(B|LP)?"
    MDO3000 = r"MDO3\d|(DPO|MSO|MDO)[34]\d{3}[BC]?(-\w+)?"
    DPO7000 = r"(DPO|MSO)5\d{3}B?|DPO7\d{3}C?"


_LENGTHS = (1000, 10_000, 100_000, 1_000_000, 5_000_000, 10_000_000, 20_000_000)
_STATE = ":TRIGger:STATE?"
_FRAMES = ":HORizontal:FASTframe"
# By name, because the fields of WFMOutpre? change with model and firmware.
_FIELDS = ("NR_Pt", "XINcr", "XZEro", "PT_Off", "YMUlt", "YOFf", "YZEro")
_EVENT = re.compile(r'\b(\d{1,4}),\s*"((?:[^"]|"")*)"')
_FRAME_ZERO = re.compile(r"\d:\s*([-+.\dEe]+)")
_FRAME_TIME = re.compile(r"\d:\s*(\d\d\.\d\d\.\d{4}\.\d\d:\d\d::?\d\d)(\.\d+)")


class Tektronix(Driver):
    joins_queries = True

    def __init__(self, link: Link, settings: ScopeSettings, model: str) -> None:
        super().__init__(link, settings, model)
        self._series = _series_of(model) or _Series.MDO3000  # if the bench file names this driver
        self._has_frames = self._series is _Series.MSO456
        self._width = self.sample_bytes(12 if self._series is _Series.MSO456 else 8)
        self._points = 0

    @staticmethod
    def recognises(maker: str, model: str) -> bool:
        return maker == "TEKTRONIX" and _series_of(model) is not None

    @staticmethod
    def objection(maker: str, model: str) -> str | None:
        if maker != "TEKTRONIX" or not model.startswith(("MSO", "DPO", "MDO", "DSA", "TDS", "TBS")):
            return None
        return (
            "it has other commands than the 2, 3, 4, 5 and 6 series "
            "and the 3000, 4000, 5000 and 7000 series"
        )

    def errors(self) -> list[str]:
        if not self.link.ask_number("*ESR?"):  # which also releases the events
            return []
        events = _EVENT.findall(self.link.ask(":ALLEv?"))
        # Those between are notices and warnings, such as power-on or a clipped measurement.
        return [f"{n} {text}" for n, text in events if 100 <= int(n) < 400 or int(n) >= 2000]

    def configure(self, start_s: float, length_s: float, segments: int) -> Span:
        self.link.send("*CLS;:HEADer OFF;:ACQuire:STATE 0")
        for channel in self.unused_channels(8 if self._series is _Series.MSO456 else 4):
            self.attempt(f":SELect:CH{channel}", "OFF")
        for wanted in self.inputs():
            self._set_input(wanted)
        self._set_trigger()
        self._set_acquisition()
        by_scale = self._series is _Series.MDO3000
        rate = self._set_record_by_scale(length_s) if by_scale else self._set_record(length_s)
        length_s = self._points / rate
        centre_s = self._set_delay(start_s + length_s / 2)
        segments = self._set_frames(segments) if self._has_frames else 1
        self.choose(":DATa:SOUrce", f"CH{self.settings.channel}", "source")
        self.choose(":DATa:ENCdg", "SRIbinary", "encoding")
        width = ":WFMOutpre:BYT_Nr" if self._series is _Series.DPO7000 else ":DATa:WIDth"
        self.adjust(width, self._width, 0, "sample_bytes")
        return Span(centre_s - length_s / 2, length_s, rate, segments)

    def start(self) -> None:
        self.link.send(":ACQuire:STATE 0")
        self.await_stop(_STATE, "SAVe")
        self.link.send(":ACQuire:STOPAfter SEQuence;:ACQuire:STATE 1")

    def is_ready(self) -> bool:
        # ARMED is not enough: the memory before the trigger is still filling.
        return self.shows_ready(_STATE, "REAdy", "SAVe")

    def is_done(self) -> bool:
        return is_word(self.link.ask(_STATE), "SAVe")

    def read(self, span: Span) -> Capture:
        window = f":DATa:STARt 1;:DATa:STOP {self._points}"
        if self._has_frames:
            window += f";:DATa:FRAMESTARt 1;:DATa:FRAMESTOP {span.segments}"
        self.link.send(window)
        if span.segments > 1:
            count = self.link.ask_number(":ACQuire:NUMFRAMESACQuired?")
            if count != span.segments:
                raise TransientError(f"captured {count:g} segments, not {span.segments}")
        reply = self.link.ask(";".join(f":WFMOutpre:{field}?" for field in _FIELDS))
        points, interval, x_zero, trigger, gain, y_offset, y_zero = numbers(reply, 7, ";")
        if points != self._points:
            raise TransientError(f"offers {points:,.0f} points of a record of {self._points:,}")
        data = self.link.ask_block(":CURVe?", self._points * self._width * span.segments)
        zeros, times = self._frame_times(span.segments, x_zero)
        # Models saturate at different codes, so the screen's edge, 5 divisions out, is the limit.
        edge = 125 if self._width == 1 else 32000
        return Capture(
            decode(data, f"<i{self._width}", span.segments),
            volts_per_code=gain,
            offset_volts=y_zero - y_offset * gain,
            limits=(-edge, edge),
            interval_s=interval,
            start_s=zeros - trigger * interval,
            trigger_s=times,
        )

    def _frame_times(
        self, frames: int, x_zero: float
    ) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
        """The manual's form of these lists has misprints, so one in another is done without."""
        if frames == 1:
            return np.array([x_zero]), np.zeros(1)
        zeros = [number(zero) for zero in _FRAME_ZERO.findall(self.get(f"{_FRAMES}:XZEro:ALL"))]
        if len(zeros) != frames:
            zeros = [x_zero] * frames
        stamps = _FRAME_TIME.findall(self.get(f"{_FRAMES}:TIMEStamp:ALL"))
        if len(stamps) != frames:
            return np.array(zeros), None
        try:
            spelt = (date.replace("::", ":") for date, _ in stamps)
            dates = [datetime.strptime(date, "%d.%m.%Y.%H:%M:%S") for date in spelt]
        except ValueError:
            return np.array(zeros), None
        # Seconds and their fractions apart, since a date has too few digits for both.
        seconds = np.array([(date - dates[0]).total_seconds() for date in dates])
        fractions = np.array([float(fraction) for _, fraction in stamps])
        return np.array(zeros), seconds + (fractions - fractions[0])

    def _set_input(self, wanted: Input) -> None:
        channel, prefix = f":CH{wanted.channel}", wanted.prefix
        self.choose(f":SELect{channel}", "ON", f"{prefix}shown")  # or it has no record to send
        header, factor = f"{channel}:PROBEFunc:EXTAtten", wanted.attenuation
        if self._series is _Series.MDO3000:
            header, factor = f"{channel}:PRObe:GAIN", 1 / wanted.attenuation
        elif self._series is not _Series.MSO2:
            # It senses its own probes, and takes only what is added to that.
            factor *= number(self.get(f"{channel}:PRObe:GAIN"))
        self.adjust(header, factor, factor / 100, f"{prefix}probe_factor")
        self.adjust(f"{channel}:TERmination", wanted.impedance_ohm, 1, f"{prefix}impedance")
        self.choose(f"{channel}:COUPling", wanted.coupling.upper(), f"{prefix}coupling")
        self.choose(f"{channel}:INVert", "OFF", f"{prefix}invert")
        self.set_range(wanted, f"{channel}:SCAle", 10)
        self.adjust(f"{channel}:POSition", 0, 0, f"{prefix}position")
        self.set_centre(wanted, f"{channel}:OFFSet", 1)
        self.note(f"{prefix}bandwidth_limit", f"{channel}:BANdwidth")
        self.note(f"{prefix}deskew_s", f"{channel}:DESKew")
        if self._series is _Series.DPO7000:
            self.note(f"{prefix}bandwidth_filter", f"{channel}:BANdwidth:ENHanced")

    def _set_trigger(self) -> None:
        source = self.settings.trigger_source
        if source != "external":
            word, level = f"CH{source}", f":TRIGger:A:LEVel:CH{source}"
        elif self._series is _Series.MDO3000:
            word, level = "AUX", ":TRIGger:A:LEVel:AUXin"
        else:
            word, level = "AUXiliary", ":TRIGger:AUXLevel"
        self.choose(":TRIGger:A:TYPe", "EDGe", "trigger_mode")
        self.choose(":TRIGger:A:MODe", "NORMal", "sweep")
        self.choose(":TRIGger:A:EDGE:SOUrce", word, "trigger_source")
        self.choose(":TRIGger:A:EDGE:SLOpe", "RISe", "trigger_slope")
        self.choose(":TRIGger:A:EDGE:COUPling", "DC", "edge_coupling")
        if self._series in (_Series.MSO456, _Series.DPO7000):
            self.choose(":TRIGger:A:HOLDoff:BY", "TIMe", "holdoff_by")
        self.clear_holdoff(":TRIGger:A:HOLDoff:TIMe")
        if self._series is not _Series.MSO2:
            self.choose_if_present(":TRIGger:B:STATE", "OFF", "second_trigger")
        self.set_level(level)

    def _set_acquisition(self) -> None:
        if self._series is _Series.DPO7000:
            self.choose(":FASTAcq:STATE", "OFF", "fast_acquisition")
            # The other modes make up points, or piece a record together from many triggers.
            self.choose(":ACQuire:SAMPlingmode", "RT", "sampling")
            self.choose(":ACQuire:ENHANCEDEnob", "OFF", "noise_filter")
        else:
            self.choose_if_present(":ACQuire:FASTAcq:STATE", "OFF", "fast_acquisition")
            self.choose_if_present(":ACQuire:SEQuence:NUMSEQuence", "1", "acquisitions")
        self.choose(":ACQuire:MODe", "SAMple", "acquisition")
        self.choose(":ACQuire:STOPAfter", "SEQuence", "stop_after")

    def _set_delay(self, centre_s: float) -> float:
        """A position alone cannot start a record after its trigger. The delay is to the middle."""
        if self._series is _Series.DPO7000:
            delay = ":HORizontal:MAIn:DELay"
            self.choose(f"{delay}:MODe", "ON", "delay_mode")
            self.adjust(f"{delay}:POSition", 50, 0.01)
        else:
            delay = ":HORizontal:DELay"
            self.choose(f"{delay}:MODe", "OFF")
            self.adjust(":HORizontal:POSition", 50, 0.01)
            self.choose(f"{delay}:MODe", "ON", "delay_mode")
        return self.adjust(f"{delay}:TIMe", centre_s, math.inf, "delay_s")

    def _set_record(self, length_s: float) -> float:
        if self._series is not _Series.MSO2:
            self.choose(f"{_FRAMES}:STATE", "OFF")
        self.choose(":HORizontal:MODe", "MANual")
        wanted = self.settings.sample_rate_hz
        rate = self.at_least(":HORizontal:MODe:SAMPLERate", wanted, "sample_rate_hz")
        least = max(1000, math.ceil(length_s * rate))
        header = ":HORizontal:MODe:RECOrdlength"
        self._points = round(self.at_least(header, least, "points", TooLongError))
        return rate

    def _set_record_by_scale(self, length_s: float) -> float:
        header = ":HORizontal:RECOrdlength"
        for points in _LENGTHS:
            self.attempt(header, str(points))
            # After the length, which limits the scale.
            self.at_least(":HORizontal:SCAle", length_s / 10, "seconds_per_division")
            if self.keeps_rate(":HORizontal:SAMPLERate"):
                break
        self._points = round(positive(reply := self.get(header)))
        self.watch("points", header, reply, self._points)
        return positive(self.get(":HORizontal:SAMPLERate"))

    def _set_frames(self, most: int) -> int:
        if most > 1:
            self.choose(f"{_FRAMES}:STATE", "ON")
            most = min(most, int(number(self.get(f"{_FRAMES}:MAXFRames"))))
        self.choose(f"{_FRAMES}:STATE", "ON" if most > 1 else "OFF", "fast_frame")
        if most <= 1:
            return 1
        # A summary frame is an average, and would pass for the last trace.
        self.choose(f"{_FRAMES}:SUMFrame:STATE", "OFF", "summary_frame")
        self.adjust(f"{_FRAMES}:COUNt", most, 0, "segments")
        return most


def _series_of(model: str) -> _Series | None:
    return next((series for series in _Series if re.fullmatch(series.value, model)), None)
