"""A lab capture of whole vectors: its traces a second, as a share of what 3 Mbaud can carry.

The controller hears nothing while it works or replies, so the directions take turns, and the
limit counts both: each trace's vector, output and busy cycles. Framing, throw-away operations
and all of the host's work count against the share. The DUT and the scope take no time.
"""

import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

import fobos
from fobos.capture.lab.bench import LabBench
from fobos.dut.campaign import Campaign
from fobos.dut.description import load_core
from fobos.dut.interfaces.lwc.interface import target_batch
from fobos.dut.recipe import load_recipe
from fobos.lab.din_file import output_size, vector_size
from fobos.lab.scopes import ScopeSettings
from tests.benchmarks.pairs import PAIRS
from tests.benchmarks.replay import BYTE_S, recording, replaying
from tests.emulator.bench import add_line, change
from tests.support import columns

TRACES, SEED = 1000, 1
_BUSY_BYTES = 4


def figures():
    for suffix, core in ("", "ascon-128-masked"), ("_unmasked", "ascon-128"):
        with tempfile.TemporaryDirectory() as folder:
            bench, recorded = record(core, Path(folder))
            whole, steady = np.median([replay(core, bench, recorded) for _ in range(PAIRS)], 0)
        sent, received = bytes_per_trace(core)
        yield f"lab_wire_share{suffix}", whole * (sent + received) * BYTE_S
        yield f"lab_steady_share{suffix}", steady * (sent + received) * BYTE_S
        # What the same capture reaches of the limit of a controller that could do both at once.
        yield f"lab_duplex_share{suffix}", whole * max(sent, received) * BYTE_S
        yield f"lab_traces_per_s{suffix}", whole


def bytes_per_trace(core):
    source = Campaign(load_core(core), load_recipe("default"), SEED, masks=True)
    batch = target_batch(source, source.batch(range(1)), "prng", 0)
    return vector_size(batch), output_size(batch) + _BUSY_BYTES


def record(core, folder):
    bench = folder / "lab.toml"
    with recording() as recorded, fobos.emulate(core, bench):
        usual_segments = ScopeSettings.model_fields["segments"].default
        # However slowly the circuit is simulated, no request may be repeated.
        change(bench, segments=usual_segments, reply_timeout_s=3600)
        add_line(bench, "control", "draw = false")
        fobos.acquire(core, TRACES, folder / "emulated.h5", bench=bench, seed=SEED)
    return bench, recorded


def replay(core, bench, recorded):
    with replaying(recorded) as (port, address):
        change(bench, port=repr(port), address=repr(address), reply_timeout_s=1)
        return timed_capture(core, bench, TRACES)


def timed_capture(core, bench, traces):
    """Traces a second: from the end of the lab's checks until the run is closed, and midway.

    The second leaves out what a capture pays once: making its file, and filling up its last batch.
    The run must equal the recorded one beside the bench file.
    """
    run, set_up, ready_at = bench.with_name("replayed.h5"), LabBench.__init__, []

    def set_up_and_note(*arguments):
        set_up(*arguments)
        ready_at.append(time.perf_counter())

    with mock.patch.object(LabBench, "__init__", set_up_and_note):
        fobos.acquire(core, traces, run, bench=bench, seed=SEED, force=True)
        seconds = time.perf_counter() - ready_at[0]

    replayed, emulated = columns(run), columns(bench.with_name("emulated.h5"))
    assert replayed.keys() == emulated.keys() and len(replayed["traces"]) == traces
    for name in replayed.keys() - {"times"}:
        np.testing.assert_array_equal(replayed[name], emulated[name], name, strict=True)
    ends, counts = np.unique(replayed["times"], return_counts=True)  # of each batch
    return traces / seconds, counts[2:-1].sum() / (ends[-2] - ends[1])
