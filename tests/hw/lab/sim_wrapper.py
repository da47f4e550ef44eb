"""cocotb, on dut_wrapper of any shape: vectors, notices, and FOBOS's controller."""

import random

import cocotb
from cocotb.triggers import ClockCycles

from tests.hw.lab.wrapper_rig import COMMAND, PDI, RDI, SDI, Rig, Work, instruction, load, start

test = cocotb.test(timeout_time=1, timeout_unit="ms")
WORDS = {"pdi": PDI, "sdi": SDI, "rdi": RDI}


def word_sizes(rig):
    """Of the buses that have a FIFO."""
    sizes = {"pdi": rig.word_bytes, "sdi": rig.word_bytes}
    if rig.rdi_bits and not rig.has_prng:
        sizes["rdi"] = -(-rig.rdi_bits // 8)
    return sizes


async def good_vector(rig, exchange=None, extra=b"", least_cycles=0, **counts):
    """Runs random words through, each bus's in two parts, and returns the core's record."""
    sizes = word_sizes(rig)
    counts = {bus: random.randint(1, rig.depth[bus]) for bus in [*sizes, "do"]} | counts
    words = {bus: [random.randbytes(sizes[bus]) for _ in range(counts[bus])] for bus in sizes}
    heads, tails = [], []
    for bus in sizes:
        data = b"".join(words[bus])
        cut = random.randint(0, len(data))
        heads.append(load(WORDS[bus], data[:cut]))
        tails.append(load(WORDS[bus], data[cut:]))
    random.shuffle(tails)
    gives = [random.randbytes(rig.word_bytes) for _ in range(counts["do"])]
    work = rig.work = Work({bus: counts[bus] for bus in sizes}, gives, least_cycles)

    vector = b"".join([*heads, extra, *tails, start(len(gives) * rig.word_bytes)])
    assert await (exchange or rig.exchange)(vector) == b"".join(gives)
    for bus in sizes:
        bits = rig.rdi_bits if bus == "rdi" else 8 * rig.word_bytes
        assert work.taken[bus] == [int.from_bytes(word) % (1 << bits) for word in words[bus]]
    assert rig.top.error_o.value == 0
    return work


async def refused(rig, cause, vector, output_bytes=6, exchange=None):
    output = await (exchange or rig.exchange)(vector + start(output_bytes))
    size = output_bytes or 4
    assert output.hex() == (f"bad{cause}" * size)[: 2 * size]
    assert rig.top.error_o.value == 1
    await good_vector(rig, exchange, least_cycles=3, pdi=1, sdi=1, rdi=1, do=1)


@test
async def vectors_with_stalls_on_link_and_core(top):
    rig = await Rig(top).power_up()
    for rig.stalls in 0, 0.3, 0.3, 0.6:
        await good_vector(rig)


@test
async def the_wrapper_adds_a_busy_cycle_only_for_one_word(top):
    rig = await Rig(top).power_up()
    await good_vector(rig, pdi=1, sdi=1)  # a PRNG warms up meanwhile
    for words, added in (1, 1), (2, 0), (3, 0):
        work = await good_vector(rig, pdi=2, sdi=0, rdi=1, do=words)
        assert rig.busy == work.cycles + added


@test
async def exactly_full_fifos_run(top):
    rig = await Rig(top).power_up()
    await good_vector(rig, **rig.depth)


@test
async def a_word_too_many_is_refused(top):
    rig = await Rig(top).power_up()
    for cause, (bus, size) in enumerate(word_sizes(rig).items(), 1):
        await refused(rig, cause, load(WORDS[bus], bytes((rig.depth[bus] + 1) * size)))
    await refused(rig, 2, load(SDI, bytes(2 * rig.depth["sdi"] * rig.word_bytes)))
    if not rig.rdi_bits:
        await refused(rig, 3, load(RDI, b"\0"))


@test
async def bad_output_lengths_are_refused(top):
    rig = await Rig(top).power_up()
    for size in 0, rig.depth["do"] * rig.word_bytes + 1:
        await refused(rig, 4, b"", size)


@test
async def part_words_and_unknown_instructions_are_refused(top):
    rig = await Rig(top).power_up()
    rig.stalls = 0.2
    for bus, size in word_sizes(rig).items():
        for length in {size + 1, 2 * size - 1} if size > 1 else ():
            await refused(rig, 5, load(WORDS[bus], bytes(length)))
    for word in 0x0001, 0x0088, 0x00D0, 0x01C0, 0x8080:
        await refused(rig, 6, instruction(word, 1))
    # What follows 00C3 is data in FOBOS 3, so it must not be taken for a start.
    await refused(rig, 6, load(0xC3, instruction(COMMAND, 1)))


@test
async def ignored_instructions(top):
    rig = await Rig(top).power_up()
    extra = b"".join(instruction(word, 0xFFFF) for word in (0, *range(0x82, 0x88)))
    await good_vector(rig, extra=extra)


@test
async def nothing_is_left_over_from_the_last_vector(top):
    rig = await Rig(top).power_up()
    gives = [random.randbytes(rig.word_bytes) for _ in range(4)]
    rig.work = Work({"pdi": 1}, gives)
    vector = load(PDI, b"\xff" * 3 * rig.word_bytes) + load(SDI, b"\xff" * rig.word_bytes)
    assert await rig.exchange(vector + start(2 * rig.word_bytes)) == b"".join(gives[:2])
    await good_vector(rig)


@test
async def a_reset_ends_a_load_and_a_hung_core(top):
    rig = await Rig(top).power_up()
    await rig.send(load(PDI, bytes(2 * rig.word_bytes))[:-1])
    await rig.reset()
    work = rig.work = Work({"pdi": 2}, [bytes(rig.word_bytes)] * 2)
    await rig.send(load(PDI, b"\x01" * rig.word_bytes) + start(2 * rig.word_bytes))
    await ClockCycles(top.clk, 50)
    assert work.taken["pdi"] == [int.from_bytes(b"\x01" * rig.word_bytes)]
    assert (top.core_rst_o.value, top.do_valid.value) == (0, 0)
    await rig.reset()
    await good_vector(rig)


@test
async def under_the_controller_of_fobos(top):
    rig = await Rig(top).power_up()
    fobos = rig.exchange_as_fobos
    configuration = bytes.fromhex("00820010 00841122 00853344 00865566 00877788 00800002")
    assert await fobos(configuration) == b"\xaa" * 4
    for words in 1, 2, rig.depth["do"]:
        await good_vector(rig, fobos, least_cycles=3, do=words)
    await refused(rig, 6, instruction(0x1234, 0), 8, fobos)
    assert await fobos(instruction(COMMAND, 2)) == b"\xaa" * 4
