"""What is past a limit in the manual, or only claimed, is refused before it is allocated."""

import io
import struct
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.lib import format as npy_format

from fobos.analysis.bivariate import MAX_SAMPLES
from fobos.dut.interfaces.lwc.description import MAX_SEGMENT_BYTES, MAX_TRACE_BYTES
from fobos.dut.interfaces.lwc.vector_files import ANSWER_FILE_BYTES
from fobos.nettest.net_counts import MAX_TRACES
from fobos.util.files import SETTINGS_BYTES
from tests.readers.spoiling import peak_memory, replace_in, specimen_of
from tests.support import ROOT

TERABYTES = (10**10, 1000)
HUGE = 2**31 - 16


def npy_header(shape=TERABYTES, kind="<i2"):
    header = {"descr": kind, "fortran_order": False, "shape": shape}
    npy_format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


def content(data):
    return lambda path: path.write_bytes(data)


def fields(layout, *places):
    def edit(path):
        data = bytearray(path.read_bytes())
        for place in places:
            struct.pack_into(layout, data, place, HUGE)
        path.write_bytes(data)

    return edit


def claiming_member(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("traces.npy", npy_header())


def claiming_directory(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("traces.npy", npy_header())
        archive.filelist[0].file_size = 10**16


def claiming_datasets(*names, shape=TERABYTES, **layout):
    def edit(path):
        with h5py.File(path, "r+") as file:
            for name in names:
                kind = file.pop(name).dtype
                file.create_dataset(
                    name, shape if name[-6:] != "labels" else shape[:1], kind, **layout
                )

    return edit


def grown(size, start=b""):
    """Filled up with zeros, which take no room on the disk."""

    def edit(path):
        with path.open("wb") as file:
            file.write(start)
            file.truncate(size)

    return edit


def operations(count, size):
    return content(
        f"data.bytes = {size}\n".encode() + b'[[operations]]\nkind = "encrypt"\n' * count
    )


NOT_STORED, DEEP = "not all of it is stored", "nested too deeply"
CLAIMS = [
    ("a.npy", content(npy_header()), "claims the shape"),
    ("a.npy", content(b"\x93NUMPY\2\0\xff\xff\xff\xff{"), "not in the .npy format"),
    ("labels.npy", content(npy_header()), "claims the shape"),
    ("labels.npy", grown(128 + 10**8, npy_header((10**8,), "|u1")), "no labels of 12 traces"),
    ("a.npz", claiming_member, "claims the shape"),
    ("a.npz", claiming_directory, "more than the disk has free"),
    ("a.zip", claiming_directory, "more than the disk has free"),
    ("done/checkpoint-12.npz", claiming_member, "cut short"),
    ("a.trs", fields("<i", 2, 8), "damaged"),
    ("a.trc", fields("<i", 11 + 60, 11 + 116), "damaged"),
    ("a.wfm", fields("<i", 72), "damaged"),
    ("a.isf", replace_in(b"#6000040", b"#9999999998"), "claims 999,999,998 bytes"),
    ("a.bin", fields("<i", 8), "cut short"),
    ("rigol.bin", fields("<i", 16 + 12, 16 + 140 + 12), "damaged"),
    ("a.mat", fields("<i", 160, 164), "claims the shape"),
    ("a.mat", fields("<i", 188), "claims"),
    ("old.mat", fields("<i", 4, 8), "cut short"),
    ("old.mat", fields("<i", 16), "cut short"),
    ("a.h5", claiming_datasets("power"), NOT_STORED),
    ("a.h5", claiming_datasets("power", shape=(10**13,)), NOT_STORED),
    ("a.h5", claiming_datasets("power", chunks=True), NOT_STORED),
    ("new.mat", claiming_datasets("power", chunks=True), NOT_STORED),
    ("export.npy.fobos.h5", claiming_datasets("fobos/labels"), NOT_STORED),
    ("run.h5", claiming_datasets("traces", "labels"), NOT_STORED),
    ("run.h5", claiming_datasets("traces", shape=(10, 10**12)), NOT_STORED),
    ("lab-run.h5", claiming_datasets("control/traces", "control/labels"), NOT_STORED),
    ("core.toml", replace_in(b"width = 64", b"width = 1099511627776"), "width"),
    ("core.toml", replace_in(b"shares = 2", b"shares = 1099511627776"), "shares"),
    ("core.toml", replace_in(b"shares = 2", b"random_bits = 1099511627776"), "random_bits"),
    ("core.toml", replace_in(b"W = 64", b"W = 1" + b"0" * 5000), "not valid TOML"),
    ("core.toml", content(b"a = " + b"[" * 100_000), DEEP),
    ("lab.toml", content(b"a = " + b"{a = " * 100_000), DEEP),
    ("study.toml", content(b"key." * 100_000 + b"a = 1"), DEEP),
    ("study.toml", grown(SETTINGS_BYTES + 1), "the limit for such a file is 1,000,000"),
    ("recipe.toml", replace_in(b"blocks = 1", b"blocks = 0x" + b"f" * 5000), "limit is 65,535"),
    ("recipe.toml", operations(1001, 1), "at most 1000"),
    ("recipe.toml", operations(1000, MAX_SEGMENT_BYTES), "the limit is 400,000"),
    ("kat.json", content(b"[" * 100_000), "not valid JSON"),
    ("kat.txt", grown(ANSWER_FILE_BYTES + 1), "the limit for such a file is 100,000,000"),
    ("labels.txt", grown(10**8), "not text"),
    ("matrix.csv", grown(10**8), "not text"),
]


@pytest.mark.parametrize(("file", "edit", "cause"), CLAIMS)
def test_it_is_refused_in_little_memory(cli, file, edit, cause):
    specimen = specimen_of(file)
    command = specimen.reader.command.format(file)
    specimen.path.write_bytes(b"")
    cli(command)  # so that what it imports is not counted
    specimen.path.write_bytes(specimen.whole)
    edit(specimen.path)
    with peak_memory(10e6):
        result = cli(command)
    result.refused(specimen.path.stem, cause)


def test_the_measure_of_memory_sees_an_allocation(cli):
    Path("a.npy").write_bytes(npy_header((10**5, 1000)))
    with pytest.raises(AssertionError), peak_memory(10e6), pytest.raises(ValueError, match="read"):
        np.load("a.npy")


def test_the_manual_gives_the_limits_that_hold():
    manual = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md"))
    sizes = SETTINGS_BYTES, ANSWER_FILE_BYTES, MAX_SEGMENT_BYTES, MAX_TRACE_BYTES
    assert [n for n in (*sizes, MAX_TRACES, MAX_SAMPLES) if f" {n:,} " not in manual] == []
