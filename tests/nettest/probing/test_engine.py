"""The verdicts of the probing test, mostly without proofs, so that statistics must give them."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from fobos.dut.campaign import Campaign
from fobos.dut.description import load_core
from fobos.dut.recipe import load_recipe, parse_recipe
from fobos.errors import InputError
from fobos.nettest.probing import engine, screening, statistic, tally
from fobos.nettest.probing.engine import run_probing
from fobos.nettest.probing.outcome import BY_PROOF, ProbingSettings
from fobos.nettest.probing.sets import net_of, step_of
from fobos.util.parallel import on_cluster
from tests.hw.gadgets import slices
from tests.support import ROOT, cluster


def described(folder, top, sources, ports):
    paths = [str(ROOT / source) for source in sources]
    text = f'interface = "ports"\ntop = "{top}"\nsources = {paths}\n[ports]\nclock = "clk"\n{ports}'
    (folder / "core.toml").write_text(text)
    return campaign_of(folder)


def campaign_of(core):
    return Campaign(load_core(core), load_recipe("default"), 1, masks=True)


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    shares = dict.fromkeys(["a", "unregistered", "late", "bare", "overwritten", "sound"], 2)
    ports = 'cycles = 4\nrandom = ["r"]\noutputs = { y = ["y0", "y1", "y2", "y3"] }\n'
    for name, count in (shares | {"crowded": 4}).items():
        ports += f"secrets.{name} = {slices(name, 1, count)}\n"
    source = Path(__file__).with_name("hidden.v")
    return described(tmp_path_factory.mktemp("hidden"), "hidden", [source], ports)


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    """Two shares meet in cycle 1, and the third comes in cycle 6."""
    folder = tmp_path_factory.mktemp("serial")
    (folder / "top.v").write_text(
        "module top (input clk, x0, x1, x2, output reg y0, y1, output y2);\n"
        "  always @(posedge clk) {y0, y1} <= {y0 | x0, y1 | x1};\n"
        "  (* keep *) wire sum = x0 ^ x1;\n"
        "  assign y2 = x2;\n"
        "endmodule"
    )
    ports = """secrets = { s = { bits = 1, shares = 3 } }
outputs = { y = ["y0", "y1", "y2"] }
cycles = 8
steps = [{}, { x0 = "s.0", x1 = "s.1" }, { x0 = 0, x1 = 0, for = 4 }, { x2 = "s.2" }]
"""
    return described(folder, "top", [folder / "top.v"], ports)


@pytest.fixture(scope="module")
def sbox(tmp_path_factory):
    ports = f"""cycles = 10
