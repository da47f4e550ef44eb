"""The FOBOS link through FOBOS 2's Basys3 controller.

Its protocol has neither frames nor a checksum. After a lost byte its firmware would take whatever
comes next for a length, and could overrun its buffer. So nothing is repeated: the capture stops.
"""

import math
import struct
import time
from contextlib import suppress

import numpy as np

from fobos.ciphers import Bytes
from fobos.errors import LabError
from fobos.lab.din_file import (
    COMMAND,
    EXPECT_OUTPUT,
    START,
    Instruction,
    encode,
    output_size,
    outputs_of,
    vector_size,
    vectors_of,
)
from fobos.lab.port import BITS_PER_BYTE, SerialPort
from fobos.lab.settings import SerialSettings
from fobos.lab.target import Answers, DutHangsError, TargetBatch, TooLongError

_BAUD = 115_200
_PROCESS, _READ, _WRITE = 0xF001, 0xF002, 0xF003
_OUTPUT_LENGTH, _TRIGGER_WAIT, _TRIGGER_LENGTH, _TRIGGER_MODE, _RESET_AFTER = range(5)
_ASSERT_RESET, _RELEASE_RESET, _TIMEOUT, _CLOCK_KHZ, _TEST_MODE, _MAGIC = range(5, 11)
_DUT_TIMED_OUT = 2
_MAX_VECTOR_BYTES, _MAX_OUTPUT_BYTES, _MAX_TIMEOUT_S = 8192, 4096, 42
_EMPTY_VECTOR = encode([Instruction(EXPECT_OUTPUT, 4), Instruction(COMMAND, START)], 1)
_BATCH = 1000  # sent one by one, so any number would do
# Its firmware takes whole MHz. It divides 50 MHz for those up to 15, and 1,000 MHz for the rest, in
# an MMCM whose divider has steps of 1/8.
_EXACT_MHZ = [mhz for mhz in range(1, 101) if 8 * (50 if mhz <= 15 else 1000) % mhz == 0]


class _OutOfStep(LabError):
    pass


class Fobos2Controller:
    """The `TargetBoard` of FOBOS 2's firmware, which takes one vector for each request."""

    identity = "FOBOS 2 Basys3 controller"
    emulated = False
    counts_cycles = False
    triggers_while_idle = True

    def __init__(self, settings: SerialSettings) -> None:
        self._settings, self.clock_hz = settings, settings.clock_hz
        if self.clock_hz / 1e6 not in _EXACT_MHZ:  # it would make another rate, and say nothing
            raise LabError(
                f"a FOBOS 2 controller cannot make clock_hz = {self.clock_hz:.0f}; it makes only "
                f"these whole MHz exactly: {', '.join(map(str, _EXACT_MHZ))}"
            )
        self._connect()

    def reconnect(self) -> None:
        self.close()
        self._connect()

    def _connect(self) -> None:
        settings = self._settings
        timeout_s = min(math.ceil(settings.timeout_cycles / self.clock_hz), _MAX_TIMEOUT_S)
        self._patience_s, self._output_bytes = settings.reply_timeout_s + timeout_s, 0
        self._port = SerialPort(settings.port, settings.baud or _BAUD)
        try:
            self._identify()
            for parameter, value in (
                (_CLOCK_KHZ, int(self.clock_hz) // 1000),  # first, since it resets the DUT
                (_ASSERT_RESET, 0),
                (_RELEASE_RESET, 0),
                (_TEST_MODE, 0),
                (_RESET_AFTER, 0),
                (_TIMEOUT, timeout_s),
                (_TRIGGER_MODE, settings.trigger_mode),
                (_TRIGGER_WAIT, settings.trigger_delay_cycles),
                (_TRIGGER_LENGTH, settings.trigger_length_cycles),
            ):
                self._set(parameter, value)
        except BaseException:
            self.close()
            raise

    def _identify(self) -> None:
        with suppress(_OutOfStep):
            if self._ask(_READ, _MAGIC.to_bytes(2), 4) == bytes.fromhex("22334455"):
                return
        raise LabError(
            f"no FOBOS 2 controller answers on {self._port.name} at {self._port.baud:,} baud; "
            "press its reset button, and check `port`, `baud` and `protocol`"
        )

    def capacity(self, batch: TargetBatch) -> int:
        vector_bytes, output_bytes = vector_size(batch), output_size(batch)
        if vector_bytes > _MAX_VECTOR_BYTES or output_bytes > _MAX_OUTPUT_BYTES:
            raise TooLongError(
                f"a FOBOS 2 controller takes {_MAX_VECTOR_BYTES:,} bytes and gives "
                f"{_MAX_OUTPUT_BYTES:,}, not {vector_bytes:,} and {output_bytes:,}"
            )
        return _BATCH

    def prepare(self, batch: TargetBatch, gap_cycles: int) -> None:
        """This firmware runs each vector as it comes, so none can go ahead."""

    def run(self, batch: TargetBatch, gap_cycles: int) -> Answers:
        self.capacity(batch)  # refuses what would overrun its buffers
        vectors = vectors_of(batch)
        if (output_bytes := output_size(batch)) != self._output_bytes:
            self._set(_OUTPUT_LENGTH, output_bytes)
            self._output_bytes = output_bytes
        outputs = [self._process(vector, output_bytes, gap_cycles) for vector in vectors]
        rows = np.frombuffer(b"".join(outputs), np.uint8).reshape(len(vectors), -1)
        return Answers(outputs_of(batch, rows), None)

    def run_idle(self, cycles: int, gap_cycles: int) -> None:
        self._set(_RESET_AFTER, cycles)  # the empty vector leaves the core waiting until then
        self._process(_EMPTY_VECTOR[0], 0, gap_cycles)
        self._set(_RESET_AFTER, 0)
        self._output_bytes = 0  # the firmware has cleared it

    def _process(self, vector: Bytes, output_bytes: int, gap_cycles: int) -> bytes:
        time.sleep(gap_cycles / self.clock_hz)
        return self._ask(_PROCESS, vector.tobytes(), output_bytes)

    def _set(self, parameter: int, value: int) -> None:
        self._ask(_WRITE, struct.pack(">HI", parameter, value), 0)

    def _ask(self, opcode: int, payload: bytes, reply_bytes: int) -> bytes:
        self._port.write(struct.pack(">HH", opcode, len(payload)) + payload)
        wire_s = (len(payload) + reply_bytes) * BITS_PER_BYTE / self._port.baud
        deadline = time.monotonic() + wire_s + self._patience_s
        status = int.from_bytes(self._read(4, deadline), "little")
        if status == _DUT_TIMED_OUT:
            raise DutHangsError(
                "the DUT hangs; check its bitstream, its kind of rdi and the link's wires"
            )
        if status:
            raise self._out_of_step(f"answered with status {status}")
        return self._read(reply_bytes, deadline)

    def _read(self, count: int, deadline: float) -> bytes:
        data = b""
        while len(data) < count:
            if time.monotonic() > deadline:
                raise self._out_of_step(f"sent {len(data)} of {count} bytes")
            data += self._port.read(count - len(data))
        return data

    def _out_of_step(self, what: str) -> LabError:
        return _OutOfStep(
            f"the FOBOS 2 controller on {self._port.name} {what}; its protocol cannot recover, "
            "so press its reset button"
        )

    def close(self) -> None:
        self._port.close()
