"""The checks that keep a wrong trace from being stored, whatever the kind of scope."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fobos.errors import InputError, LabError, TransientError
from fobos.lab.scopes.capture import Capture, Scope, Setup
from fobos.lab.scopes.panel import SLACK
from fobos.lab.scopes.settings import AnyScopeSettings
from fobos.lab.target import TargetBoard

_LONGEST_CAUSE = 1000  # characters, since it may quote a reply
_GLANCE_POINTS = 128  # of a trace: only if these are equal to another's are all compared
_LIVELY = 32  # changes of code, below which two honest traces could be equal
_ROUNDING = 1e-6  # of a sample: a synchronous scope may end its record exactly with the window


def open_scope(settings: AnyScopeSettings, board: TargetBoard | None = None) -> "CheckedScope":
    """Connects to the oscilloscope that the settings name, and to nothing else.

    Args:
        settings: The keys of a bench file's `[scope]`, such as a `ScopeSettings`.
        board: The connected target. Only a scope that is part of the target, or that takes its
            clock, needs it.

    Returns:
        The connected scope, for use in a `with` block.

    Raises:
        LabError: The scope does not answer, or no driver knows it.

    Examples:
        >>> import numpy as np
        >>> from fobos.emulator.scopes import serve_scope
        >>> from fobos.lab.scopes import ScopeSettings, open_scope
        >>> with serve_scope("keysight") as served:
        ...     settings = ScopeSettings(address=served.address, range_volts=1, sample_rate_hz=20e6)
        ...     with open_scope(settings) as scope:
        ...         setup = scope.configure(start_s=0, length_s=1e-4, segments=1)
        ...         scope.arm()
        ...         served.trigger(1, lambda times: np.full_like(times, 0.1))  # a steady 0.1 V
        ...         capture = scope.read() if scope.wait(5) else None
        >>> volts = capture.codes * capture.volts_per_code + capture.offset_volts
        >>> len(volts), round(float(volts.mean()), 2)
        (1, 0.1)
    """
    try:
        with _named(settings.name):
            return CheckedScope(settings.connect(board), settings)
    except TransientError as error:
        raise LabError(f"{error}; {settings.connection_advice}") from None


@contextmanager
def _named(name: str) -> Iterator[None]:
    try:
        yield
    except LabError as error:
        error.args = (f"{name}: {str(error)[:_LONGEST_CAUSE]}",)
        raise


class CheckedScope:
    """A connected scope, which refuses a capture that is short, rescaled or stale.

    Call `configure` once, and then `arm`, `wait` and `read` for each batch. Every error is a
    `LabError` that names the scope. After its subclass `fobos.errors.TransientError`, call
    `reconnect` and take the batch again.
    """

    def __init__(self, device: Scope, settings: AnyScopeSettings) -> None:
        self.device, self._settings = device, settings
        self.identity, self.emulated = device.identity, device.emulated
        self.sample_rate_hz, self.synchronous = device.sample_rate_hz, device.synchronous
        self._request: tuple[float, float, int] | None = None
        self._setup: Setup | None = None
        self._readback: dict[str, str | float] = {}
        self._armed = False
        self._shape: dict[str, float] = {}
        self._last_traces: dict[bytes, list[NDArray[Any]]] = {}

    def configure(self, start_s: float, length_s: float, segments: int) -> Setup:
        """Sets the scope up to record one segment of samples for each trigger.

        Args:
            start_s: The latest time after the trigger at which a segment may start, in seconds.
            length_s: The time from `start_s` on that a segment must cover, in seconds.
            segments: The largest number of segments in a batch. The settings and the scope's memory
                may allow fewer.

        Returns:
            The number of `segments` that each batch will have, and the spacing that their triggers
            need.
        """
        if not (math.isfinite(start_s) and 0 < length_s < math.inf and segments >= 1):
            raise InputError(f"cannot record {segments} x {length_s:g} s from {start_s:g} s")
        self._request = (start_s, length_s, min(segments, self._settings.segments))
        self._readback, self._shape = {}, {}
        self._armed, self._setup = False, None
        with _named(self._settings.name):
            self._setup = self.device.configure(*self._request)
        self._readback = dict(self._setup.readback)
        return self._setup

    def arm(self) -> None:
        """Starts a capture, and returns once the scope is ready for a trigger."""
        self._armed = False
        with _named(self._settings.name):
            if self._setup is None:
                raise LabError("is not configured")
            self.device.arm()
        self._armed = True

    def is_done(self) -> bool:
        """Tells whether every segment has been captured since `arm`."""
        with self._while_armed():
            return self.device.is_done()

    def wait(self, timeout_s: float) -> bool:
        """Waits for `is_done`, and returns False if that takes longer than `timeout_s`."""
        with self._while_armed():
            return self.device.wait(timeout_s)

    def read(self) -> Capture:
        """Returns the finished capture, once. It raises `TransientError` if that fails a check."""
        done = self.is_done()
        assert self._setup and self._request
        with _named(self._settings.name):
            if not done:
                raise TransientError("has not captured every segment")
            self._armed = False
            capture = self.device.read()
            self._check_window(capture, self._setup.segments, *self._request[:2])
            self._check_scale(capture, self._setup)
            self._check_fresh(capture)
        return capture

    def reconnect(self) -> None:
        """Makes a new connection to the same instrument, and sets it up as before."""
        self._armed, self._setup = False, None
        with _named(self._settings.name):
            self.device.reconnect()
            if self.device.identity != self.identity:
                self.close()
                raise LabError(f"is now {self.device.identity}, not {self.identity}")
            if self._request is None:
                return
            setup = self.device.configure(*self._request)
            before, now = self._readback, setup.readback
            # There is nothing to compare with if the first attempt was cut short.
            if before and now != before:
                keys = sorted(key for key in before | now if before.get(key) != now.get(key))
                changes = (f"{key} was {before.get(key)}, is {now.get(key)}" for key in keys)
                raise LabError(f"is set up differently after reconnecting: {', '.join(changes)}")
            self._setup, self._readback = setup, dict(now)

    def close(self) -> None:
        """Ends the connection."""
        self._armed = False
        self.device.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _while_armed(self) -> Iterator[None]:
        with _named(self._settings.name):
            if not self._armed:
                raise LabError("is not armed, so what it holds is an old capture")
            yield

    def _check_window(
        self, capture: Capture, segments: int, start_s: float, length_s: float
    ) -> None:
        rows, points = capture.codes.shape
        if rows != segments:
            raise TransientError(f"sent {rows} segments, not {segments}")
        # A synchronous scope that runs fast has lost the clock, as one that runs slow has.
        shortest = 1 - SLACK if self.synchronous else 0
        if not shortest < capture.interval_s * self.sample_rate_hz <= 1 + SLACK:
            raise TransientError(
                f"sent {points:,} points {capture.interval_s:g} s apart, which is not "
                f"{self.sample_rate_hz:g} Hz{'' if self.synchronous else ' or more'}"
            )
        first = capture.start_s.max()
        last = capture.start_s.min() + (points - 1) * capture.interval_s
        rounding_s = _ROUNDING * capture.interval_s
        if not (first <= start_s + rounding_s and last >= start_s + length_s - rounding_s):
            raise TransientError(
                f"sent only {first:g} s to {last:g} s "
                f"of the window from {start_s:g} s to {start_s + length_s:g} s"
            )

    def _check_scale(self, capture: Capture, setup: Setup) -> None:
        """The scale must fit the settings, and be the same for every capture."""
        low, high = (
            code * capture.volts_per_code + capture.offset_volts for code in capture.limits
        )
        span, centre = (float(setup.readback[key]) for key in ("range_volts", "centre_volts"))
        converted = max(span, setup.finest_range_volts)
        # Converters reach up to a third beyond the screen.
        fits = 0.75 * span < high - low < 1.4 * converted
        if not (fits and abs((high + low) / 2 - centre) < span / 8):
            raise TransientError(
                f"sent a scale from {low:g} V to {high:g} V, "
                f"but is set to {span:g} V around {centre:g} V"
            )
        shape = {
            "points": capture.codes.shape[1],
            "interval_s": capture.interval_s,
            "volts_per_code": capture.volts_per_code,
            "offset_volts": capture.offset_volts,
        }
        self._shape = self._shape or shape
        for name, first in self._shape.items():
            if shape[name] != first:
                raise TransientError(f"{name} changed during the run, {first:g} to {shape[name]:g}")

    def _check_fresh(self, capture: Capture) -> None:
        """Noise never repeats, so a trace that does was paired with another input before."""
        traces: dict[bytes, list[NDArray[Any]]] = {}
        step = max(capture.codes.shape[1] // _GLANCE_POINTS, 1)
        for row in capture.codes.copy():  # a driver may use its buffer again
            glance = row[::step].tobytes()
            if _repeats(row, self._last_traces.get(glance, [])):
                raise TransientError("sent a stale trace, identical to one of the capture before")
            if _repeats(row, alike := traces.setdefault(glance, [])):
                raise TransientError("sent one segment twice; if this goes on, set segments = 1")
            alike.append(row)
        self._last_traces = traces


def _repeats(row: NDArray[Any], others: list[NDArray[Any]]) -> bool:
    if not others or np.count_nonzero(row[1:] != row[:-1]) < _LIVELY:
        return False
    return any(np.array_equal(row, other) for other in others)
