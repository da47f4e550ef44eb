from pathlib import Path

import numpy as np

import fobos
from tests import support
from tests.manual import given
from tests.manual.claims import assert_json_is_documented
from tests.manual.pages import PAGES

PAGE = "docs/analysis.md"


def jittery_run(_, name):
    traces = np.array([*map(np.roll, given.TRACES + given.SHAPE, given.SHIFTS)])
    support.imported(Path(), traces, given.LABELS, Path(name).stem, sample_rate=4e6, clock=1e6)


GIVEN = {"jittery.h5": jittery_run}
LEAKING = ["fobos ttest aligned.h5"]


def check_the_t_test(reader):
    [shown] = (block.text for block in PAGES[PAGE].blocks if block.language == "text")
    assert reader.printed["fobos ttest masked.h5"].startswith(shown.removesuffix("  ...\n"))
    assert [one.verdict for one in reader.results["ttest"][1].orders] == ["no-leakage", "leakage"]
    assert {path.suffix for path in Path("plots").iterdir()} == {".pdf"}


def check_preprocessing(reader):
    shifts = support.columns("aligned.h5")["shifts"]
    np.testing.assert_array_equal(shifts, given.SHIFTS - given.SHIFTS[0])
    assert reader.verdicts("ttest")[2:4] == ["leakage", "leakage"]
    assert fobos.ttest("jittery.h5").verdict == "inconclusive"


def check_the_bivariate_test(reader):
    from_command, from_python = reader.results["bivariate"]
    assert from_command.pair == from_python.pair


def check_cpa(reader):
    from_command, from_python, _ = reader.results["cpa"]
    assert from_command.outcome == from_python.outcome == "confirmed"
    assert from_command.key == support.columns("aes.h5")["inputs/key"][0].tobytes().hex()


def check_json(reader):
    for command in "ttest masked.h5", "bivariate masked.h5", "chi2 masked.h5", "snr masked.h5":
        assert_json_is_documented(reader, PAGE, f"{command} --samples :20 --no-report")
    for command in "specific aes.h5 --bit 0", "cpa aes.h5":
        assert_json_is_documented(reader, PAGE, f"{command} --byte 0 --no-report")
