"""Kernels are cached between runs, and right on processors other than this one."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT

_KERNEL = """
from fobos.jit import kernel

@kernel
def twice(number):
    return 2 * number

print(twice(21), sum(twice.stats.cache_hits.values()))
"""


def test_a_kernel_is_compiled_once_and_again_if_its_cache_is_damaged(tmp_path):
    (tmp_path / "twice.py").write_text(_KERNEL)

    def result_and_hits():
        environment = os.environ | {"PYTHONPATH": str(ROOT), "FOBOS_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, tmp_path / "twice.py"]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert [result_and_hits(), result_and_hits()] == [["42", "0"], ["42", "1"]]
    for file in tmp_path.rglob("*.nbi"):
        file.write_bytes(file.read_bytes()[:-20])
    assert [result_and_hits(), result_and_hits()] == [["42", "0"], ["42", "1"]]


KERNEL_TESTS = [
    "tests/analysis/test_ttest.py",
    "tests/analysis/test_cpa.py",
    "tests/analysis/test_statistics.py",
    "tests/sim/test_circuit.py",
    "tests/sim/test_simulator.py",
]
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
TARGETS = [
    pytest.param({"NUMBA_CPU_NAME": "generic"}, id="generic", marks=pytest.mark.slow),
    pytest.param(AVX2, id="avx2", marks=pytest.mark.long),
]


@pytest.mark.parametrize("target", TARGETS)
def test_the_kernels_tests_pass_for_another_processor(target):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *KERNEL_TESTS]
    subprocess.run(command, cwd=ROOT, env=os.environ | target, check=True)
