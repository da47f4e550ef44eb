"""An emulated scope on a free loopback port, speaking in lines, VICP frames or relayed calls."""

import socket
import struct
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from io import BufferedIOBase
from typing import Any, Literal, Self

from fobos.emulator.loopback import serving
from fobos.emulator.relay import answer_calls
from fobos.emulator.scopes.chipwhisperer import EmulatedHusky, EmulatedLite
from fobos.emulator.scopes.instrument import Instrument
from fobos.emulator.scopes.keysight import EmulatedKeysight
from fobos.emulator.scopes.lecroy import EmulatedLeCroy
from fobos.emulator.scopes.picoscope import EmulatedPicoScope
from fobos.emulator.scopes.recorder import FAULTS, Waveform, screen_for
from fobos.emulator.scopes.rigol import EmulatedRigol
from fobos.emulator.scopes.tektronix import EmulatedTektronix
from fobos.emulator.scopes.usb import UsbScope
from fobos.errors import InputError

_LONGEST_MESSAGE = 1 << 16
_HEADER = struct.Struct("!4BI")
_DATA, _END = 0x80, 0x01
_FRAME_BYTES = 1 << 18


class Lines:
    address = "TCPIP0::127.0.0.1::{port}::SOCKET"

    def messages(self, stream: BufferedIOBase) -> Iterator[bytes]:
        while (line := stream.readline(_LONGEST_MESSAGE)).endswith(b"\n"):
            yield line

    def wrap(self, reply: bytes) -> bytes:
        return reply


class VicpFraming(Lines):
    address = "VICP::127.0.0.1,{port}::INSTR"
    _sequence = 0

    def messages(self, stream: BufferedIOBase) -> Iterator[bytes]:
        message = b""
        while len(header := stream.read(_HEADER.size)) == _HEADER.size:
            flags, version, self._sequence, _, size = _HEADER.unpack(header)
            if version != 1 or len(message) + size > _LONGEST_MESSAGE:
                return
            message += stream.read(size)
            if flags & _END:
                yield message
                message = b""

    def wrap(self, reply: bytes) -> bytes:
        frames = []
        for start in range(0, len(reply), _FRAME_BYTES):
            data = reply[start : start + _FRAME_BYTES]
            flags = _DATA | _END * (start + len(data) == len(reply))
            frames += [_HEADER.pack(flags, 1, self._sequence, 0, len(data)), data]
        return b"".join(frames)


_FAMILIES: dict[str, tuple[type[Instrument], type[Lines]]] = {
    "keysight": (EmulatedKeysight, Lines),
    "tektronix": (EmulatedTektronix, Lines),
    "rigol": (EmulatedRigol, Lines),
    "lecroy": (EmulatedLeCroy, VicpFraming),
}
FAMILIES = tuple(_FAMILIES)
MODELS = {family: kind.models for family, (kind, _) in _FAMILIES.items()}
_USB_FAMILIES: dict[str, type[UsbScope]] = {
    "picoscope": EmulatedPicoScope,
    "husky": EmulatedHusky,
    "cwlite": EmulatedLite,
}
USB_MODELS = {family: kind.models for family, kind in _USB_FAMILIES.items()}


def attenuation(family: str, peak_volts: float) -> float:
    """The factor, at most 1, that makes a signal with that peak fit such a scope's input."""
    return min(1.0, _USB_FAMILIES.get(family, UsbScope).highest_peak_volts() / peak_volts)


def serve_scope(
    family: str, *, model: str | None = None, noise_volts: float = 0.001, seed: int = 0
) -> "EmulatedScope":
    """Serves an emulated oscilloscope on the loopback address, until it is closed.

    Args:
        family: `"keysight"`, `"tektronix"`, `"rigol"`, `"lecroy"`, `"picoscope"`, `"husky"` or
            `"cwlite"`.
        model: One of that family's models, from `MODELS` or `USB_MODELS` in this package. The
            default is the first.
        noise_volts: The standard deviation of the noise that it adds to the signal.
        seed: Determines that noise.

    Returns:
        The scope, for use in a `with` block. It has an `address`, and its `trigger` gives it a
        signal on its first channel.

    Raises:
        InputError: The family or the model is unknown, or the noise is negative.

    Examples:
        >>> from fobos.emulator.scopes import serve_scope
        >>> with serve_scope("rigol") as served:
        ...     served.address.startswith("TCPIP0::127.0.0.1::")
        True
    """
    known = MODELS | USB_MODELS
    if family not in known:
        raise InputError(f"no emulated scope {family!r}; there are {', '.join(known)}")
    if model is not None and model not in known[family]:
        raise InputError(f"no emulated {family} {model!r}; there are {', '.join(known[family])}")
    if not noise_volts >= 0:
        raise InputError(f"the noise cannot be {noise_volts} V")
    model = model or known[family][0]
    if family in _USB_FAMILIES:
        return EmulatedUsbScope(_USB_FAMILIES[family](model, noise_volts, seed))
    kind, framing = _FAMILIES[family]
    return EmulatedVisaScope(kind(model, noise_volts, seed), framing)


