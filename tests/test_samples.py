"""Real traces through import and analysis, against what numpy and scipy alone gave for them."""

import numpy as np
import pytest

import fobos
from tests.support import sample

AES_KEY = "2b7e151628aed2a6abf7158809cf4f3c"
FPGA = "dpa-v2-fpga-aes/dpa_v2_sub.ets"


@pytest.fixture
def load(cli):
    """Imports a set as run.h5. Options that name a file of the samples start with @."""

    def run(name, options=""):
        words = [sample(f"traces/{w[1:]}") if w[0] == "@" else w for w in options.split()]
        result = cli("import -o run.h5", sample(f"traces/{name}"), *words)
        assert result.status == 0, result.err

    return run


def first_byte(found):
    return found["bytes"][0]["sample"], round(found["bytes"][0]["r"], 6)


def peaks(test):
    """The counts; each order's t, its sample and the samples beyond 4.5."""
    beyond = (np.abs(test.result.t) > 4.5).sum(axis=1)
    orders = [(round(one.max_t, 6), one.sample, beyond[one.order - 1]) for one in test.orders]
    return test.fixed, test.random, orders


def in_both_halves(path, test):
    with fobos.open(path) as run:
        middle = len(run) // 2
        t = np.array([test(half).result.t[0] for half in (run[:middle], run[middle:])])
    return ((t > 4.5).all(axis=0) | (t < -4.5).all(axis=0)).sum()


@pytest.mark.parametrize(
    ("name", "peak"), [("cw-aes", (1021, -0.898883)), ("cw-aes-zip/lab_4_3.zip", (1949, -0.855050))]
)
def test_software_aes(cli, load, name, peak):
    load(name)
    found = cli("cpa run.h5 --target aes-sbox --no-report --json").json
    assert (found["key"], found["verified"], first_byte(found)) == (AES_KEY, True, peak)


def test_jitter_hides_the_key_until_the_traces_are_aligned(cli, load):
    load("cw-aes-jitter")
    found = cli("cpa run.h5 --no-report --json").json
    assert found["outcome"] == "not-significant"
    assert sum(one["guess"] == one["right"] for one in found["bytes"]) == 0
    assert cli("align run.h5 -o aligned.h5").status == 0
    found = cli("cpa aligned.h5 --no-report --json").json
    assert (found["key"], found["verified"]) == (AES_KEY, True)
    assert first_byte(found) == (1369, -0.911881)


def test_plaintexts_of_letters_only(cli, load):
    load("npy-aes-ascii/traces.npy", "--plaintext @npy-aes-ascii/textins.npy")
    found = cli("cpa run.h5 --no-report --json").json
    assert bytes.fromhex(found["key"]) == b"H4ck3rm4n-l33t42"
    assert first_byte(found) == (1317, -0.904553)


def test_hardware_aes_by_its_last_round(cli, load):
    load(FPGA)
    found = cli("cpa run.h5 --target aes-last-round --no-report --json").json
    assert (found["key"], found["verified"]) == ("0000000000000003243f6a8885a308d3", True)
    assert bytes(one["guess"] for one in found["bytes"]).hex() == "539fb188407e2b3f2d5a245f50febee1"
    assert first_byte(found) == (33, 0.061871)
    right = {point["traces"]: point["ranks"].count(1) for point in found["ranks"]}
    assert (right[5000], right[10_000], right[20_000]) == (10, 15, 16)


def test_one_weak_byte_is_found_but_not_trusted(cli, load):
    load("mat-fpga-aes/traces1000x512.mat", "--plaintext @mat-fpga-aes/Inputs.mat")
    found = cli("cpa run.h5 --no-report --json").json
    assert (found["key"], first_byte(found)) == ("2b", (99, 0.149022))
    assert round(found["bytes"][0]["runner_up"], 4) == 0.1334
    assert found["outcome"] == "not-significant"


def test_simulated_trs(cli, load):
    key = "0fec9ca47fb2f2fd4df14dcb93aa4967"
    load(f"trs-not-measured/aes128_sb_ciph_{key}.trs", "--unsigned")
    found = cli("cpa run.h5 --no-report --json").json
    assert (found["key"], found["verified"]) == (key, True)


def test_fixed_against_random_key(load):
    load("opentitan-kmac-fvr", "--fixed key=811e3731b0120a7842781e22b25cddf9")
    expected = [(-2.787598, 556, 0), (2.835338, 1518, 0), (-1.580177, 1536, 0)]
    assert peaks(fobos.ttest("run.h5", order=3)) == (36, 14, expected)


def test_two_values_of_a_plaintext_byte(load):
    load("cw-two-class", "--fixed plaintext[0]=00")
    expected = [(-53.856839, 1017, 66), (-4.033743, 1245, 0)]
    assert peaks(fobos.ttest("run.h5", order=2)) == (55, 45, expected)
    assert in_both_halves("run.h5", fobos.ttest) == 42
    assert fobos.chi2("run.h5").own_verdict == "leakage"


@pytest.mark.parametrize(
    ("name", "half", "peak"),
    [("cw-two-class", 50, (3.722491, 3433, 0)), (FPGA, 10_000, (3.045786, 8, 0))],
)
def test_even_against_odd_rows(load, name, half, peak):
    np.save("even.npy", np.arange(2 * half) % 2)
    load(name, "--labels even.npy")
    assert peaks(fobos.ttest("run.h5")) == (half, half, [peak])
    assert fobos.chi2("run.h5").own_verdict == "no-leakage"


def test_specific_on_an_sbox_output(load):
    load("cw-aes")
    test = fobos.specific_ttest("run.h5", "aes-sbox", byte=0, above=4)
    assert peaks(test) == (18, 32, [(-8.716446, 1018, 9)])


def test_specific_on_the_last_round(load):
    def test(run):
        return fobos.specific_ttest(run, "aes-last-round", above=64, order=3)

    load(FPGA)
    expected = [(22.294541, 43, 40), (-3.730659, 44, 0), (1.518329, 0, 0)]
    assert peaks(test("run.h5")) == (9081, 10_919, expected)
    assert in_both_halves("run.h5", test) == 39
