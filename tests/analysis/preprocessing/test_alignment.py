import h5py
import numpy as np
import pytest
from scipy import signal

import fobos
from tests.support import columns, imported, sample

COUNT, SAMPLES = 120, 600
TIME = np.arange(-200, SAMPLES + 200)
IRREGULAR = np.random.default_rng(1).normal(size=len(TIME))
CLOCK = 3 * np.exp(-(TIME % 10) / 2)


def jittered(shape, most, noise, memory=0.0):
    random = np.random.default_rng(most)
    late = random.integers(-most, most + 1, COUNT)
    traces = np.array([shape[200 - one :][:SAMPLES] for one in late])
    slow = signal.lfilter([(1 - memory**2) ** 0.5], [1, -memory], random.normal(size=traces.shape))
    return traces + noise * slow, late - late[0]


@pytest.mark.parametrize(
    ("shape", "most", "noise", "memory"),
    [
        pytest.param(IRREGULAR, 70, 0, 0, id="no noise"),
        pytest.param(IRREGULAR + 30_000, 70, 0.8, 0, id="noise and offset"),
        pytest.param(IRREGULAR, 70, 3, 0.99, id="wandering baseline"),
        pytest.param(IRREGULAR * (abs(TIME - 130) < 20), 40, 0.2, 0, id="one short burst"),
        pytest.param(CLOCK, 2, 0.3, 0, id="a clock alone"),
        pytest.param(CLOCK * (1 + (abs(TIME - 300) < 90)), 45, 0.3, 0, id="whole cycles"),
        pytest.param(CLOCK, 0, 0.7, 0.9, id="an aligned clock"),
        pytest.param(0 * CLOCK, 0, 1, 0, id="only noise"),
        pytest.param(0 * CLOCK, 0, 1, 0.98, id="only slow noise"),
        pytest.param(0 * CLOCK, 0, 0, 0, id="constant"),
    ],
)
def test_the_true_shifts_are_found(tmp_path, shape, most, noise, memory):
    traces, late = jittered(shape, most, noise, memory)
    with fobos.open(imported(tmp_path, traces)) as run:
        view = run.align()
        np.testing.assert_array_equal(view.columns["shifts"], late)
        assert bool(view.info.doubts) == (not shape.any())
        padded = np.pad(traces, ((0, 0), (200, 200)), constant_values=np.nan)
        moved = np.array([one[200 + by :][:SAMPLES] for one, by in zip(padded, late, strict=True)])
        whole, recorded = view.traces[:], ~np.isnan(moved)
        np.testing.assert_array_equal(whole[recorded], moved[recorded])
        assert all(
            len(set(column[gaps])) <= 1 for column, gaps in zip(whole.T, ~recorded.T, strict=True)
        )
        assert len(view.drop_outliers()) > 0.95 * COUNT
        for part in np.s_[:3], np.s_[-2:], np.s_[250:260]:
            np.testing.assert_array_equal(view.traces[:, part], whole[:, part])


def test_a_clock_that_is_not_in_step_with_the_samples_loses_no_cycle(tmp_path):
    random = np.random.default_rng(1)
    late = np.append(0, random.uniform(-2, 2, COUNT - 1))
    phase = 2 * np.pi * (np.arange(SAMPLES) - late[:, None]) / 24.5
    traces = np.exp(np.cos(phase)) + 0.005 * random.normal(size=phase.shape)
    with fobos.open(imported(tmp_path, traces)) as run:
        assert np.abs(run.align().columns["shifts"][:] - late).max() < 1


def test_alignment_is_blind_to_labels_and_to_the_order_of_reading(tmp_path):
    traces, _ = jittered(IRREGULAR, 50, 1)
    with (
        fobos.open(imported(tmp_path, traces, np.arange(COUNT) % 2, "a")) as first,
        fobos.open(imported(tmp_path, traces, np.arange(COUNT) < 9, "b")) as second,
    ):
        view = second.align()
        one_by_one = [view.traces[row] for row in reversed(range(COUNT))]
        np.testing.assert_array_equal(first.align().traces, one_by_one[::-1])


def test_the_command_takes_a_window_a_limit_and_a_reference(cli, tmp_path):
    traces, late = jittered(IRREGULAR, 20, 0.3)
    run = imported(tmp_path, (100 * traces).astype(np.int16))
    told = cli("align --window 200:300 --max-shift 45 --reference 7 -o out.h5 --json", run).json
    [step] = told["info"]["preprocessing"]["steps"]
    assert "45 samples to samples 200 to 299 of trace 7" in step["text"]
    assert (told["samples"], told["sample_type"]) == (SAMPLES, "int16")
    np.testing.assert_array_equal(columns("out.h5")["shifts"], late - late[7])
    cli("align -o out.h5", run).refused("exists")
    cli("align --force -o", run, run).refused("the run itself")
    cli("align -o new.h5 --window 5:9", run).refused("8 samples or more")
    cli("align -o new.h5 --max-shift 600", run).refused("from 1 to 599")
    cli("align -o new.h5 --reference 120", run).refused("no trace 120")


def chipwhisperer(tmp_path, name):
    [traces], [plaintext] = (
        list(sample(name).rglob(f"*{end}.npy")) for end in ("traces", "textin")
    )
    np.save(tmp_path / "plaintext.npy", np.load(plaintext)[:50])
    return imported(tmp_path, np.load(traces)[:50], plaintext=tmp_path / "plaintext.npy")


def test_real_jitter_gives_up_its_key(cli, tmp_path):
    run = chipwhisperer(tmp_path, "traces/cw-aes-jitter")
    assert cli("align -o aligned.h5", run).status == 0
    with h5py.File("aligned.h5") as plain:
        assert plain["shifts"][:6].tolist() == [0, 416, 260, 312, -260, -312]
    found = fobos.cpa("aligned.h5")
    assert found.key == "2b7e151628aed2a6abf7158809cf4f3c" != fobos.cpa(run).key
    assert (found.guesses[0].sample, round(found.guesses[0].r, 6)) == (1369, -0.911881)


def test_real_aligned_traces_stay(tmp_path):
    with fobos.open(chipwhisperer(tmp_path, "traces/cw-aes")) as run:
        assert run.align().info.notes[-1] == "Alignment moved no trace."
