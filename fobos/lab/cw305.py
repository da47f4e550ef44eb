"""The line to a controller that shares a CW305's FPGA with the DUT: see docs/protocols.md."""

import struct
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from fobos.errors import InputError, LabError, TransientError
from fobos.fpga.design import CONTROLLER_HZ
from fobos.lab import newae
from fobos.lab.scopes.driver import poll
from fobos.util.progress import note

_REGISTER_BITS = 7  # the library shifts an address by so many
_STATUS = struct.Struct("<BHB4s")
_NAME = b"FOBM"
_BUFFER_BITS = range(8, 15)
_REQUEST_PENDING, _REPLY_WAITING, _IN_RESET = 1, 2, 4
_PACKET_BYTES = 64  # a bulk transfer ends with a packet that is not full
_PAUSE_S = 0.001
_PATIENCE_S = 1.0
_PLL = 1
_SYNC_WORD = bytes.fromhex("aa995566")
_SKIPPED, _LONGEST_HEADER = 124, 4096  # the library leaves out a bitstream's first bytes


class Bus(Protocol):
    """The FPGA's memory, as NewAE's library reaches it."""

    def fpga_read(self, addr: int, readlen: int) -> Any: ...

    def fpga_write(self, addr: int, data: bytes) -> Any: ...


class _Status(NamedTuple):
    flags: int
    reply_bytes: int
    buffer_bits: int
    name: bytes


class Mailbox:
    """The host's side of hw/boards/cw305/cw305_mailbox.v. It starts by resetting the controller."""

    def __init__(self, bus: Bus) -> None:
        self._bus, self._unread = bus, b""
        status = self._status()
        if status.name != _NAME or status.buffer_bits not in _BUFFER_BITS:
            raise LabError(
                "the CW305 holds another design; give --bitstream the one from "
                "fobos core build --board cw305 --link usb"
            )
        self._room: int = 1 << status.buffer_bits
        self._buffer = self._room >> _REGISTER_BITS
        self._length = self._posted = self._collected = 0
        for reset in True, False:
            self._tell(reset)
            self._await(_IN_RESET, reset)

    def write(self, data: bytes) -> None:
        """Gives the controller the bytes."""
        while data:
            size = min(len(data), self._room)
            size -= size % _PACKET_BYTES == 0
            self._await(_REQUEST_PENDING, False)
            self._bus.fpga_write(self._buffer, data[:size])
            data, self._length, self._posted = data[size:], size, 1 - self._posted
            self._tell()

    def read(self, most: int) -> bytes:
        """Returns up to so many bytes of the replies; none if none are waiting."""
        if not self._unread and (status := self._status()).flags & _REPLY_WAITING:
            count = min(status.reply_bytes, self._room)
            size = count + (count % _PACKET_BYTES == 0)
            self._unread = bytes(self._bus.fpga_read(self._buffer, size))[:count]
            self._collected ^= 1
            self._tell()
        data, self._unread = self._unread[:most], self._unread[most:]
        return data

    def _status(self) -> _Status:
        return _Status(*_STATUS.unpack(bytes(self._bus.fpga_read(0, _STATUS.size))))

    def _tell(self, reset: bool = False) -> None:
        self._bus.fpga_write(
            0, struct.pack("<HBBB", self._length, self._posted, self._collected, reset)
        )

    def _await(self, flag: int, wanted: bool) -> None:
        if not poll(lambda: bool(self._status().flags & flag) == wanted, _PATIENCE_S):
            raise TransientError("its controller stands still, so its PLL gives no clock")


class Cw305Line:
    """A `Line` through the board's own USB. Opening it sets the core's supply and the clock."""

    name = "the CW305"
    baud = 10_000_000  # far less than its USB carries

    def __init__(self, serial: str | None, core_volts: float, emulator: int | None) -> None:
        self._held = ExitStack()
        try:
            board = _connected(serial, core_volts, emulator, self._held)
            with newae.explained(self.name):
                if not board.fpga.isFPGAProgrammed():
                    raise LabError("the CW305 holds no design; give a capture its --bitstream")
                board.pll.pll_enable_set(True)
                for output in range(3):
                    board.pll.pll_outenable_set(output == _PLL, output)
                board.pll.pll_outfreq_set(CONTROLLER_HZ, _PLL)
                if (hz := board.pll.pll_outfreq_get(_PLL)) != CONTROLLER_HZ:
                    raise LabError(f"the CW305's PLL gives {hz:,.0f} Hz, not {CONTROLLER_HZ:,}")
                self._mailbox = Mailbox(board)
        except BaseException:
            self.close()
            raise

    def write(self, data: bytes) -> None:
        with newae.explained(self.name):
            self._mailbox.write(data)

    start_writing = write

    def read(self, most: int) -> bytes:
        with newae.explained(self.name):
            data = self._mailbox.read(most)
        if not data:  # each poll shows on the measured supply
            time.sleep(_PAUSE_S)
        return data

    def close(self) -> None:
        with suppress(TransientError), newae.explained():
            self._held.close()


def program(bitstream: Path, serial: str | None, core_volts: float, emulator: int | None) -> None:
    """Loads the FPGA through the board's own USB. The design lasts until the power goes."""
    with bitstream.open("rb") as file:
        if _SYNC_WORD not in file.read(_LONGEST_HEADER)[_SKIPPED:]:
            raise InputError(f"{bitstream} is not a .bit file from Vivado")
    with ExitStack() as held:
        board = _connected(serial, core_volts, emulator, held)
        note(f"Programming the CW305 with {bitstream}.")
        with newae.explained(Cw305Line.name), bitstream.open("rb") as file:
            is_done = board.fpga.FPGAProgram(file, exceptOnDoneFailure=False, prog_speed=10e6)
        if not is_done:
            raise LabError(
                f"the CW305 did not take {bitstream}; check that its mode switches are set to USB, "
                "and that the file is for its FPGA"
            )


def _connected(serial: str | None, core_volts: float, emulator: int | None, held: ExitStack) -> Any:
    try:
        with newae.connecting("a CW305", emulator, held) as library:
            board = library.target(None, library.targets.CW305, sn=serial, slurp=False)
            held.callback(board.dis)
            if not board.check_feature("FPGA_TARGET_BULK_WRITE"):
                raise LabError("the CW305's firmware is older than 0.53; upgrade it as NewAE says")
            board.vccint_set(core_volts)
    except TransientError as error:
        raise TransientError(f"the CW305: {error}; {newae.CONNECTION_ADVICE}") from None
    return board
