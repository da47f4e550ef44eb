"""cocotb, on byte_bench: the DUT's clock, the trigger, and DUTs that stall or fail."""

import itertools
import random

import cocotb
from cocotb.triggers import ClockCycles

from tests.hw.lab.dut_model import DutModel, Job, record_edges
from tests.hw.lab.host import RUN, ByteHost, Status, run_arguments

test = cocotb.test(timeout_time=2, timeout_unit="ms")


async def session(top):
    """With the reset that follows power-up out of the way."""
    host, dut = await ByteHost(top).power_up(), DutModel(top)
    await host.identify()
    await host.run([], 0)
    dut.resets.clear()
    return host, dut


@test
async def batches_with_a_dut_that_stalls(top):
    host, dut = await session(top)
    operations = 0
    for dut.stalls, divider in itertools.product([0, 0.3, 0.7], [2, 3, 4]):
        count, size, output_bytes = (random.randint(1, limit) for limit in (5, 9, 8))
        vectors = [random.randbytes(size) for _ in range(count)]
        jobs = [Job(size, random.randbytes(output_bytes), random.randrange(20)) for _ in vectors]
        dut.jobs.extend(jobs)
        reply = await host.run(vectors, output_bytes, divider=divider)
        operations += count
        assert (reply.status, reply.operations) == (Status.DONE, operations)
        assert reply.results(output_bytes) == [(job.output, job.busy) for job in jobs]
        assert dut.vectors[-count:] == vectors
    assert not dut.resets


@test
async def busy_cycles_up_to_the_timeout(top):
    host, dut = await session(top)
    dut.jobs.extend(Job(1, b"x", busy) for busy in (0, 1, 300, 301))
    reply = await host.run([b"a"] * 4, 1, timeout=300)
    assert (reply.status, reply.results(1)) == (Status.NO_OUTPUT, [(b"x", n) for n in (0, 1, 300)])


@test
async def dividers_change_without_a_runt_pulse(top):
    host, dut = await session(top)
    edges = record_edges(top.dut_clk)
    await ClockCycles(top.dut_clk, 2)
    for old, new in itertools.pairwise([2, 128, 3, 7, 128, 5, 2]):
        first = len(edges) - 1
        dut.jobs.append(Job(1, b"x", busy=2))
        assert (await host.run([b"a"], 1, divider=new)).results(1) == [(b"x", 2)]
        await ClockCycles(top.dut_clk, 3)
        phases = [(end - start) / host.period for start, end in itertools.pairwise(edges[first:])]
        before, after = ({divider // 2, (divider + 1) // 2} for divider in (old, new))
        changed = list(itertools.dropwhile(before.__contains__, phases))
        assert set(changed) == after
        assert {a + b for a, b in itertools.pairwise(changed)} == {new}


@test
async def link_outputs_change_at_the_falling_edge(top):
    host, dut = await session(top)
    clock = record_edges(top.dut_clk)
    pins = [record_edges(pin) for pin in (top.dut_rst, top.di_valid, top.do_ready)]
    dut.jobs.append(Job(2, b"x"))
    await host.run([b"ab"], 1, divider=5, reset=True)
    assert len(dut.resets) == 1 and dut.resets[0] < dut.first_nibbles[0]
    for edges in pins:
        assert len(edges) == 2 and set(edges) <= set(clock[1::2])


@test
@cocotb.parametrize(mode=[0, 1, 2, 3], divider=[2, 5])
async def trigger_modes(top, mode, divider):
    host, dut = await session(top)
    trigger = record_edges(top.trigger_o)
    cycle, high = divider * host.period, divider // 2 * host.period
    # The last pulse outlasts its operation, and must still be whole.
    for delay, length, busy in (0, 1, 0), (0, 3, 6), (1, 1, 1), (2, 4, 9), (3, 0, 4), (20, 15, 2):
        trigger.clear()
        dut.jobs.extend([Job(1, b"x", busy)] * 2)
        await host.run([b"a"] * 2, 1, divider=divider, mode=mode, delay=delay, length=length)
        first, cycles = (0, busy + 1) if mode & 1 else (delay, length)
        if mode & 2:
            offsets = [(first + n) * cycle + part for n in range(cycles) for part in (0, high)]
        else:
            offsets = [first * cycle, (first + cycles) * cycle] if cycles else []
        assert trigger == [start + offset for start in dut.starts[-2:] for offset in offsets]


@test
async def the_gap_comes_before_each_vector(top):
    host, dut = await session(top)
    spacing = {}
    for gap in 0, 37:
        dut.jobs.extend([Job(1, b"x")] * 2)
        await host.run([b"a"] * 2, 1, gap=gap, reset=True)
        times = dut.resets[-1], *dut.first_nibbles[-2:]
        spacing[gap] = [(b - a) / (2 * host.period) for a, b in itertools.pairwise(times)]
    assert spacing[37] == [cycles + 37 for cycles in spacing[0]]


@test
async def a_dry_run_triggers_and_leaves_the_dut_alone(top):
    host, dut = await session(top)
    trigger, reset = record_edges(top.trigger_o), record_edges(top.dut_rst)
    dut.jobs.append(Job(6, b"z"))  # so only the third pair of bytes starts it
    reply = await host.run([b"ab", b"cd"], 0, timeout=25)
    assert (reply.status, reply.operations, reply.results(0)) == (Status.DONE, 2, [(b"", 25)] * 2)
    assert [trigger[1] - trigger[0], trigger[3] - trigger[2]] == [26 * 2 * host.period] * 2
    assert reset == []
    assert (await host.run([b"ef"], 1)).results(1) == [(b"z", 5)]


FAILURES = {
    "deaf": (Job(2, b"xy", hangs_after=0), Status.NOT_TAKEN),
    "stuck": (Job(2, b"xy", hangs_after=3), Status.NOT_TAKEN),
    "mute": (Job(2, b""), Status.NO_OUTPUT),
    "short": (Job(2, b"x"), Status.TOO_LITTLE),
    "long": (Job(2, b"xyz"), Status.TOO_MUCH),
}


@test
@cocotb.parametrize(failure=list(FAILURES))
async def a_failing_dut_is_reset_and_the_batch_dropped(top, failure):
    host, dut = await session(top)
    trigger = record_edges(top.trigger_o)
    job, status = FAILURES[failure]
    dut.jobs.extend([Job(2, b"ok"), job, Job(2, b"on")])
    request = host.request(RUN, run_arguments([b"ab", b"cd", b"ef"], 2))
    reply = await host.exchange(request)
    started = 1 if status == Status.NOT_TAKEN else 2
    assert (reply.status, reply.operations, len(dut.resets)) == (status, started, 1)
    assert reply.data.startswith(b"ok\0\0\0\x05")
    assert await host.exchange(request) == reply
    assert len(trigger) == 2 * started

    reply = await host.run([b"gh"], 2)
    assert (reply.status, reply.results(2), dut.vectors[-1]) == (Status.DONE, [(b"on", 5)], b"gh")
