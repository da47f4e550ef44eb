"""The Ascon cores as netlists."""

from dataclasses import replace

import numpy as np
import pytest

from fobos.ciphers import CIPHERS
from fobos.sim.simulator import Stimulus
from fobos.vectors.answer_files import read_answers
from fobos.vectors.protocol import Aead, as_messages
from fobos.verify.known_answers import check_known_answers
from fobos.verify.scripts import Script, run_scripts
from fobos.verify.timing import cycles_per_block
from tests.support import ROOT, ascon, ascon_simulator


def count_right(simulator, named):
    scripts = [Script(name, as_messages(operations, simulator.core)) for name, operations in named]
    return len(run_scripts(simulator, scripts, stalls=True))


@pytest.mark.parametrize("stalls", [False, True])
@pytest.mark.parametrize(("shares", "width"), [(1, 32), (2, 32), (3, 32), (1, 8), (2, 8), (2, 16)])
def test_known_answers_both_ways_and_a_wrong_tag(shares, width, stalls):
    assert check_known_answers(ascon_simulator(shares, width), stalls) == 3 * 50


@pytest.mark.parametrize(("shares", "width"), [(1, 32), (2, 32), (2, 8)])
def test_every_bit_of_the_tag_counts_and_a_failure_is_forgotten(shares, width):
    right = replace(read_answers(ROOT / "vectors/known-answers/ascon-128.json")[20], decrypt=True)
    scripts = [
        (f"bit {bit}", [replace(right, tag=right.tag ^ error, authentic=False), right])
        for bit, error in enumerate(np.packbits(np.eye(128, dtype=np.uint8), axis=1))
    ]
    assert count_right(ascon_simulator(shares, width), scripts) == 128


@pytest.mark.parametrize("shares", [1, 2])
def test_every_pair_of_lengths_with_one_key(shares):
    random = np.random.default_rng(3)
    scripts = []
    for lengths in np.ndindex(18, 18):
        sizes = 16, 16, *lengths
        key, nonce, ad, text = (random.integers(0, 256, (1, size), np.uint8) for size in sizes)
        first = Aead(
            False, key, nonce, ad, text, *CIPHERS["ascon-128"].encrypt(key, nonce, ad, text)
        )
        scripts.append((str(lengths), [first, replace(first, decrypt=True, key=None)]))
    assert count_right(ascon_simulator(shares), scripts) == 18 * 18


def test_strings_may_come_in_several_segments():
    key, nonce, ad, text = (np.arange(size, dtype=np.uint8)[None] for size in (16, 16, 11, 18))
    cipher, tag = (
        part.tobytes().hex() for part in CIPHERS["ascon-128"].encrypt(key, nonce, ad, text)
    )
    key, nonce, ad, text = (part.tobytes().hex() for part in (key, nonce, ad, text))

    def words(digits):
        return np.frombuffer(bytes.fromhex(digits), np.uint8).reshape(1, -1, 4)

    pdi = words(
        f"70000000 20000000 d2000010 {nonce} 10000008 {ad[:16]} 12000003 {ad[16:]}00 "
        f"40000010 {text[:32]} 47000002 {text[32:]}0000"
    )
    do = words(f"50000010 {cipher[:32]} 52000002 {cipher[32:]}0000 83000010 {tag} e0000000")
    sdi = words(f"40000000 c7000010 {key}")
    lengths = {"pdi": pdi.shape[1], "sdi": sdi.shape[1], "do": do.shape[1]}
    np.testing.assert_array_equal(ascon_simulator(1).run(Stimulus(pdi, sdi, lengths, 0)).do, do)


@pytest.mark.parametrize(("shares", "round_cycles"), [(1, 5), (2, 7), (3, 6)])
def test_a_block_takes_six_rounds_and_two_words(shares, round_cycles):
    assert cycles_per_block(ascon_simulator(shares)) == 6 * round_cycles + 2


def test_synthesis_keeps_every_masking_register():
    per_share = 320 + 64 + 128 + 32  # state, one product, key, tag check
    in_gadgets = (6 + 3) * (64 + 32)
    assert len(ascon(2)[1].flip_flops) - len(ascon(1)[1].flip_flops) >= per_share + in_gadgets
