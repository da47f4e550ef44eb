"""What one operation leaves behind is tested, and no advice hides logic from the tests."""

import numpy as np
import pytest

import fobos
from fobos.dut.campaign import Campaign
from fobos.dut.description import load_core
from fobos.dut.recipe import Obstacle, parse_recipe
from fobos.dut.scenarios import scenarios
from fobos.nettest.locate import find_leaks
from tests.dut.ports.designs import write_core

# The reset does not clear `held`, which the next operation copies. DONE says how it ends.
KEEPER = """
module keeper(input clk, rst, rst_n, start, input [1:0] a, output [1:0] y, output ready, done);
  reg [2:0] step; reg [1:0] held, copy; reg is_first;
  wire resets = RESETS;
  always @(posedge clk) step <= resets ? 0 : {DONE, step[0], start & ready};
  always @(posedge clk) is_first <= resets | is_first & !step[1];
  always @(posedge clk) if (step[1]) held <= a;
  always @(posedge clk) if (step[0] & is_first) copy <= held;
  (* keep *) wire bare = BARE;  // stale
  assign {y, done, ready} = {held, step[2], step == 0};
endmodule
"""
PORTS = {
    "clock": "clk",
    "reset": ["rst", "~rst_n"],
    "start": "start",
    "done": "done",
    "secrets": {"a": ["a[0]", "a[1]"]},
    "outputs": {"y": ["y[0]", "y[1]"]},
}
STICKY, PULSE = "step[2] | step[1]", "step[1]"
HANDSHAKE = {"start": None, "streams": [{"valid": "start", "ready": "ready", "from_cycle": 6}]}

LATE = """
module late(input clk, rst, input [1:0] a, output reg [1:0] y, output reg over);
  always @(posedge clk) over <= 1;
  reg [7:0] count; (* keep *) reg copy;
  always @(posedge clk) {y, count, copy} <= {a, rst ? 8'd0 : count + 8'd1, a[0] & count[5]};
endmodule
"""


def keeper(folder, done, ports=None, bare="copy[0] ^ copy[1]", resets="rst | !rst_n"):
    text = KEEPER.replace("DONE", done).replace("BARE", bare).replace("RESETS", resets)
    (folder / "keeper.v").write_text(text)
    return write_core(folder, "keeper", ["keeper.v"], PORTS | (ports or {}))


@pytest.mark.parametrize(
    ("done", "ports"),
    [(STICKY, {}), (STICKY, {"reset": ["~rst_n", "rst"]} | HANDSHAKE), (PULSE, {})],
)
def test_a_secret_that_outlasts_the_reset_is_found(tmp_path, done, ports):
    usable = scenarios(load_core(keeper(tmp_path, done, ports)), 1).usable
    found = find_leaks(next(one.campaign for one in usable if one.name == "after-reset"), 1000)
    assert found.verdict == "leakage" and found.leaks[0].source.endswith("// stale")


def test_a_sound_design_that_needs_its_reset_passes(tmp_path):
    found = fobos.locate(keeper(tmp_path, STICKY, bare="copy[0]"), 2000, seed=1)
    assert found.verdict == "no-leakage" and "back-to-back" in found.skipped
    assert "an operation after a second reset" not in found.campaign.untested


def test_a_design_that_runs_only_once_cannot_pass(tmp_path):
    ports = {"reset": None, "constants": {"rst": 0, "rst_n": 1}}
    found = fobos.locate(keeper(tmp_path, STICKY, ports), 2000, seed=1)
    assert found.verdict == "inconclusive" and "name its reset under `reset`" in found.blockers[0]
    assert "name its reset under" in " ".join(found.reasons)


def test_a_reset_that_does_not_restore_the_design_rules_out_a_pass(tmp_path):
    core = load_core(keeper(tmp_path, STICKY, resets="(rst | !rst_n) & !step[2]"))
    assert isinstance(scenarios(core, 1).skipped["after-reset"], Obstacle)


def test_a_handshake_waits_for_the_held_secrets(tmp_path):
    usable = scenarios(load_core(keeper(tmp_path, PULSE, HANDSHAKE)), 1).usable
    campaign = next(one.campaign for one in usable if one.name == "back-to-back")
    moves = campaign.trial.response.moved_at["start"]
    assert np.array_equal(moves, 6 + campaign.recipe.interval * np.arange(6))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"interval": 5}, "a reset take 8 cycles"), ({"stalls": True}, "cannot wait")],
)
def test_a_reset_that_would_cut_an_operation_short_is_refused(tmp_path, keys, cause):
    keys = keys | {"name": "own", "interface": "ports", "operations": 2, "restart": "reset"}
    with pytest.raises(fobos.InputError, match=cause):
        Campaign(load_core(keeper(tmp_path, STICKY)), parse_recipe(keys, "own"), 1, True)


@pytest.mark.parametrize(
    ("end", "advice"),
    [({"cycles": 2}, "; try cycles = 33. If"), ({"done": "over"}, "only in cycle 32. If")],
)
def test_no_advice_holds_late_logic_in_reset(tmp_path, end, advice):
    (tmp_path / "late.v").write_text(LATE)
    ports = {key: PORTS[key] for key in ("clock", "secrets", "outputs")} | {"reset": "rst"}
    ports |= end | ({"steps": [{"for": 2}]} if "done" in end else {})
    with pytest.raises(fobos.CoreError, match=advice):
        scenarios(load_core(write_core(tmp_path, "late", ["late.v"], ports)), 1)


PIPELINE = """
module pipe(input clk, rst, in_valid, input a0, a1, output reg y0, y1, output out_valid);
  reg [1:0] valid; reg b0, b1;
  always @(posedge clk) valid <= rst ? 0 : {valid[0], in_valid};
  always @(posedge clk) {b0, b1, y0, y1} <= {a0, a1, b0, b1};
  assign out_valid = valid[1];
endmodule
"""


def test_a_pipeline_with_a_valid_flag_is_tested_while_it_is_full(tmp_path):
    (tmp_path / "pipe.v").write_text(PIPELINE)
    ports = fobos.init_core(tmp_path).settings["ports"]
    assert ports["cycles"] == 3 and "done" not in ports
    assert "pipelined" in [one.name for one in scenarios(load_core(tmp_path), 1).usable]

    core = tmp_path / "core.toml"
    core.write_text(core.read_text().replace("cycles = 3", 'done = "out_valid"'))
    why = scenarios(load_core(core), 1).skipped["pipelined"]
    assert isinstance(why, Obstacle) and "replace `done` by `cycles = 3`" in why


@pytest.mark.parametrize("done", [STICKY, PULSE])
def test_a_design_that_is_no_pipeline_may_end_with_done(tmp_path, done):
    why = scenarios(load_core(keeper(tmp_path, done)), 1).skipped["pipelined"]
    assert not isinstance(why, Obstacle)
