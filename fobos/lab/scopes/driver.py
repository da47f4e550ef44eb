"""What a family of scopes has to supply. `VisaScope` adds the checks that all families share."""

import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from fobos.errors import LabError, TransientError
from fobos.lab.scopes.capture import Capture
from fobos.lab.scopes.link import Link, number
from fobos.lab.scopes.panel import SLACK, Panel, is_word, steps_from
from fobos.lab.scopes.settings import ScopeSettings

SELF_TRIGGERED = "triggered by itself before it was ready; check the trigger's cable and level"
_LONGEST_PAUSE_S = 0.1
_MOST_ERRORS = 100
_HOLDOFF_S = 1e-6  # above every family's least, and far below its time to re-arm


@dataclass(frozen=True)
class Span:
    """What a scope will record after each trigger."""

    start_s: float
    """The time from the trigger to the start of a segment, in seconds."""
    length_s: float
    """The length of a segment, in seconds."""
    sample_rate_hz: float
    """The number of samples per second."""
    segments: int
    """The number of segments in a capture."""


@dataclass(frozen=True)
class Input:
    """A channel that a driver must set up. Its fields are named after the keys of the settings.

    The names of its settings in the readback start with `prefix`.
    """

    prefix: str
    channel: int
    range_volts: float
    centre_volts: float
    coupling: str
    impedance_ohm: int
    attenuation: float


