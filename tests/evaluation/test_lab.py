"""`fobos assess --bench`, from its plan to the emulated lab."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fobos
from fobos.dut.campaign import Campaign
from fobos.dut.description import load_core
from fobos.dut.recipe import load_recipe, parse_recipe
from fobos.evaluation.lab.plan import _scenarios, plan_sets
from fobos.evaluation.lab.result import among
from fobos.lab.settings import DutSettings
from tests.emulator.bench import change, quick_lab
from tests.evaluation.gadget import gadget
from tests.support import imported

ASSESS = "assess --bench lab.toml --seed 1"
REFRESH = """module refresh (input clk, input [15:0] x0, x1, r, mode, output reg [15:0] y0, y1);
  always @(posedge clk) {y0, y1} <= {x0 ^ r ^ mode, x1 ^ r};
%sendmodule
"""
CORE = """interface = "ports"
top = "refresh"
sources = ["refresh.v"]
[ports]
clock = "clk"
cycles = 2
secrets = { x = ["x0", "x1"] }
public = { mode = "mode" }
random = ["r"]
outputs = { y = ["y0", "y1"] }
"""
ONLY_FOR_ONES = """  (* keep *) reg [15:0] seen;
  always @(posedge clk) seen <= x0 & {16{&mode}} ^ x1;
