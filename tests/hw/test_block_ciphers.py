"""TWINE, PRESENT, LED and SIMON by themselves, as netlists."""

from pathlib import Path

import pytest

from fobos.ciphers import BLOCK_CIPHERS
from fobos.cores.description import load_core
from fobos.cores.synthesis import netlist_of
from fobos.sim.simulator import Simulator
from fobos.verify.known_answers import check_known_answers
from fobos.verify.timing import cycles_per_block
from tests.support import ROOT

RANDOM_BITS = {"twine-80": 40, "present-80": 32, "led-80": 32, "simon-96-96": 48}
CYCLES = {
    "twine-80": (36, 77),
    "present-80": (32, 67),
    "led-80": (49, 101),
    "simon-96-96": (13, 57),
}
TOP_CYCLES = 2


def core_file(folder, name, shares, hw=ROOT / "hw"):
    model, masked = BLOCK_CIPHERS[name], shares > 1
    sources = [Path(__file__).with_name("block_cipher_top.v")]
    sources += [hw / f"gadgets/{one}.v" for one in ("block_rounds", "glitch_barrier", "ti_terms")]
    sources += [hw / f"cores/{one.split('-')[0]}/*.v" for one in RANDOM_BITS]
    path = folder / "core.toml"
    path.write_text(f"""
        cipher = "{name}"
        top = "block_cipher_top"
        sources = {[source.as_posix() for source in sources]}
        width = {8 * model.block_bytes}
        sdi_width = {8 * model.key_bytes}
        shares = {shares}
        random_bits = {RANDOM_BITS[name] * masked}
        [parameters]
        CIPHER = {list(RANDOM_BITS).index(name)}
        SHARES = {shares}
        K = {8 * model.key_bytes}
        B = {8 * model.block_bytes}
        R = {RANDOM_BITS[name]}
    """)
    return path


@pytest.mark.parametrize("shares", [1, 3])
@pytest.mark.parametrize("name", RANDOM_BITS)
def test_known_answers_under_stalls_and_the_cycles_of_a_block(tmp_path, name, shares):
    core = load_core(core_file(tmp_path, name, shares))
    simulator = Simulator(core, netlist_of(core.sources, core.top, core.parameters), "settled")
    assert check_known_answers(simulator, stalls=True) >= 10
    assert cycles_per_block(simulator) == CYCLES[name][shares > 1] + TOP_CYCLES
