"""Scenarios, waivers and public fields in `locate` and `probe`."""

from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import TypeAdapter

import fobos
from fobos.analysis.verdict import TimingVerdict
from fobos.dut.campaign import Campaign
from fobos.dut.description import load_core
from fobos.dut.recipe import load_recipe
from fobos.errors import ScenarioError
from fobos.nettest import both, locate
from fobos.nettest.leaks import Leak
from fobos.nettest.probing import tally
from fobos.nettest.probing.findings import tracing

# Each flaw is there if its bit of FLAWS is set. A comment names its statement.
DESIGN = """
module flawed #(parameter FLAWS = 0) (
    input wire clk, rst, start, input wire [1:0] key, nonce, output wire [1:0] y0, y1);
  assign {y0, y1} = {key[0], nonce[0], key[1], nonce[1]};
  if (FLAWS & 1) begin
    (* keep *) wire bare = nonce[0] ^ nonce[1];  // nonce
  end
  if (FLAWS & 2) begin
    reg has_run, is_later, copy0, copy1;
    always @(posedge clk) {has_run, is_later} <= rst ? 0 : {has_run | start, has_run & start};
    always @(posedge clk) copy0 <= is_later & key[0];
    always @(posedge clk) copy1 <= is_later & key[1];
    (* keep *) wire bare = copy0 ^ copy1;  // later
  end
endmodule
"""
CORE = """
interface = "ports"
top = "flawed"
sources = ["flawed.v"]
parameters = {{ FLAWS = {flaws} }}
answers = [{{ key = 1, nonce = 0, y = 2 }}]
{more}
[ports]
clock = "clk"
reset = "rst"
start = "start"
cycles = 3
secrets = {{ key = ["key[0]", "key[1]"], nonce = ["nonce[0]", "nonce[1]"] }}
outputs = {{ y = ["y0", "y1"] }}
"""
NONCE, LATER = 1, 2
WAIVER = 'waivers = [{ file = "flawed.v", source = "// nonce", reason = "It is <sent> openly" }]'
TESTS = pytest.mark.parametrize("test", [fobos.locate, fobos.probe])


@pytest.fixture
def design(tmp_path):
    def make(flaws, more=""):
        (tmp_path / "flawed.v").write_text(DESIGN)
        (tmp_path / "core.toml").write_text(CORE.format(flaws=flaws, more=more))
        return tmp_path / "core.toml"

    return make


def named(leaks):
    return [(leak.source.partition("// ")[2], leak.fields) for leak in leaks]


@TESTS
def test_a_leak_that_one_recipe_misses_is_found_in_its_scenario(design, test):
    core = design(LATER)
    alone = test(core, 2000, recipe="default", seed=1)
    assert alone.verdict == "no-leakage" and "not the core's scenarios" in alone.limits[0]
    found = test(core, 2000, seed=1, vcd=core.with_name("leak.vcd"))
    assert (found.verdict, named(found.leaks)) == ("leakage", [("later", ["key"])])
    assert found.leaks[0].scenarios == ["back-to-back"] and "back-to-back" in found.reasons[0]
    verdicts = [row.verdict for row in found.scenarios]
    assert verdicts[0] == "no-leakage" and verdicts[-1] is None and not found.is_exhaustive
    assert "probed" in core.with_name("leak.vcd").read_text()


def test_going_on_names_every_scenario_and_each_statement_once(cli, design):
    result = cli("locate", design(NONCE | LATER), "-n 2000 --seed 1 --keep-going --json")
    names = [row["name"] for row in result.json["scenarios"]]
    nonce, later = result.json["leaks"]
    assert (result.status, nonce["scenarios"], nonce["fields"]) == (1, names, ["nonce"])
    assert later["scenarios"][0] == "back-to-back" and "default" not in later["scenarios"]
    assert "back-to-back" in Path("locate.html").read_text("utf-8")


def test_the_scenarios_share_one_rate_of_errors(design):
    core = design(0)
    every, alone = (fobos.locate(core, 2000, recipe=one, seed=1) for one in (None, "default"))
    assert every.verdict == alone.verdict == "no-leakage" and every.is_exhaustive
    assert every.tests >= len(every.scenarios) * alone.tests > alone.tests
    assert every.probing.probes.proved > alone.probing.probes.proved


@TESTS
def test_a_public_field_is_no_alarm_and_excuses_no_other(design, test):
    assert named(test(design(NONCE), 2000, seed=1).leaks) == [("nonce", ["nonce"])]
    public = 'public = ["nonce"]'
    assert test(design(NONCE, public), 2000, seed=1).verdict == "no-leakage"
    assert named(test(design(NONCE | LATER, public), 2000, seed=1).leaks) == [("later", ["key"])]


def test_the_per_net_test_names_the_fields_by_itself(design):
    campaign = Campaign(load_core(design(NONCE | LATER)), load_recipe("back-to-back"), 1, True)
    leaks = locate.find_leaks(campaign, 2000).leaks
    assert named(leaks) == [("nonce", ["nonce"]), ("later", ["key"])]


