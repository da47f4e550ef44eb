import subprocess
import sys
from pathlib import Path

import pytest


def test_the_demo_ends_with_verdicts_power_and_reports(cli):
    result = cli("demo -o out")
    assert result.status == 0
    for start in "ascon-128: leakage", "ascon-128-masked: no-leakage", "masks off: leakage":
        assert start in result.out
    assert result.out.count("nJ/bit") == 2
    reports = [line.split()[1] for line in result.out.splitlines() if "report:" in line]
    assert len(reports) == 3 and all(Path(report).is_file() for report in reports)


@pytest.mark.parametrize("count", ["0", "-5", "2.000", "2,000", "many", "nan", "1e99"])
def test_a_doubtful_count_is_refused(cli, count):
    cli("capture ascon-128 -o run.h5 -n", count).refused(count)


def test_a_bench_file_needs_only_what_it_changes(cli):
    Path("slow.toml").write_text("clock_hz = 1e6")
    cli("capture ascon-128 --bench slow.toml -n 1e1 -o run.h5")
    assert cli("power run.h5 --json").json["throughput_mbps"] == 2


def test_help_loads_no_heavy_library():
    code = "import sys, fobos.cli; print({'numpy', 'h5py', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
