"""The traps of Pico's and NewAE's libraries, which run unchanged above the emulated scopes."""

import ctypes
import gc
import sys
import tomllib
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import ValidationError

from fobos.emulator.scopes import serve_scope
from fobos.errors import FobosError, LabError, TransientError
from fobos.lab import pico
from fobos.lab.relay import Relay
from fobos.lab.scopes import open_scope
from fobos.lab.settings import SCOPES, LabSettings
from fobos.lab.target import TooLongError
from fobos.util.optional import UNPINNED
from tests.lab.scopes.rig import CLOCK, LENGTH, RANGE, START, rigged, settings_for, volts, wave
from tests.support import ROOT, library_of

PICO = {"kind": "picoscope", "series": "5000D", "range_volts": 1, "sample_rate_hz": 1e8}
HUSKY = {"kind": "chipwhisperer", "model": "husky", "gain_db": "20 dB"}


@pytest.mark.parametrize(
    ("family", "faults"),
    [
        (
            "picoscope",
            {
                "swallowed-status": "GetValuesBulk gave Pico Busy",
                "never-ready": "has not captured every segment",
                "short-block": "points of each segment",
                "drop-connection": "Not Responding",
                "stale-trace": "stale trace",
            },
        ),
        (
            "husky",
            {
                "forced-trigger": "forced a trigger",
                "slipped-segments": "fast FIFO overflow",
                "early-trigger": "presample error",
                "short-block": "too few samples",
                "lost-clock": "not locked",
                "drop-connection": "connection was lost",
                "stale-trace": "stale trace",
            },
        ),
        (
            "cwlite",
            {
                "forced-trigger": "forced a trigger",
                "early-trigger": "too few samples before the trigger",
                "short-block": "too few samples",
                "lost-clock": "not locked",
            },
        ),
    ],
)
def test_each_failure_is_named_and_a_new_connection_cures_it(family, faults):
    with rigged(family) as rig:
        rig.configure(3, -START)
        for fault, cause in faults.items():
            assert rig.is_faithful(*rig.batch())
            rig.emulated.faults.add(fault)
            with pytest.raises(TransientError, match=cause):
                rig.scope.arm()
                rig.fire()
                rig.scope.wait(0.01)
                rig.scope.read()
            rig.emulated.faults.clear()
            rig.scope.reconnect()
        assert rig.is_faithful(*rig.batch())
    if "forced-trigger" in faults:
        assert rig.emulated.instrument.forced_triggers


def test_picos_package_alone_takes_an_empty_transfer_for_success():
    with rigged("picoscope") as rig:
        rig.configure(2)
        rig.scope.arm()
        rig.fire()
        unit = rig.scope.device._unit
        unit.api.dll = unit._library
        rig.emulated.faults.add("swallowed-status")
        assert not rig.scope.device.read().codes.any()


def test_a_picoscope_that_stops_being_ready_cannot_hang_its_transfer():
    with rigged("picoscope") as rig:
        rig.configure(2)
        rig.scope.arm()
        with pytest.raises(TransientError, match="no longer shows"):
            rig.scope.device.read()


@pytest.mark.parametrize("family", ["husky", "cwlite"])
def test_waiting_forces_no_trigger_though_the_library_would(family):
    with rigged(family) as rig:
        rig.configure(1)
        rig.scope.arm()
        library, emulated = rig.scope.device._scope, rig.emulated.instrument
        library.adc.timeout = 0.001
        assert not rig.scope.wait(0.02) and not emulated.forced_triggers
        assert library.capture() and emulated.forced_triggers


def test_a_husky_gives_its_segments_in_place_and_times_only_after_a_late_trigger():
    with rigged("husky") as rig:
        rig.configure(5)
        capture, _ = rig.batch()
        slipped = (rig.scope.device._scope.get_last_trace_segmented() + 0.5) * 4096
        assert np.array_equal(slipped[0], capture.codes[0, :-1])
        assert not np.array_equal(slipped[1], capture.codes[1, :-1])
        assert capture.trigger_s is None

        rig.scope.arm()
        assert not rig.scope.wait(0)
        rig.fire()
        since = np.array(rig.edges) - rig.edges[0]
        assert rig.scope.read().trigger_s == pytest.approx(since, abs=capture.interval_s / 2)

        rig.scope.arm()
        rig.emulated.trigger(9.0, wave(0))
        rig.emulated.trigger(9.0 + LENGTH / 2, wave(1))
        rig.clock_s = 10
        rig.fire(4)
        with pytest.raises(TransientError, match="segmenting error"):
            rig.scope.read()

        assert rig.configure(1000, 0, 1e-3).segments == 4
        assert rig.configure(1000, 0, 6e-3).segments == 1
        with pytest.raises(TooLongError, match="holds only 131,070 samples"):
            rig.configure(1, 0, 7e-3)


