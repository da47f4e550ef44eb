"""The host's end of docs/protocols.md. It shares no code with fobos's driver."""

import random
import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum

import cocotb
from cocotb.clock import Clock
from cocotb.queue import Queue
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge, Timer

IDENTIFY, RUN, TEMPLATE, STOCK, DRAW = range(1, 6)
FLAG = b"\x7e"


class Status(IntEnum):
    DONE = 0
    NOT_TAKEN = 1
    NO_OUTPUT = 2
    TOO_LITTLE = 3
    TOO_MUCH = 4
    TOO_LARGE = 5
    BAD_REQUEST = 6
    NO_SESSION = 7
    NOT_STOCKED = 8


@dataclass(frozen=True)
class Reply:
    sequence: int
    status: Status
    operations: int
    data: bytes

    def results(self, output_bytes):
        """Each vector's output and busy cycles."""
        return list(struct.iter_unpack(f">{output_bytes}sI", self.data))


def now():
    return round(get_sim_time("ps"))


def frame(body):
    whole = body + zlib.crc32(body).to_bytes(4, "little")
    return FLAG + whole.replace(b"\x7d", b"\x7d\x5d").replace(FLAG, b"\x7d\x5e") + FLAG


def parse_reply(framed, command):
    body = framed[1:-1].replace(b"\x7d\x5e", FLAG).replace(b"\x7d\x5d", b"\x7d")[:-4]
    assert frame(body) == framed
    if command == DRAW:
        body = body[:1] + body[-3:] + body[1:-3]
    return Reply(body[0], Status(body[1]), int.from_bytes(body[2:4]), body[4:])


def run_arguments(
    vectors, output_bytes, divider=2, mode=1, reset=False, delay=0, length=0, timeout=60, gap=0
):
    settings = divider, mode | reset << 2, delay, length, timeout, gap
    sizes = len(vectors), len(vectors[0]) if vectors else 0, output_bytes
    return struct.pack(">HB4I3H", *settings, *sizes) + b"".join(vectors)


class Host:
    """A subclass gives the line: `send`, and `_receive` for one byte."""

    def __init__(self, top):
        self.top, self.sequence, self._command = top, 0, None
        self.period = 10**12 // int(top.CLOCK_HZ.value)
        self._replies, self._partial = Queue(), b""

    async def power_up(self):
        Clock(self.top.clk, self.period, "ps", impl="gpi").start(start_high=False)
        await self.reset()
        cocotb.start_soon(self._listen())
        return self

    async def reset(self):
        self.top.rst.value = 1
        await ClockCycles(self.top.clk, 4)
        self.top.rst.value = 0

    def request(self, command, arguments=b""):
        self.sequence, self._command = (self.sequence + 1) % 256, command
        return frame(bytes([self.sequence, command]) + arguments)

    async def reply(self):
        reply = await self._replies.get()
        assert reply.sequence == self.sequence
        return reply

    async def exchange(self, framed):
        await self.send(framed)
        return await self.reply()

    async def identify(self):
        return await self.exchange(self.request(IDENTIFY))

    async def run(self, vectors, output_bytes, **settings):
        arguments = run_arguments(vectors, output_bytes, **settings)
        return await self.exchange(self.request(RUN, arguments))

    async def expect_silence(self):
        await Timer(40 * self.period, "ps")
        assert self.top.idle_o.value == 1
        assert self._replies.empty() and not self._partial

    async def _listen(self):
        while True:
            self._partial += bytes([await self._receive()])
            if len(self._partial) > 1 and self._partial.endswith(FLAG):
                self._replies.put_nowait(parse_reply(self._partial, self._command))
                self._partial = b""


class ByteHost(Host):
    """On the byte streams of `controller`. It sends a byte a cycle, and reads with pauses."""

    def __init__(self, top):
        super().__init__(top)
        top.rx_valid.value = top.tx_ready.value = 0

    async def send(self, data):
        await FallingEdge(self.top.clk)
        for byte in data:
            self.top.rx_data.value, self.top.rx_valid.value = byte, 1
            await FallingEdge(self.top.clk)
        self.top.rx_valid.value = 0

    async def _receive(self):
        while True:
            self.top.tx_ready.value = ready = random.random() < 0.7
            await RisingEdge(self.top.clk)
            if not self.top.tx_valid.value:
                await RisingEdge(self.top.tx_valid)
            elif ready:
                return int(self.top.tx_data.value)


class UartHost(Host):
    """On the UART of `control_fpga`, with no pause between bytes."""

    def __init__(self, top):
        super().__init__(top)
        self.rate_error = 0.0
        top.uart_rx.value = 1

    @property
    def bit_time(self):
        return round(1e12 / (int(self.top.BAUD.value) * (1 + self.rate_error)))

    async def send(self, data, stop_bit=1):
        bit = Timer(self.bit_time, "ps")
        for byte in data:
            for level in (0, *(byte >> place & 1 for place in range(8)), stop_bit):
                self.top.uart_rx.value = level
                await bit
        self.top.uart_rx.value = 1

    async def _receive(self):
        await FallingEdge(self.top.uart_tx)
        levels = 0
        for place in range(10):
            await Timer(self.bit_time if place else self.bit_time // 2, "ps")
            levels |= int(self.top.uart_tx.value) << place
        assert levels & 0x201 == 0x200, "a start or stop bit is wrong"
        return levels >> 1 & 0xFF
