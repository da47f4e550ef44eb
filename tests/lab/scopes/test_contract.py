"""What every driver promises, against every emulated model."""

from dataclasses import replace

import numpy as np
import pytest

from fobos.emulator.scopes import FAMILIES, USB_MODELS
from fobos.errors import InputError, LabError, TransientError
from fobos.lab.scopes import open_scope
from fobos.lab.target import TooLongError
from tests.lab.scopes.rig import (
    CENTRE,
    EVERY_MODEL,
    EVERY_USB_MODEL,
    LENGTH,
    RANGE,
    RATE,
    START,
    is_faithful,
    rigged,
    settings_for,
    times,
    volts,
    wave,
)

UNSEGMENTED = {"DSO-X 2022A", "MDO3024", "DPO3034", "MSO24", "DPO7254C", "MSO5074"}
TWELVE_BITS = {"MSO64", "MSO58", "DHO924S", "HDO6104A"}
every_model = pytest.mark.parametrize(("family", "model"), EVERY_MODEL)
every_family = pytest.mark.parametrize("family", FAMILIES)
every_family_in_volts = pytest.mark.parametrize("family", [*FAMILIES, "picoscope"])
every_segmented_instrument = pytest.mark.parametrize("family", [*FAMILIES, "picoscope", "husky"])
every_instrument = pytest.mark.parametrize("family", [*FAMILIES, *USB_MODELS])


@every_model
@pytest.mark.parametrize("segments", [1, 7])
@pytest.mark.parametrize("start_s", [START, -START])
def test_volts_and_times_are_those_of_the_signal(family, model, segments, start_s):
    with rigged(family, model) as rig:
        setup = rig.configure(segments, start_s)
        assert f",{model},EMULATED," in rig.scope.identity
        assert setup.segments == (1 if model in UNSEGMENTED else segments)
        assert setup.readback["range_volts"] == pytest.approx(RANGE)
        assert setup.readback["centre_volts"] == pytest.approx(CENTRE)
        assert setup.readback["coupling"] == "dc"
        for _ in range(3):
            capture, indices = rig.batch()
            assert is_faithful(capture, indices)
            assert not is_faithful(capture, [index + 1 for index in indices])
        assert capture.codes.dtype.isnative
        assert capture.codes.dtype.itemsize == (2 if model in TWELVE_BITS else 1)
        assert capture.interval_s <= 1 / RATE
        assert times(capture)[:, 0].max() <= start_s
        assert times(capture)[:, -1].min() >= start_s + LENGTH
        if family == "rigol":
            assert capture.trigger_s is None
        else:
            assert capture.trigger_s == pytest.approx(np.array(rig.edges) - rig.edges[0], abs=1e-9)


@pytest.mark.parametrize(("family", "model"), EVERY_USB_MODEL)
def test_volts_times_and_limits_on_usb(family, model):
    def swing(_):
        return lambda t: CENTRE + RANGE * np.sin(2 * np.pi * 1e5 * t)

    with rigged(family, model) as rig:
        assert rig.scope.identity.endswith(f"{model},EMULATED") and rig.scope.emulated
        first = rig.configure(7).readback
        for segments, start_s in (1, START), (7, -START), (7, START):
            setup = rig.configure(segments, start_s)
            assert setup.segments == (1 if family == "cwlite" else segments)
            for _ in range(2):
                capture, indices = rig.batch()
                assert rig.is_faithful(capture, indices)
            assert not rig.is_faithful(capture, [index + 1 for index in indices])
            late = replace(capture, start_s=capture.start_s + 2 * capture.interval_s)
            assert not rig.is_faithful(late, indices)
            assert capture.interval_s <= 1 / RATE * (1 + 1e-9)
            assert times(capture)[:, 0].max() <= start_s
            assert times(capture)[:, -1].min() >= start_s + LENGTH
        assert setup.readback == first
        if family == "picoscope":
            since = np.array(rig.edges) - rig.edges[0]
            assert capture.trigger_s == pytest.approx(since, abs=capture.interval_s)
        beyond, _ = rig.batch(swing)
    low, high = capture.limits
    assert low < capture.codes.min() and capture.codes.max() < high
    assert (beyond.codes <= low).mean() > 0.15 and (beyond.codes >= high).mean() > 0.15


