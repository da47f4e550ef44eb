"""Nothing is lost, and a trace depends on the seed and its index alone."""

import itertools
import os
from pathlib import Path

import h5py
import numpy as np
import pytest

import fobos
from fobos.capture import virtual
from tests.support import assert_same_columns, columns

CAPTURE = "capture ascon-128-masked --seed 7 --noise 3 --model settled"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "whole.h5"
    return fobos.acquire("ascon-128-masked", 12_000, path, seed=7, noise=3, model="settled").path


def test_a_finished_run_reads_with_plain_h5py(whole):
    with h5py.File(whole) as file:
        assert file["traces"].shape[0] == len(file["labels"]) == 12_000
        assert set(file["labels"]) == {0, 1}


def committed(path):
    if not Path(path).exists():
        return 0
    with fobos.open(path) as run:
        return len(run)


def test_ctrl_c_in_the_middle_of_a_commit(cli, whole, monkeypatch):
    commits = itertools.count()

    def interrupt(_):
        if next(commits) == 5:  # creating the file takes four
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", interrupt)
        stopped = cli(CAPTURE, "-n 12000 -o run.h5")
    state = cli("info run.h5 --json").json
    assert (stopped.status, state["complete"]) == (130, False)
    assert f"keeps {state['traces']:,} of 12,000" in stopped.err
    assert "unfinished" in cli("ttest run.h5 --no-report").out
    with fobos.open("run.h5") as reader:  # which neither blocks the capture nor sees it
        early = reader.columns["labels"][:]
        cli(CAPTURE, "-n 12000 -o run.h5 --resume")
        assert_same_columns("run.h5", whole)
        np.testing.assert_array_equal(reader.labels, early)


def test_a_run_grows_in_any_steps_on_any_number_of_threads(cli, whole, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    for count in 1, 513, 700, 2500:
        assert cli(CAPTURE, "-o run.h5 --resume --json -n", count).json["complete"]
    assert_same_columns("run.h5", whole, 2500)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("ascon-128 --resume --seed 2", "seed is 1"),
        ("ascon-128 --resume --model settled", "model"),
        ("ascon-128 --resume --recipe paper", "recipe"),
        ("ascon-128-masked --resume", "core"),
        ("ascon-128", "--force"),
        ("ascon-128 --force --noise -1", "noise"),
        ("ascon-128 --force -n 1e15", "the disk has"),
        ("ascon-128 --resume -n 10", None),
        ("ascon-128 --resume -n 5", None),
    ],
)
def test_an_existing_run_is_left_as_it_is(cli, arguments, cause):
    cli("capture ascon-128 -n 10 --seed 1 -o run.h5")
    before = Path("run.h5").read_bytes()
    result = cli("capture -n 20 -o run.h5", arguments)
    if cause:
        result.refused(cause)
    else:
        assert result.status == 0
    assert Path("run.h5").read_bytes() == before


def test_a_wrong_output_stops_the_capture_and_is_not_stored(cli, monkeypatch):
    measure = virtual.VirtualBench.measure

    def faulty(bench, vectors):
        measured = measure(bench, vectors)
        wrong = np.array(vectors.traces)[:, None, None] == 4000
        return measured | {"outputs/do": measured["outputs/do"] ^ wrong}

    monkeypatch.setattr(virtual.VirtualBench, "measure", faulty)
    cli("capture ascon-128 -n 5000 -o run.h5").refused("wrong in trace 4000", "do word 0")
    assert committed("run.h5") <= 4000


def test_the_seed_is_new_unless_given_and_is_stored(cli):
    first, second = (
        cli("capture ascon-128 -n 20 --json -o", name).json["info"]["campaign"]["seed"]
        for name in ("a.h5", "b.h5")
    )
    assert first != second
    cli("capture ascon-128 -n 20 -o c.h5 --seed", first)
    assert_same_columns("a.h5", "c.h5")


def test_noise_has_the_asked_deviation(cli, whole):
    cli(CAPTURE, "--noise 0 -n 1024 -o quiet.h5")
    noise = columns(whole)["traces"][:1024] - columns("quiet.h5")["traces"]
    assert noise.std() == pytest.approx(3, rel=0.01)
    assert abs(np.corrcoef(noise[:512].ravel(), noise[512:].ravel())[0, 1]) < 0.01


def test_masks_off_makes_the_fixed_class_one_trace(cli):
    fobos.acquire("ascon-128-masked", 600, "run.h5", masks="off")
    run = columns("run.h5")
    assert len(np.unique(run["traces"][run["labels"] == 0], axis=0)) == 1
