"""Agilent and Keysight InfiniiVision: the 5000, 6000 and 7000 series, and the X series."""

import math
import re
from typing import NamedTuple

import numpy as np

from fobos.errors import TransientError
from fobos.lab.scopes.capture import Capture, decode
from fobos.lab.scopes.driver import SELF_TRIGGERED, Driver, Input, Span, most_segments
from fobos.lab.scopes.link import numbers, positive
from fobos.lab.scopes.panel import SLACK, is_word, steps_from

_MODELS = re.compile(r"(DSO|MSO)[567]\d{3}[ABL]|(DSO|MSO|EDU)-?X ?[1-6]\d{3}[A-Z]")
_RUNNING = 8  # in the operation status register
_COUNT = ":ACQuire:SEGMented:COUNt"


class _Preamble(NamedTuple):
    format: float
    type: float
    points: float
    averages: float
    x_increment: float
    x_origin: float
    x_reference: float
    y_increment: float
    y_origin: float
    y_reference: float


class Keysight(Driver):
    """The driver for Keysight's and Agilent's InfiniiVision scopes.

    For a scope that speaks like these, subclass it and override only what differs.

    Examples:
        >>> from fobos.lab.scopes.keysight import Keysight
        >>> class Acme(Keysight):
        ...     @staticmethod
        ...     def recognises(maker, model):
        ...         return maker.startswith("ACME")
        >>> Acme.recognises("ACME", "A1"), Keysight.recognises("ACME", "A1")
        (True, False)
    """

    joins_queries = True
    finest_range_volts = 8 * 0.004
    _points = 0
    _all_at_once = False

    @staticmethod
    def recognises(maker: str, model: str) -> bool:
        return maker.startswith(("AGILENT", "KEYSIGHT")) and bool(_MODELS.fullmatch(model))

    def errors(self) -> list[str]:
        return self.scpi_errors()

    def configure(self, start_s: float, length_s: float, segments: int) -> Span:
        self.link.ask("*CLS;:STOP;*OPC?")
        for channel in self.unused_channels(4):
            self.attempt(f":CHANnel{channel}:DISPlay", "OFF")
        for wanted in self.inputs():
            self._set_input(wanted)
        self._set_trigger()
        self.choose(":ACQuire:TYPE", "NORMal", "acquisition")
        self.choose(":TIMebase:MODE", "MAIN")
        self.choose(":TIMebase:REFerence", "CENTer", "time_reference")
        length_s = self.at_least(":TIMebase:RANGe", length_s, "record_s")
        centre_s = self.adjust(":TIMebase:POSition", start_s + length_s / 2, math.inf, "delay_s")
        segments = self._set_segments(segments)
        # The scope always fills its memory, so the rate is chosen by thinning the transfer.
        self._points = round(next(steps_from(max(1000, length_s * self.settings.sample_rate_hz))))
        self._set_transfer(segments)
        return Span(centre_s - length_s / 2, length_s, self._armed_rate(), segments)

    def start(self) -> None:
        self.link.ask(":STOP;*OPC?")
        self.link.ask(":AER?;:TER?")  # reading clears them
        self.link.send(":SINGle")

    def is_ready(self) -> bool:
        armed, status = numbers(self.link.ask(":AER?;:OPERegister:CONDition?"), 2, ";")
        if armed and not int(status) & _RUNNING:
            raise TransientError(SELF_TRIGGERED)
        return bool(armed)

    def is_done(self) -> bool:
        return not int(self.link.ask_number(":OPERegister:CONDition?")) & _RUNNING

    def read(self, span: Span) -> Capture:
        if not self.link.ask_number(":TER?"):
            raise TransientError("stopped without a trigger")
        if span.segments > 1:
            count = self.link.ask_number(":WAVeform:SEGMented:COUNt?")
            if count != span.segments:
                raise TransientError(f"captured {count:g} segments, not {span.segments}")
        width = self.sample_bytes(8)
        first = self._fine_enough_preamble()
        if (first.format, first.type) != (width - 1, 0):
            raise TransientError("changed its data format or acquisition type")
        size = int(first.points) * width
        origins, tags = [first.x_origin] * span.segments, [0.0] * span.segments
        if span.segments == 1 or self._all_at_once:
            parts = [self.link.ask_block(":WAVeform:DATA?", size * span.segments)]
            if self._all_at_once:
                tags = self._of_each_segment("TTAG", span.segments)
                origins = self._of_each_segment("RELXorigin", span.segments)
        else:
            parts = []
            for index in range(span.segments):
                select = f":ACQuire:SEGMented:INDex {index + 1}"
                reply = self.link.ask(f"{select};:WAVeform:SEGMented:TTAG?;:WAVeform:XORigin?")
                tags[index], origins[index] = numbers(reply, 2, ";")
                parts.append(self.link.ask_block(":WAVeform:DATA?", size))
        codes = decode(b"".join(parts), f"<u{width}", span.segments)
        # Code 0 means no data. The ends of a record may have some, and they lie in the margin.
        if not codes[:, 2:-2].all():
            raise TransientError("sent a record with holes in it")
        return Capture(
            codes,
            volts_per_code=first.y_increment,
            offset_volts=first.y_origin - first.y_reference * first.y_increment,
            limits=(0x01, 0xFF) if width == 1 else (0x0100, 0xFF00),
            interval_s=first.x_increment,
            start_s=np.array(origins) - first.x_reference * first.x_increment,
            trigger_s=np.array(tags) - tags[0],
        )

    def _of_each_segment(self, quantity: str, segments: int) -> list[float]:
        text = self.link.ask_block(f":WAVeform:SEGMented:XLISt? {quantity}")
        return numbers(text.decode("ascii", "replace").strip(), segments)

    def _armed_rate(self) -> float:
        """Stopped, it may give the rate of the record it holds. :RUN has half the memory."""
        self.start()
        if not self.poll(lambda: bool(self.link.ask_number(":AER?")), self.settings.timeout_s):
            raise TransientError(f"did not arm within {self.settings.timeout_s:g} s")
        rate = positive(self.get(":ACQuire:SRATe"))
        self.link.ask(":STOP;*OPC?")
        return rate

    def _set_input(self, wanted: Input) -> None:
        channel, prefix = f":CHANnel{wanted.channel}", wanted.prefix
        self.choose(f"{channel}:DISPlay", "ON")
        # The probe first, because it rescales the range and the offset.
        ratio = wanted.attenuation
        self.adjust(f"{channel}:PROBe", ratio, ratio / 100, f"{prefix}attenuation")
        impedance = "FIFTy" if wanted.impedance_ohm == 50 else "ONEMeg"
        self.choose(f"{channel}:IMPedance", impedance, f"{prefix}impedance")
        self.choose(f"{channel}:COUPling", wanted.coupling.upper(), f"{prefix}coupling")
        self.choose(f"{channel}:INVert", "OFF", f"{prefix}invert")
        self.set_range(wanted, f"{channel}:SCALe", 8)
        self.set_centre(wanted, f"{channel}:OFFSet", 1)
        self.note(f"{prefix}bandwidth_limit", f"{channel}:BWLimit")
        self.note(f"{prefix}deskew_s", f"{channel}:PROBe:SKEW")

    def _set_trigger(self) -> None:
        source = self.settings.trigger_source
        self.choose(":TRIGger:MODE", "EDGE", "trigger_mode")
        # Only on the X series does :SINGle imply this.
        self.choose(":TRIGger:SWEep", "NORMal", "sweep")
        word = "EXTernal" if source == "external" else f"CHANnel{source}"
        self.choose(":TRIGger:EDGE:SOURce", word, "trigger_source")
        self.choose(":TRIGger:EDGE:SLOPe", "POSitive", "trigger_slope")
        self.choose(":TRIGger:EDGE:COUPling", "DC", "edge_coupling")
        self.choose(":TRIGger:EDGE:REJect", "OFF", "edge_filter")
        self.choose(":TRIGger:HFReject", "OFF", "high_frequency_reject")
        self.choose(":TRIGger:NREJect", "OFF", "noise_reject")
        self.choose_if_present(":TRIGger:HOLDoff:RANDom", "OFF", "random_holdoff")
        self.clear_holdoff(":TRIGger:HOLDoff")
        self.set_level(":TRIGger:EDGE:LEVel")

    def _set_segments(self, most: int) -> int:
        def fits(count: int) -> bool:
            self.attempt(_COUNT, str(count))
            taken = self.link.ask_number(f"{_COUNT}?") == count
            return taken and self._armed_rate() >= self.settings.sample_rate_hz * (1 - SLACK)

        # Segmented memory is an option on many models.
        licensed = most > 1 and self.attempt(":ACQuire:MODE", "SEGMented")
        segmented = licensed and is_word(self.get(":ACQuire:MODE"), "SEGMented")
        segments = most_segments(most, fits) if segmented else 1
        self.choose(":ACQuire:MODE", "SEGMented" if segments > 1 else "RTIMe", "memory")
        if segments > 1:
            self.adjust(_COUNT, segments, 0, "segments")
        return segments

    def _set_transfer(self, segments: int) -> None:
        self.choose(":WAVeform:SOURce", f"CHANnel{self.settings.channel}", "source")
        self.choose(":WAVeform:FORMat", "BYTE" if self.sample_bytes(8) == 1 else "WORD", "format")
        self.choose(":WAVeform:UNSigned", "ON", "unsigned")
        self.choose(":WAVeform:BYTeorder", "LSBFirst", "byte_order")
        self.choose(":WAVeform:POINts:MODE", "RAW")
        # With nothing in memory the scope may object; each read asks again.
        self.attempt(":WAVeform:POINts", str(self._points))
        # Only newer models know this, and the rest send one segment at a time.
        known = self.attempt(":WAVeform:SEGMented:ALL", "ON" if segments > 1 else "OFF")
        self._all_at_once = known and segments > 1

    def _fine_enough_preamble(self) -> _Preamble:
        """The scope may send fewer points than asked, and only a capture shows how many."""
        steps = steps_from(self._points)
        for points in (round(next(steps)) for _ in range(3)):
            self.link.send(f":WAVeform:POINts:MODE RAW;:WAVeform:POINts {points}")
            reply = self.link.ask(":WAVeform:PREamble?")
            if reply == "+0":  # as a DSO-X 2022A sometimes answers
                reply = self.link.ask(":WAVeform:PREamble?")
            preamble = _Preamble(*numbers(reply, 10))
            if preamble.x_increment * self.settings.sample_rate_hz <= 1 + SLACK:
                self._points = points
                break
        # Asking for more points than there are is an error, and harmless.
        if errors := [error for error in self.errors() if not error.startswith("-222")]:
            raise TransientError(f"reports {'; '.join(errors)}")
        return preamble