@every_model
@pytest.mark.parametrize("bits", [8, 16])
def test_limits_mark_clipping_and_nothing_else(family, model, bits):
    def swing(amplitude):
        return lambda _: lambda t: CENTRE + amplitude * np.sin(2 * np.pi * 1e5 * t)

    with rigged(family, model, sample_bits=bits) as rig:
        rig.configure(1)
        inside, _ = rig.batch(swing(0.46 * RANGE))
        beyond, _ = rig.batch(swing(RANGE))
        assert is_faithful(*rig.batch())
    low, high = inside.limits
    assert low < inside.codes.min() and inside.codes.max() < high
    assert (beyond.codes <= low).mean() > 0.15 and (beyond.codes >= high).mean() > 0.15


@every_instrument
def test_a_window_that_ends_before_the_trigger(family):
    with rigged(family) as rig:
        rig.configure(1, start_s=-60e-6, length_s=5e-6)
        capture, indices = rig.batch()
    assert rig.is_faithful(capture, indices) and capture.start_s[0] <= -60e-6


@every_family
def test_samples_that_are_line_feeds_are_samples(family):
    with rigged(family, sample_bits=8) as rig:
        rig.configure(2)
        probe, _ = rig.batch()
        level = 10 * probe.volts_per_code + probe.offset_volts
        capture, _ = rig.batch(lambda _: lambda t: np.full_like(t, level))
        assert (capture.codes == 10).mean() > 0.3
        assert is_faithful(*rig.batch())


@every_family_in_volts
def test_ac_coupling_removes_the_level_but_not_a_difference_between_traces(family):
    with rigged(family, coupling="ac", centre_volts=0) as rig:
        assert rig.configure(2).readback["coupling"] == "ac"
        capture, _ = rig.batch(lambda index: lambda t: np.full_like(t, 1.2 + 0.05 * index))
    assert volts(capture).mean(axis=1) == pytest.approx([0, 0.05], abs=0.002)


@every_family
def test_a_probe_and_a_range_between_steps(family):
    with rigged(family, attenuation=10, trigger_attenuation=10, range_volts=0.437) as rig:
        assert 0.437 <= rig.configure().readback["range_volts"] < 0.45
        assert is_faithful(*rig.batch())


@every_family
def test_another_channel_is_not_the_signal(family):
    with rigged(family, channel=3, centre_volts=0) as rig:
        rig.configure(1)
        capture, _ = rig.batch()
    assert np.abs(volts(capture)).max() < 0.01


@every_family
def test_segments_give_way_to_the_sample_rate(family):
    with rigged(family, segments=1000, sample_rate_hz=4e8) as rig:
        setup = rig.configure(1000, length_s=5e-4)
        assert 1 < setup.segments < 500 and setup.readback["sample_rate_hz"] >= 4e8
        assert rig.configure(2, length_s=5e-4).segments == 2


@every_segmented_instrument
def test_the_bench_file_limits_the_segments(family):
    with rigged(family, segments=4) as rig:
        assert rig.configure(50).segments == 4


@every_model
def test_a_window_beyond_the_memory_is_one_that_an_assessment_can_leave_out(family, model):
    with rigged(family, model) as rig, pytest.raises(TooLongError):
        rig.configure(length_s=50)


@every_model
def test_a_sample_rate_out_of_reach_is_refused(family, model):
    with rigged(family, model, sample_rate_hz=1e9) as rig:
        with pytest.raises(LabError, match=r"only .* Hz|cannot set") as caught:
            rig.configure(length_s=1)
        assert not isinstance(caught.value, TransientError)
        with pytest.raises(LabError, match="not configured"):
            rig.scope.arm()


@every_model
def test_readback_does_not_depend_on_what_was_done_before(family, model):
    with rigged(family, model) as rig:
        first = rig.configure().readback
        other = settings_for(rig.emulated, range_volts=3, coupling="ac", sample_rate_hz=4e7)
        with open_scope(other) as scope:
            assert scope.configure(-1e-4, 1e-3, 5).readback != first
            scope.arm()
        with open_scope(settings_for(rig.emulated)) as rig.scope:
            assert rig.configure().readback == first
            assert is_faithful(*rig.batch())


