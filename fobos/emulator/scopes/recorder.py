"""The part that every family has: arming, taking triggers, a memory of noisy volts, and faults."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

FAULTS = {
    "slow-arm": "the scope sometimes takes 150 ms to get ready",
    "stale-trace": "the scope sometimes sends the capture before once more",
    "lost-trigger": "the scope sometimes misses a trigger: one in the middle, or the first",
    "self-trigger": "the scope fires on noise, whatever its sweep mode",
    "extra-trigger": "the scope sometimes records a segment of noise ahead of the real ones",
    "short-block": "a block of samples sometimes ends early",
    "empty-block": "a block of samples is sometimes empty",
    "stale-window": "the scope sometimes sends only its screen, or the start of its record",
    "odd-trailer": "the line feed after a block is sometimes doubled or missing",
    "late-reply": "a block of samples sometimes comes only after the next query",
    "drop-connection": "the connection sometimes ends in the middle of a block",
    "setting-ignored": "the scope ignores its vertical scale without an error",
    "knob-turned": "someone sometimes turns the scope's vertical scale or time base",
    "segment-shift": "the first segment of each batch is a sample late, and nothing says so",
}
USB_FAULTS = {
    "never-ready": "a PicoScope's driver sometimes never reports the end of a capture",
    "swallowed-status": "a PicoScope sometimes sends nothing, with a status that its package hides",
    "forced-trigger": "a ChipWhisperer sometimes looks armed, so its library forces a trigger",
    "early-trigger": "a ChipWhisperer sometimes lacks samples from before a delayed trigger",
    "slipped-segments": "a Husky sometimes drops a sample of each segment, and only flags that",
    "no-clock": "the wire from the DUT's clock to a ChipWhisperer is out",
    "lost-clock": "a ChipWhisperer sometimes loses its lock to the DUT's clock",
}


Waveform = Callable[[NDArray[np.float64]], NDArray[np.float64]]
# "stale": told to arm, but still showing the state before. "filling": not yet taking triggers.
RecorderState = Literal["stopped", "stale", "filling", "ready"]

LOGIC_HIGH_VOLTS = 3.3
_ARM_S, _SLOW_ARM_S = 0.0018, 0.15
_AUTO_S = 0.03  # how long an automatic sweep waits for a trigger
_FILTERED_TRIGGER_LAG_S = 1e-6
_SMOOTHING_S = np.linspace(-0.4e-6, 0.4e-6, 9)  # a moving mean, 3 dB down near 0.5 MHz
_AC_TIME_CONSTANT_S = 0.016  # a corner at 10 Hz
_READ_FAULTS = (
    "stale-window",
    "short-block",
    "empty-block",
    "odd-trailer",
    "late-reply",
    "drop-connection",
)


def screen_for(peak_volts: float, sample_rate_hz: float) -> dict[str, object]:
    """The keys of a bench file that suit a signal from 0 to that peak."""
    return {
        "range_volts": round(1.3 * peak_volts, 2),
        "centre_volts": round(0.5 * peak_volts, 2),
        "sample_rate_hz": sample_rate_hz,
    }


class Faults:
    def __init__(self) -> None:
        self.active: set[str] = set()
        self.struck: Counter[str] = Counter()
        self._calls: Counter[str] = Counter()

    def always(self, name: str) -> bool:
        if name not in self.active:
            return False
        self.struck[name] += 1
        return True

    def sometimes(self, name: str, period: int = 4) -> bool:
        """It strikes at the first call after switching on, then once a period."""
        calls = self._calls[name]
        self._calls[name] = calls + 1 if name in self.active else 0
        return calls % period == 0 and self.always(name)

    def other_way(self, name: str) -> bool:
        """For faults with two forms, which take turns."""
        return self.struck[name] % 2 == 0


@dataclass(frozen=True)
class Timebase:
    """How the scope was set when it was armed."""

    first_s: float
    interval_s: float
    points: int
    segments: int
    ac: bool
    auto: bool
    averages: int
    sees_trigger: bool
    reports_phase: bool  # whether it tells where its sample clock fell, or aligns to the trigger
    inverted: bool
    trigger_filtered: bool  # by its coupling or a reject filter, which makes it late
    holdoff_s: float = 0.0
    smoothed: bool = False  # by a noise filter
    dead_s: float = 2e-6  # between segments
    thinning: int = 1  # of the transfer to expect
    locked: bool = False  # to the DUT's clock, so that there is no jitter

    @property
    def busy_s(self) -> float:
        """From one trigger until it can take the next."""
        end_s = self.first_s + self.points * self.interval_s
        return max(max(end_s, 0) - min(self.first_s, 0) + self.dead_s, self.holdoff_s)

    def condition(self, signal: Waveform, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """The volts that reach the memory."""
        times = times + _FILTERED_TRIGGER_LAG_S * self.trigger_filtered
        if self.smoothed:
            signal = _mean_of([_shifted(signal, shift_s) for shift_s in _SMOOTHING_S])
        return -signal(times) if self.inverted else signal(times)


class RecordedSegment:
    """Sampled only as finely as it is read, since a deep memory holds millions of points."""

    def __init__(
        self,
        sweep: Timebase,
        time_s: float,
        signal: Waveform,
        noise_volts: float,
        seed: int,
        late: int,
    ) -> None:
        self.time_s = time_s
        self.baseline = 0.0
        self._sweep, self._signal, self._noise_volts, self._seed = sweep, signal, noise_volts, seed
        phase = np.random.default_rng(seed).random()
        self.first_s = sweep.first_s + (phase * sweep.interval_s if sweep.reports_phase else 0)
        self._unreported = late + (0 if sweep.reports_phase or sweep.locked else (phase - 0.5) / 5)
        self._sampled: dict[int, NDArray[np.float64]] = {}

    def volts(self, thinning: int = 1, channel: int = 1) -> NDArray[np.float64]:
        points = self._sweep.points // thinning
        if channel != 1:
            return self._noise(points, channel)
        if thinning not in self._sampled:
            steps = np.arange(points) + self._unreported
            times = self.first_s + steps * (thinning * self._sweep.interval_s)
            volts = self._sweep.condition(self._signal, times)
            self._sampled[thinning] = volts + self._noise(points, channel)
        return self._sampled[thinning] - self.baseline

    def _noise(self, points: int, channel: int) -> NDArray[np.float64]:
        return np.random.default_rng([self._seed, channel]).normal(0, self._noise_volts, points)


@dataclass
class Acquisition:
    sweep: Timebase
    settings: dict[str, Any]
    segments: list[RecordedSegment] = field(default_factory=list)
    faults: set[str] | None = None  # of its transfer, drawn when that begins

    @property
    def complete(self) -> bool:
        return len(self.segments) == self.sweep.segments


class Recorder:
    def __init__(self, faults: Faults, noise_volts: float, seed: int) -> None:
        self.record: Acquisition | None = None
        self.triggered = False  # latched, like the next, for a family to read and clear
        self.finished = False
        self.last_sent: Acquisition | None = None
        self._faults, self._noise_volts = faults, noise_volts
        self._random = np.random.default_rng(seed)
        self._running = self._seen_ready = self._had_edge = self._noise_due = False
        self._armed_at = self._ready_at = 0.0
        self._edges: list[Waveform] = []
        self._lost_after: int | None = None  # so many segments
        self._baseline: float | None = None

    def arm(self, sweep: Timebase, settings: dict[str, Any]) -> None:
        self.record = Acquisition(sweep, dict(settings))
        self._running, self._seen_ready, self._had_edge = True, False, False
        self._noise_due, self._lost_after = True, None
        self._edges = []
        delay_s = _SLOW_ARM_S if self._faults.sometimes("slow-arm") else _ARM_S
        self._armed_at = time.monotonic()
        self._ready_at = self._armed_at + delay_s + max(-sweep.first_s, 0)

    @property
    def awaits_first_edge(self) -> bool:
        return self._running and not self._had_edge

    def stop(self) -> None:
        self._running = False

    def phase(self, early_s: float = 0.0) -> RecorderState:
        """The state to tell a client, which some families do `early_s` before it is true."""
        now = time.monotonic()
        if not self._running:
            return "stopped"
        if now >= self._ready_at - early_s:
            self._seen_ready = True
            return "ready"
        return "stale" if now < (self._armed_at + self._ready_at) / 2 else "filling"

    def advance(self, at_edge: bool = False) -> None:
        """Fires on noise, if that is due.

        That waits until the client has seen the scope ready or an edge comes, which is both
        repeatable and the hardest to notice.
        """
        waited_s = time.monotonic() - self._ready_at
        if not (self.record and self._running and waited_s >= 0):
            return
        wanted = 0
        if self.record.sweep.auto and waited_s > _AUTO_S:
            wanted = self.record.sweep.segments
        elif self._noise_due and (self._seen_ready or at_edge):
            self._noise_due = False
            if self._faults.always("self-trigger"):
                wanted = self.record.sweep.segments
            elif self._faults.sometimes("extra-trigger"):
                wanted = 1
        self._store_noise(self.record, wanted)

    def force(self) -> None:
        """Makes every segment one of noise, as a trigger from the client does."""
        if self.record:
            self.record.segments = []
            self._store_noise(self.record, self.record.sweep.segments)

    def _store_noise(self, record: Acquisition, segments: int) -> None:
        while len(record.segments) < segments:
            before_s = record.segments[-1].time_s if record.segments else 0.0
            self._store(record, before_s + record.sweep.busy_s, np.zeros_like)

    def trigger(self, time_s: float, signal: Waveform) -> None:
        self.advance(at_edge=True)
        record = self.record
        ready = self._running and time.monotonic() >= self._ready_at
        if not (record and ready and record.sweep.sees_trigger):
            return
        if not self._had_edge:
            self._had_edge = True
            for noise in record.segments:  # only now is the bench's clock known
                noise.time_s = time_s - 1.37 * record.sweep.busy_s
            if self._faults.sometimes("lost-trigger"):
                is_first = self._faults.other_way("lost-trigger")
                self._lost_after = 0 if is_first else record.sweep.segments // 2
        if self._lost_after is not None and len(record.segments) >= self._lost_after:
            self._lost_after = None
            return
        if record.segments and time_s - record.segments[-1].time_s < record.sweep.busy_s:
            return
        self._edges.append(signal)
        if len(self._edges) >= record.sweep.averages:
            edges, self._edges = self._edges, []
            self._store(record, time_s, signal if len(edges) == 1 else _mean_of(edges))

    def to_send(self) -> Acquisition | None:
        """The record for a transfer, with the faults that this transfer will have."""
        record = self.record
        if self._running or not (record and record.segments):
            return None
        if record.faults is None:
            record.faults = {name for name in _READ_FAULTS if self._faults.sometimes(name)}
            before = self.last_sent
            if before and before.sweep == record.sweep and self._faults.sometimes("stale-trace"):
                record.segments = before.segments
            self.last_sent = record
        return record

    def _store(self, record: Acquisition, time_s: float, signal: Waveform) -> None:
        sweep = record.sweep
        late = not record.segments and self._faults.always("segment-shift")
        seed = int(self._random.integers(2**63))
        segment = RecordedSegment(sweep, time_s, signal, self._noise_volts, seed, late)
        volts = segment.volts(sweep.thinning)
        if sweep.ac:
            # The capacitor follows the mean slowly, so a trace keeps its own level.
            mean = float(volts.mean())
            segment.baseline = mean if self._baseline is None else self._baseline
            kept = math.exp(-sweep.busy_s / _AC_TIME_CONSTANT_S)
            self._baseline = mean + (segment.baseline - mean) * kept
        record.segments.append(segment)
        self.triggered = True
        if record.complete:
            self._running, self.finished = False, True


def _shifted(signal: Waveform, shift_s: float) -> Waveform:
    return lambda times: signal(times + shift_s)


def _mean_of(signals: list[Waveform]) -> Waveform:
    return lambda times: np.mean([signal(times) for signal in signals], axis=0)
