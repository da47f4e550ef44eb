"""What any scope must do, and what it hands back."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Setup:
    """How a scope has set itself up."""

    segments: int
    """The number of segments that every capture will have."""
    readback: dict[str, str | float]
    """The settings as the scope reports them, which are stored with the run.

    They must include `range_volts` and `centre_volts`.
    """
    spacing_s: float
    """The shortest time from one trigger of a batch to the next, in seconds.

    Time bases come in steps, so the scope may record for several times the window, and it misses
    triggers meanwhile.
    """
    finest_range_volts: float = 0
    """The range at the probe's tip below which the scope only magnifies its codes."""


@dataclass(frozen=True, eq=False)
class Capture:
    """One batch of segments from a scope.

    The voltage is `codes * volts_per_code + offset_volts`.
    """

    codes: NDArray[np.integer[Any]]
    """The raw values of the ADC, as segments x samples."""
    volts_per_code: float
    """The voltage of one step of the codes."""
    offset_volts: float
    """The voltage of the code 0."""
    limits: tuple[int, int]
    """The lowest and the highest code. A code at or beyond either is clipped."""
    interval_s: float
    """The time between two samples, in seconds."""
    start_s: NDArray[np.float64]
    """For each segment, the time from its trigger to its first sample, in seconds."""
    trigger_s: NDArray[np.float64] | None
    """For each segment, the time from the first trigger to its own, or None if it is not known."""


class Scope(Protocol):
    """A connected instrument that records a segment of samples for each trigger.

    `CheckedScope` sees to the order of the calls and checks each capture, so a scope need not.
    A method raises TransientError for a fault that reconnecting may cure, and else LabError.
    """

    identity: str
    """Its maker, model and serial number. Runs with different ones cannot be joined."""
    emulated: bool
    """Whether its samples come from a model, and not from a probe."""
    sample_rate_hz: float
    """The least rate of any capture or, if it is synchronous, the exact one."""
    synchronous: bool
    """Whether it takes a whole number of samples in each cycle of the DUT's clock."""

    def configure(self, start_s: float, length_s: float, segments: int) -> Setup:
        """Sets it up for as many of the segments as it can hold.

        Each must have a sample at or before `start_s` after its trigger, and one at or after the
        end of the `length_s` that follow.
        """

    def arm(self) -> None:
        """Discards the last capture, starts one, and returns once a trigger would be taken."""

    def is_done(self) -> bool:
        """Tells at once whether every segment has been captured since `arm`."""

    def wait(self, timeout_s: float) -> bool:
        """Waits for `is_done`, and returns False after the timeout. It never forces a trigger."""

    def read(self) -> Capture:
        """Returns every segment of the capture that has ended."""

    def reconnect(self) -> None:
        """Replaces the connection, which may be broken, and reads `identity` again.

        The target has reconnected just before, and `configure` follows.
        """

    def close(self) -> None:
        """Ends the connection. A second call does nothing."""


def decode(data: bytes, kind: str, segments: int) -> NDArray[np.integer[Any]]:
    """Samples of a NumPy type such as "<i2", as rows in native byte order."""
    codes = np.frombuffer(data, kind)
    return codes.astype(codes.dtype.newbyteorder("=")).reshape(segments, -1)
