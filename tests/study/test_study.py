import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fobos
from fobos.capture.virtual import VirtualBench
from fobos.study.charts import draw_charts
from fobos.study.plan import plan_study
from fobos.study.publishing import headline
from tests.dut.toy import edit
from tests.emulator.bench import QUICK, quick_lab
from tests.study.toys import BUG, FIX, study, toy
from tests.support import ROOT

pytestmark = pytest.mark.usefixtures("no_charts")
RUN = "study study.toml -o out --json"


def run(**options):
    return fobos.run_study("study.toml", "out", **options)


def captured(core, traces):
    fobos.acquire(core, traces, "whole.h5", seed=1, force=True)
    return fobos.ttest("whole.h5")


def assert_same(ours, theirs):
    assert (ours.verdict, ours.fixed, ours.random) == (theirs.verdict, theirs.fixed, theirs.random)
    assert [one.reason for one in ours.orders] == [one.reason for one in theirs.orders]
    np.testing.assert_allclose(ours.result.t, theirs.result.t, rtol=1e-8, atol=1e-8)


def tamper(monkeypatch, change):
    """Calls `change(vectors, columns)` on every batch of the virtual bench."""
    measure = VirtualBench.measure

    def changed(bench, vectors):
        change(vectors, columns := measure(bench, vectors))
        return columns

    monkeypatch.setattr(VirtualBench, "measure", changed)


@pytest.mark.parametrize(("fixed", "verdict"), [(True, "no-leakage"), (False, "leakage")])
def test_it_gives_what_capture_and_ttest_give_and_keeps_no_traces(fixed, verdict):
    study({"core": str(toy("toy", fixed)), "traces": 5001})
    ours, theirs = run().outcomes[0].ttest, captured("toy", 5001)
    assert ours.verdict == verdict
    assert_same(ours, theirs)
    np.testing.assert_allclose(list(ours.growth.values()), list(theirs.growth.values()))
    assert sum(path.stat().st_size for path in Path("out").rglob("*.npz")) < 200_000
    assert not list(Path("out").rglob("*.h5"))


def test_kept_traces_are_ordinary_runs():
    study({"core": str(toy("toy")), "order": 2})
    ours = run(keep_traces=True).outcomes[0].ttest
    assert_same(ours, fobos.ttest(ours.runs[0].path, order=2))
    assert_same(ours, run().outcomes[0].ttest)


@pytest.mark.parametrize("more", [1500, 3000])
def test_a_higher_count_extends_and_a_lower_one_keeps_the_longer_test(more, monkeypatch):
    study({"core": str(toy("toy"))})
    run()
    study({"core": "toy", "traces": more})
    starts = []
    tamper(monkeypatch, lambda vectors, _: starts.append(vectors.traces.start))
    extended = run().outcomes[0].ttest
    assert starts[:2] == [0, 500 if more < 2000 else 1000]  # trace 0 is repeated as a check
    assert_same(extended, captured("toy", more))
    short = run(max_traces=500)
    assert short.measured == [] and short.outcomes[0].ttest.fixed == extended.fixed


def test_a_second_try_leaves_the_first_on_record():
    study({"core": str(toy("toy"))})
    assert run(max_traces=100).outcomes[0].verdict == "inconclusive"
    assert "The first 100 of these traces gave: inconclusive." in run().outcomes[0].reasons


_KILLED = """
import os, signal, fobos
from fobos.capture.checkpoints import Checkpoint
from fobos.capture import checkpoints, virtual
virtual._MOST_BLOCKS = 1
checkpoints.CHECKPOINT_INTERVAL_S, write = 0, Checkpoint.write
def until_killed(checkpoint, folder):
    if len(checkpoint.sums) > 2048:
        os.kill(os.getpid(), signal.SIGTERM)
    write(checkpoint, folder)
Checkpoint.write = until_killed
fobos.run_study("study.toml", "out")
"""