class EmulatedScope(ABC):
    """An oscilloscope that `serve_scope` is serving."""

    address: str
    """The address to connect to."""
    fault_names: tuple[str, ...]
    """The names of the faults that can be injected into this kind of scope."""

    def __init__(self, instrument: Instrument | UsbScope) -> None:
        self._front_end = instrument
        self._lock = threading.Lock()
        self.strikes = instrument.faults
        self.faults, self.struck = self.strikes.active, self.strikes.struck
        """Names of faults, which may be changed at any time, and how often each has struck."""
        self._open = ExitStack()
        self.port = self._open.enter_context(serving(self._connected, one_at_a_time=False))

    @abstractmethod
    def keys(self, peak_volts: float, sample_rate_hz: float) -> dict[str, object]:
        """Returns those of a bench file's [scope] that suit a signal from 0 to that peak."""

    @abstractmethod
    def _serve(self, connection: socket.socket) -> None: ...

    def clock(self, hz: float) -> None:  # noqa: B027
        """Gives the DUT's clock to a scope that has an input for it."""

    def trigger(self, time_s: float, signal: Waveform) -> None:
        """Gives the scope a rising edge on its trigger input, and a signal to record.

        Args:
            time_s: The time of the edge, in seconds on the emulated bench's clock.
            signal: A function from an array of times after the edge to volts. It must stay valid,
                because it is called again if the client asks for another thinning of the record.
        """
        with self._lock:
            self._front_end.trigger(time_s, signal)

    def close(self) -> None:
        """Stops serving."""
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connected(self, connection: socket.socket) -> None:
        with self._lock:
            # A trace is stale only to a client that has had it before.
            self._front_end.recorder.last_sent = None
        self._serve(connection)


class EmulatedUsbScope(EmulatedScope):
    def __init__(self, instrument: UsbScope) -> None:
        self.instrument, self.fault_names = instrument, instrument.fault_names
        super().__init__(instrument)
        self.address = f"the {instrument.model} at port {self.port}"

    def keys(self, peak_volts: float, sample_rate_hz: float) -> dict[str, object]:
        return self.instrument.keys(peak_volts, sample_rate_hz) | {"emulator": self.port}

    def clock(self, hz: float) -> None:
        self.instrument.clock_hz = hz

    def _serve(self, connection: socket.socket) -> None:
        def answer(*call: Any) -> Any:
            with self._lock:
                return self.instrument.answer(*call)

        answer_calls(connection, answer)


class EmulatedVisaScope(EmulatedScope):
    fault_names = tuple(FAULTS)

    def __init__(self, instrument: Instrument, framing: type[Lines]) -> None:
        self._instrument, self._framing = instrument, framing
        self._late = b""
        self.trigger_source: Literal["external"] | int = (
            "external" if instrument.has_external_trigger else 2
        )
        super().__init__(instrument)
        self.address = framing.address.format(port=self.port)

    def keys(self, peak_volts: float, sample_rate_hz: float) -> dict[str, object]:
        place = {"address": self.address, "trigger_source": self.trigger_source}
        return place | screen_for(peak_volts, sample_rate_hz)

    def _serve(self, connection: socket.socket) -> None:
        with self._lock:
            if not self._instrument.keeps_replies:
                self._late = b""
        framing = self._framing()
        with connection.makefile("rb") as stream:
            for message in framing.messages(stream):
                with self._lock:
                    response = self._instrument.execute(message.decode("ascii", "replace"))
                    if response is None:
                        continue
                    reply = framing.wrap(response.data + response.trailer)
                    # Held until the next query, so that it is late for any timeout.
                    if response.delivery == "late":
                        self._late += reply
                        continue
                    reply, self._late = self._late + reply, b""
                if response.delivery == "cut":
                    connection.sendall(reply[: len(reply) // 2])
                    return
                connection.sendall(reply)
