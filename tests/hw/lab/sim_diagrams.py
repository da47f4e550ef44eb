"""cocotb, on lab_bench with echo_dut: the waveforms and frames of docs/protocols.md are true."""

from itertools import pairwise
from pathlib import Path

import cocotb
from cocotb.triggers import ReadOnly

from tests.hw.lab.host import IDENTIFY, RUN, UartHost, frame, run_arguments
from tests.hw.lab.wrapper_rig import PDI, load, start

PAGE = (Path(__file__).parents[3] / "docs/protocols.md").read_text(encoding="utf-8")
VECTOR = load(PDI, bytes.fromhex("A53C")) + start(2)
FULL_DUPLEX = "din", "di_valid", "di_ready", "dout", "do_valid", "do_ready"
HALF_DUPLEX = "fc_io", "fc2d_hs", "fd2c_hs", "fc_dio"
BUSES = "din", "dout", "fc_dio"
FIRST_EDGE, LAST_EDGE = -1, 9
HALF_CYCLE = 3  # characters


async def record(top, signals, samples):
    """A sample after each edge of the DUT's clock."""
    while True:
        await top.dut_clk.value_change
        await ReadOnly()
        samples.append({name: int(signal.value) for name, signal in signals.items()})


async def operation(host, signals, **settings):
    """Each signal's values for half cycles, from a rising edge before the first one shown."""
    top, samples = host.top, []
    handshake = {"clk": top.dut_clk, "valid": top.di_valid, "ready": top.di_ready}
    recorder = cocotb.start_soon(record(top, signals | handshake, samples))
    await host.run([VECTOR], 2, **settings)
    recorder.cancel()
    edge_0 = max(at for at, one in enumerate(samples) if one["valid"] and one["ready"]) + 1
    shown = samples[edge_0 + 2 * FIRST_EDGE - 2 : edge_0 + 2 * LAST_EDGE + 1]
    return {name: [one[name] for one in shown] for name in ["clk", *signals]}


def wave(name, values):
    def half_cycle(old, new):
        if name in BUSES:
            return (f"|{new:X}" if new != old else "").ljust(HALF_CYCLE)
        level = "_-"[new]
        return (level if new == old else "\\/"[new]).ljust(HALF_CYCLE, level)

    if name in BUSES:
        values = [None, *values[1:]]
    return f"{name:<10}{''.join(half_cycle(*pair) for pair in pairwise(values))}".rstrip()


def assert_drawn(rows):
    edges = "".join(f"{edge:>{2 * HALF_CYCLE}}" for edge in range(FIRST_EDGE, LAST_EDGE + 1))
    diagram = "\n".join([f"{'edge':<8}{edges}", *(wave(*row) for row in rows.items())])
    assert diagram in PAGE, f"the page lacks this diagram:\n{diagram}"


@cocotb.test(timeout_time=5, timeout_unit="ms")
async def the_link_and_the_trigger(top):
    host = await UartHost(top).power_up()
    await host.identify()
    if int(top.HALF_DUPLEX.value):
        assert_drawn(await operation(host, {name: top.half[name] for name in HALF_DUPLEX}))
        return
    assert_drawn(await operation(host, {name: top[name] for name in FULL_DUPLEX}))
    rows = {}
    for mode in range(4):
        trigger = {f"mode {mode}": top.trigger_o}
        rows |= await operation(host, trigger, mode=mode, delay=1, length=2)
    assert_drawn(rows)


@cocotb.test(timeout_time=5, timeout_unit="ms")
async def the_frames(top):
    host = await UartHost(top).power_up()
    await host.exchange(first := host.request(IDENTIFY))
    second = host.request(RUN, run_arguments([VECTOR], 2, divider=5, reset=True, timeout=1000))
    reply = await host.exchange(second)
    third = frame(bytes([reply.sequence, reply.status]) + reply.operations.to_bytes(2) + reply.data)

    example = PAGE.partition("### An example exchange")[2].split("```")[1]
    shown = " ".join(line.partition("#")[0] for line in example.splitlines()[1:])
    assert bytes.fromhex(shown).hex(" ") == (first + second + third).hex(" ")