secrets = {{ x = {slices("byte_i", 8, 2)} }}
random = ["rnd_i"]
constants = {{ en_i = 1 }}
outputs = {{ y = {slices("byte_o", 8, 2)} }}
"""
    sources = "hw/cores/aes/*.v", "hw/gadgets/*.v"
    return described(tmp_path_factory.mktemp("sbox"), "aes_sbox", sources, ports)


def only(campaign, secret):
    """The other secrets are random in both classes."""
    keys = {"name": secret, "interface": "ports", "mode": "random"}
    keys["fields"] = {secret: {"mode": "fixed-vs-random"}}
    return Campaign(campaign.core, parse_recipe(keys, "the test"), 1, masks=True)


def probed(campaign, **settings):
    usual = {"proofs": False, "simulations": 4096, "other_fixed_value": False}
    return run_probing(campaign, ProbingSettings(**usual | settings))


def leaking_nets(outcome):
    nets = net_of(outcome.leaks.probes.members)
    wires = outcome.campaign.netlist.wires
    return {name for name, own in wires.items() if np.isin(own, nets).any()}


def facts(outcome):
    leaks = outcome.leaks
    arrays = *leaks.probes, *leaks.signals, leaks.scores, leaks.tests
    summary = outcome.verdict, outcome.peak.single_p, outcome.counts, outcome.tests
    return summary, outcome.simulations, [array.tolist() for array in arrays]


@pytest.mark.parametrize("proofs", [True, False])
@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 60), marks=pytest.mark.slow)])
def test_the_and_without_a_register_never_passes(hidden, seeds, proofs):
    campaign = only(hidden, "unregistered")
    for seed in seeds:
        found = probed(campaign.reseeded(seed), proofs=proofs, cycles=range(2))
        assert (found.verdict, leaking_nets(found)) == ("leakage", {"product"})
        assert (found.leaks.tests == BY_PROOF).all() == proofs


@pytest.mark.parametrize("proofs", [True, False])
def test_shares_that_meet_among_48_masks_are_found(hidden, proofs):
    found = probed(only(hidden, "crowded"), proofs=proofs)
    assert (found.verdict, leaking_nets(found)) == ("leakage", {"crowd"})
    assert found.leaks.signals.sizes.min() == (4 if proofs else 52)


@pytest.mark.parametrize(
    ("secret", "net", "models"),
    [
        ("unregistered", "product", "glitch"),
        ("overwritten", "either", "transition"),
        ("late", "glitching", "glitch"),
        ("bare", "unmasked", "standard transition glitch"),
        ("sound", None, None),
    ],
)
@pytest.mark.parametrize("model", ["standard", "transition", "glitch", "glitch+transition"])
def test_a_model_finds_its_own_leaks_and_those_of_weaker_ones(hidden, secret, net, models, model):
    campaign = only(hidden, secret)
    found = probed(campaign, model=model, simulations=20_000, cycles=range(3, 4))
    if net and model in f"{models} glitch+transition".split():
        assert found.verdict == "leakage" and net in leaking_nets(found)
    else:
        assert (found.verdict, found.control) == ("no-leakage", "leakage")


@pytest.mark.parametrize("proofs", [True, False])
def test_a_flaw_of_order_two_across_cycles_is_found_and_located(serial, proofs):
    assert probed(serial, proofs=proofs).verdict == "no-leakage"
    near = probed(serial, order=2, distance=2, proofs=proofs)
    assert (near.verdict, near.distance) == ("no-leakage", 2)
    found = probed(serial, order=3, proofs=proofs)
    assert (found.verdict, found.order) == ("leakage", 2)
    first = found.leaks.probes.at(0)
    assert net_of(first[0]) == serial.netlist.wires["sum"] and step_of(first).tolist() == [1, 6]


def test_a_pass_at_a_higher_order_has_a_control_of_that_order(tmp_path):
    (tmp_path / "top.v").write_text(
        "module top (input clk, input [3:0] x, output reg [3:0] y);\n"
        "  always @(posedge clk) y <= x;\nendmodule"
    )
    ports = f"cycles = 2\nsecrets.x = {slices('x', 1, 4)}\noutputs.y = {slices('y', 1, 4)}"
    campaign = described(tmp_path, "top", [tmp_path / "top.v"], ports)
    for order in 2, 3:
        found = probed(campaign, order=order)
        assert (found.verdict, found.control_order) == ("no-leakage", order)
    found = probed(campaign.with_shares(3), order=3)
    assert (found.verdict, found.order) == ("leakage", 3)


def test_a_test_that_no_secret_reaches_is_no_pass(serial):
    blind = probed(serial, cycles=range(1))
    assert (blind.verdict, blind.control) == ("inconclusive", "no-leakage")
    assert probed(serial, cycles=range(1), control=False).control is None
    # Here the shares only ever meet in one probe.
    blind = probed(serial, order=2, cycles=range(2))
    assert blind.verdict == "inconclusive" and "no leak of order 2" in blind.blockers[0]


def test_a_probe_that_no_test_has_power_for_rules_out_a_pass(tmp_path):
    (tmp_path / "top.v").write_text(
        "module top (input clk, input [1:0] x, input [499:0] r, output reg [1:0] y);\n"
        "  always @(posedge clk) y <= x ^ {2{^r}};\nendmodule"
    )
    ports = f"cycles = 2\nrandom = ['r']\nsecrets.x = {slices('x', 1, 2)}\n"
    ports += f"outputs.y = {slices('y', 1, 2)}"
    campaign = described(tmp_path, "top", [tmp_path / "top.v"], ports)
    few, more = (probed(campaign, simulations=count, model="glitch") for count in (2048, 4096))
    assert few.verdict == "inconclusive" and few.counts.untested > 0
    assert more.verdict == "no-leakage" and more.counts.untested == 0 < more.counts.partly_tested
    assert sum(few.counts) == sum(more.counts) == len(few.cones.probed) * len(few.cycles)


def test_suspects_that_chance_has_made_are_cleared(sbox, monkeypatch):
    for module in engine, tally:
        monkeypatch.setattr(module, "SUSPECT_SCORE", 0.5)
    retested, retest = [], engine._Test._retest
    monkeypatch.setattr(
        engine._Test, "_retest", lambda *given: (retested.append(given[2]), retest(*given))
    )
    assert probed(sbox).verdict == "no-leakage" and len(retested[0].probes) > 50


def test_sound_designs_do_not_leak(sbox):
    assert {probed(sbox.reseeded(seed)).verdict for seed in range(10)} == {"no-leakage"}


@pytest.mark.long
def test_none_of_200_runs_on_sound_designs_says_leakage(sbox):
    ascon, verdicts = campaign_of("ascon-128-masked"), []
    for seed in range(200):
        campaign, cycles = (sbox, None) if seed % 8 else (ascon, range(seed, seed + 20))
        settings = {"simulations": 2048 << seed % 5, "cycles": cycles, "control": False}
        found = probed(campaign.reseeded(seed), **settings)
        assert found.counts.partly_tested > 0
        verdicts.append(found.verdict)
    assert "leakage" not in verdicts and verdicts.count("no-leakage") >= 198


def test_the_default_simulations_grow_where_they_are_cheap_and_calls_share_them(sbox):
    few, more = (probed(sbox, simulations=None, calls=calls) for calls in (10**4, 30))
    assert few.tested_bits == 10 < more.tested_bits
    assert few.simulations < 40_000 < more.simulations / 2
    assert max(few.effect_size, more.effect_size) <= statistic.EFFECT_SIZE


def test_calls_share_one_rate_of_false_alarms(hidden):
    campaign = only(hidden, "late")
    one, many = (probed(campaign, simulations=12_000, calls=calls).peak for calls in (1, 50))
    assert 0 < one.p_value == pytest.approx(many.p_value / 50, abs=0)


def test_it_stops_at_the_first_plain_leak_only_if_asked(hidden, monkeypatch):
    monkeypatch.setattr(screening, "_LONGEST_WINDOW", 1)
    early, whole = (probed(hidden, stop_early=stops) for stops in (True, False))
    assert (early.verdict, early.stopped_early, whole.stopped_early) == ("leakage", True, False)
    assert set(step_of(early.leaks.probes.members)) == {0}
    assert "unmasked" in leaking_nets(whole) - leaking_nets(early)

    # Where there is no room for every leaking set, it still reaches each leaking net.
    monkeypatch.setattr(engine, "MOST_SUSPECTS", len(set(net_of(whole.leaks.probes.members))))
    thinned = probed(hidden)
    assert thinned.stopped_early and leaking_nets(thinned) == leaking_nets(whole)


@pytest.fixture
def in_groups(monkeypatch):
    """So many simulations fill three groups, and each task has one cycle."""
    monkeypatch.setattr(statistic, "LARGEST_GROUP", 2**13)
    monkeypatch.setattr(screening, "_LONGEST_WINDOW", 1)
    monkeypatch.setattr("fobos.nettest.probing.schedule._SHARED_TASK_CYCLES", 1)
    return {"simulations": 3 * 2**13}


def test_long_traces_get_room_for_one_group(hidden, monkeypatch):
    def starts(long_from):
        monkeypatch.setattr(screening, "_LONG_TRACE_CYCLES", long_from)
        with mock.patch.object(screening, "Group", wraps=screening.Group) as group:
            probed(only(hidden, "sound"), simulations=2**13, control=False)
        return {call.args[1].start for call in group.call_args_list}

    monkeypatch.setattr(screening, "_GROUP_BYTES", 1)
    assert len(starts(long_from=4096)) > 1
    assert starts(long_from=1) == {0}


@pytest.mark.slow
def test_groups_add_up_and_threads_change_nothing(hidden, serial, in_groups, monkeypatch):
    def outcomes(threads):
        monkeypatch.setenv("NUMBA_NUM_THREADS", str(threads))
        sound = only(hidden, "sound")
        return [
            probed(hidden, **in_groups),
            probed(hidden, proofs=True),
            probed(sound, **in_groups),
            probed(serial, order=2, **in_groups),
        ]

    alone = outcomes(1)
    assert list(map(facts, alone)) == list(map(facts, outcomes(3)))
    assert {"product", "crowd", "glitching", "unmasked", "either"} <= leaking_nets(alone[0])
    assert (alone[2].verdict, alone[2].simulations) == ("no-leakage", 3 * 2**13)


def test_it_goes_on_after_a_kill(hidden, in_groups, monkeypatch, tmp_path):
    monkeypatch.setattr(tally, "CHECKPOINT_INTERVAL_S", 0)
    settings, run, started = (
        in_groups | {"checkpoint": tmp_path / "work.npz"},
        screening.Screen.run,
        [],
    )

    def counted(screen, item):
        started.append(item)
        if len(started) == 8:
            raise KeyboardInterrupt
        return run(screen, item)

    unbroken = probed(hidden, **in_groups)
    monkeypatch.setattr(screening.Screen, "run", counted)
    with pytest.raises(KeyboardInterrupt):
        probed(hidden, **settings)
    assert facts(probed(hidden, **settings)) == facts(unbroken)
    assert started[8] == started[7] != started[0]

    before = len(started)
    probed(hidden.reseeded(2), **settings)
    assert started[before] == started[0]
    settings["checkpoint"].write_text("notes")
    with pytest.raises(InputError, match="damaged"):
        probed(hidden, **settings)


@pytest.mark.slow
def test_a_cluster_changes_nothing(hidden, serial, in_groups):
    def outcomes():
        return [facts(probed(hidden, **in_groups)), facts(probed(serial, order=2, proofs=True))]

    # Workers know nothing of the shorter windows, but a task of one cycle has only one.
    with cluster() as address, on_cluster(address):
        spread = outcomes()
    assert spread == outcomes()


@pytest.mark.parametrize(
    "wrong", [{"order": 4}, {"model": "timed"}, {"simulations": 0}, {"distance": -1}, {"calls": 0}]
)
def test_settings_that_make_no_test_are_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        replace(ProbingSettings(), **wrong)


@pytest.mark.long
@pytest.mark.parametrize(
    ("core", "settings"),
    [("ascon-128-masked", "simulations=10**6, cycles=range(40)"), ("ascon-128", "")],
)
def test_it_stays_under_a_gigabyte(core, settings):
    program = f"""
import resource
from tests.nettest.probing.test_engine import *
run_probing(campaign_of({core!r}), ProbingSettings({settings}))
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"""
    for _ in range(2):  # the first may compile and synthesize
        kilobytes = int(subprocess.check_output([sys.executable, "-c", program], cwd=ROOT))
    assert kilobytes < 10**6
