"""How messages travel on a socket: as lines, or in LeCroy's VICP frames."""

import struct
from collections.abc import Iterator
from io import BufferedIOBase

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


class Vicp(Lines):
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