@pytest.mark.slow
def test_a_killed_campaign_goes_on_from_its_checkpoint(capsys):
    study({"core": str(toy("toy")), "traces": 3000})
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_NUM_THREADS": "1"}
    killed = subprocess.run([sys.executable, "-c", _KILLED], env=environment, capture_output=True)
    assert abs(killed.returncode) == signal.SIGTERM, killed.stderr
    resumed = run().outcomes[0].ttest
    assert "Going on from 2,048 traces" in capsys.readouterr().err
    assert_same(resumed, captured("toy", 3000))


def test_a_checkpoint_of_another_simulation_is_not_extended(monkeypatch, capsys):
    study({"core": str(toy("toy"))})
    run(max_traces=400)
    tamper(monkeypatch, lambda _, columns: np.add(columns["traces"], 1, out=columns["traces"]))
    assert_same(run().outcomes[0].ttest, captured("toy", 1000))
    assert "Going on" not in capsys.readouterr().err


def test_only_what_changed_is_measured_again():
    first, second = {"core": str(toy("one"))}, {"core": str(toy("two", fixed=False))}
    study(first, power=True, power_traces=2)
    assert len(run().measured) == 3
    edit(Path("one/toy.v"), "// A toy", "//\n// A toy")
    study(first | {"name": "renamed"}, power=True, power_traces=2)
    assert run().measured == []
    study(first, second, traces=3000)
    assert run().measured == ["one: t-test on 3,000 traces", "two: t-test on 3,000 traces"]
    edit(Path("one/toy.v"), FIX, BUG)
    assert run().outcomes[0].verdict == "leakage"
    for change in {"seed": 2}, {"model": "settled"}, {"recipe": "paper"}, {"order": 2}:
        study(second, **change)
        assert run().measured[0] == "two: t-test on 1,000 traces"
    assert run().measured == [] and run(force=True).measured


def test_a_drawn_seed_stays_with_its_folder():
    study({"core": str(toy("toy"))}, seed=None)
    first, again = run(), run()
    assert (again.seed, again.measured) == (first.seed, [])
    assert fobos.run_study("study.toml", "other").seed != first.seed


def test_the_per_net_test_decides_where_the_sum_sees_nothing(cli):
    Path("noisy.toml").write_text("noise = 1e4")
    source = toy("toy", fixed=False) / "toy.v"
    study({"core": "toy"}, bench="noisy.toml", locate_traces=1000)
    for _ in range(2):
        result = cli(RUN)
        (core,) = result.json["cores"]
        assert core["ttest"]["verdict"] == "no-leakage"
        assert (core["verdict"], result.status) == ("leakage", 1)
        line = core["locate"]["leaks"][0]["line"]
        assert BUG in source.read_text().splitlines()[line - 1]
        assert result.json["tables"]["findings"][0]["Statement"] == f"toy.v:{line}"
        source.write_text("// The lines move, and the netlist stays.\n" + source.read_text())


@pytest.mark.slow
def test_findings_keep_their_lines():
    source = toy("toy", fixed=False) / "toy.v"
    study({"core": "toy"}, locate_traces=1000)
    leaks = run().outcomes[0].nets.leaks
    assert run().outcomes[0].nets.leaks == leaks
    kept = run()
    edit(source, BUG, FIX)
    assert kept.measured == [] and leaks[0].carrier == "settled values"
    assert "differs0 ^ differs1" in kept.page() and leaks[0].meaning in kept.page()


def test_a_stored_pass_does_not_outlive_its_known_answers():
    answers = toy("toy") / "KAT" / "do.txt"
    study({"core": "toy"})
    assert run().outcomes[0].verdict == "no-leakage"
    head, _, tail = answers.read_text().rpartition("DAT = ")
    answers.write_text(f"{head}DAT = {int(tail[0], 16) ^ 1:X}{tail[1:]}")
    (outcome,) = run().outcomes
    assert outcome.verdict == "inconclusive" and "fails message" in outcome.errors[0]


