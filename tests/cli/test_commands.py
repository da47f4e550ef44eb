import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fobos
from tests.support import imported


def test_the_demo_ends_with_verdicts_power_and_reports(cli):
    result = cli("demo -o out")
    assert result.status == 0
    for start in "ascon-128: leakage", "ascon-128-masked: no-leakage", "masks off: leakage":
        assert start in result.out
    assert result.out.count("nJ/bit") == 2
    reports = [line.split()[1] for line in result.out.splitlines() if "report:" in line]
    assert len(reports) == 3 and all(Path(report).is_file() for report in reports)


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


def test_python_arguments_of_the_wrong_type_are_named():
    with pytest.raises(fobos.InputError, match="ttest: order"):
        fobos.ttest("run.h5", order="high")