class Driver(Panel):
    """The base of a driver for a family of SCPI oscilloscopes.

    A subclass implements `recognises`, `errors`, `configure`, `start`, `is_ready`, `is_done` and
    `read`. fobos adds the checks of the settings, the guards against stale traces and the retries.
    A package offers a driver as an entry point in the group `fobos.scopes`.

    An instance lasts for one connection. It has the connection in `link`, the user's `settings`,
    and the name of the `model`. A setting that it makes with a `name` is stored with the run, and
    is checked again after every capture.
    """

    rearm_s = 20e-6
    """The time after a segment in which the scope misses triggers, in seconds.

    Most data sheets give up to about half of the default.
    """
    finest_range_volts = 0.0
    """The range at the input below which the scope only magnifies its codes."""

    def __init__(self, link: Link, settings: ScopeSettings, model: str) -> None:
        super().__init__(link)
        self.settings = settings
        self.model = model
        self._seen_running = False

    @staticmethod
    @abstractmethod
    def recognises(maker: str, model: str) -> bool:
        """Tells whether this is the driver for a scope, from its `*IDN?` fields in capitals."""

    @staticmethod
    def objection(maker: str, model: str) -> str | None:
        """Returns why a related model is not supported, for the error message, or else None."""
        return None

    @abstractmethod
    def configure(self, start_s: float, length_s: float, segments: int) -> Span:
        """Sets up each of the `inputs()`, the trigger and the time base.

        It must call `set_range` and `set_centre`, and name one setting `coupling`.

        Args:
            start_s: The latest time after the trigger at which a segment may start, in seconds.
            length_s: The time from `start_s` on that a segment must cover, in seconds.
            segments: The wanted number of segments. Use fewer if that keeps the sample rate.

        Returns:
            What the scope will record.
        """

    @abstractmethod
    def start(self) -> None:
        """Stops the scope, clears any sign of the last capture, and starts a single capture."""

    @abstractmethod
    def is_ready(self) -> bool:
        """Polls once after `start`, and tells whether the scope would now take a trigger."""

    @abstractmethod
    def is_done(self) -> bool:
        """Polls once after `is_ready`, and tells whether the capture has ended."""

    @abstractmethod
    def read(self, span: Span) -> Capture:
        """Returns the raw codes of every segment. `span` is what `configure` returned."""

    def inputs(self) -> list[Input]:
        """Returns the channels to set up: that of the signal, and any for the trigger."""
        given = self.settings
        vertical = (given.range_volts, given.centre_volts, given.coupling, given.impedance_ohm)
        inputs = [Input("", given.channel, *vertical, given.attenuation)]
        if isinstance(given.trigger_source, int):
            logic = (8.0, given.trigger_volts, "dc", 1_000_000, given.trigger_attenuation)
            inputs.append(Input("trigger_", given.trigger_source, *logic))
        return inputs

    def unused_channels(self, channels: int) -> list[int]:
        """To be switched off, because each takes a share of the memory and the sample rate."""
        return sorted(set(range(1, channels + 1)) - {used.channel for used in self.inputs()})

    def sample_bytes(self, adc_bits: int) -> int:
        return 1 if (self.settings.sample_bits or adc_bits) <= 8 else 2

    def set_range(self, wanted: Input, header: str, divisions: int) -> None:
        """Sets the range of `wanted`.

        `header` sets the volts of one of the screen's `divisions`.
        """
        name, least = f"{wanted.prefix}range_volts", wanted.range_volts / divisions
        actual = self.at_least(header, least, name)
        if actual > next(steps_from(least)) * (1 + SLACK):
            raise LabError(
                f"ignored or limited {header} {least:g}: "
                f"the range is {actual * divisions:g} V, not {wanted.range_volts:g} V"
            )
        self.readback[name] = float(f"{actual * divisions:.9g}")

    def set_centre(self, wanted: Input, header: str, sign: int) -> None:
        """Sets the centre of `wanted`.

        `header` sets the offset, which is `sign` times the centre.
        """
        name = f"{wanted.prefix}centre_volts"
        offset = self.adjust(header, sign * wanted.centre_volts, wanted.range_volts / 50, name)
        self.readback[name] = sign * offset + 0.0  # never -0.0

    def set_level(self, header: str) -> None:
        self.adjust(header, self.settings.trigger_volts, 0.1, "trigger_volts")

    def clear_holdoff(self, header: str) -> None:
        self.adjust(header, _HOLDOFF_S, _HOLDOFF_S / 2, "holdoff_s")

    def keeps_rate(self, header: str) -> bool:
        return number(self.get(header)) >= self.settings.sample_rate_hz * (1 - SLACK)

    def scpi_errors(self, unasked: str = "") -> list[str]:
        """Empties the standard SCPI error queue and returns it, which suits most `errors`."""
        errors: list[str] = []
        while len(errors) < _MOST_ERRORS:
            reply = self.link.ask(":SYSTem:ERRor?", unasked)
            if number(reply.partition(",")[0]) == 0:
                break
            errors.append(reply)
        return errors

    def await_stop(self, query: str, stopped: str) -> None:
        """For families with no latch: once stopped, a ready state can only be the next one."""
        if not self.poll(lambda: is_word(self.link.ask(query), stopped), self.settings.timeout_s):
            raise TransientError("does not stop")
        self._seen_running = False

    def shows_ready(self, query: str, ready: str, stopped: str) -> bool:
        state = self.link.ask(query)
        if not is_word(state, stopped):
            self._seen_running = True
        elif self._seen_running:  # until then, it may be left from the capture before
            raise TransientError(SELF_TRIGGERED)
        return is_word(state, ready)

    def poll(self, condition: Callable[[], bool], timeout_s: float) -> bool:
        return poll(condition, timeout_s, self.settings.poll_s)


def poll(condition: Callable[[], bool], timeout_s: float, first_pause_s: float = 0.0005) -> bool:
    """Whether the condition held in time. It backs off: tight polling has hung older firmware."""
    deadline = time.monotonic() + timeout_s
    pause = first_pause_s
    while True:
        left = deadline - time.monotonic()
        if condition():
            return True
        if left <= 0:
            return False
        time.sleep(min(pause, left))
        pause = max(min(pause * 1.5, _LONGEST_PAUSE_S), first_pause_s)


def most_segments(limit: int, fits: Callable[[int], bool]) -> int:
    """The largest count from 2 to `limit` that fits, or else 1."""
    good, bad, trial = 1, limit + 1, limit
    while trial > good:
        good, bad = (trial, bad) if fits(trial) else (good, trial)
        trial = (good + bad) // 2
    return good
