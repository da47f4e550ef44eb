from pathlib import Path

import numpy as np

import fobos
from tests.manual import given
from tests.manual.claims import assert_json_is_documented
from tests.manual.pages import PAGES

GIVEN = {
    "tcp://127.0.0.1:8786": given.cluster,
    "my-core": given.toy_core,
}


def check_capture(_):
    assert fobos.ttest("masked.h5").verdict == "no-leakage"
    assert fobos.ttest("control.h5").verdict == "leakage"


def check_locate(reader):
    [(verdict, file, line)] = reader.shown
    assert verdict == "leakage"
    assert "differs0 ^ differs1" in Path(file).read_text().splitlines()[line - 1]
    assert_json_is_documented(reader, "docs/simulation.md", "locate my-core -n 1000 --no-report")
    assert set(vars(reader.results["locate"][0].leaks[0])) <= set(PAGES["docs/simulation.md"].spans)


def check_probing(reader):
    passed, failed, _ = reader.results["probe"]
    assert passed.probes.proved == sum(passed.probes) > 0
    assert failed.leaks[0].order == 2 and "probed" in Path("leak.vcd").read_text()
    assert reader.shown[0][0] == "leakage" and reader.shown[0][2]
    assert_json_is_documented(reader, "docs/simulation.md", "probe gadget --no-report")
    assert set(vars(failed.leaks[0].witness)) <= set(PAGES["docs/simulation.md"].spans)


def check_cluster(reader):
    local, _, spread = reader.results["assess"][:3]
    np.testing.assert_allclose(spread.result.t, local.result.t)
    assert local.verdict == spread.verdict == "leakage"
