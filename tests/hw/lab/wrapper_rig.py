"""What surrounds dut_wrapper: a stub core, and two kinds of controller."""

import random
from dataclasses import dataclass, field

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge

PDI, SDI, RDI, EXPECT, COMMAND = 0xC0, 0xC1, 0xC2, 0x81, 0x80


def instruction(word, value):
    return word.to_bytes(2) + value.to_bytes(2)


def load(word, data):
    return instruction(word, len(data)) + data


def start(output_bytes):
    return instruction(EXPECT, output_bytes) + instruction(COMMAND, 1)


@dataclass
class Work:
    """What the stub core does in its next run. It gives its last word when it has all it wants."""

    wants: dict[str, int]
    gives: list[bytes]
    least_cycles: int = 0
    taken: dict[str, list[int]] = field(default_factory=lambda: {"pdi": [], "sdi": [], "rdi": []})
    cycles: int = 0


class Rig:
    def __init__(self, top):
        self.top, self.stalls, self.work, self.busy = top, 0.0, None, None
        self.word_bytes = int(top.SHARES.value) * int(top.W.value) // 8
        self.rdi_bits = int(top.RW.value)
        self.has_prng = bool(self.rdi_bits and int(top.PRNG.value))
        self.depth = {
            bus: 1 << int(top[f"{bus.upper()}_ADDRESS_W"].value)
            for bus in ("pdi", "sdi", "rdi", "do")
        }

    async def power_up(self):
        top = self.top
        for pin in top.din, top.di_valid, top.do_ready, top.do_valid_i, top.do_data_i:
            pin.value = 0
        top.pdi_ready_i.value = top.sdi_ready_i.value = top.rdi_ready_i.value = 0
        Clock(top.clk, 10, "ns", impl="gpi").start(start_high=False)
        await self.reset()
        cocotb.start_soon(self._core())
        return self

    async def reset(self):
        """For one cycle, which is all that FOBOS's controller gives."""
        self.top.rst.value = 1
        await RisingEdge(self.top.clk)
        self.top.rst.value = 0
        await FallingEdge(self.top.clk)

    def _willing(self):
        return random.random() >= self.stalls

    async def _core(self):
        top = self.top
        while True:
            await FallingEdge(top.core_rst_o)
            work, self.work = self.work, None
            assert work, "the core was started"
            given = 0
            while True:
                wanting = [bus for bus, n in work.wants.items() if len(work.taken[bus]) < n]
                ready = {bus: bus in wanting and self._willing() for bus in work.taken}
                done = not wanting and work.cycles >= work.least_cycles
                valid = given < len(work.gives) - (not done) and self._willing()
                for bus, level in ready.items():
                    top[f"{bus}_ready_i"].value = level
                top.do_valid_i.value = valid
                word = work.gives[given] if valid else random.randbytes(self.word_bytes)
                top.do_data_i.value = int.from_bytes(word)
                await RisingEdge(top.clk)
                if top.core_rst_o.value:
                    break
                work.cycles += 1
                pins = top.di_ready, top.do_valid, top.dout, top.error_o
                assert not any(int(pin.value) for pin in pins), "the link is not silent"
                given += bool(valid and top.do_ready_o.value)
                for bus, level in ready.items():
                    if not top[f"{bus}_valid_o"].value:
                        assert int(top[f"{bus}_data_o"].value) == 0
                    elif level:
                        work.taken[bus].append(int(top[f"{bus}_data_o"].value))

    async def send(self, vector):
        top = self.top
        await RisingEdge(top.clk)
        while not top.di_ready.value:
            await RisingEdge(top.clk)
        for digit in vector.hex():
            valid = False
            while not valid:
                top.di_valid.value = valid = self._willing()
                top.din.value = int(digit, 16) if valid else random.randrange(16)
                await RisingEdge(top.clk)
                assert top.di_ready.value, "di_ready fell inside a vector"
        top.di_valid.value = 0

    async def exchange(self, vector):
        """As any controller may: with pauses both ways. The output ends when do_valid falls."""
        top = self.top
        await self.send(vector)
        digits, self.busy = "", 0
        while True:
            top.do_ready.value = ready = self._willing()
            await RisingEdge(top.clk)
            if top.do_valid.value:
                assert not top.di_ready.value
                digits += f"{int(top.dout.value):x}" * ready
            elif digits:
                return bytes.fromhex(digits)
            else:
                assert not top.di_ready.value
                self.busy += 1

    async def exchange_as_fobos(self, vector):
        """FOBOS's controller samples and drives at the DUT's falling edge, and never pauses."""
        top, edge = self.top, FallingEdge(self.top.clk)
        top.do_ready.value = 0
        await edge
        while not top.di_ready.value:
            await edge
        unsent = list(vector.hex())
        while top.di_ready.value:
            assert unsent, "the DUT did not start"
            top.di_valid.value, top.din.value = 1, int(unsent.pop(0), 16)
            await edge
        assert not unsent, "the DUT seemed to start early"
        top.di_valid.value = 0
        await ClockCycles(top.clk, 2, FallingEdge)
        top.do_ready.value = 1
        digits = ""
        while True:
            await edge
            if top.do_valid.value:
                digits += f"{int(top.dout.value):x}"
            elif digits:
                top.do_ready.value = 0
                return bytes.fromhex(digits)
