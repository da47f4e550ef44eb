"""Makers of what pages take for granted. Each gets the reader, and the name that the page uses."""

from pathlib import Path

import numpy as np
import scipy.io

import fobos
from tests.formats import writers
from tests.manual.pages import PAGES

COUNT, SAMPLES, LEAK = 400, 1000, 600
RANDOM = np.random.default_rng(1)
LABELS = RANDOM.integers(0, 2, COUNT)
PLAINTEXTS = RANDOM.integers(0, 256, (COUNT, 16), np.uint8)
TRACES = RANDOM.normal(0, 4, (COUNT, SAMPLES)).round().astype(np.int16)
TRACES[:, LEAK] += (8 * LABELS).astype(np.int16)
SHAPE, SHIFTS = RANDOM.normal(0, 40, SAMPLES).astype(np.int16), RANDOM.integers(-40, 40, COUNT)


def captured(core, traces, **options):
    return lambda _, name: fobos.acquire(core, traces, name, **options)


def toy_sources(_, name):
    """With the tutorial's bug."""
    fobos.copy_example("verilog", name)


def toy_core(reader, name):
    toy_sources(reader, name)
    fobos.init_core(name)


def fixed_toy_core(reader, _):
    toy_core(reader, "my-core")
    diff = next(block for block in PAGES["docs/tutorial.md"].blocks if block.language == "diff")
    reader.edit(diff.text)


def matrix(_, name):
    np.save(name, TRACES)


def classes(_, name):
    np.savetxt(name, LABELS, "%d")


def matlab(**arrays):
    return lambda _, name: scipy.io.savemat(name, arrays)


def chipwhisperer_project(_, name):
    writers.chipwhisperer(Path(), (TRACES, PLAINTEXTS)).rename(name)
    keys = np.where(LABELS[:, None], PLAINTEXTS[::-1], 7).astype(np.uint8)
    [traces] = Path().glob("*_data/traces/*traces.npy")
    np.save(str(traces).replace("traces.npy", "keylist.npy"), keys)


def scope_files(_, name):
    Path(name).mkdir()
    for number, trace in enumerate(TRACES):
        writers.isf(Path(name, f"trace{number}.isf"), 0 * trace, trace)