@TESTS
def test_a_waiver_is_shown_and_hides_no_other_leak(design, test):
    passed = test(design(NONCE, WAIVER), 2000, seed=1)
    assert (passed.verdict, passed.leaks) == ("no-leakage", [])
    assert [leak.waiver for leak in passed.waived] == ["It is <sent> openly"]
    assert "It is &lt;sent&gt; openly" in passed.page() and "<sent>" not in passed.page()
    failed = test(design(NONCE | LATER, WAIVER), 2000, seed=1)
    assert (failed.verdict, named(failed.leaks)) == ("leakage", [("later", ["key"])])
    assert any("No leak matched" in line for line in test(design(0, WAIVER), 2000, seed=1).limits)


def test_waivers_give_no_pass_while_anything_is_unexamined(design, monkeypatch):
    higher = fobos.probe(design(NONCE, WAIVER), order=2, seed=1)
    assert higher.verdict == "leakage"  # two probes see both shares of the key
    higher = fobos.probe(design(NONCE, f'{WAIVER}\npublic = ["key"]'), order=2, seed=1)
    assert higher.verdict == "inconclusive"
    monkeypatch.setattr(tracing, "_NETS", 1)
    monkeypatch.setattr(tracing, "_BATCHES_WITH_WAIVERS", 1)
    found = fobos.probe(design(NONCE, WAIVER), seed=1)
    assert (found.verdict, found.leaks) == ("inconclusive", [])
    assert "not every probe and leak was examined" in found.blockers[0]


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"verdict": "inconclusive"}, "inconclusive"),
        ({"is_exhaustive": False}, "inconclusive"),
        ({"verdict": "leakage", "timing": TimingVerdict("leakage", (3, 4))}, "leakage"),
    ],
)
def test_a_waiver_gives_no_pass_unless_its_retest_does(design, monkeypatch, change, verdict):
    probe_leaks = both.probe_leaks

    def changed_in_the_retest(campaign, *more):
        found = probe_leaks(campaign, *more)
        return replace(found, **change) if campaign.core.public else found

    monkeypatch.setattr(both, "probe_leaks", changed_in_the_retest)
    found = fobos.probe(design(NONCE, WAIVER), 2000, recipe="default", seed=1)
    assert (found.verdict, found.leaks) == (verdict, []) and found.reasons


def test_a_wrong_answer_in_one_scenario_is_no_pass(design, monkeypatch):
    check = Campaign.check

    def wrong_with_ones(self, *arguments):
        if self.recipe.name == "ones":
            raise ScenarioError("it is wrong in trace 7", "ones")
        check(self, *arguments)

    monkeypatch.setattr(Campaign, "check", wrong_with_ones)
    found = fobos.locate(design(0), 2000, seed=1)
    assert found.verdict == "inconclusive" and "wrong in trace 7" in found.reasons[0]
    assert [row.name for row in found.scenarios if row.verdict != "no-leakage"] == ["ones"]
    assert fobos.locate(design(LATER), 2000, seed=1).verdict == "leakage"
    with pytest.raises(fobos.CoreError):
        fobos.locate(design(0), 2000, recipe="ones")


@pytest.mark.parametrize(("flaws", "verdict"), [(0, "no-leakage"), (NONCE, "leakage")])
def test_more_traces_settle_an_unclear_score(design, monkeypatch, flaws, verdict):
    test = locate._test

    def unclear_at_first(campaign, traces, *more):
        found = test(campaign, traces, *more)
        return replace(found, verdict="inconclusive") if traces == 1000 else found

    monkeypatch.setattr(locate, "_test", unclear_at_first)
    found = fobos.locate(design(flaws), 1000, recipe="default", seed=1)
    assert (found.verdict, found.traces) == (verdict, 4000)
    assert any("first result was unclear" in line for line in found.limits)


def test_findings_survive_json(design):
    leaks, adapter = fobos.locate(design(NONCE), 2000, seed=1).leaks, TypeAdapter(list[Leak])
    assert leaks[0].witness.proved and adapter.validate_json(adapter.dump_json(leaks)) == leaks


def test_a_checkpoint_gives_the_seed_back_and_is_then_deleted(design, monkeypatch):
    core, seeds, probe_leaks = design(0), [], both.probe_leaks
    folder = core.with_name("work")

    def killed_in_the_second_scenario(campaign, *more):
        seeds.append(campaign.seed)
        if len(seeds) == 2:
            raise KeyboardInterrupt
        return probe_leaks(campaign, *more)

    monkeypatch.setattr(tally, "CHECKPOINT_INTERVAL_S", 0)
    monkeypatch.setattr(both, "probe_leaks", killed_in_the_second_scenario)
    with pytest.raises(KeyboardInterrupt):
        fobos.probe(core, checkpoint=folder)
    (folder / "notes.txt").write_text("mine")
    assert fobos.probe(core, checkpoint=folder).verdict == "no-leakage"
    assert len(set(seeds)) == 1 and [file.name for file in folder.iterdir()] == ["notes.txt"]
    with pytest.raises(fobos.InputError, match="is a file"):
        fobos.probe(core, checkpoint=core)
