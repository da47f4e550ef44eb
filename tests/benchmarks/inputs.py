"""The files that the commands are timed on. Each maker takes a path and a number of traces."""

import json
import shutil
import sqlite3
from contextlib import closing

import h5py
import numpy as np

import fobos
from fobos.ciphers import aes
from fobos.store.info import Channel, RunInfo
from fobos.store.writer import creating
from tests.benchmarks.import_csv import write_matrix, write_scope_files
from tests.support import ROOT

SAMPLES, BATCH = 3000, 1000
KEY = np.arange(16, dtype=np.uint8)


def batches(traces):
    """Codes of a 12-bit ADC: a clocked AES whose first S-boxes leak, in two classes that do not."""
    random = np.random.default_rng(1)
    usual = 2048 + 300 * np.sin(np.arange(SAMPLES) * np.pi / 5) + random.normal(0, 100, SAMPLES)
    for _ in range(traces // BATCH):
        plaintexts = random.integers(0, 256, (BATCH, 16), np.uint8)
        keys = np.tile(KEY, (BATCH, 1))
        codes = (usual + 40 * random.standard_normal((BATCH, SAMPLES), np.float32)).astype(np.int16)
        codes[:, 100:116] += 10 * np.bitwise_count(aes.SBOX[plaintexts ^ KEY]).astype(np.int16)
        yield {
            "traces": codes,
            "labels": random.integers(0, 2, BATCH, np.uint8),
            "inputs/plaintext": plaintexts,
            "inputs/key": keys,
            "outputs/ciphertext": aes.encrypt(keys, plaintexts),
        }


def rows(traces):
    return (trace for batch in batches(traces) for trace in batch["traces"])


def run(path, traces):
    channel = Channel(limits=(0, 4095), volts_per_code=1e-4, coupling="dc")
    info = RunInfo(bench="imported", channel=channel, sample_rate_hz=1e8, clock_hz=1e7)
    with creating(path, info, traces, next(batches(BATCH)), {}) as writer:
        for batch in batches(traces):
            writer.commit(batch)


def matrix(path, traces):
    np.save(path, np.concatenate([batch["traces"] for batch in batches(traces)]))


def small_files(path, traces):
    path.mkdir()
    for number, trace in enumerate(rows(traces)):
        np.save(path / f"trace{number}.npy", trace)


def project(path, traces):
    """In chunks of 100 traces, as ChipWhisperer makes them."""
    for number, chunk in enumerate(c for b in batches(traces) for c in np.split(b["traces"], 10)):
        (folder := path / "traces" / "c" / str(number)).mkdir(parents=True)
        chunk.tofile(folder / "0")
    array = {
        "shape": [traces, SAMPLES],
        "data_type": "int16",
        "fill_value": 0,
        "chunk_grid": {"configuration": {"chunk_shape": chunk.shape}},
        "chunk_key_encoding": {"name": "default"},
        "codecs": [{"name": "bytes"}],
    }
    (path / "traces" / "zarr.json").write_text(json.dumps(array))
    (path / "zarr.json").write_text(json.dumps({"attributes": {"len": traces}}))


def library(path, traces):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("create table traces (trace_id integer primary key, wave blob, key blob)")
        values = ((trace.tobytes(), KEY.tobytes()) for trace in rows(traces))
        database.executemany("insert into traces values (null, ?, ?)", values)


def group(path, traces):
    with h5py.File(path, "w") as file:
        for number, trace in enumerate(rows(traces)):
            file.create_dataset(f"traces/t{number}", data=trace).attrs["key"] = KEY


MAKERS = {
    "run.h5": run,
    "matrix.npy": matrix,
    "small-files": small_files,
    "project": project,
    "library.db": library,
    "group.h5": group,
    "matrix.csv": lambda path, traces: write_matrix(path, traces, SAMPLES),
    "scope-files": lambda path, traces: write_scope_files(path, traces, SAMPLES),
    "my-core": lambda path, _: fobos.copy_example("verilog", path),
    "simon.s": lambda path, _: shutil.copy(ROOT / "hw/cores/softcore/simon.s", path),
}
"""By the name that a command gives its input."""
