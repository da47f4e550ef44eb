"""The Ketje Jr cores as netlists."""

from dataclasses import replace

import numpy as np
import pytest

from fobos.ciphers import ketje
from fobos.cores.description import load_core
from fobos.cores.synthesis import netlist_of
from fobos.sim.simulator import Simulator
from fobos.vectors.protocol import Aead, Kind, Segment, as_messages
from fobos.verify.check import check_cases
from fobos.verify.known_answers import known_answers
from fobos.verify.scripts import Script, run_scripts
from fobos.verify.timing import cycles_per_block
from tests.support import sample

CORES = ["ketje-jr", "ketje-jr-masked"]


def simulator(name, **parameters):
    core = load_core(name)
    return Simulator(
        core, netlist_of(core.sources, core.top, core.parameters | parameters), "settled"
    )


def both_ways(core, ad_bytes, text_bytes, nonce_bytes=10, tag_bytes=12):
    """An encryption, its decryption with a wrong last bit and with the right tag, under one key."""
    sizes = 12, nonce_bytes, ad_bytes, text_bytes
    random = np.random.default_rng(sizes)
    inputs = [random.integers(0, 256, (1, size), np.uint8) for size in sizes]
    encryption = Aead(False, *inputs, *ketje.encrypt(*inputs, tag_bytes))
    decryption = replace(encryption, decrypt=True, key=None)
    wrong = encryption.tag ^ np.eye(tag_bytes, dtype=np.uint8)[-1]
    return as_messages(
        [encryption, replace(decryption, tag=wrong, authentic=False), decryption], core
    )


def count_right(device, scripts):
    return sum(len(run_scripts(device, scripts, stalls)) for stalls in (False, True)) // 2


@pytest.mark.parametrize("name", CORES)
def test_every_pair_of_lengths_with_one_key(name):
    device = simulator(name)
    scripts = [Script(str(pair), both_ways(device.core, *pair)) for pair in np.ndindex(10, 10)]
    assert count_right(device, scripts) == 100


@pytest.mark.parametrize("name", CORES)
def test_strings_may_come_word_by_word_and_end_with_an_empty_segment(name):
    def split(item):
        if not isinstance(item, Segment) or item.kind in (Kind.TAG, Kind.KEY):
            return [item]
        *words, rest = np.hsplit(item.data, range(4, item.data.shape[1] + 1, 4))
        return [*(Segment(item.kind, 0, word) for word in words), replace(item, data=rest)]

    def in_segments(message):
        return {
            bus: [part for item in items for part in split(item)] for bus, items in message.items()
        }

    device = simulator(name)
    scripts = [
        Script(str(pair), [in_segments(one) for one in both_ways(device.core, *pair)])
        for pair in np.ndindex(10, 10)
    ]
    assert count_right(device, scripts) == 100


@pytest.mark.parametrize("name", [CORES[0], pytest.param(CORES[1], marks=pytest.mark.slow)])
def test_the_designers_hardware_vectors_with_a_short_nonce_and_tag(name):
    vectors = sample("api/caesar-ketjejr-w32")
    device = simulator(name, NONCE_BYTES=8, TAG_BYTES=8)
    check = check_cases(device, known_answers(device.core, vectors))
    assert check.failures == []
    assert check.passed == (vectors / "do.txt").read_text().count("STT = ") > 0


@pytest.mark.slow
@pytest.mark.parametrize(("nonce_bytes", "tag_bytes"), [(1, 5), (7, 16)])
def test_other_sizes_of_nonce_and_tag(nonce_bytes, tag_bytes):
    device = simulator("ketje-jr", NONCE_BYTES=nonce_bytes, TAG_BYTES=tag_bytes)
    messages = both_ways(device.core, 3, 5, nonce_bytes, tag_bytes)
    assert count_right(device, [Script("5 bytes", messages)]) == 1


@pytest.mark.parametrize(("name", "cycles"), [(CORES[0], 1), (CORES[1], 2)])
def test_a_block_of_16_bits_takes_one_round(name, cycles):
    assert cycles_per_block(simulator(name)) == cycles