@pytest.mark.parametrize(("clock_hz", "per_cycle"), [(50e6 / 3, 4), (50e6 / 7, 9), (25e6, 1)])
def test_a_husky_locks_to_what_the_controller_makes(clock_hz, per_cycle):
    with library_of("husky"), serve_scope("husky") as emulated:
        emulated.clock(clock_hz)
        settings = settings_for(emulated, samples_per_cycle=per_cycle)
        with open_scope(settings, SimpleNamespace(clock_hz=clock_hz)) as scope:
            scope.configure(0, 1e-5, 1)
        assert emulated.instrument.is_in_step()
        assert emulated.instrument.rate_hz() == pytest.approx(per_cycle * clock_hz)


@pytest.mark.parametrize("family", ["husky", "cwlite"])
def test_another_clock_than_the_duts_is_named(family):
    with rigged(family, timeout_s=0.01) as rig:
        rig.emulated.clock(1.02 * CLOCK)
        with pytest.raises(TransientError, match=r"counts 5,09\d,\d+ Hz|counts 5,100,0\d+ Hz"):
            rig.configure()


def test_a_picoscopes_ranges_probes_and_memory():
    given = {"attenuation": 10, "range_volts": 0.25, "trigger_source": "b", "sample_bits": 14}
    with rigged("picoscope", **given) as rig:
        assert rig.configure().readback["range_volts"] == pytest.approx(RANGE)
        capture, _ = rig.batch(lambda _: lambda t: np.full_like(t, 0.08))  # a tenth reaches it
        assert volts(capture).mean() == pytest.approx(0.8, abs=0.002)
        assert 1 < rig.configure(1000, length_s=0.01).segments < 100
        with pytest.raises(TooLongError, match="no memory"):
            rig.configure(length_s=1)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"sample_rate_hz": 2e9}, "samples at only 1e.09 Hz"),
        ({"centre_volts": 9}, "Invalid Analogue Offset"),
        ({"channel": "C"}, "Invalid Channel"),
        ({"range_volts": 50}, "no range of 50 V"),
        ({"sample_bits": 10}, "Invalid Device Resolution"),
        ({"serial": "AB123/0001"}, "Not Found.*check the USB cable"),
    ],
)
def test_what_a_picoscope_cannot_do_is_named(changes, words):
    with pytest.raises(LabError, match=words) as caught, rigged("picoscope", **changes) as rig:
        rig.configure()
    assert not isinstance(caught.value, TransientError)


def test_picos_driver_is_loaded_by_its_package_and_closed_once(monkeypatch, tmp_path):
    with library_of("picoscope"), serve_scope("picoscope") as emulated:
        monkeypatch.setattr("pypicosdk._config._conf.sdk_directory", str(tmp_path))
        with pytest.raises(LabError, match=r"ps5000a does not load.*install PicoSDK"):
            open_scope(SCOPES["picoscope"](**PICO))

        driver, calls = pico._RelayedDriver(Relay(emulated.port)), []
        heard = pico._Functions(lambda name, *rest: calls.append(name) or driver._call(name, *rest))
        monkeypatch.setattr(ctypes, "CDLL", lambda _: heard)
        with open_scope(SCOPES["picoscope"](**PICO)) as scope:
            assert not scope.emulated
        del scope
        gc.collect(1)
    assert calls.count("ps5000aCloseUnit") == 1


@pytest.mark.parametrize(
    ("table", "clock_hz", "words"),
    [
        (PICO | {"series": "6000e", "trigger_volts": 2}, 1e7, "triggers at 1.25 V"),
        (PICO | {"impedance_ohm": 50}, 1e7, "no 50 ohm"),
        (PICO | {"trigger_source": "A"}, 1e7, "different inputs"),
        (PICO | {"emulator": "example.org"}, 1e7, "valid integer"),
        (PICO, 2e8, "below clock_hz"),
        (HUSKY, 781250, "5 MHz or more"),
        (HUSKY | {"samples_per_cycle": 21}, 1e7, "at most 200 MS/s"),
        (HUSKY | {"coupling": "dc"}, 1e7, "'ac'"),
        (HUSKY | {"model": "Lite", "gain_db": 60}, 1e7, "from -6.5 to 56"),
        (HUSKY | {"model": "lite", "samples_per_cycle": 2}, 1e7, "1 or 4"),
    ],
)
def test_a_bench_file_that_cannot_work_is_refused(table, clock_hz, words):
    with pytest.raises(ValidationError, match=words):
        LabSettings(kind="lab", control={"port": "unused", "clock_hz": clock_hz}, scope=table)


@pytest.mark.parametrize(
    ("table", "module", "words"),
    [
        (PICO, "pypicosdk", 'pip install "pypicosdk'),
        (HUSKY, "chipwhisperer", "libusb1 tqdm` and then .* --no-deps chipwhisperer==6.0.0`"),
    ],
)
def test_a_missing_library_is_named_with_the_way_to_install_it(monkeypatch, table, module, words):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(FobosError, match=words):
        open_scope(SCOPES[table["kind"]](**table), SimpleNamespace(clock_hz=1e7))


def test_newaes_library_is_installed_as_advised_and_never_with_its_pins():
    for file in "Makefile", "docs/instruments.md":
        assert f"--no-deps {UNPINNED['chipwhisperer']}" in (ROOT / file).read_text()
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert not any(name.startswith("chipwhisperer") for names in extras.values() for name in names)
