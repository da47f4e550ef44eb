"""Preprocessing can hide a leak. It must then refuse the pass, or say what the pass covers."""

from pathlib import Path

import numpy as np
import pytest

import fobos
from fobos.report.figures import draw_figures
from tests.analysis.streams import stored
from tests.support import ROOT, imported

COUNT, SAMPLES = 600, 200
LABELS = np.random.default_rng(1).integers(0, 2, COUNT)
SHAPE = np.random.default_rng(2).normal(0, 3, SAMPLES + 40)


def noise():
    return np.random.default_rng(3).normal(size=(COUNT, SAMPLES))


def delayed(late):
    return np.array([SHAPE[20 - one :][:SAMPLES] for one in late])


def judged(cli, *arguments):
    values = cli("ttest --json --no-report", *arguments).json
    return values["verdict"], " ".join(values["reasons"] + values["scope"])


def test_a_pass_beside_the_leak_says_what_it_covers(cli, tmp_path):
    traces = noise()
    traces[:, 150] += LABELS
    run = imported(tmp_path, traces, LABELS)
    assert judged(cli, run, "--samples 100:")[0] == "leakage"
    assert cli("ttest --samples 20:100 --traces :500", run).status == 0
    page = Path("run.html").read_text(encoding="utf-8")
    for words in "holds only for", "samples 20 to 99 of the 200", "100 of 600 are left out":
        assert words in page


def test_alignment_uncovers_a_leak_and_lets_clean_traces_pass(cli, tmp_path):
    late = np.random.default_rng(4).integers(-20, 21, COUNT)
    traces = delayed(late) + noise()
    assert judged(cli, imported(tmp_path, traces, LABELS, "clean"), "--align")[0] == "no-leakage"
    traces[np.arange(COUNT), 100 + late] += LABELS
    run = imported(tmp_path, traces, LABELS)
    assert (judged(cli, run, "")[0], judged(cli, run, "--align")[0]) == ("inconclusive", "leakage")


@pytest.mark.parametrize("late", [LABELS * 3, LABELS * np.resize([-4, 4], COUNT)])
def test_a_timing_leak_is_not_aligned_away(cli, tmp_path, late):
    run = imported(tmp_path, delayed(late) + noise(), LABELS)
    cli("align -o aligned.h5", run)
    for source in [run, "--align"], ["aligned.h5"]:
        verdict, words = judged(cli, *source, "--samples 20:180")
        assert verdict == "inconclusive" and "treated the classes differently" in words


def test_nor_is_it_for_classes_that_are_made_later(cli, tmp_path):
    np.save("labels.npy", LABELS)
    np.save("texts.npy", np.column_stack([LABELS, np.arange(COUNT) % 2]))
    run = imported(tmp_path, delayed(LABELS * 3) + noise(), plaintext="texts.npy")
    with fobos.open(run) as source:
        aligned = source.align()[:, 20:180]
        late, fair = (
            fobos.specific_ttest(aligned, lambda data: data["plaintext"], byte=byte, bit=0)
            for byte in (0, 1)
        )
        fobos.export(aligned, "out.npy")
    assert (late.verdict, fair.verdict) == ("inconclusive", "no-leakage")
    cli("import out.npy --labels labels.npy -o back.h5")
    verdict, words = judged(cli, "back.h5")
    assert verdict == "inconclusive" and "came before these labels" in words


@pytest.mark.parametrize(
    ("rows", "verdict", "words"),
    [
        (np.arange(0, COUNT, 50), "no-leakage", "12 of 600 traces are left out"),
        (np.flatnonzero(LABELS)[:12], "inconclusive", "mostly in one class"),
        (np.arange(0, COUNT, 12), "inconclusive", "too many to be outliers"),
    ],
)
def test_outliers_are_counted_and_must_be_few_and_of_both_classes(
    cli, tmp_path, rows, verdict, words
):
    traces = noise()
    traces[rows[::2], 77] += 40
    traces[rows[1::2]] *= 2
    run = imported(tmp_path, traces, LABELS)
    with fobos.open(run) as opened:
        assert set(range(COUNT)) - set(opened.drop_outliers().row_numbers[:]) == set(rows)
    found = judged(cli, run, "--drop-outliers")
    assert found[0] == verdict and words in found[1]


