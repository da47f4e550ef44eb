"""The CLOC, SILC and JAMBU cores as netlists."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import pytest

from fobos.ciphers import CIPHERS
from fobos.cores.description import load_core
from fobos.cores.synthesis import netlist_of
from fobos.sim.simulator import Simulator
from fobos.vectors.protocol import EOT, Aead, Kind, Segment, as_messages
from fobos.verify.scripts import Script, run_scripts
from fobos.verify.timing import cycles_per_block

CYCLES_PER_BLOCK = {  # unprotected and masked
    "cloc-aes": (212, 212),
    "cloc-twine": (75, 157),
    "silc-aes": (212, 212),
    "silc-present": (67, 137),
    "silc-led": (101, 205),
    "jambu-aes": (208, 208),
    "jambu-simon": (16, 60),
}
ONE_OF_EACH_MODE = "cloc-twine", "silc-present", "jambu-simon"
CORES = [
    pytest.param(name, marks=() if name in ONE_OF_EACH_MODE else pytest.mark.slow)
    for cipher in CYCLES_PER_BLOCK
    for name in (cipher, f"{cipher}-masked")
]


def simulator_of(name, **changes):
    core = load_core(name)
    parameters = core.parameters | changes
    width = parameters["W"]
    random_bits = core.random_bits and parameters.get("RANDOM_BITS", 3 * width)
    update = {"parameters": parameters, "width": width, "random_bits": random_bits}
    netlist = netlist_of(core.sources, core.top, parameters)
    return Simulator(core.model_copy(update=update), netlist, "settled")


@functools.cache
def encryption(cipher, ad_bytes, text_bytes):
    model, random = CIPHERS[cipher], np.random.default_rng([ad_bytes, text_bytes])
    sizes = model.key_bytes, model.nonce_bytes, ad_bytes, text_bytes
    inputs = [random.integers(0, 256, (1, size), np.uint8) for size in sizes]
    return Aead(False, *inputs, *model.encrypt(*inputs))


def there_and_back(core, *lengths):
    first = encryption(core.cipher, *lengths)
    return as_messages([first, replace(first, decrypt=True, key=None)], core)


def check_lengths(simulator):
    core, block = simulator.core, simulator.core.model.block_bytes
    lengths = sorted({0, 1, 3, 4, 5, block - 1, block, block + 1, 2 * block, 2 * block + 2})
    under_a_new_key = as_messages([encryption(core.cipher, 2, 2)], core)
    scripts = [
        Script(str(pair), there_and_back(core, *pair) + under_a_new_key)
        for pair in itertools.product(lengths, repeat=2)
    ]
    assert len(run_scripts(simulator, scripts, stalls=True)) == len(lengths) ** 2


@pytest.mark.parametrize("name", CORES)
def test_pairs_of_lengths_with_a_kept_key_and_then_a_new_one(name):
    check_lengths(simulator_of(name))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("cloc-twine-masked", {"W": 8, "CIPHERS": 2, "RANDOM_BITS": 80}),
        ("silc-aes", {"W": 16, "CIPHERS": 1}),
        ("silc-present", {"W": 8, "RANDOM_BITS": 32}),
        ("jambu-simon", {"W": 8, "RANDOM_BITS": 48}),
    ],
)
def test_other_widths_and_numbers_of_ciphers(name, changes):
    check_lengths(simulator_of(name, **changes))


@pytest.mark.parametrize("name", ONE_OF_EACH_MODE)
def test_strings_may_come_in_segments_and_the_last_may_be_empty(name):
    simulator = simulator_of(name)
    size, word = 2 * simulator.core.model.block_bytes, simulator.core.width // 8

    def cut(items, place):
        for item in items:
            if isinstance(item, Segment) and item.kind in (
                Kind.AD,
                Kind.PLAINTEXT,
                Kind.CIPHERTEXT,
            ):
                assert item.flags & EOT
                yield Segment(item.kind, 0, item.data[:, :place])
                yield replace(item, data=item.data[:, place:])
            else:
                yield item

    whole, places = there_and_back(simulator.core, size, size), range(0, size + 1, word)
    scripts = [
        Script(f"cut at {place}", [{bus: [*cut(m[bus], place)] for bus in m} for m in whole])
        for place in places
    ]
    assert len(run_scripts(simulator, scripts, stalls=True)) == len(places)


def test_silc_counts_lengths_of_more_than_one_byte():
    simulator = simulator_of("silc-present")
    script = Script("long strings", there_and_back(simulator.core, 257, 515))
    assert run_scripts(simulator, [script])[0].passed


@pytest.mark.parametrize("name", CORES)
def test_cycles_per_block(name):
    simulator = simulator_of(name)
    core = simulator.core
    assert cycles_per_block(simulator) == CYCLES_PER_BLOCK[core.cipher][core.is_masked]
