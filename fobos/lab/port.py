"""A serial port whose faults are errors with a cause."""

from collections.abc import Iterator
from contextlib import contextmanager

import serial

from fobos.errors import TransientError

BITS_PER_BYTE = 10  # 8N1
_POLL_S = 0.002
_WRITE_TIMEOUT_S = 120  # a full batch takes 34 s at 9,600 baud
_READ_BYTES = 1 << 16


class Port:
    """`name` is a device, such as /dev/ttyUSB1 or COM4, or a URL that pyserial knows."""

    def __init__(self, name: str, baud: int) -> None:
        self.name, self.baud = name, baud
        with self._explained("cannot be opened; check its name and cable, and that it is free"):
            self._serial = serial.serial_for_url(
                name, baud, timeout=_POLL_S, write_timeout=_WRITE_TIMEOUT_S, exclusive=True
            )
            self._serial.reset_input_buffer()

    def write(self, data: bytes) -> None:
        with self._explained("was lost; check the cable"):
            self._serial.write(data)

    def read(self, most: int = _READ_BYTES) -> bytes:
        """Whatever arrives within a moment."""
        with self._explained("was lost; check the cable"):
            return bytes(self._serial.read(most))

    def close(self) -> None:
        self._serial.close()

    @contextmanager
    def _explained(self, what: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise TransientError(f"the serial port {self.name} {what} ({error})") from None