@pytest.mark.parametrize("fixed_class", [False, True])
def test_outliers_must_also_be_of_both_classes_of_a_specific_test(tmp_path, fixed_class):
    texts = np.column_stack([np.arange(COUNT) % 25, np.arange(COUNT) // 25]).astype(np.uint8)
    texts[LABELS == 0] *= not fixed_class
    traces = noise()
    traces[::25, 77] += 40  # of both labels, but only where byte 0 is even

    def tested(run, byte):
        test = fobos.specific_ttest(run, lambda data: data["plaintext"], byte=byte, bit=0)
        return test.verdict, " ".join(test.reasons)

    columns = {"traces": traces, "labels": LABELS.astype(np.uint8), "inputs/plaintext": texts}
    with fobos.open(stored(tmp_path / "run.h5", columns, fixed_input="a" * fixed_class)) as run:
        view = run.drop_outliers()[:, 50:]
        assert fobos.ttest(view).verdict == tested(view, 1)[0] == "no-leakage"
        verdict, words = tested(view, 0)
        assert verdict == "inconclusive" and "mostly in one class" in words
        verdict, words = tested(view.save(tmp_path / "saved.h5").path, 1)
        assert verdict == "inconclusive" and "saved without its outliers" in words


def test_a_class_without_noise_makes_no_outliers_of_the_other(tmp_path):
    with fobos.open(imported(tmp_path, noise().round() * (LABELS == 0)[:, None], LABELS)) as run:
        assert len(run.drop_outliers()) == COUNT


@pytest.mark.parametrize("step", ["--low-pass 0.1", "--cycle-samples 4"])
def test_clipping_still_shows_once_it_is_smoothed_over(cli, tmp_path, step):
    traces = (20 * noise()).astype(np.int8)
    assert judged(cli, imported(tmp_path, traces, LABELS, "fine"), step)[0] == "no-leakage"
    traces[:, 50] = 127
    verdict, words = judged(cli, imported(tmp_path, traces, LABELS), step)
    assert verdict == "inconclusive" and "clipped: sample 50" in words


def test_clipping_is_judged_on_the_traces_that_are_used_and_is_saved(tmp_path):
    traces = (20 * noise()).astype(np.int8)
    traces[:25, 50] = 127
    with fobos.open(imported(tmp_path, traces, LABELS)) as run:
        smooth = run.filter(low_pass=0.1)
        assert fobos.ttest(smooth).verdict == "no-leakage"
        assert fobos.ttest(smooth[:300].save(tmp_path / "few.h5").path).verdict == "inconclusive"


def test_traces_picked_by_hand_cannot_pass(tmp_path):
    with fobos.open(imported(tmp_path, noise(), LABELS)) as run:
        assert fobos.ttest(run[1:]).verdict == "no-leakage"
        assert fobos.ttest(run[np.arange(COUNT) > 0]).verdict == "inconclusive"


def test_the_lab_control_goes_through_the_same_steps():
    with fobos.open(ROOT / "tests/store/released/lab-1.h5") as run:
        view = run[:, 10:300].per_cycle()
        np.testing.assert_allclose(
            view.control["traces"][:, 0], run.control["traces"][:, 10:13].mean(axis=1), rtol=1e-6
        )
        assert not any("control" in reason for reason in fobos.ttest(view).reasons)
        idle = fobos.ttest(run[:, :8])  # the core has not started, so the control shows nothing
        assert any("control" in reason for reason in idle.reasons)


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    return fobos.acquire("ascon-128", 300, tmp_path_factory.mktemp("a") / "run.h5", seed=1).path


def test_a_window_keeps_its_cycles_and_phases(cli, captured):
    whole = fobos.ttest(captured)
    peak = whole.orders[0].sample
    with fobos.open(captured) as run:
        test = fobos.ttest(run[:, peak - 5 : peak + 5])
    place = judged(cli, captured)[1].split("is in cycle")[1].split(".")[0]
    assert f"It is in cycle{place}" in repr(test) and test.orders[0].sample == 5
    [top] = draw_figures(test)["t-order-1"].axes[0].child_axes
    top.figure.draw_without_rendering()
    assert top.get_xlim() == pytest.approx((peak - 5.5, peak + 4.5))


def test_a_window_of_a_capture_can_pass_and_its_control_leaks(cli):
    for masks, verdict in ("on", "no-leakage"), ("off", "leakage"):
        cli(f"capture ascon-128-masked -n 400 --seed 1 --masks {masks} -o {masks}.h5")
        assert judged(cli, f"{masks}.h5 --samples :100")[0] == verdict


def test_a_derived_run_is_not_resumed(cli, captured):
    with fobos.open(captured) as run:
        run[:100].save("part.h5")
    cli("capture ascon-128 -n 200 --resume -o part.h5").refused("cannot resume", "preprocessing")


def test_power_is_right_or_refused(tmp_path, captured):
    with fobos.open(captured) as run:
        short = fobos.acquire("ascon-128", 100, tmp_path / "short.h5", seed=1).path
        assert fobos.power(run[:100]).mean_mw == fobos.power(short).mean_mw
        for view in run[:, 9:], run.filter(low_pass=0.1), run.per_cycle("max"), run.drop_outliers():
            with pytest.raises(fobos.InputError, match="as it was recorded"):
                fobos.power(view)
    volts = 5 + noise() / 10 + (np.arange(SAMPLES) >= 100)
    with fobos.open(imported(tmp_path, volts, shunt=1, gain=1, supply=1)) as run:
        assert fobos.power(run[:, 100:]).mean_mw == pytest.approx(1000 * volts[:, 100:].mean())


def test_runs_are_joined_only_if_prepared_alike_and_disjoint(cli, tmp_path, captured):
    traces = delayed(np.random.default_rng(4).integers(-9, 10, COUNT)) + noise()
    first = imported(tmp_path, traces[:300], LABELS[:300], "first")
    second = imported(tmp_path, traces[300:], LABELS[300:], "second")
    assert judged(cli, first, second, "--align --low-pass 0.2")[0] == "no-leakage"
    with fobos.open(first) as a, fobos.open(second) as b, fobos.open(captured) as c:
        assert fobos.ttest(c[:100], c[100:]).fixed == fobos.ttest(c).fixed
        for pair, cause in [
            ((a[:, :50], b[:, 50:100]), "preprocessing"),
            ((a.filter(low_pass=0.1), b), "preprocessing"),
            ((a.align(), b.align()), "preprocessing"),
            ((a[::2], a[::3]), "repeat"),
            ((c[:101], c[100:]), "repeat"),
        ]:
            with pytest.raises(fobos.InputError, match=cause):
                fobos.ttest(*pair)
