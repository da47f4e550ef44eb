from pathlib import Path

import numpy as np

import fobos
from tests import support
from tests.manual.claims import assert_json_is_documented
from tests.manual.pages import PAGES

PAGE = PAGES["docs/simulation.md"]


def cluster(reader, example):
    reader.stand_ins[example] = address = reader.enter_context(support.cluster())
    reader.fence.admit(address)


GIVEN = {"tcp://127.0.0.1:8786": cluster}


def check_capturing(reader):
    assert reader.verdicts("ttest")[0] == "no-leakage"
    assert fobos.ttest("control.h5").verdict == "leakage"


def check_locating(reader):
    leak = reader.results["locate"][0].leaks[0]
    assert "differs0 ^ differs1" in Path(leak.file).read_text().splitlines()[leak.line - 1]
    [shown] = [block.text for block in PAGE.blocks if block.language == "text"]
    assert all(part in shown for part in (leak.place, leak.source, leak.carrier))
    assert_json_is_documented(reader, PAGE.name, "locate toy -n 1000 --no-report")
    assert set(vars(leak)) <= set(PAGE.spans)


def check_probing(reader):
    passed, failed, _ = reader.results["probe"]
    assert passed.probes.proved == sum(passed.probes) > 0
    assert failed.leaks[0].order == 2 and "probed" in Path("leak.vcd").read_text()
    [(verdict, _, unmasked)] = reader.shown
    assert verdict == "leakage" and unmasked
    assert_json_is_documented(reader, PAGE.name, "probe gadget --no-report")
    assert set(vars(failed.leaks[0].witness)) <= set(PAGE.spans)


def check_the_cluster(reader):
    local, _, spread = reader.results["assess"]
    np.testing.assert_allclose(spread.result.t, local.result.t)
    assert local.verdict == spread.verdict == "leakage"
