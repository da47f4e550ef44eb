import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fobos
from tests.support import imported


@pytest.mark.long
def test_the_demo_ends_with_verdicts_power_and_reports(cli):
    result = cli("demo -o out")
    assert result.status == 0
    for start in "ascon-128: leakage", "ascon-128-masked: no-leakage", "masks off: leakage":
        assert start in result.out
    assert result.out.count("nJ/bit") == 2
    reports = [line.split()[1] for line in result.out.splitlines() if "report:" in line]
    assert len(reports) == 3 and all(Path(report).is_file() for report in reports)
    outcomes = fobos.demo("out")  # from the stored runs
    assert [one.assessment.verdict for one in outcomes] == ["leakage", "no-leakage", "leakage"]
    assert "<img" in outcomes[0].assessment._repr_html_() and "nJ" in repr(outcomes[0].power)


@pytest.mark.parametrize("count", ["0", "-5", "2.000", "1,5k", "many", "nan", "1e99"])
def test_a_doubtful_count_is_refused(cli, count):
    cli("capture ascon-128 -o run.h5 -n", count).refused(count)


def test_a_bench_file_needs_only_what_it_changes(cli):
    Path("slow.toml").write_text("clock_hz = 1e6")
    cli("capture ascon-128 --bench slow.toml -n 1e1 -o run.h5")
    assert cli("power run.h5 --json").json["throughput_mbps"] == 2
    Path("slow.toml").write_text("")
    cli("capture ascon-128 --bench slow.toml -n 10 -o other.h5").refused("slow.toml is empty")


def test_a_closed_pipe_is_not_mistaken_for_leakage(tmp_path):
    run = imported(tmp_path, np.random.default_rng(1).normal(size=(400, 9)), np.arange(400) % 2)
    command = [sys.executable, "-m", "fobos", "ttest", run, "--no-report"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 2


def test_a_report_is_not_a_run(cli):
    Path("run.html").touch()
    cli("ttest run.html").refused("is a report")


def test_python_arguments_of_the_wrong_type_are_named():
    with pytest.raises(fobos.InputError, match="ttest: order"):
        fobos.ttest("run.h5", order="high")


@pytest.mark.slow
def test_assess_gives_the_verdict_of_capture_and_ttest_without_traces(cli):
    cli("capture ascon-128 -n 600 --seed 1 -o run.h5")
    stored = cli("ttest run.h5 --order 2 --no-report --json").json
    cli("assess ascon-128 -n 300 --seed 1 --order 2 -o sums --no-report")
    cli("assess ascon-128 -n 600 -o sums").refused("--resume")
    result = cli("assess ascon-128 -n 600 -o sums --resume --json")
    assert result.status == 1 and result.json.keys() >= stored.keys()
    peaks = [pytest.approx(float(order["max_t"])) for order in stored["orders"]]
    assert [float(order["max_t"]) for order in result.json["orders"]] == peaks
    assert Path("sums/report.html").is_file() and not list(Path("sums").glob("*.h5"))
    assert cli("ttest sums --order 2 --no-report --json").json["orders"] == result.json["orders"]
    cli("ttest sums --samples :10").refused("sums")


@pytest.mark.parametrize(
    "command",
    [
        "assess ascon-128 -n 10 -o out",
        "capture ascon-128 -n 10 -o out.h5",
        "locate ascon-128",
        "study demo -o out",
        "ttest run.h5",
    ],
)
def test_a_cluster_without_its_extra_says_how_to_install_it(cli, monkeypatch, command):
    imported(Path(), np.arange(8.0).reshape(4, 2), np.arange(4) % 2)
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "fobos.util.cluster", raising=False)
    cli(command, "--scheduler tcp://127.0.0.1:0").refused("cluster extra", '"dask[distributed]"')


def test_a_name_cannot_drive_the_terminal_or_add_a_line(cli):
    result = cli("copy recipe paper -o", Path("\x1b[2J\nVerdict: no-leakage"))
    assert result.out.startswith("Wrote \\x1b[2J Verdict") and len(result.out.splitlines()) == 2
    cli("info", Path("\x1b\udce9.h5")).refused("\\x1b\\udce9.h5")
