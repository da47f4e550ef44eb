"""The FOBOS link through the controller in hw/control: see docs/protocols.md."""

import struct
import time
import zlib
from collections.abc import Callable

import numpy as np

from fobos.ciphers import Bytes
from fobos.errors import LabError, TransientError
from fobos.lab.din_file import (
    EXPECT_OUTPUT,
    Instruction,
    encode,
    output_size,
    outputs_of,
    vector_size,
    vectors_of,
)
from fobos.lab.port import BITS_PER_BYTE, Line
from fobos.lab.settings import BatchSettings
from fobos.lab.target import Answers, DutHangsError, TargetBatch, TooLongError
from fobos.lab.template import DIGEST, DIGEST_BYTES, DRAW, SERIES_BYTES, TERM_BYTES, Template
from fobos.util.progress import note

CRC_BYTES = 4
_FLAG, _ESCAPE = b"\x7e", b"\x7d"
_HELD_BACK = CRC_BYTES + 1  # with the CRC whole, the flag that opens any frame would run this one
_FRAMING_BYTES = CRC_BYTES + 3  # with two flags and the sequence number
_MOST_SILENCES = 4  # each waits twice as long as the last
# A busy host loses bytes of a long reply, as there is no flow control. The controller is alive
# then, and a repeat costs only its time on the line.
_MOST_DAMAGED = 16
_AGAINST_LOSS = (
    "lower `segments`, which shortens the replies, or lower `baud` and build the controller with "
    "that --baud"
)
_AFTER_DAMAGE_S = 0.1  # lets the rest of a damaged reply pass

VERSION = 2
_IDENTIFY, _RUN, _TEMPLATE, _STOCK, _DRAW = (bytes([command]) for command in range(1, 6))
_REPLY, _IDENTITY = struct.Struct(">BH"), struct.Struct(">4sBBBI8s")
_IDENTITY_BYTES = {1: _IDENTITY.size, VERSION: _IDENTITY.size + 1}
_SETTINGS = struct.Struct(">HBIIIIHHH")
_RESET_FIRST, _REPLY_AT_ONCE, _TAGS = 4, 8, 16
_BUSY_BYTES = 4
_BUFFER_BITS = range(3, 17)
_TERM_BITS = range(14)
_CLOCK_TOLERANCE = 0.02
_UNUSABLE_BYTES = 16 + CRC_BYTES  # of the room for a stock, and of that for a template
_USUAL_SERIES = 16  # of a batch, for which room is kept
_DRAWING_CYCLES = 200  # for a trace at the worst, beside one for each two terms

_IDLE_VECTOR = encode([Instruction(EXPECT_OUTPUT, 4)], 1)  # it starts nothing

_HUNG, _TOO_LARGE, _NO_SESSION, _NOT_STOCKED = 2, 5, 7, 8
_FAULTS = {
    1: "the DUT does not take a vector; check its power, its bitstream and the link's wires",
    _HUNG: "the DUT hangs: it gave no output within {timeout:,} cycles; check that its bitstream "
    "holds this core, its kind of rdi, and timeout_cycles",
    3: "the DUT stopped in the middle of its output; check the link's wires and the clock rate",
    4: "the DUT gave more output than it was asked for; check the link's wires",
    _TOO_LARGE: "the batch does not fit the controller's buffers",
}


class _NotStockedError(TransientError):
    """The stock did not arrive whole. Nothing has run."""


def frame(body: bytes) -> bytes:
    return _FLAG + _stuffed(body + _crc(body)) + _FLAG


def _stuffed(data: bytes) -> bytes:
    return data.replace(_ESCAPE, b"\x7d\x5d").replace(_FLAG, b"\x7d\x5e")


def unframe(stuffed: bytes) -> bytes | None:
    """The body of what stood between two flags; None if it is damaged."""
    whole = stuffed.replace(b"\x7d\x5e", _FLAG).replace(b"\x7d\x5d", _ESCAPE)
    body = whole[:-CRC_BYTES]
    return body if body and _crc(body) == whole[-CRC_BYTES:] else None


