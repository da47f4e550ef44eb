"""The driver of the controller in hw/control."""

import struct

import numpy as np

from fobos.ciphers import Bytes
from fobos.errors import LabError, TransientError
from fobos.lab.board import IDLE_VECTOR, Answers
from fobos.lab.link import CRC_BYTES, Link
from fobos.lab.port import Port
from fobos.lab.settings import ControlSettings
from fobos.vectors.din_file import output_length

VERSION = 1
_BAUD = 3_000_000
_IDENTIFY, _RUN = b"\x01", b"\x02"
_REPLY, _IDENTITY = struct.Struct(">BH"), struct.Struct(">4sBBBI8s")
_SETTINGS = struct.Struct(">HBIIIIHHH")
_RESET_FIRST = 4
_BUSY_BYTES = 4
_BUFFER_BITS = range(3, 17)
_CLOCK_TOLERANCE = 0.02

_NO_SESSION = 7
_FAULTS = {
    1: "the DUT does not take a vector; check its power, its bitstream and the link's wires",
    2: "the DUT hangs: it gave no output within {timeout:,} cycles; check that its bitstream "
    "holds this core, its kind of rdi, and timeout_cycles",
    3: "the DUT stopped in the middle of its output; check the link's wires and the clock rate",
    4: "the DUT gave more output than it was asked for; check the link's wires",
    5: "the batch does not fit the controller's buffers",
}


class Controller:
    def __init__(self, settings: ControlSettings) -> None:
        self._settings = settings
        self._port = Port(settings.port, settings.baud or _BAUD)
        self._link = Link(self._port, settings.reply_timeout_s)
        self._busy_cycles = 0  # of the last operation, to know how long to wait
        try:
            self._identify()
            self._run(IDLE_VECTOR[:0], 0, settings.timeout_cycles, 0, _RESET_FIRST)
        except BaseException:
            self.close()
            raise

    def _identify(self) -> None:
        reply = self._link.ask(_IDENTIFY, _REPLY.size + _IDENTITY.size)
        identity = reply[_REPLY.size :]
        if identity[:4] != b"FOBC" or not identity[4:]:
            raise self._foreign("speaks another protocol")
        if identity[4] != VERSION:
            raise self._foreign(f"speaks version {identity[4]}, and this fobos version {VERSION}")
        if len(identity) != _IDENTITY.size:
            raise self._foreign(f"sent an identity of {len(identity)} bytes, not {_IDENTITY.size}")
        _, self._operations = _REPLY.unpack_from(reply)
        _, _, vector_bits, result_bits, board_hz, build = _IDENTITY.unpack(identity)
        if vector_bits not in _BUFFER_BITS or result_bits not in _BUFFER_BITS:
            raise self._foreign(f"claims buffers of 2^{vector_bits} and 2^{result_bits} bytes")
        self._vector_room, self._result_room = 2**vector_bits - CRC_BYTES, 2**result_bits
        self.identity = f"fobos controller, protocol {VERSION}, build {build.hex()}"

        wanted = self._settings.clock_hz
        self._divider = min(max(round(board_hz / wanted), 2), 0xFFFF)
        self.clock_hz: float = board_hz / self._divider
        if abs(self.clock_hz / wanted - 1) > _CLOCK_TOLERANCE:
            raise LabError(
                f"the controller divides {board_hz / 1e6:g} MHz by 2 to 65,535, so it cannot make "
                f"clock_hz = {wanted:.0f}; the nearest is {self.clock_hz:.0f}"
            )

    def _foreign(self, fault: str) -> LabError:
        return LabError(
            f"the controller on {self._port.name} {fault}; "
            "program it with the bitstream from fobos core build"
        )

    def capacity(self, vector: bytes) -> int:
        result_bytes = output_length(vector) + _BUSY_BYTES
        count: int = min(self._vector_room // len(vector), self._result_room // result_bytes)
        if not count:
            raise LabError(
                f"a vector of {len(vector):,} bytes with a result of {result_bytes:,} exceeds the "
                f"controller's {self._vector_room:,} and {self._result_room:,}; shorten the recipe"
            )
        return count

    def prepare(self, vectors: Bytes, gap_cycles: int) -> None:
        output_bytes, timeout = output_length(vectors[0].tobytes()), self._settings.timeout_cycles
        self._link.send_ahead(self._request(vectors, output_bytes, timeout, gap_cycles))

    def run(self, vectors: Bytes, gap_cycles: int) -> Answers:
        output_bytes = output_length(vectors[0].tobytes())
        results = self._run(vectors, output_bytes, self._settings.timeout_cycles, gap_cycles)
        rows = np.frombuffer(results, np.uint8).reshape(len(vectors), -1)
        busy_cycles = rows[:, output_bytes:].copy().view(">u4")[:, 0].astype(np.uint32)
        self._busy_cycles = int(busy_cycles.max())
        return Answers(rows[:, :output_bytes], busy_cycles)

    def run_idle(self, cycles: int, gap_cycles: int) -> None:
        self._run(IDLE_VECTOR, 0, cycles, gap_cycles)

    def _request(
        self, vectors: Bytes, output_bytes: int, timeout: int, gap_cycles: int, flags: int = 0
    ) -> bytes:
        settings = self._settings
        delay, length = settings.trigger_delay_cycles, settings.trigger_length_cycles
        flags |= settings.trigger_mode
        header = _SETTINGS.pack(
            self._divider, flags, delay, length, timeout, gap_cycles, *vectors.shape, output_bytes
        )
        return _RUN + header + vectors.tobytes()

    def _run(
        self, vectors: Bytes, output_bytes: int, timeout: int, gap_cycles: int, flags: int = 0
    ) -> bytes:
        settings, (count, vector_bytes) = self._settings, vectors.shape
        pulse = settings.trigger_delay_cycles + settings.trigger_length_cycles
        each = 2 * (vector_bytes + output_bytes) + gap_cycles + self._busy_cycles + pulse
        result_bytes = count * (output_bytes + _BUSY_BYTES)
        work_s = (count * each + timeout * bool(count)) / self.clock_hz
        request = self._request(vectors, output_bytes, timeout, gap_cycles, flags)
        reply = self._link.ask(request, _REPLY.size + result_bytes, work_s)

        if len(reply) < _REPLY.size:
            raise self._foreign("sent a reply that ends inside its header")
        status, operations = _REPLY.unpack_from(reply)
        fired, self._operations = (operations - self._operations) % 2**16, operations
        if status == _NO_SESSION:
            raise TransientError("the controller was reset; check its power")
        if status:
            fault = _FAULTS.get(status, f"the controller answered with status {status}")
            raise LabError(fault.format(timeout=timeout))
        if fired != count:
            raise TransientError(f"the controller fired {fired} triggers for {count} vectors")
        if len(results := reply[_REPLY.size :]) != result_bytes:
            raise TransientError(
                f"the controller sent {len(results):,} bytes of results, not {result_bytes:,}"
            )
        return results

    def close(self) -> None:
        self._port.close()
