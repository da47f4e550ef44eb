"""Ordinary faults of measured traces buy no pass, and raise no false alarm."""

import collections

import numpy as np
import pytest

import fobos
from fobos.analysis.runs import reading, repeats
from fobos.analysis.runs.quality import Interleaving
from fobos.analysis.runs.ttest import conclude
from fobos.analysis.verdict import decide
from fobos.store.info import Channel
from tests.analysis.streams import aes_columns, stored
from tests.analysis.test_ttest import scipy_t

NOISE = 64


class Device:
    """12-bit codes with a clock. Sample 7 leaks at that order."""

    def __init__(self, seed, leak=0.5, count=2000, samples=50, order=1):
        self.random = random = np.random.default_rng(seed)
        self.labels = random.integers(0, 2, count, np.uint8)
        self.shape = 2048 + 700 * np.sin(np.arange(samples) * 1.3)
        noise, fixed = random.normal(0, NOISE, (count, samples)), self.labels == 0
        if order == 1:
            noise[fixed, 7] += NOISE * leak
        else:
            noise[fixed, 7] *= 1 + leak
        self.traces, self.cuts = self.shape + noise, []

    def few(self):
        count = len(self.labels)
        size = self.random.integers(1, count // 22)
        if self.random.random() < 0.5:
            return self.random.choice(count, size, replace=False)
        return self.random.integers(count - size) + np.arange(size)

    def scale(self):
        return NOISE * 10 ** self.random.uniform(0.4, 2) * self.random.choice([-1, 1])

    def where(self):
        return slice(None) if self.random.random() < 0.5 else slice(6, 9)

    def blank_rows(self):
        self.traces[self.few()] = self.random.choice([0, 0, 2048, 4095])

    def missed_triggers(self):
        rows = self.few()
        self.traces[rows] = self.random.normal(2048, NOISE, self.traces[rows].shape)

    def spikes(self):
        self.traces[self.few(), self.where()] += self.scale()

    def one_spike(self):
        self.traces[self.few()[0], 7] = 30_000

    def step(self):
        self.traces[self.random.integers(len(self.labels)) :, self.where()] += self.scale()

    def drift(self):
        walk = self.random.normal(size=len(self.labels)).cumsum()
        ramp = walk if self.random.random() < 0.5 else np.arange(len(walk))
        self.traces[:, self.where()] += (self.scale() * (ramp - ramp[0]) / np.ptp(ramp))[:, None]

    def days(self):
        self.cuts = [len(self.labels) // 3, 2 * len(self.labels) // 3]
        self.traces[slice(*self.cuts)] += self.scale()

    def noisy_stretch(self):
        rows = slice(self.random.integers(len(self.labels) // 2, len(self.labels)), None)
        self.traces[rows] += self.random.normal(0, 12 * NOISE, self.traces[rows].shape)

    def spare_rows(self):
        rows = self.few()
        self.traces[rows], self.labels[rows] = 0, self.random.integers(2)

    def blocks(self):
        size = self.random.choice([20, 100, 500, len(self.labels)])
        order = np.lexsort([self.labels, np.arange(len(self.labels)) // size])
        self.traces, self.labels = self.traces[order], self.labels[order]
        self.random.choice([self.drift, self.step, self.sessions, self.slight_drift])()

    def slight_drift(self):
        ramp = np.linspace(0, NOISE * self.random.uniform(0.3, 2), len(self.labels))
        self.traces[:, self.where()] += ramp[:, None]

    def sessions(self):
        """Each block has its own offset, gain and delay."""
        block = np.append(0, np.cumsum(np.diff(self.labels) != 0))
        offset, gain, delay = self.random.normal(size=(3, block[-1] + 1))[:, block, None]
        self.traces += 30 * offset + 0.02 * gain * self.shape
        self.traces += 0.05 * delay * np.gradient(self.shape)

    def repeated(self):
        count = len(self.labels)
        again = self.random.choice(count // self.random.choice([1, 10, 400]), count)
        again = again[: self.random.integers(20, count)]
        rows = np.append(np.arange(count), np.sort(again) if self.random.random() < 0.5 else again)
        self.traces, self.labels = self.traces[rows], self.labels[rows]

    def overlap(self):
        rows = np.r_[: len(self.labels), self.random.integers(1000) : 1500]
        self.traces, self.labels = self.traces[rows], self.labels[rows]

    def runs(self, folder, **columns):
        codes = self.traces.round().clip(-32_000, 32_000).astype(np.int16)
        parts = zip(np.split(codes, self.cuts), np.split(self.labels, self.cuts), strict=True)
        channel = Channel(limits=(-32_768, 32_767))
        return [
            stored(folder / f"{day}.h5", {"traces": one, "labels": own} | columns, channel=channel)
            for day, (one, own) in enumerate(parts)
        ]


HIDING = [
    *(Device.blank_rows, Device.missed_triggers, Device.spikes, Device.one_spike),
    *(Device.step, Device.drift, Device.days, Device.noisy_stretch),
]
FEIGNING = [Device.spare_rows, Device.blocks, Device.repeated, Device.overlap]


def verdicts(folder, leak, sets, first=0, **settings):
    counts = collections.defaultdict(list)
    for seed in range(first, first + sets):
        device = Device(seed, leak, **settings)
        faults = [*device.random.choice(HIDING + FEIGNING, device.random.integers(1, 4), False)]
        in_turn = [Device.blocks, *HIDING, Device.spare_rows, Device.repeated, Device.overlap]
        for fault in sorted(faults, key=in_turn.index):
            fault(device)
        try:
            verdict = fobos.ttest(*device.runs(folder), order=settings.get("order", 1)).verdict
        except fobos.InputError as error:
            assert "repeat" in str(error)
            verdict = "refused"
        counts[verdict].append((seed, [fault.__name__ for fault in faults]))
    print({verdict: len(seeds) for verdict, seeds in counts.items()})
    return counts


@pytest.fixture(params=["small", pytest.param("screened", marks=pytest.mark.slow)])
def any_size(request, monkeypatch):
    """A large run is read again only if its first pass shows something."""
    if request.param == "screened":
        monkeypatch.setattr(reading, "_SCREENED_VALUES", 0)


many_sets = pytest.mark.parametrize("sets", [40, pytest.param(200, marks=pytest.mark.long)])


@many_sets
def test_no_spoilt_leaking_set_passes(tmp_path, any_size, sets):
    found = verdicts(tmp_path, 0.5, sets)
    assert found["no-leakage"] == [] and len(found["leakage"]) > 0.6 * sets


def test_no_spoilt_leak_of_order_2_passes(tmp_path, any_size):
    found = verdicts(tmp_path, 0.6, 50, order=2)
    assert found["no-leakage"] == [] and len(found["leakage"]) > 25


@many_sets
def test_no_spoilt_clean_set_says_leakage(tmp_path, sets):
    found = verdicts(tmp_path, 0, sets)
    assert found["leakage"] == [] and len(found["no-leakage"]) > sets / 4


@pytest.mark.long
@pytest.mark.parametrize("order", [1, 3])
def test_unspoilt_sets_keep_the_verdict_of_the_plain_test(tmp_path, order):
    seen = collections.Counter()
    for seed in range(100):
        # Leaks around the limits, where any second opinion would show.
        (path,) = Device(seed, leak=seed % 2 * 0.2).runs(tmp_path)
        with fobos.open(path) as run:
            plain = conclude(reading.read([run], order)[0], [run.summary()], None)
        test = fobos.ttest(path, order=order)
        assert (test.verdict, test.reasons) == (plain.verdict, [])
        seen[test.verdict] += 1
    assert len(seen) == 3


def test_a_large_steady_run_is_read_once(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_SCREENED_VALUES", 0)
    device = Device(1, leak=0, count=20_000)
    for spike in 0, 12 * NOISE:
        device.traces[12_345, 20] += spike
        with fobos.open(device.runs(tmp_path)[0]) as run:
            assert reading.read([run], 1)[1].is_unsteady == bool(spike)


def test_odd_traces_are_named_and_t_stays_welchs(tmp_path):
    device = Device(1)
    device.traces[1960:] = 0
    device.traces[[5, 700, 701], 7] += 100 * NOISE
    test = fobos.ttest(*device.runs(tmp_path))
    expected = scipy_t(device.traces.round(), device.labels)[:1]
    np.testing.assert_allclose(test.result.t, expected)
    assert (test.verdict, abs(expected).max() < 4.5) == ("leakage", True)
    assert "(40): 1960 to 1999." in test.reasons[0] and "(3): 5, 700 to 701." in test.reasons[1]
    assert "at sample 7;" in test.orders[0].reason


@pytest.mark.parametrize(("samples", "first"), [(10, 1940), (50, 1940), (50, 1500)])
def test_blank_rows_in_one_class_convict_no_clean_device(tmp_path, samples, first):
    for leak, verdict in (0, "inconclusive"), (0.5, "leakage"):
        device = Device(2, leak, samples=samples)
        device.traces[first:], device.labels[first:] = 0, 1
        test = fobos.ttest(*device.runs(tmp_path))
        assert test.verdict == verdict and f"{first} to 1999" in " ".join(test.reasons)


@pytest.mark.parametrize("share", [0.5, 0.2, 0.06])
@pytest.mark.parametrize("samples", [7, slice(None)])
def test_a_leak_far_above_the_noise_is_not_taken_out_as_spikes(tmp_path, share, samples):
    device = Device(3, leak=0)
    device.labels = (device.random.random(2000) > share).astype(np.uint8)
    device.traces = (device.traces - 2048) / 16
    device.traces[device.labels == 0, samples] += 12 * NOISE / 16
    device.traces[1000:] += 20_000
    assert fobos.ttest(*device.runs(tmp_path)).verdict != "no-leakage"


@pytest.mark.parametrize("every", [1, 4, 16, 24])
def test_a_level_that_steps_often_hides_nothing(tmp_path, every):
    device = Device(10)
    device.traces[np.arange(2000) // every % 2 == 1] += 50 * NOISE
    assert fobos.ttest(*device.runs(tmp_path)).verdict != "no-leakage"


@pytest.mark.parametrize("rows", [slice(300, 1300), slice(100, 1900), slice(None, None, 4)])
def test_many_missed_triggers_buy_no_pass(tmp_path, rows):
    device = Device(11, leak=0.35)
    assert fobos.ttest(*device.runs(tmp_path)).verdict == "leakage"
    device.traces[rows] = device.random.normal(2048, NOISE, device.traces[rows].shape)
    assert fobos.ttest(*device.runs(tmp_path)).verdict != "no-leakage"


def test_clean_runs_do_not_thin_out_one_that_leaks(tmp_path):
    device = Device(12, leak=0, count=10_000)
    device.traces[:800, 7] += 0.6 * NOISE * device.labels[:800]
    device.cuts = [800]
    test = fobos.ttest(*device.runs(tmp_path))
    assert abs(test.orders[0].max_t) < 4.5
    assert test.verdict == "leakage" and "0.h5 alone" in test.orders[0].reason


@pytest.mark.parametrize(("delay", "width"), [(0.3, 1.5), (3, 1.5), (12, 1.5), (0, 1.7)])
def test_a_file_for_each_class_may_differ_in_delay_or_bandwidth(tmp_path, delay, width):
    def pulses(delay=0, width=1.5):
        return sum(900 * np.exp(-(((np.arange(200) - at - delay) / width) ** 2)) for at in (40, 90))

    device = Device(13, leak=0, samples=200)
    device.labels = np.repeat(np.uint8([0, 1]), 1000)
    device.traces += np.where(device.labels[:, None], pulses(delay, width), pulses()) - device.shape
    assert fobos.ttest(*device.runs(tmp_path)).verdict == "inconclusive"


@pytest.mark.parametrize("noise", [0, 0.05, 0.5])
@pytest.mark.parametrize("bits", [1, 4, 8])
def test_masking_passes_order_1_however_little_the_noise(tmp_path, bits, noise):
    device = Device(14, count=4000, samples=20)
    masks, secrets = device.random.integers(0, 2**bits, (2, 4000, 20))
    weights = np.bitwise_count(masks) + np.bitwise_count(masks ^ secrets * device.labels[:, None])
    device.traces = 100 * device.random.normal(10 + weights, noise)
    test = fobos.ttest(*device.runs(tmp_path), order=2)
    assert [one.verdict for one in test.orders] == ["no-leakage", "leakage"]


def test_a_leak_in_rare_spikes_is_not_hidden_by_a_larger_one(tmp_path):
    device = Device(4, leak=0)
    device.traces[np.flatnonzero(device.labels == 0)[::15], 7] += 12 * NOISE
    assert fobos.ttest(*device.runs(tmp_path)).verdict == "leakage"
    device.one_spike()
    test = fobos.ttest(*device.runs(tmp_path))
    assert test.verdict == "inconclusive" and "mostly in one class" in test.reasons[0]


def test_masking_that_holds_at_order_1_passes_it_in_spite_of_drift(tmp_path):
    device = Device(5, leak=0, count=100_000, samples=16)
    masks, secrets = device.random.integers(0, 2, (2, 100_000))
    device.traces[:, 7] += 3 * NOISE * (masks + (masks ^ secrets * device.labels))
    device.traces += np.linspace(0, 20 * NOISE, 100_000)[:, None]
    test = fobos.ttest(*device.runs(tmp_path), order=2)
    assert [one.verdict for one in test.orders] == ["no-leakage", "leakage"]


def sorted_device(leak, drift=0, size=None):
    device = Device(6, leak, count=4000)
    order = np.lexsort([device.labels, np.arange(4000) // (size or 4000)])
    device.labels = device.labels[order]
    device.traces = device.traces[order] + np.linspace(0, drift * NOISE, 4000)[:, None]
    return device


@pytest.mark.parametrize(
    ("device", "verdict"),
    [
        (sorted_device(0), "no-leakage"),
        (sorted_device(0, drift=0.5), "inconclusive"),
        (sorted_device(0.5), "leakage"),
        (sorted_device(0.5, drift=3), "inconclusive"),
        (sorted_device(8, drift=0.5), "leakage"),
        (sorted_device(2, drift=3, size=40), "leakage"),
    ],
)
def test_classes_in_blocks_convict_only_beyond_drift(tmp_path, device, verdict):
    test = fobos.ttest(*device.runs(tmp_path))
    assert test.verdict == verdict and "not interleaved" in test.reasons[-1]


def test_random_and_alternating_orders_are_not_taken_for_blocks():
    def in_blocks(labels):
        order = Interleaving()
        for some in np.array_split(labels, 7):
            order.update(some)
        return order.in_blocks()

    random = np.random.default_rng(0)
    sizes = random.integers(200, 20_000, 500)
    assert sum(in_blocks(random.random(n) < random.uniform(0.02, 0.98)) for n in sizes) <= 2
    assert not in_blocks(np.arange(50_000) % 2)
    assert in_blocks(np.arange(50_000) // 5 % 2)
    assert in_blocks(np.append(random.integers(0, 2, 5000), np.ones(40, int)))
    assert in_blocks(random.random(5000) < np.repeat([0.4, 0.6], 2500))


@pytest.mark.parametrize("kept", [repeats.MOST_KEPT, 500])
def test_repeats_are_found_anywhere(tmp_path, monkeypatch, kept):
    monkeypatch.setattr(repeats, "MOST_KEPT", kept)
    device = Device(7, leak=0)
    device.traces[1500:1600] = device.traces[300:400]
    with pytest.raises(fobos.InputError, match=r"traces from trace 15\d\d on are copies"):
        fobos.ttest(*device.runs(tmp_path))
    device.traces[1500:1800] = device.traces[device.random.permutation(1000)[:300]]
    test = fobos.ttest(*device.runs(tmp_path))
    assert test.verdict == "inconclusive" and "are repeats" in test.reasons[0]


def test_a_simulation_without_noise_still_leaks(tmp_path):
    device = Device(8, leak=0)
    device.traces[device.labels == 0] = device.traces[0]
    test = fobos.ttest(*device.runs(tmp_path))
    assert (test.verdict, test.reasons) == ("leakage", [])


def test_odd_lengths_hide_no_timing_leak(tmp_path):
    device = Device(9, leak=0)
    lengths = (50 + device.labels).astype(np.uint32)
    lengths[::500] = 1500
    test = fobos.ttest(*device.runs(tmp_path, lengths=lengths))
    assert test.verdict == "leakage" and "timing depends" in test.reasons[0]


@pytest.mark.parametrize("fault", HIDING[:6], ids=lambda fault: fault.__name__)
@pytest.mark.parametrize("test", [fobos.bivariate, fobos.chi2])
def test_no_other_test_passes_a_spoilt_leak(tmp_path, test, fault):
    for seed in range(3):
        device = Device(seed, leak=0.8, samples=16, order=2)
        fault(device)
        assert test(*device.runs(tmp_path)).verdict != "no-leakage"


@pytest.mark.parametrize("fault", FEIGNING[:3], ids=lambda fault: fault.__name__)
@pytest.mark.parametrize("test", [fobos.bivariate, fobos.chi2])
def test_no_other_test_convicts_a_clean_device(tmp_path, test, fault):
    for seed in range(6):
        device = Device(seed, leak=0, samples=16)
        fault(device)
        assert test(*device.runs(tmp_path)).verdict != "leakage"


def test_the_specific_test_sees_through_blank_rows(tmp_path):
    columns = aes_columns(2000, noise=2)
    columns["traces"] += 20_000
    columns["traces"][::50] = 0
    test = fobos.specific_ttest(stored(tmp_path / "a.h5", columns), "aes-sbox", byte=0, bit=0)
    assert (test.verdict, abs(test.orders[0].max_t) < 4.5) == ("leakage", True)


def test_cpa_names_the_trace_with_another_key(tmp_path):
    columns = aes_columns(500)
    columns["inputs/key"][[0, 499]] = 0
    with pytest.raises(fobos.InputError, match=r"498 of the 500 traces.*but not 0, 499; leave"):
        fobos.cpa(stored(tmp_path / "a.h5", columns))


def test_few_long_traces_of_flat_noise_have_no_faults(tmp_path):
    """Their median trace is noise too, and must not pass for a shape that most of them lack."""
    traces = np.random.default_rng(1).normal(0, NOISE, (200, 8000)).astype(np.int16)
    columns = {"traces": traces, "labels": np.arange(200, dtype=np.uint8) % 2}
    test = fobos.ttest(stored(tmp_path / "run.h5", columns))
    assert (test.verdict, test.remarks) == ("no-leakage", [])
    # The control: a real shape, which one trace misses.
    traces[1:] += (2 * NOISE * np.sin(np.arange(8000))).astype(np.int16)
    (remark,) = fobos.ttest(stored(tmp_path / "missed.h5", columns)).remarks
    assert remark == "Odd traces, far from the usual one (1): 0."


def test_jitter_is_named_in_place_of_a_list_of_odd_traces(tmp_path):
    random, pulses = np.random.default_rng(1), np.zeros(200)
    pulses[20:180:20] = random.uniform(500, 1500, 8)
    traces = np.array([np.roll(pulses, late) for late in random.integers(-6, 7, 1000)])
    traces += random.normal(0, NOISE / 4, traces.shape)
    columns = {"traces": traces, "labels": random.integers(0, 2, 1000, np.uint8)}
    (remark,) = fobos.ttest(stored(tmp_path / "run.h5", columns)).remarks
    assert "of 1,000 traces are far" in remark and remark.endswith("try run.align().")


def jittery(tmp_path, most_late, leak, seed=1):
    """A pulse in each of 60 cycles, of which one may leak."""
    random = np.random.default_rng(seed)
    labels = random.integers(0, 2, 2000, np.uint8)
    heights = random.uniform(20, 90, 60) + random.normal(0, 2, (2000, 60))
    heights[:, 30] += leak * labels
    traces = np.kron(heights, np.exp(-np.arange(10) / 3))
    traces = np.array([*map(np.roll, traces, random.integers(0, most_late + 1, 2000))])
    traces += random.normal(0, 3, traces.shape)
    return stored(tmp_path / "run.h5", {"traces": traces, "labels": labels})


@pytest.mark.parametrize(("leak", "aligned"), [(1.5, "leakage"), (0, "no-leakage")])
def test_jitter_rules_out_a_pass_until_the_traces_are_aligned(tmp_path, leak, aligned):
    with fobos.open(jittery(tmp_path, 60, leak)) as run:
        for test in fobos.ttest(run), fobos.chi2(run):
            assert test.verdict == "inconclusive" and "not aligned" in " ".join(test.blockers)
        assert fobos.ttest(run.align()).verdict == aligned


@pytest.mark.parametrize("most_late", [0, 1])
def test_jitter_that_keeps_most_of_the_signal_is_not_named(tmp_path, most_late):
    assert "not aligned" not in " ".join(fobos.ttest(jittery(tmp_path, most_late, 0)).blockers)


def test_a_leak_that_only_the_residuals_confirm_asks_for_no_more_traces(tmp_path):
    device = Device(1)
    device.traces[:, 7] += np.arange(2000) // 500 % 2 * 3.6 * NOISE
    columns = {"traces": device.traces, "labels": device.labels}
    test = fobos.ttest(stored(tmp_path / "run.h5", columns))
    (order,) = test.orders
    assert decide(order.peak, None) == "inconclusive" and test.verdict == "leakage"
    assert "That is leakage." in str(test) and "Double" not in str(test)
    fobos.write_report(test, tmp_path / "run.html")
    assert "also rest on a second look" in (tmp_path / "run.html").read_text()
