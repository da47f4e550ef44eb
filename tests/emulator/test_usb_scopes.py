"""Whole captures through the makers' libraries."""

import pytest

import fobos
from fobos.capture.lab import rig
from tests.emulator.bench import (
    QUICK,
    add,
    assert_each_trace_is_its_own,
    change,
    quick_lab,
    strike_at,
)

CAPTURE = "capture ascon-128 --bench lab.toml --seed 3 -o run.h5 --force --recipe", QUICK
SHARED = "stale-trace", "extra-trigger", "lost-trigger", "short-block", "drop-connection"
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(rig, "_PAUSE_S", 0.001)


@pytest.mark.parametrize("scope", ["picoscope", "husky", "cwlite"])
def test_ascon_leaks_and_without_a_probe_nothing_passes(cli, tmp_path, monkeypatch, scope):
    with quick_lab(tmp_path, scope=scope) as lab:
        add(tmp_path / "lab.toml", "control", trigger="pulse", trigger_delay_cycles=3)
        change(tmp_path / "lab.toml", control_traces=40)
        assert cli(*CAPTURE, "-n 80").status == 0
        assert cli("ttest run.h5 --no-report --json").json["verdict"] == "leakage"
        assert_each_trace_is_its_own("run.h5")
        with fobos.open("run.h5") as run:
            assert run.info.is_emulated
            assert scope == "picoscope" or run.info.samples_per_cycle == 4

        strike_at(monkeypatch, lab, "no-probe", 8)
        cli(*CAPTURE, "-n 16").refused("no longer show the operation")
        cli(*CAPTURE, "-n 16").refused("check the probe")


@pytest.mark.parametrize(
    ("scope", "faults"),
    [
        ("picoscope", (*SHARED, "slow-arm", "never-ready", "swallowed-status")),
        ("husky", (*SHARED, "forced-trigger", "slipped-segments", "lost-clock")),
        ("cwlite", (*SHARED, "forced-trigger", "lost-clock")),
    ],
)
def test_the_capture_recovers_from_each_fault_in_turn(cli, tmp_path, monkeypatch, scope, faults):
    record, waiting = rig.Rig.record, list(faults)

    def with_next_fault(own, batch, detector=None, *upcoming):
        if detector and waiting and not own.had_fault and not lab.faults and is_sound:
            lab.faults.add(waiting.pop(0))
        is_sound.clear()
        try:
            recorded = record(own, batch, detector, *upcoming)
        finally:
            lab.faults.clear()
        is_sound.append(True)
        return recorded

    is_sound = []
    monkeypatch.setattr(rig.Rig, "record", with_next_fault)
    with quick_lab(tmp_path, scope=scope, segments=6) as lab:
        result = cli(*CAPTURE, "-n", str(12 if scope == "cwlite" else 40))
    assert result.status == 0, result.err
    assert set(+lab.struck) == set(faults)
    # A lost trigger may be placed, and on a busy computer a slow scope is ready in time.
    assert result.err.count("Trying again") >= len(set(faults) - {"lost-trigger", "slow-arm"})
    assert_each_trace_is_its_own("run.h5")


@pytest.mark.parametrize(
    ("scope", "fault", "check", "cause"),
    [
        ("picoscope", "self-trigger", "no self-trigger", "triggers by itself"),
        ("picoscope", "no-trigger", "trigger", "trigger cable"),
        ("husky", "no-trigger", "trigger", "pin IO4"),
        ("husky", "no-clock", "scope", "pin HS1"),
        ("husky", "clipping", "clipping", "gain_db ="),
    ],
)
def test_the_doctor_names_it(cli, tmp_path, monkeypatch, scope, fault, check, cause):
    monkeypatch.setattr(rig, "_ATTEMPTS", 2)
    with quick_lab(tmp_path, scope=scope) as lab:
        lab.faults.add(fault)
        last = cli("doctor --bench lab.toml --json --recipe", QUICK).json["checks"][-1]
    assert (last["name"], last["ok"]) == (check, False) and cause in last["text"]


@pytest.mark.slow
def test_a_large_core_fits_a_husky_and_a_larger_signal_needs_an_attenuator(cli, tmp_path):
    with quick_lab(tmp_path, "aes-128", scope="husky") as lab:
        assert cli("doctor --bench lab.toml").status == 0
        lab.faults.add("clipping")
        last = cli("doctor --bench lab.toml --json").json["checks"][-1]
    assert last["text"].endswith("or attenuate it before the scope")


def test_a_fault_of_another_scope_is_refused(cli):
    command = "emulate ascon-128 --bench-out lab.toml --scope husky --fault knob-turned"
    cli(command).refused("cannot strike a husky", "slipped-segments")


def test_a_cw305_is_programmed_and_is_a_whole_bench_with_a_husky(cli, tmp_path, monkeypatch):
    header = bytes(102) + b"\xff" * 48
    (tmp_path / "dut.bit").write_bytes(header + bytes.fromhex("aa995566"))
    (tmp_path / "other.bit").write_bytes(header)
    with quick_lab(tmp_path, scope="husky", target="cw305", segments=100) as lab:
        add(tmp_path / "lab.toml", "control", core_volts=0.95, timeout_cycles=5000)
        lab.cw305.is_programmed = False
        cli(*CAPTURE, "-n 8").refused("holds no design", "--bitstream")
        cli(*CAPTURE, "-n 8 --bitstream other.bit").refused("not a .bit file")
        with monkeypatch.context() as broken:
            broken.setattr(lab.cw305, "take_bulk", lambda _: None)
            cli(*CAPTURE, "-n 8 --bitstream dut.bit").refused("did not take", "mode switches")
        strike_at(monkeypatch, lab, "damaged-byte", 0)
        result = cli(*CAPTURE, "-n 120 --bitstream dut.bit")
    assert result.status == 0, result.err
    assert lab.struck["damaged-byte"] and lab.cw305.core_millivolts == 950
    assert cli("ttest run.h5 --no-report --json").json["verdict"] == "leakage"
    assert_each_trace_is_its_own("run.h5")
