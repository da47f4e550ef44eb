"""A DUT on the controller's link, and a probe for the controller's other pins."""

import random
from collections import deque
from dataclasses import dataclass

import cocotb
from cocotb.triggers import RisingEdge

from tests.hw.lab.host import now


@dataclass(frozen=True)
class Job:
    """What the DUT does with one vector."""

    vector_bytes: int
    output: bytes
    busy: int = 5
    hangs_after: int | None = None
    """Nibbles of the vector."""


class DutModel:
    """Works through `jobs`. A job that hangs or gives no output ends only with a reset."""

    def __init__(self, top):
        self.top, self.jobs, self.stalls = top, deque(), 0.0
        self.vectors, self.first_nibbles, self.starts, self.resets = [], [], [], []
        self._drive()
        cocotb.start_soon(self._clock())

    def _drive(self, di_ready=0, do_valid=0, dout=0):
        self.top.di_ready.value, self.top.do_valid.value = di_ready, do_valid
        self.top.dout.value = dout

    async def _clock(self):
        life, in_reset = self._life(), False
        while True:
            await RisingEdge(self.top.dut_clk)
            was_in_reset, in_reset = in_reset, self.top.dut_rst.value == 1
            if in_reset and not was_in_reset:
                self.resets.append(now())
            if in_reset:
                life = self._life()
            self._drive(**({} if in_reset else next(life)))

    def _life(self):
        """Yields the pins for each cycle, and resumes at the edge that ends it."""
        while True:
            while not self.jobs:
                yield {}
            digits = ""
            while len(digits) < 2 * self.jobs[0].vector_bytes:
                if len(digits) == self.jobs[0].hangs_after:
                    self.jobs.popleft()
                    yield from self._hang()
                ready = random.random() >= self.stalls
                yield {"di_ready": ready}
                if ready and self.top.di_valid.value:
                    if not digits:
                        self.first_nibbles.append(now())
                    digits += f"{int(self.top.din.value):x}"
            job = self.jobs.popleft()
            self.vectors.append(bytes.fromhex(digits))
            self.starts.append(now())
            yield from [{}] * job.busy
            if not job.output:
                yield from self._hang()
            for place, digit in enumerate(job.output.hex()):
                while place and random.random() < self.stalls:
                    yield {"dout": random.randrange(16)}
                yield {"do_valid": 1, "dout": int(digit, 16)}
                while not self.top.do_ready.value:
                    yield {"do_valid": 1, "dout": int(digit, 16)}

    @staticmethod
    def _hang():
        while True:
            yield {}


def record_edges(signal):
    """A list that grows by the time of each edge, starting with a rising one."""
    times = []

    async def watch():
        await RisingEdge(signal)
        while True:
            times.append(now())
            await signal.value_change

    cocotb.start_soon(watch())
    return times