def test_the_longest_test_of_the_nets_counts():
    study({"core": str(toy("toy"))}, locate_traces=1000)
    assert run(max_traces=20).outcomes[0].nets.verdict == "inconclusive"
    assert "The first 20 of these traces gave: inconclusive." in run().outcomes[0].nets.reasons
    short = run(max_traces=20)
    assert (short.measured, short.outcomes[0].nets.traces) == ([], 1000)
    assert run(max_traces=20, force=True).outcomes[0].nets.traces == 20


@pytest.mark.slow
def test_a_leak_of_the_nets_decides_the_chart_and_the_headline():
    Path("noisy.toml").write_text("noise = 1e4")
    study({"core": str(toy("toy", fixed=False))}, bench="noisy.toml", locate_traces=1000)
    done = run()
    assert draw_charts(done)["t"].axes[0].get_title() == "toy\nleakage, 1,000 traces"
    assert "was expected. The likeliest cause" in headline(done)[1]


def test_a_weaker_pass_says_so_wherever_its_verdict_stands(cli):
    weak = {"core": str(toy("toy")), "name": "weak", "model": "settled", "recipe": "paper"}
    study(weak, {"core": "toy", "locate_traces": 1000})
    limits = ["recipe paper", "settled model", "no per-net test"]
    assert [core["limits"] for core in cli(RUN).json["cores"]] == [limits, ["no scenarios"]]
    assert ", ".join(limits) in cli("study study.toml -o out").out
    for file in "report.html", "tables/verdicts.csv", "tables/verdicts.tex":
        assert ", ".join(limits) in Path("out", file).read_text("utf-8").replace(r"\\", " ")


def test_a_pass_needs_a_control_that_leaks(cli):
    Path("noisy.toml").write_text("noise = 1e4")
    study({"core": str(toy("toy"))}, locate_traces=None)
    seeing, blind = cli(RUN, "--max-traces 1000"), cli(RUN, "--max-traces 1000 --bench noisy.toml")
    assert (seeing.status, seeing.json["cores"][0]["locate"]["verdict"]) == (0, "no-leakage")
    assert (blind.status, blind.json["cores"][0]["verdict"]) == (3, "inconclusive")
    assert "blind" in blind.json["cores"][0]["reasons"][0]


def test_a_per_net_test_that_fails_leaves_no_pass(cli, monkeypatch):
    def fail(*_):
        raise fobos.CoreError("it broke")

    monkeypatch.setattr("fobos.evaluation.store.run_net_tests", fail)
    study({"core": str(toy("toy"))}, locate_traces=1000)
    result = cli(RUN)
    assert (result.status, result.json["cores"][0]["verdict"]) == (2, "inconclusive")


@pytest.mark.parametrize(
    ("extra", "verdict", "words"),
    [(lambda labels: labels, "leakage", "timing"), (lambda _: 99, "inconclusive", "ran longer")],
)
def test_timing_counts_as_in_ttest(monkeypatch, extra, verdict, words):
    def slower(vectors, columns):
        columns["busy_cycles"] += extra(vectors.labels)

    tamper(monkeypatch, slower)
    study({"core": str(toy("toy"))})
    stored = run().outcomes[0].ttest
    assert stored.verdict == verdict and words in stored.reasons[0]
    assert stored.reasons == captured("toy", 1000).reasons


def test_a_wrong_output_fails_its_core_and_spares_the_others(cli, monkeypatch):
    def garble(vectors, columns):
        columns["outputs/do"][-1, 5, 0] ^= vectors.traces.stop == 777

    tamper(monkeypatch, garble)
    study({"core": str(toy("toy")), "name": "broken", "traces": 777}, {"core": "toy"})
    result = cli(RUN)
    broken, sound = result.json["cores"]
    assert (result.status, broken["verdict"], sound["verdict"]) == (2, "inconclusive", "no-leakage")
    assert "wrong in trace 776" in broken["errors"][0]


