import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import fobos
from fobos.store.info import RunInfo
from fobos.store.writer import creating
from tests.support import imported

TRACES = np.arange(60).reshape(10, 6)
RELEASED = Path(__file__).with_name("released")


def test_a_virtual_run_of_format_1_opens_whole():
    path = RELEASED / "virtual-1.h5"
    with fobos.open(path) as run, h5py.File(path) as plain:
        assert (len(run), run.info.campaign.core, run.info.campaign.seed) == (6, "ascon-128", 1)
        assert len(run.columns) == 6
        for name, rows in run.columns.items():
            np.testing.assert_array_equal(rows[:], plain[name])
    assert fobos.power(path).throughput_mbps == 20
    assert fobos.ttest(path).result.t.shape == (1, 745)


def test_a_lab_run_of_format_1_opens_whole():
    with fobos.open(RELEASED / "lab-1.h5") as run:
        assert (len(run), len(run.columns), len(run.control["traces"])) == (8, 9, 40)
        assert (run.info.lab.control, run.info.channel.gain) == ("idle", 25)
    assert not any("control" in reason for reason in fobos.ttest(RELEASED / "lab-1.h5").reasons)


def test_a_preprocessed_run_of_format_1_opens_whole():
    with fobos.open(RELEASED / "preprocessed-1.h5") as run:
        assert (run.traces.shape, len(run.columns), len(run.info.steps)) == ((21, 40), 5, 6)
        assert run.info.recorded_sample(1) == 24
        assert run.traces[:].sum() == pytest.approx(-8340.73)


def test_an_imported_run_of_format_1_opens_whole():
    with fobos.open(RELEASED / "imported-1.h5") as run:
        np.testing.assert_array_equal(run.traces, TRACES)
        assert run.labels.tolist() == [0, 1] * 5
        assert (run.info.channel.volts_per_code, run.info.sample_rate_hz) == (0.01, 1e9)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[:],
        np.s_[-1],
        np.s_[2:100, 1:3],
        np.s_[::-2],
        np.s_[..., 4],
        np.s_[[5, 0, 5]],
        np.s_[np.arange(7) % 2 == 0],
        np.s_[5:2],
    ],
)
def test_only_committed_rows_show_and_they_index_like_an_array(tmp_path, key):
    path = tmp_path / "run.h5"
    with creating(path, RunInfo(bench="imported"), 10, {"traces": TRACES}, {}) as writer:
        writer.commit({"traces": TRACES[:7]})
    with fobos.open(path) as run:
        np.testing.assert_array_equal(run.traces[key], TRACES[:7][key], strict=True)


def test_what_is_not_a_readable_run_is_named(cli, tmp_path):
    path = imported(tmp_path, TRACES)
    Path("cut.h5").write_bytes(path.read_bytes()[:-100])
    h5py.File("other.h5", "w").close()
    with h5py.File(shutil.copy(path, "newer.h5"), "r+") as file:
        file.attrs["format_version"] = 99
    cli("info missing.h5").refused("missing.h5 does not exist")
    cli("info run.npy").refused("run.npy", "fobos import")
    cli("info cut.h5").refused("cut.h5 is damaged")
    cli("info other.h5").refused("not a fobos run")
    cli("info newer.h5").refused("version 99", "upgrade")
