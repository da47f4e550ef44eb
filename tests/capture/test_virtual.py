"""The virtual bench, and the rehearsal that sets it up."""

import cloudpickle
import numpy as np
import pytest

from fobos import CoreError
from fobos.capture.bench_file import load_bench
from fobos.capture.rehearsal import block_stimulus, rehearse
from fobos.capture.virtual import VirtualBench
from fobos.cores.cells import read_netlist
from fobos.cores.synthesis import netlist_of, synthesize
from fobos.sim.simulator import Simulator
from fobos.vectors.recipe import load_recipe
from fobos.vectors.source import VectorSource
from fobos.verify.templates import open_core
from tests.verify.toy import edit, toy_core


def source_of(core, recipe="default", seed=3, masks=True):
    return VectorSource(open_core(core), load_recipe(recipe), seed, masks)


def test_a_bench_is_small_when_pickled_and_adds_noise_by_trace():
    source = source_of("ascon-128")
    bench = VirtualBench(source, load_bench("virtual").model_copy(update={"noise": 2.5}))
    assert len(cloudpickle.dumps((source, bench))) < 250_000
    whole, part = (bench.measure(source.batch(range(first, 600))) for first in (0, 461))
    np.testing.assert_array_equal(whole["traces"][461:], part["traces"])


def test_a_count_that_does_not_fit_is_not_cut_down():
    source = source_of("ascon-128")
    simulator = Simulator(source.core, rehearse(source).netlist, "settled")
    with pytest.raises(CoreError, match="too many for the uint8"):
        simulator.run(block_stimulus(source.batch(range(1)), range(1), 0, True), 100, np.uint8)


def test_a_rehearsal_serves_every_seed_but_no_other_recipe():
    first = rehearse(source_of("ascon-128"))
    assert rehearse(source_of("ascon-128", seed=4)) is first
    assert rehearse(source_of("ascon-128", "paper")).cycles > first.cycles


def test_changed_known_answers_are_checked_again(tmp_path):
    home = toy_core(tmp_path)
    rehearse(source_of(home))
    edit(home / "KAT" / "do.txt", "STT = E0000000", "STT = F0000000")
    with pytest.raises(CoreError, match="fails message 1"):
        rehearse(source_of(home))


def test_a_netlist_comes_whole_out_of_the_cache(tmp_path):
    core = open_core(toy_core(tmp_path, reset="low"))
    design = core.sources, core.top, core.parameters
    stored, read = netlist_of(*design), read_netlist(synthesize(*design))
    assert len(read.storage.controls) and read.wires
    np.testing.assert_equal(vars(stored), vars(read))
