"""cocotb, on a dut_wrapper whose rdi comes from Trivium."""

import cocotb

from tests.hw.lab.wrapper_rig import RDI, Rig, Work, instruction, load, start

test = cocotb.test(timeout_time=1, timeout_unit="ms")

# eSTREAM's vector 0 of sets 1 and 6: key and IV, and the first 64 bytes of the stream.
ESTREAM = {
    "80000000000000000000 00000000000000000000": (
        "38eb86ff730d7a9caf8df13a4420540d bb7b651464c87501552041c249f29a64"
        "d2fbf515610921ebe06c8f92cecf7f80 98ff20cccc6a62b97be8ef7454fc80f9"
    ),
    "0053a6f94c9ff24598eb 0d74db42a91077de45ac": (
        "f4cd954a717f26a7d6930830c4e7cf08 19f80e03f25f342c64adc66aba7f8a8e"
        "6eaa49f23632ae3cd41a7bd290a0132f 81c6d4043b6e397d7388f3a03b5fe358"
    ),
}
ZERO_KEY_STREAM = "fbe0bf265859051b517a2e4e239fc97f"  # set 2, vector 0


def reseed(key_and_iv):
    """eSTREAM starts each byte with its lowest bit, and the link with its highest."""
    return load(RDI, bytes(int(f"{byte:08b}"[::-1], 2) for byte in bytes.fromhex(key_and_iv)))


async def draw(rig, instructions, words):
    """The stream that the core gets, and the busy cycles that the wrapper added."""
    work = rig.work = Work({"rdi": words}, [bytes(rig.word_bytes)] * 2)
    await rig.exchange(instructions + start(2 * rig.word_bytes))
    stream = sum(word << place * rig.rdi_bits for place, word in enumerate(work.taken["rdi"]))
    return stream.to_bytes(words * rig.rdi_bits // 8, "little"), rig.busy - work.cycles


def published(rig, digits):
    """Without the bits that a warm-up of whole words skips."""
    return bytes.fromhex(digits)[-1152 % rig.rdi_bits // 8 :]


@test
@cocotb.parametrize(stalls=[0, 0.5])
async def each_seed_gives_its_published_stream(top, stalls):
    rig = await Rig(top).power_up()
    rig.stalls = stalls
    for seed in [*ESTREAM] * 2:
        stream, _ = await draw(rig, reseed(seed), 512 // rig.rdi_bits + 1)
        assert stream.startswith(published(rig, ESTREAM[seed]))


@test
async def without_a_seed_the_stream_goes_on(top):
    rig = await Rig(top).power_up()
    seed, digits = next(iter(ESTREAM.items()))
    first, _ = await draw(rig, reseed(seed), 1)
    rest, _ = await draw(rig, b"", 512 // rig.rdi_bits)
    assert (first + rest).startswith(published(rig, digits))


@test
async def a_zero_seed_turns_the_masks_off_until_the_next(top):
    rig = await Rig(top).power_up()
    for seed, digits in ESTREAM.items():
        for instructions in load(RDI, bytes(20)), b"":
            stream, _ = await draw(rig, instructions, 8)
            assert not any(stream)
        stream, _ = await draw(rig, reseed(seed), 1)
        assert published(rig, digits).startswith(stream)


@test
async def after_a_reset_the_masks_are_on(top):
    rig = await Rig(top).power_up()
    await draw(rig, load(RDI, bytes(20)), 1)
    await rig.reset()
    stream, _ = await draw(rig, b"", 128 // rig.rdi_bits + 1)
    assert stream.startswith(published(rig, ZERO_KEY_STREAM))


@test
async def enough_nibbles_after_the_seed_hide_the_warm_up(top):
    rig = await Rig(top).power_up()
    needed = -(-1152 // rig.rdi_bits) + 3
    for fillers in range(needed // 8 + 1):
        instructions = reseed(next(iter(ESTREAM))) + instruction(0, 0) * fillers
        _, added = await draw(rig, instructions, 1)
        assert added == max(0, needed - 8 * fillers - 16)
