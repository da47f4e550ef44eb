"""cocotb, on a dut_wrapper whose rdi takes three Triviums."""

import cocotb

from tests.hw.lab.sim_prng import ESTREAM, draw, reseed
from tests.hw.lab.wrapper_rig import RDI, Rig, load

test = cocotb.test(timeout_time=1, timeout_unit="ms")


@test
async def each_bank_gives_the_stream_of_its_own_iv(top):
    rig = await Rig(top).power_up()
    for seed, digits in ESTREAM.items():
        for bank in range(3):
            instructions = bytearray(reseed(seed))
            instructions[-1] ^= bank
            stream, _ = await draw(rig, bytes(instructions), 8)
            banks = [
                b"".join(stream[at : at + 8] for at in range(8 * b, 192, 24)) for b in range(3)
            ]
            assert [one == bytes.fromhex(digits) for one in banks] == [b == bank for b in range(3)]


@test
async def a_zero_seed_silences_every_bank(top):
    rig = await Rig(top).power_up()
    assert (await draw(rig, load(RDI, bytes(20)), 8))[0] == bytes(192)
