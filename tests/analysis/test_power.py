import numpy as np
import pytest

import fobos
from tests.support import imported

SHUNT = "--shunt 1 --gain 25 --supply 1.2"
VOLTS = 10.3e-3 * 25 / 1.2 * np.tile([0.5, 1.5], (10, 50))  # 10.3 mW on average


def test_the_papers_energy_per_bit(cli, tmp_path):
    """AES-GCM in Diehl et al., Cryptography 2(3), 2018."""
    result = cli("power --json", imported(tmp_path, VOLTS), SHUNT, "--throughput", 128 / 218 * 10)
    assert result.json["mean_mw"] == pytest.approx(10.3)
    assert result.json["peak_mw"] == pytest.approx(15.45)
    assert round(result.json["energy_per_bit_nj"], 3) == 1.754
    assert not result.json["estimate"]


def test_a_constant_half_volt_is_24_milliwatts(cli, tmp_path):
    run = imported(tmp_path, np.full((5, 100), 0.5))
    assert cli("power --json", run, SHUNT).json["mean_mw"] == pytest.approx(24)


def test_codes_are_scaled_and_only_the_random_class_counts(cli, tmp_path):
    codes, labels = np.array([[90, 90], [10, 30]] * 5, np.int8), np.arange(10) % 2
    known = {"volts_per_code": 0.01, "offset_volts": 0.3, "shunt": 2, "gain": 50, "supply": 1}
    result = cli("power --json", imported(tmp_path, codes, labels, **known)).json
    assert (result["mean_mw"], result["peak_mw"]) == pytest.approx((5, 6))
    assert result["energy_per_bit_nj"] is None
    assert "random class" in " ".join(result["notes"])


@pytest.mark.parametrize(
    ("traces", "known", "options", "cause"),
    [
        (VOLTS, {"coupling": "ac"}, SHUNT, "AC-coupled"),
        (VOLTS - 0.99 * VOLTS.mean(), {}, SHUNT, "AC-coupled"),
        (VOLTS, {}, "--gain 25", "give --shunt, --supply"),
        (VOLTS, {}, "--shunt 0", "--shunt must be a positive"),
        (VOLTS, {}, "--gain nan", "--gain must be a positive"),
        (np.full((4, 4), 255, np.uint8), {"volts_per_code": 0.001}, SHUNT, "clipped"),
        (np.ones((4, 4), np.int16), {}, SHUNT, "--volts-per-code"),
    ],
)
def test_what_cannot_give_a_power_is_refused(cli, tmp_path, traces, known, options, cause):
    cli("power", imported(tmp_path, traces, **known), options).refused(cause)


def test_the_virtual_estimate_covers_the_busy_cycles(cli):
    cli("capture ascon-128 --recipe power -n 20 -o run.h5")
    with fobos.open("run.h5") as run:
        toggles = run.traces[:, : run.busy_cycles[0]]
        flip_flops = run.info.simulation.flip_flops
    result = cli("power run.h5 --json --toggle-energy 2 --flip-flop-energy 3").json
    milliwatts = (2e-12 * toggles + 3e-12 * flip_flops) * 10e6 * 1e3
    assert result["mean_mw"] == pytest.approx(milliwatts.mean())
    assert result["peak_mw"] == pytest.approx(milliwatts.max())
    assert result["energy_per_bit_nj"] == pytest.approx(milliwatts.mean() / (64 / 32 * 10))
    said = cli("power run.h5").out
    assert "estimate" in said and "random class" not in said


def test_a_short_recipe_says_that_it_is_not_for_quoting(cli):
    cli("capture ascon-128 -n 50 -o run.h5")
    assert "--recipe power" in cli("power run.h5").out
