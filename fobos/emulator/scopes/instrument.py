"""A scope's command parser and settings, for a family to fill in."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from fobos.emulator.scopes.recorder import (
    LOGIC_HIGH_VOLTS,
    Acquisition,
    Faults,
    Recorder,
    Timebase,
    Waveform,
)

RefusalCause = Literal["header", "value", "range", "conflict", "execution"]

Handler = Callable[[str], str | bytes | None]
_UNIT = re.compile(r"""(?:[^;'"]|'[^']*'|"[^"]*")+""")


class Refused(Exception):
    def __init__(self, cause: RefusalCause) -> None:
        self.cause: RefusalCause = cause


def short_form(word: str) -> str:
    return "".join(letter for letter in word if not letter.islower())


def real(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise Refused("value") from None
    if not math.isfinite(value):
        raise Refused("value")
    return value


def switch(text: str) -> int:
    return int(one_of("ON", "1", "OFF", "0")(text) in ("ON", "1"))


def one_of(*words: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        for word in words:
            if text.upper() in (word.upper(), short_form(word)):
                return word
        raise Refused("value")

    return parse


def between(low: float, high: float, digits: int = 12) -> Callable[[str], float]:
    """Limited and rounded without a word, as scopes do."""
    return lambda text: float(f"{min(max(real(text), low), high):.{digits}g}")


def whole(low: int, high: int) -> Callable[[str], int]:
    return lambda text: round(between(low, high)(text))


def ladder(mantissas: Sequence[float], low: float, high: float) -> list[float]:
    steps = (float(f"{mantissa}e{power}") for power in range(-12, 12) for mantissa in mantissas)
    return [step for step in steps if low <= step <= high]


def nearest(steps: Sequence[float]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        value = real(text)
        return min(steps, key=lambda step: abs(step - value))

    return parse


def step_below(steps: Sequence[float], limit: float) -> float:
    return max((step for step in steps if step <= limit * (1 + 1e-9)), default=steps[0])


@dataclass
class ScopeResponse:
    data: bytes = b""
    trailer: bytes = b"\n"
    delivery: Literal["now", "late", "cut"] = "now"


class Instrument(ABC):
    models: ClassVar[tuple[str, ...]]  # the first is the default
    vertical_knob: ClassVar[str]  # of channel 1
    time_knob: str
    has_external_trigger = True
    has_header_tree = True  # whether a header continues from the one before it in a message
    keeps_replies = False  # whether an unread reply outlives its connection

    def __init__(self, model: str, noise_volts: float, seed: int) -> None:
        self.model = model
        self.faults = Faults()
        self.recorder = Recorder(self.faults, noise_volts, seed)
        self.values: dict[str, Any] = {}
        self._handlers: dict[str, tuple[str, Handler]] = {}
        self._response = ScopeResponse()
        self.handle("*OPC?", lambda _: "1")
        self.power_on()

    @abstractmethod
    def power_on(self) -> None:
        """Declares the commands, with the settings that a careless last user left."""

    @abstractmethod
    def sweep(self) -> Timebase:
        """What the present settings would record."""

    @abstractmethod
    def refuse(self, cause: RefusalCause, unit: str) -> str | None:
        """Reports an error in the family's way. Returns what it answers, if anything."""

    @abstractmethod
    def show(self, value: Any) -> str:
        """A setting as a reply."""

    def label(self, header: str) -> str:
        """What precedes the reply to a query."""
        return ""

    def handle(self, header: str, handler: Handler) -> None:
        mark = "?" * header.endswith("?")
        forms = ({node.upper(), short_form(node)} for node in header.rstrip("?").split(":"))
        for nodes in product(*forms):
            self._handlers[":".join(nodes) + mark] = (header.rstrip("?"), handler)

    def setting(self, header: str, initial: Any, parse: Callable[[str], Any]) -> None:
        def change(text: str) -> None:
            if not (header == self.vertical_knob and self.faults.always("setting-ignored")):
                self.values[header] = parse(text)

        self.values[header] = initial
        self.handle(header, change)
        self.handle(f"{header}?", lambda _: self.show(self.values[header]))

    def execute(self, message: str) -> ScopeResponse | None:
        self.recorder.advance()
        self._response, replies, path = ScopeResponse(), [], ""
        for unit in filter(None, map(str.strip, _UNIT.findall(message))):
            spelt, _, argument = unit.partition(" ")
            if self.has_header_tree and not spelt.startswith("*"):
                spelt = spelt[1:] if spelt.startswith(":") else path + spelt
                path = spelt[: spelt.rfind(":") + 1]
            try:
                if spelt.upper() not in self._handlers:
                    raise Refused("header")
                header, handler = self._handlers[spelt.upper()]
                reply = handler(argument.strip())
            except Refused as refusal:
                if answer := self.refuse(refusal.cause, unit):
                    replies.append(answer.encode())
                continue
            if reply is not None:
                data = reply.encode("ascii", "replace") if isinstance(reply, str) else reply
                replies.append(self.label(header).encode() + data)
        self._response.data = b";".join(replies)
        return self._response if replies else None

    def arm(self) -> None:
        self.recorder.arm(self.sweep(), self.values)

    def trigger(self, time_s: float, signal: Waveform) -> None:
        """A rising edge. A knob is turned just before a capture's first, so never in a set-up."""
        if self.recorder.awaits_first_edge and self.faults.sometimes("knob-turned"):
            knob = self.time_knob if self.faults.other_way("knob-turned") else self.vertical_knob
            self.values[knob] *= 2
            self.recorder.record = Acquisition(self.sweep(), dict(self.values))
        self.recorder.trigger(time_s, signal)

    def is_wired(self, source: str, level_volts: float) -> bool:
        """The bench's trigger is on the external input, or on channel 2 where there is none."""
        right = source.startswith(("EX", "AUX")) if self.has_external_trigger else source[-1] == "2"
        return right and 0 < level_volts < LOGIC_HIGH_VOLTS

    def stored(self) -> Acquisition:
        if record := self.recorder.to_send():
            return record
        raise Refused("conflict")

    def samples_block(self, record: Acquisition, data: bytes, digits: int | None = None) -> bytes:
        """The first block of a transfer suffers its faults."""
        faults = record.faults or set()
        record.faults = faults & {"stale-window"}
        if "odd-trailer" in faults:
            self._response.trailer = b"" if self.faults.other_way("odd-trailer") else b"\n\n"
        if "late-reply" in faults:
            self._response.delivery = "late"
        if "drop-connection" in faults:
            self._response.delivery = "cut"
        if "empty-block" in faults:
            return block(b"", digits)
        if "short-block" in faults:
            # One byte less than the header says, so that the trailer can pass for a sample.
            if self.faults.other_way("short-block"):
                return block(data, digits)[:-1]
            return block(data[: len(data) // 2], digits)
        return block(data, digits)


def block(data: bytes, digits: int | None = None) -> bytes:
    count = str(len(data)).zfill(digits or 1)
    return f"#{len(count)}{count}".encode() + data


def has_stale_window(record: Acquisition) -> bool:
    return "stale-window" in (record.faults or ())


def convert(
    volts: NDArray[np.float64], centre: float, volts_per_level: float, low: int, high: int
) -> NDArray[np.int32]:
    """The converter: levels from the centre of the screen."""
    return np.clip(np.rint((volts - centre) / volts_per_level), low, high).astype(np.int32)


class ScpiErrors:
    """The error queue of the SCPI standard."""

    _TEXTS: ClassVar[dict[RefusalCause, str]] = {
        "header": '-113,"Undefined header"',
        "value": '-224,"Illegal parameter value"',
        "range": '-222,"Data out of range"',
        "conflict": '-221,"Settings conflict"',
        "execution": '-200,"Execution error"',
    }

    def __init__(self, instrument: Instrument, none: str) -> None:
        self._queue = [self._TEXTS["header"]]  # left by the last user
        instrument.handle("SYSTem:ERRor?", lambda _: self._queue.pop(0) if self._queue else none)
        instrument.handle("*CLS", lambda _: self._queue.clear())

    def add(self, cause: RefusalCause) -> None:
        if len(self._queue) < 30:
            self._queue.append(self._TEXTS[cause])