def _crc(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(CRC_BYTES, "little")


def _idle_cycles(batch: TargetBatch, gap_cycles: int) -> int:
    """The operation counts towards the gap, and so do the link's two cycles for each byte."""
    loading, unloading = 2 * vector_size(batch), 2 * output_size(batch)
    return max(max(gap_cycles - loading, batch.window_cycles) - batch.least_cycles - unloading, 0)


class FrameLink:
    def __init__(self, port: Line, patience_s: float) -> None:
        self._port, self._patience_s = port, patience_s
        self._sequence, self._unread, self._ahead = 0, b"", b""
        self._has_advised, self._told_bytes = False, 0

    def send_ahead(self, request: bytes) -> None:
        """Starts to send all of it but its end, without which the controller does nothing.

        `ask` sends the end if it is given the same request. Any other frame voids this one.
        """
        self._ahead = self._next_frame(request)[:-_HELD_BACK]
        self._port.start_writing(self._ahead)

    def tell(self, body: bytes) -> None:
        """Starts to send a frame that gets no reply."""
        self._ahead, self._told_bytes = b"", len(body)
        self._port.start_writing(frame(body))

    def ask(
        self,
        request: bytes,
        reply_bytes: int,
        work_s: float = 0,
        meanwhile: Callable[[], None] | None = None,
    ) -> bytes:
        """The reply without its sequence number. A repeat has the same number, so it is safe.

        `meanwhile` is called once the request has left for the first time.
        """
        framed = self._next_frame(request)
        self._sequence = (self._sequence + 1) % 256
        wire_s = (self._told_bytes + len(framed) + reply_bytes) * BITS_PER_BYTE / self._port.baud
        silences = damaged = self._told_bytes = 0
        while silences < _MOST_SILENCES and damaged < _MOST_DAMAGED:
            unsent, self._ahead = framed.removeprefix(self._ahead), b""
            self._port.write(unsent)
            if meanwhile and not silences + damaged:
                meanwhile()
            timeout_s = wire_s + (work_s + self._patience_s) * 2**silences
            reply, began = self._await(reply_bytes + _FRAMING_BYTES, timeout_s)
            if reply:
                if damaged > 1 and not self._has_advised:
                    self._has_advised = True
                    note(f"Replies on {self._port.name} often lose bytes; {_AGAINST_LOSS}.")
                return reply
            silences, damaged = silences + (not began), damaged + began
        remedy = "check its bitstream, the cable, and `baud` and `protocol`"
        if damaged > silences:
            remedy = f"its replies arrive damaged, so check the cable, {_AGAINST_LOSS}"
        raise TransientError(
            f"the controller on {self._port.name} gave no sound reply to {silences + damaged} "
            f"requests at {self._port.baud:,} baud; {remedy}"
        )

    def _next_frame(self, request: bytes) -> bytes:
        return frame(bytes([(self._sequence + 1) % 256]) + request)

    def _await(self, least_bytes: int, timeout_s: float) -> tuple[bytes | None, bool]:
        """The reply if it came whole, and whether any of it came."""
        deadline, start = time.monotonic() + timeout_s, _stuffed(bytes([self._sequence]))
        began = False
        while time.monotonic() < deadline:
            # A read of more than is to come would wait out the port's timeout.
            due = least_bytes + self._unread.count(_ESCAPE) - len(_FLAG + self._unread)
            if not (heard := self._port.read(max(due, 1))):
                continue
            *frames, self._unread = parts = (self._unread + heard).split(_FLAG)
            began |= any(part.startswith(start) for part in parts)
            for body in map(unframe, filter(None, frames)):
                if body is None:
                    deadline = min(deadline, time.monotonic() + _AFTER_DAMAGE_S)
                elif body[0] == self._sequence:  # others answer requests that were repeated
                    return body[1:], True
        return None, began


class Controller:
    """The `TargetBoard` of our own gateware, which runs a whole batch for one request.

    If it `draws`, and its gateware can, it draws the vectors of each batch that has a template. If
    it `overlaps`, the line carries such a batch's results and the next stock while the DUT works.
    """

    emulated = False  # an emulated one is the same netlist, and answers alike
    counts_cycles = True
    triggers_while_idle = True

    def __init__(
        self,
        settings: BatchSettings,
        open_line: Callable[[], Line],
        draws: bool = False,
        overlaps: bool = False,
    ) -> None:
        self._settings, self._open_line = settings, open_line
        self._draws, self._overlaps, self._tag = draws, overlaps, 0
        self._connect()

    def reconnect(self) -> None:
        self.close()
        self._connect()

    def _connect(self) -> None:
        settings = self._settings
        self._port = self._open_line()
        self._link = FrameLink(self._port, settings.reply_timeout_s)
        self._busy_cycles = 0  # of the last operation, to know how long to wait
        self._answered_at = time.monotonic()  # so after the last trigger
        self._template: Template | None = None
        self._stock: bytes | None = None  # the draws of the batch whose stock it holds
        try:
            self._identify()
            self._run(_IDLE_VECTOR[:0], 0, settings.timeout_cycles, 0, _RESET_FIRST)
        except BaseException:
            self.close()
            raise

    def _identify(self) -> None:
        reply = self._link.ask(_IDENTIFY, _REPLY.size + _IDENTITY_BYTES[VERSION])
        identity = reply[_REPLY.size :]
        if identity[:4] != b"FOBC" or not identity[4:]:
            raise self._foreign("speaks another protocol")
        if (version := identity[4]) not in _IDENTITY_BYTES:
            raise self._foreign(f"speaks version {version}, and this fobos version {VERSION}")
        if len(identity) != (size := _IDENTITY_BYTES[version]):
            raise self._foreign(f"sent an identity of {len(identity)} bytes, not {size}")
        _, self._operations = _REPLY.unpack_from(reply)
        _, _, vector_bits, result_bits, board_hz, build = _IDENTITY.unpack_from(identity)
        if (term_bits := int.from_bytes(identity[_IDENTITY.size :])) not in _TERM_BITS:
            raise self._foreign(f"claims room for 2^{term_bits} terms")
        if vector_bits not in _BUFFER_BITS or result_bits not in _BUFFER_BITS:
            raise self._foreign(f"claims buffers of 2^{vector_bits} and 2^{result_bits} bytes")
        self._vector_room, self._result_room = 2**vector_bits - CRC_BYTES, 2**result_bits
        self._stock_room = 2 ** (vector_bits - 1) - _UNUSABLE_BYTES
        self._template_room = 2**term_bits * TERM_BYTES - _UNUSABLE_BYTES
        self.identity = f"fobos controller, protocol {version}, build {build.hex()}"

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

    def capacity(self, batch: TargetBatch) -> int:
        if template := self._usable_template(batch):
            return self._drawn_capacity(template)
        vector_bytes, result_bytes = vector_size(batch), output_size(batch) + _BUSY_BYTES
        count: int = min(self._vector_room // vector_bytes, self._result_room // result_bytes)
        if not count:
            raise TooLongError(
                f"a vector of {vector_bytes:,} bytes with a result of {result_bytes:,} exceeds the "
                f"controller's {self._vector_room:,} and {self._result_room:,}; shorten the recipe"
            )
        return count

    def _drawn_capacity(self, template: Template) -> int:
        room = self._stock_room - _USUAL_SERIES * SERIES_BYTES
        results: int = self._result_room // (DIGEST_BYTES + _BUSY_BYTES)
        return min(room // template.most_sent, results) if template.most_sent else results

    def _usable_template(self, batch: TargetBatch) -> Template | None:
        if not (self._draws and (template := batch.template)):
            return None
        fits = len(template.terms) <= self._template_room and self._drawn_capacity(template) > 0
        return template if fits else None

    def prepare(self, batch: TargetBatch, gap_cycles: int) -> None:
        if self._usable_template(batch):
            self._send_stock(batch)
        else:
            vectors, output_bytes = vectors_of(batch), output_size(batch)
            idle = _idle_cycles(batch, gap_cycles)
            header = self._header(vectors.shape, output_bytes, self._settings.timeout_cycles, idle)
            self._link.send_ahead(_RUN + header + vectors.tobytes())

    def run(self, batch: TargetBatch, gap_cycles: int) -> Answers:
        output_bytes, idle = output_size(batch), _idle_cycles(batch, gap_cycles)
        # The last trigger may have had a shorter operation behind it than this batch's have.
        owed_s = (gap_cycles - idle - 2 * vector_size(batch)) / self.clock_hz
        time.sleep(max(self._answered_at + owed_s - time.monotonic(), 0))
        if template := self._usable_template(batch):
            results = self._draw(batch, template, idle)
        else:
            self._stock = None
            timeout = self._settings.timeout_cycles
            results = self._run(vectors_of(batch), output_bytes, timeout, idle)
        rows = np.frombuffer(results, np.uint8).reshape(len(batch), -1)
        given, busy = rows[:, :-_BUSY_BYTES], rows[:, -_BUSY_BYTES:]
        busy_cycles = busy.copy().view(">u4")[:, 0].astype(np.uint32)
        self._busy_cycles = int(busy_cycles.max())
        return Answers({DIGEST: given} if template else outputs_of(batch, given), busy_cycles)

    def run_idle(self, cycles: int, gap_cycles: int) -> None:
        self._run(_IDLE_VECTOR, 0, cycles, gap_cycles)

    def _send_stock(self, batch: TargetBatch) -> None:
        assert batch.template is not None
        if (draws := batch.inputs[DRAW].tobytes()) == self._stock:
            return
        stock = batch.template.stock(batch.inputs[DRAW], vectors_of(batch))
        if len(stock) > self._stock_room:
            raise LabError(f"{_FAULTS[_TOO_LARGE]}; lower `segments`")
        self._stock, self._tag = draws, (self._tag + 1) % _TAGS
        self._link.tell(bytes([self._tag]) + _STOCK + stock)

    def _draw(self, batch: TargetBatch, template: Template, idle_cycles: int) -> bytes:
        def meanwhile() -> None:
            self._stock = None
            if following and self._usable_template(following):
                self._send_stock(following)
            if batch.expected:
                batch.expected()

        following = batch.following if self._overlaps else None
        shape, output_bytes = (len(batch), vector_size(batch)), output_size(batch)
        timeout = self._settings.timeout_cycles
        pause = idle_cycles + _DRAWING_CYCLES + len(template.terms) // TERM_BYTES // 2
        work_s = self._work_s(shape, output_bytes, timeout, pause)
        result_bytes = len(batch) * (DIGEST_BYTES + _BUSY_BYTES)
        for attempt in range(_MOST_DAMAGED):
            if template is not self._template:
                self._link.ask(_TEMPLATE + template.terms, _REPLY.size)
                self._template, self._stock = template, None
            self._send_stock(batch)
            flags = self._tag << 4 | _REPLY_AT_ONCE * self._overlaps
            request = _DRAW + self._header(shape, output_bytes, timeout, idle_cycles, flags)
            reply = self._link.ask(request, _REPLY.size + result_bytes, work_s, meanwhile)
            try:
                status_first = reply[-_REPLY.size :] + reply[: -_REPLY.size]
                return self._results(status_first, len(batch), result_bytes, timeout)
            except _NotStockedError:
                self._stock = following = None
                if attempt % 2:  # most often it is the stock that was damaged
                    self._template = None
        raise TransientError(
            f"the controller on {self._port.name} got {_MOST_DAMAGED} damaged requests in a row; "
            f"check the cable, {_AGAINST_LOSS}"
        )

    def _header(
        self, shape: tuple[int, ...], output_bytes: int, timeout: int, idle: int, flags: int = 0
    ) -> bytes:
        settings = self._settings
        delay, length = settings.trigger_delay_cycles, settings.trigger_length_cycles
        flags |= settings.trigger_mode
        return _SETTINGS.pack(
            self._divider, flags, delay, length, timeout, idle, *shape, output_bytes
        )

    def _work_s(self, shape: tuple[int, ...], output_bytes: int, timeout: int, idle: int) -> float:
        settings, (count, vector_bytes) = self._settings, shape
        pulse = settings.trigger_delay_cycles + settings.trigger_length_cycles
        each = 2 * (vector_bytes + output_bytes) + idle + self._busy_cycles + pulse
        return (count * each + timeout * bool(count)) / self.clock_hz

    def _run(
        self, vectors: Bytes, output_bytes: int, timeout: int, idle_cycles: int, flags: int = 0
    ) -> bytes:
        plan = vectors.shape, output_bytes, timeout, idle_cycles
        request = _RUN + self._header(*plan, flags) + vectors.tobytes()
        result_bytes = len(vectors) * (output_bytes + _BUSY_BYTES)
        reply = self._link.ask(request, _REPLY.size + result_bytes, self._work_s(*plan))
        return self._results(reply, len(vectors), result_bytes, timeout)

    def _results(self, reply: bytes, count: int, result_bytes: int, timeout: int) -> bytes:
        self._answered_at = time.monotonic()
        if len(reply) < _REPLY.size:
            raise self._foreign("sent a reply that ends inside its header")
        status, operations = _REPLY.unpack_from(reply)
        fired, self._operations = (operations - self._operations) % 2**16, operations
        if status == _NO_SESSION:
            raise TransientError("the controller was reset; check its power")
        if status == _NOT_STOCKED:
            raise _NotStockedError("the controller lacks what it should draw from")
        if status:
            fault = _FAULTS.get(status, f"the controller answered with status {status}")
            raise (DutHangsError if status == _HUNG else LabError)(fault.format(timeout=timeout))
        if fired != count:
            raise TransientError(f"the controller fired {fired} triggers for {count} vectors")
        if len(results := reply[_REPLY.size :]) != result_bytes:
            raise TransientError(
                f"the controller sent {len(results):,} bytes of results, not {result_bytes:,}"
            )
        return results

    def close(self) -> None:
        self._port.close()
