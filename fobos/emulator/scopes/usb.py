"""What the scopes on USB share. Each stands below its maker's library, at the end of a relay."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from fobos.emulator.scopes.recorder import Faults, Recorder, Waveform

SHARED_FAULTS = (
    "slow-arm",
    "stale-trace",
    "lost-trigger",
    "self-trigger",
    "extra-trigger",
    "short-block",
    "drop-connection",
    "segment-shift",
)


class UsbScope(ABC):
    models: ClassVar[tuple[str, ...]]  # the first is the default
    fault_names: ClassVar[tuple[str, ...]]
    clock_hz = 0.0
    """The DUT's, for a scope that has an input for it."""

    def __init__(self, model: str, noise_volts: float, seed: int) -> None:
        self.model = model
        self.faults = Faults()
        self.recorder = Recorder(self.faults, noise_volts, seed)

    @classmethod
    def highest_peak_volts(cls) -> float:
        """Of a signal that some `keys` suit."""
        return math.inf

    @abstractmethod
    def answer(self, call: str, *arguments: Any) -> Any:
        """Does what one call from the library asks, and returns the reply."""

    @abstractmethod
    def keys(self, peak_volts: float, sample_rate_hz: float) -> dict[str, object]:
        """Returns those of a bench file's [scope] that suit a signal from 0 to that peak."""

    def trigger(self, time_s: float, signal: Waveform) -> None:
        self.recorder.trigger(time_s, signal)

    def is_complete(self) -> bool:
        """One poll by the client."""
        self.recorder.advance()
        self.recorder.phase()
        return bool(self.recorder.record and self.recorder.record.complete)