@every_segmented_instrument
def test_done_means_every_segment_of_this_capture(family):
    with rigged(family) as rig:
        rig.configure(3)
        rig.batch()
        with pytest.raises(LabError, match="not armed"):
            rig.scope.read()
        rig.scope.arm()
        assert not rig.scope.wait(0.05)  # longer than an automatic sweep waits
        rig.fire(2)
        assert not rig.scope.is_done()
        with pytest.raises(TransientError, match="not captured every segment"):
            rig.scope.read()
        rig.fire(1)
        assert rig.scope.is_done() and rig.scope.is_done()
        assert rig.is_faithful(rig.scope.read(), [3, 4, 5])


@every_segmented_instrument
@pytest.mark.parametrize("edges", [1, 3])
def test_arming_again_forgets_a_capture_that_was_not_read(family, edges):
    with rigged(family) as rig:
        rig.configure(3)
        rig.scope.arm()
        rig.fire(edges)
        rig.scope.arm()
        assert not rig.scope.is_done()
        indices = rig.fire()
        assert rig.is_faithful(rig.scope.read(), indices)


@every_family_in_volts
def test_a_trigger_while_the_last_is_still_recorded_is_missed(family):
    with rigged(family) as rig:
        rig.configure(2)
        rig.scope.arm()
        rig.emulated.trigger(1.0, wave(0))
        rig.emulated.trigger(1.0 + LENGTH, wave(1))
        assert not rig.scope.is_done()
        rig.emulated.trigger(1.0 + rig.setup.spacing_s, wave(2))
        assert rig.is_faithful(rig.scope.read(), [0, 2])


@every_family
@pytest.mark.parametrize("wrong", [{"trigger_volts": 3.6}, {"trigger_source": 4}])
def test_a_trigger_that_cannot_be_seen_gives_no_capture(family, wrong):
    with rigged(family, **wrong) as rig:
        rig.configure(1)
        rig.scope.arm()
        rig.fire()
        assert not rig.scope.wait(0.01)


@pytest.mark.parametrize("model", ["DS1054Z", "DHO924S"])
def test_a_deep_rigol_record_comes_in_pages(model):
    with rigged("rigol", model, sample_rate_hz=4e8) as rig:
        rig.configure(2, length_s=5e-4)
        capture, indices = rig.batch()
    assert capture.codes[0].nbytes > 500_000 and is_faithful(capture, indices)


@pytest.mark.parametrize(
    ("family", "model", "changes", "words"),
    [
        ("keysight", "DSO-X 2022A", {"impedance_ohm": 50}, "refused :CHANnel1:IMPedance FIFTy"),
        ("keysight", "DSO-X 2022A", {"channel": 3}, "refused :CHANnel3"),
        ("keysight", "DSO6054A", {"centre_volts": 90}, "limited :CHANnel1:OFFSet 90"),
        ("keysight", "DSO6054A", {"range_volts": 0.001}, "range is 0.016 V"),
        ("keysight", "DSO6054A", {"range_volts": 400}, "cannot set :CHANnel1:SCALe"),
        ("tektronix", "MSO58", {"trigger_source": "external"}, "SOUrce AUXiliary: 141 Invalid"),
        ("rigol", "DS1054Z", {"trigger_source": "external"}, "refused :TRIGger:EDGE:SOURce EXT"),
        ("rigol", "DS1054Z", {"impedance_ohm": 50}, "no 50 ohm input"),
        ("rigol", "DS1054Z", {"attenuation": 3}, "limited :CHANnel1:PROBe 3: it is 2"),
        ("lecroy", "HDO6104A", {"impedance_ohm": 50, "coupling": "ac"}, "no AC coupling"),
        ("lecroy", "HDO6104A", {"channel": 5}, "command error 1"),
    ],
)
def test_what_a_model_cannot_do_is_named(family, model, changes, words):
    with rigged(family, model, **changes) as rig, pytest.raises(LabError, match=words) as caught:
        rig.configure()
    assert rig.emulated.address in str(caught.value)
    assert not isinstance(caught.value, TransientError)


@pytest.mark.parametrize("window", [(0, 0, 1), (np.nan, 1, 1), (0, np.inf, 1), (0, 1, 0)])
def test_a_senseless_window_is_refused(window):
    with rigged("keysight") as rig, pytest.raises(InputError):
        rig.scope.configure(*window)