@pytest.mark.parametrize(
    ("fixed", "expect", "status"),
    [(True, None, 0), (False, "leakage", 0), (False, None, 1), (True, "leakage", 3)],
)
def test_the_exit_status_compares_with_what_was_expected(cli, fixed, expect, status):
    study({"core": str(toy("toy", fixed)), "expect": expect, "traces": 3000})
    result = cli("study study.toml -o out")
    assert result.status == status
    assert ("was expected" in result.out) == bool(status)


def test_a_short_form_says_so(cli):
    study({"core": str(toy("toy"))}, {"core": "not-written-yet"})
    result = cli(RUN, "--only toy --max-traces 500")
    assert len(result.json["short_form"]) == 2
    assert result.json["tables"]["verdicts"][0]["Traces"] == 500
    for file in "report.html", "tables/verdicts.tex":
        assert "short form" in Path("out", file).read_text("utf-8")
    study({"core": "toy"})
    assert cli(RUN, "--max-traces 1000").json["short_form"] == []


def test_paths_count_from_the_study_file():
    toy("project/toy")
    Path("project/own.toml").write_text(QUICK.read_text())
    file = study({"core": "toy/core.toml", "recipe": "own.toml"}, path="project/study.toml")
    (job,) = plan_study(file).jobs
    assert (job.name, job.recipe.name) == ("toy", "own")


def test_a_lab_needs_a_control_of_a_higher_order():
    entries = [{"core": "ascon-128-masked", "name": f"o{one}", "order": one} for one in (1, 2)]
    first, second = plan_study(study(*entries), bench="lab").jobs
    assert second.control_traces and not first.control_traces


@pytest.mark.parametrize(
    ("entries", "options", "words"),
    [
        ([{"core": "ascon-128", "trace": 5}], "", "unknown key"),
        ([{"core": "ascon-128"}] * 2, "", "give each a `name`"),
        ([{"core": "ascon-128"}, {"core": "missing"}], "", "missing"),
        ([{"core": "ascon-128", "recipe": "missing"}], "", "built-in recipe"),
        ([{"core": "ascon-128", "unprotected": "ascon-128"}], "", "no other core"),
        ([{"core": "ascon-128", "published.luts": 5}], "", "[published]"),
        ([{"core": "ascon-128-masked", "control_traces": 0}], "", "control_traces"),
        ([{"core": "ascon-128"}], "--only acorn", "it has ascon-128"),
        ([], "", "cores"),
    ],
)
def test_a_bad_study_is_refused_before_anything_runs(cli, entries, options, words):
    study(*entries)
    cli(RUN, options).refused(words)
    assert not Path("out").exists()


def test_somebody_elses_files_are_not_replaced(cli):
    study({"core": str(toy("toy"))})
    Path("out/tables").mkdir(parents=True)
    Path("out/tables/verdicts.csv").write_text("mine")
    cli(RUN).refused("verdicts.csv", "--force", "measures everything again")
    assert Path("out/tables/verdicts.csv").read_text() == "mine"


def test_a_damaged_checkpoint_is_named(cli):
    study({"core": str(toy("toy"))})
    path = run().outcomes[0].ttest.runs[0].path
    path.write_bytes(path.read_bytes()[:999])
    result = cli(RUN)
    assert (
        result.status == 2 and f"{path.name} is cut short" in result.json["cores"][0]["errors"][0]
    )


@pytest.mark.slow
def test_a_lab_keeps_its_runs_and_is_not_woken_for_them_again(cli, tmp_path):
    entry = {"core": "ascon-128", "recipe": str(QUICK), "traces": 60}
    study(entry, locate_traces=1000)
    with quick_lab(tmp_path):
        (outcome,) = run(bench="lab.toml").outcomes
        study(entry, path="settled.toml", model="settled")
        cli("study settled.toml -o out --bench lab.toml").refused("virtual bench")
    assert (outcome.verdict, outcome.errors, outcome.nets) == ("leakage", [], None)
    assert outcome.ttest.runs[0].info.lab
    again = run(bench="lab.toml")
    assert again.measured == [] and again.outcomes[0].as_expected
    assert "emulated" in again.report.read_text("utf-8")