"""


def refresh(flaw=""):
    Path("refresh.v").write_text(REFRESH % flaw)
    Path("refresh.toml").write_text('name = "refresh"\n' + CORE)
    return "refresh.toml"


def only(monkeypatch, *names):
    """Each scenario costs a capture with all its checks."""

    def some(first):
        return [(name, recipe) for name, recipe in _scenarios(first) if name in names]

    monkeypatch.setattr("fobos.evaluation.lab.plan._scenarios", some)


def planned(core, recipe=None, order=1, traces=200_000):
    first = Campaign(load_core(core), recipe or load_recipe("default"), 5, True)
    return plan_sets(first, DutSettings(), order, traces)


def test_a_plan_has_two_fixed_inputs_and_names_what_the_wrapper_cannot_run():
    plan = planned("aes-128")
    names = [one.name for one in plan.sets]
    assert names == ["First set", "Second set", "zeros", "ones", "long", "keys"]
    assert [one.traces for one in plan.sets] == [200_000] * 2 + [40_000] * 4
    assert len({one.campaign.seed for one in plan.sets}) == len(names)
    first, second = (one.campaign for one in plan.sets[:2])
    fixed = [one.batch(range(1), np.zeros(1, np.uint8)).pdi for one in (first, second)]
    assert (fixed[0] != fixed[1]).mean() > 0.8 and first.recipe.kinds == second.recipe.kinds
    assert [*plan.left_out] == ["input-stalls", "output-stalls", "long-stalls", "held-words"]
    assert set(plan.left_out.values()) == {
        "the recipe has stalls, but a lab's wrapper never stalls"
    }
    assert not plan.blockers


@pytest.mark.usefixtures("cli")
def test_a_recipe_with_no_other_fixed_input_cannot_pass_and_order_2_gets_a_control():
    fields = {name: {"value": "01"} for name in "ab"}
    recipe = parse_recipe({"name": "own", "interface": "ports", "fields": fields}, "own")
    plan = planned(gadget(), recipe, order=2)
    assert "no second set" in plan.blockers[0] and plan.sets[1].name == "default"
    assert plan.sets[-1].is_control and plan.sets[-1].campaign.recipe.live_shares == 2


def test_sets_share_the_chance_of_no_pass_but_no_leak_and_no_blocker_is_excused(tmp_path):
    def tested(t, hidden_t=0, traces=2000):
        labels = np.arange(traces) % 2
        values = np.random.default_rng(1).normal(size=(traces, 2000)).astype(np.float32)
        for column, wanted in (values[:, 7], t), (values[:, 9], hidden_t):
            column -= np.array([column[labels == one].mean() for one in (0, 1)])[labels]
            column += labels * wanted * 2 * column.std() / np.sqrt(traces)
        values[1024:, 9] += 20 * bool(hidden_t)  # a step in level
        return fobos.ttest(imported(tmp_path, values, labels, f"t{t}-{hidden_t}"))

    unclear, strong = tested(4.75), tested(5.4)
    assert [unclear.verdict, among(unclear, 1).verdict] == ["inconclusive"] * 2
    assert among(unclear, 9).verdict == "no-leakage"
    assert among(unclear, 9).smallest_effect > unclear.smallest_effect
    assert among(replace(unclear, blockers=["clipped"]), 9).verdict == "inconclusive"
    assert among(strong, 9).verdict == "inconclusive"
    assert among(tested(4.75, hidden_t=5.5), 9).verdict == "inconclusive"
    assert among(tested(6.2), 1000).verdict == "leakage"


def test_options_of_the_other_kind_of_bench_are_refused_at_once(cli):
    cli("copy bench lab -o lab.toml")
    change(Path("lab.toml"), port='"absent"')
    for option in "--junit x.xml", "--noise 1", "--baseline old":
        cli(ASSESS, "aes-128", option).refused(option.split()[0], "virtual bench")
    cli("assess aes-128 --bitstream lab.toml").refused("needs a lab's --bench")
    cli(ASSESS, "aes-128 --recipe input-stalls").refused("never stalls")


@pytest.mark.slow
def test_a_pass_says_what_it_lacks_and_goes_on_after_a_fault(cli, tmp_path, monkeypatch):
    only(monkeypatch)
    core = refresh()
    with quick_lab(tmp_path, core, segments=42, sample_rate_hz=50e6) as lab:
        short = cli(ASSESS, core, "-n 80 --no-report")
        assert short.status == 3, short.err
        lab.faults.add("no-probe")
        cli(ASSESS, core).refused("--resume", "--force")
        cli(ASSESS, core, "--force").refused("check the probe")
        assert fobos.info("refresh-lab/set-1.h5").traces == 80
        lab.faults.clear()
        Path("refresh-lab/set-2.h5").rename("aside.h5")
        change(tmp_path / "lab.toml", clock_hz=5e6)
        cli(ASSESS, core, "--resume").refused("its first set", "clock_hz")
        change(tmp_path / "lab.toml", clock_hz=10e6)
        Path("aside.h5").rename("refresh-lab/set-2.h5")
        only(monkeypatch, "drawn-2", "back-to-back")  # the first has no control that leaks
        result = cli(ASSESS, core, "-n 280 --resume --json")
    found = result.json
    assert (result.status, found["leaks"]) == (0, []), result.err
    assert [one["name"] for one in found["scenarios"]] == ["First set", "Second set"]
    assert {(one["verdict"], one["traces"]) for one in found["scenarios"]} == {("no-leakage", 280)}
    assert [one["scenario"] for one in found["uncovered"]] == ["back-to-back", "drawn-2"]
    for words in "could not run back-to-back", "first 80 of these traces gave: inconclusive":
        assert words in " ".join(found["reasons"])
    assert "No net was tested" in " ".join(found["scope"])
    page = Path("assess.html").read_text(encoding="utf-8")
    assert "Second set" in page and "emulated" in page and "--seed 1" in page

    # With the lab gone, the folder still answers, but only for this design and these traces.
    change(tmp_path / "lab.toml", port='"absent"')
    only(monkeypatch)
    assert cli(ASSESS, core, "--resume --no-report").status == 0
    cli(ASSESS, core, "--resume --masks off").refused("recipe, seed and masks")
    for option in "--resume", "--force":
        cli("assess -o refresh-lab", option, core).refused("its lab's --bench")
    cli(ASSESS, refresh(ONLY_FOR_ONES), "--resume").refused("another core")


@pytest.mark.slow
def test_a_leak_in_a_later_set_decides_and_ends_it(cli, tmp_path, monkeypatch):
    only(monkeypatch, "ones", "drawn-1")
    core = refresh(ONLY_FOR_ONES)
    with quick_lab(tmp_path, core, segments=42, sample_rate_hz=50e6):
        result = cli(ASSESS, core, "-n 640 -o runs --json")
    found = {one["name"]: one["verdict"] for one in result.json["scenarios"]}
    assert (result.status, [*found.values()]) == (1, ["no-leakage"] * 2 + ["leakage", None])
    assert result.json["reasons"][0].startswith("ones: ") and Path("runs/report.html").exists()


def test_ttest_of_a_labs_folder_names_a_run_to_give(cli):
    Path("core-lab").mkdir()
    Path("core-lab/set-1.h5").touch()
    cli("ttest core-lab").refused("a lab's runs", "set-1.h5")
