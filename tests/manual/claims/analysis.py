from pathlib import Path

import numpy as np

import fobos
from tests.manual import given
from tests.support import columns

GIVEN = {
    "hypotheses": given.cpa_arrays,
    "jittery.h5": given.jittery_run,
    "masked.h5": given.captured("ascon-128-masked", 5000),
    "aes.h5": given.captured("aes-128", 5000, recipe="cpa"),
    "run.h5": given.captured("ascon-128", 500),
}
LEAKING = [
    "fobos ttest",
    "fobos specific aes.h5 --target aes-last-round",
    "fobos bivariate",
    "fobos chi2",
]


def check_preprocessing(reader):
    np.testing.assert_array_equal(columns("aligned.h5")["shifts"], given.SHIFTS - given.SHIFTS[0])
    assert reader.verdicts("ttest") == ["leakage", "leakage"]
    assert fobos.ttest("jittery.h5").verdict == "no-leakage"


def check_statistics(reader):
    from_command, from_python = reader.results["bivariate"]
    assert from_command.pair == from_python.pair
    assert Path("masked-chi2.html").exists() and Path("aes-snr.html").exists()


def check_cpa(reader):
    from_command, from_python, _ = reader.results["cpa"]
    assert from_command.outcome == from_python.outcome == "confirmed"
    assert from_command.key == columns("aes.h5")["inputs/key"][0].tobytes().hex()
    assert reader.names["attack"].result().best[0] == given.KEY_BYTE
    assert Path("aes-cpa.html").exists()
