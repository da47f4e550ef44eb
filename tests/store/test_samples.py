"""Real files, against the values that numpy and scipy alone gave for them."""

import numpy as np
import pytest
import scipy.io

from tests.support import columns, sample

AES_KEY = "2b7e151628aed2a6abf7158809cf4f3c"
SIMULATED = "trs-not-measured/aes128_sb_ciph_0fec9ca47fb2f2fd4df14dcb93aa4967.trs"


def imported(cli, name, *options):
    result = cli("import -o run.h5 --json", sample(f"traces/{name}"), *options)
    assert result.status == 0, result.err
    return columns("run.h5"), result.json["info"]


def peaks(cli, order):
    result = cli(f"ttest run.h5 --order {order} --json --no-report").json
    found = [(round(order["max_t"], 6), order["sample"]) for order in result["orders"]]
    return result["fixed"], result["random"], found


@pytest.mark.parametrize(
    "name", ["cw-aes", "cw-aes/Tutorial_B5.cwp", "cw-aes-jitter", "cw-aes-zip/lab_4_3.zip"]
)
def test_chipwhisperer_projects(cli, name):
    stored, info = imported(cli, name)
    assert (stored["traces"].shape, stored["traces"].dtype) == ((50, 5000), np.float64)
    assert stored["traces"].any(axis=1).all()
    assert {row.tobytes().hex() for row in stored["inputs/key"]} == {AES_KEY}
    assert stored["inputs/plaintext"].shape == stored["outputs/ciphertext"].shape == (50, 16)
    assert info["channel"]["volts_per_code"] is None
    np.testing.assert_allclose(info["channel"]["limits"], (-0.5, 0.5), atol=0.001)


@pytest.mark.parametrize("rule", ["key", "key=811e3731b0120a7842781e22b25cddf9"])
def test_opentitan_has_no_project_file_and_a_fixed_key(cli, rule):
    stored, _ = imported(cli, "opentitan-kmac-fvr", "--fixed", rule)
    assert (stored["traces"].dtype, stored["outputs/ciphertext"].shape) == (np.uint16, (50, 32))
    assert peaks(cli, 3) == (36, 14, [(-2.787598, 556), (2.835338, 1518), (-1.580177, 1536)])


def test_classes_from_a_plaintext_byte(cli):
    imported(cli, "cw-two-class", "--fixed plaintext[0]=00")
    assert peaks(cli, 2) == (55, 45, [(-53.856839, 1017), (-4.033743, 1245)])


def test_ets(cli):
    np.save("even.npy", np.arange(20_000) % 2)
    stored, _ = imported(cli, "dpa-v2-fpga-aes/dpa_v2_sub.ets", "--labels even.npy")
    assert stored["traces"].dtype == np.int16
    assert stored["inputs/key"][-1].tobytes().hex() == "0000000000000003243f6a8885a308d3"
    assert peaks(cli, 1) == (10_000, 10_000, [(3.045786, 8)])


def test_matlab_traces_with_plaintexts_from_another_file(cli):
    inputs = sample("traces/mat-fpga-aes/Inputs.mat")
    stored, _ = imported(cli, "mat-fpga-aes/traces1000x512.mat", "--plaintext", inputs)
    traces = scipy.io.loadmat(inputs.with_name("traces1000x512.mat"))["traces"]
    np.testing.assert_array_equal(stored["traces"], traces, strict=True)
    np.testing.assert_array_equal(stored["inputs/plaintext"], scipy.io.loadmat(inputs)["Inputs1"].T)


def test_trs(cli):
    stored, _ = imported(cli, "trs-not-measured/90x500xfloat.trs")
    assert (stored["traces"].shape, stored["traces"].dtype) == ((90, 500), np.float32)
    np.testing.assert_allclose(stored["traces"][0, :3], [64.36563, 246.33212, 97.83284])
    assert stored["inputs/plaintext"][0].tobytes().hex() == "43b94e34d3a221b27640c5ad87fbe5df"


@pytest.mark.parametrize(("option", "kind"), [("", np.int8), ("--unsigned", np.uint8)])
def test_trs_signed_or_not(cli, option, kind):
    stored, _ = imported(cli, SIMULATED, option)
    assert (stored["traces"].shape, stored["traces"].dtype) == ((500, 1920), kind)
    assert stored["traces"][0, :3].tolist() == [111, 111, 0]
    assert stored["inputs/plaintext"].shape == stored["outputs/ciphertext"].shape == (500, 16)
