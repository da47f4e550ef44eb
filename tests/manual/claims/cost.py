import json
from pathlib import Path

import pytest

from tests import support
from tests.manual import given
from tests.manual.claims import assert_json_is_documented
from tests.manual.pages import PAGES


def half_a_volt(_, name):
    support.imported(Path(), 0.5 + given.TRACES / 1e4, name=Path(name).stem)


GIVEN = {"my-core": given.fixed_toy_core, "measured.h5": half_a_volt}


def check_power(reader):
    simulated, measured = reader.results["power"]
    assert simulated.estimate and not measured.estimate
    assert measured.mean_mw == pytest.approx(1e3 * 1.2 * 0.5 / 25, rel=1e-3)
    assert measured.energy_per_bit_nj == pytest.approx(measured.mean_mw / 5.87)
    assert_json_is_documented(reader, "docs/cost.md", "power power.h5")


def check_cost(reader):
    masked, _ = reader.results["core_cost"]
    assert f"| {masked.luts:,} (" in PAGES["docs/results.md"].text
    printed = json.loads(reader.printed["fobos core cost my-core --placements 0 --json"])
    assert set(printed["devices"]) == {"spartan-6", "artix-7", "ecp5"}


def check_studies(reader):
    _, again, own, _ = reader.results["run_study"]
    assert not again.measured
    assert [one.verdict for one in own.outcomes] == ["leakage", "no-leakage", "no-leakage"]
    assert {path.suffix for path in Path("results/tables").iterdir()} == {".csv", ".tex"}
    assert_json_is_documented(reader, "docs/cost.md", "study my-study.toml -o results")
