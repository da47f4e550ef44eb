"""Requests and replies over a line that may lose or damage bytes: see docs/serial-protocol.md."""

import time
import zlib

from fobos.errors import TransientError
from fobos.lab.port import BITS_PER_BYTE, Port

_FLAG, _ESCAPE = b"\x7e", b"\x7d"
_ATTEMPTS = 4  # each waits twice as long as the last
_AFTER_DAMAGE_S = 0.1  # lets the rest of a damaged reply pass


def frame(body: bytes) -> bytes:
    whole = body + zlib.crc32(body).to_bytes(4, "little")
    return _FLAG + whole.replace(_ESCAPE, b"\x7d\x5d").replace(_FLAG, b"\x7d\x5e") + _FLAG


def unframe(stuffed: bytes) -> bytes | None:
    """The body of what stood between two flags; None if it is damaged."""
    whole = stuffed.replace(b"\x7d\x5e", _FLAG).replace(b"\x7d\x5d", _ESCAPE)
    body = whole[:-4]
    return body if body and zlib.crc32(body).to_bytes(4, "little") == whole[-4:] else None


class Link:
    def __init__(self, port: Port, patience_s: float) -> None:
        self.port, self._patience_s = port, patience_s
        self._sequence, self._unread = 0, b""

    def ask(self, request: bytes, reply_bytes: int = 0, work_s: float = 0) -> bytes:
        """The reply without its sequence number. A repeat has the same number, so it is safe."""
        self._sequence = (self._sequence + 1) % 256
        framed = frame(bytes([self._sequence]) + request)
        wire_s = (len(framed) + reply_bytes) * BITS_PER_BYTE / self.port.baud
        for attempt in range(_ATTEMPTS):
            self.port.write(framed)
            if reply := self._await(wire_s + (work_s + self._patience_s) * 2**attempt):
                return reply
        raise TransientError(
            f"the controller on {self.port.name} gave no sound reply to {_ATTEMPTS} requests at "
            f"{self.port.baud:,} baud; check its bitstream, the baud rate and the cable"
        )

    def _await(self, timeout_s: float) -> bytes | None:
        deadline = time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            *frames, self._unread = (self._unread + self.port.read()).split(_FLAG)
            for body in map(unframe, filter(None, frames)):
                if body is None:
                    deadline = min(deadline, time.monotonic() + _AFTER_DAMAGE_S)
                elif body[0] == self._sequence:  # others answer requests that were repeated
                    return body[1:]
        return None
