"""Helpers that several test folders use."""

import functools
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import fobos
from fobos.dut.description import load_core
from fobos.dut.interfaces.lwc.buses import LwcSimulator
from fobos.hdl.ghdl import find_ghdl

ROOT = Path(__file__).parents[1]
_SAMPLES = Path(os.environ.get("FOBOS_SAMPLES", ROOT.parent / "shared" / "samples"))


def _lacking(reason):
    (pytest.fail if os.environ.get("FOBOS_TEST_ALL") else pytest.skip)(reason)


def sample(name):
    """Other people's files, which are not ours to ship."""
    if not (_SAMPLES / name).exists():
        _lacking(f"needs the outside sample {name}; set FOBOS_SAMPLES to the folder that has it")
    return _SAMPLES / name


def program(name):
    return shutil.which(name) or _lacking(f"needs {name} on the PATH")


def makers_library(name):
    """Pico's or NewAE's. Tests give it the port of an emulator, so it never looks for a device."""
    if not importlib.util.find_spec(name):
        _lacking(f"needs the Python package {name}; see docs/instruments.md")


@contextmanager
def library_of(family):
    """Skips unless the library for that emulated scope is there, and spares it NewAE's sleeps."""
    with ExitStack() as stack:
        if family == "picoscope":
            makers_library("pypicosdk")
        if family in ("husky", "cwlite"):
            makers_library("chipwhisperer")
            scopes = "chipwhisperer.capture.scopes"
            for module in "_OpenADCInterface", "cwhardware.ChipWhispererHuskyClock":
                stack.enter_context(mock.patch(f"{scopes}.{module}.time"))
            unpickler = f"{scopes}.cwhardware.PartialReconfiguration.PartialReconfigDataMulti.load"
            for forbidden in "usb1.USBContext", unpickler:
                stack.enter_context(mock.patch(forbidden, side_effect=AssertionError(forbidden)))
        yield


def ghdl():
    """A GHDL that is new enough for VHDL cores."""
    try:
        return find_ghdl()[0]
    except fobos.CoreError as error:
        return _lacking(str(error))


@contextmanager
def chromium():
    """Headless, driven by Playwright, and without its own calls to the network."""
    from playwright.sync_api import sync_playwright

    executable = program("chromium")
    quiet = "--disable-background-networking", "--disable-component-update", "--disable-quic"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=quiet) as browser,
    ):
        yield browser


class Cluster(str):
    """The address of a Dask scheduler on loopback, with the processes behind it."""

    def add_worker(self, **environment):
        options = "--no-nanny", "--nthreads", "1", "--local-directory", self.folder
        self.workers.append(self.start("worker", self, *options, **environment))
        return self.workers[-1]


@contextmanager
def cluster(workers=1):
    """Workers join a moment later."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:

        def start(role, *options, **environment):
            # Without the second address, Dask serves its health pages on every interface.
            loopback = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
            command = [sys.executable, "-m", "dask", role, *loopback, *options]
            usual = os.environ | {"PYTHONPATH": str(ROOT), "DASK_LOGGING__DISTRIBUTED": "error"}
            process = subprocess.Popen(command, cwd=folder, env=usual | environment)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        file = Path(folder, "scheduler.json")
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        started = Cluster(json.loads(file.read_text())["address"])
        vars(started).update(start=start, folder=folder, scheduler=scheduler, workers=[])
        for _ in range(workers):
            started.add_worker()
        yield started


@functools.cache
def ascon(shares, width=32):
    """The built-in core with other parameters, and its netlist."""
    built_in = load_core("ascon-128-masked" if shares > 1 else "ascon-128")
    parameters = {"SHARES": shares, "W": width}
    core = built_in.model_copy(update={"shares": shares, "width": width, "parameters": parameters})
    return core, core.netlist


def ascon_simulator(shares, width=32):
    return LwcSimulator(*ascon(shares, width))


def altered_core(folder, name, file, old, new):
    """A copy of a built-in core's TOML file and sources, with one edit."""
    copy = Path(shutil.copytree(ROOT / "hw", folder / "hw"))
    text = (copy / file).read_text()
    assert text.count(old) == 1
    (copy / file).write_text(text.replace(old, new))
    return next(copy.glob(f"cores/*/{name}.toml"))


def imported(folder, traces, labels=None, name="run", **options):
    np.save(folder / f"{name}.npy", traces)
    if labels is not None:
        options["labels"] = folder / f"{name}-labels.npy"
        np.save(options["labels"], labels)
    return fobos.import_traces(folder / f"{name}.npy", output=folder / f"{name}.h5", **options).path


def columns(path):
    with fobos.open(path) as run:
        return {name: rows[:] for name, rows in run.columns.items()}


def assert_same_columns(first, second, rows=None):
    first, second = columns(first), columns(second)
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name][:rows], second[name][:rows], name, strict=True)
