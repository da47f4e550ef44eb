import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import trsfile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import fobos
from fobos.formats import record
from fobos.formats.labels import read_hex_lines
from fobos.lab import din_file
from tests.dut.test_din_file import decode
from tests.support import assert_same_columns, columns, imported, sample

RELEASED = Path(__file__).parents[1] / "store/released"
OUTPUTS = ["out.npy", "out.trs", "out.ets", "out"]
TRACES = np.random.default_rng(1).normal(0, 200, (400, 20)).astype(np.int16)
LABELS = np.arange(400, dtype=np.uint8) % 2
TEXTS = np.random.default_rng(2).integers(0, 256, (400, 16), np.uint8)


@pytest.fixture
def run(tmp_path):
    np.save(tmp_path / "texts.npy", TEXTS)
    known = {"volts_per_code": 0.25, "sample_rate": 2e9, "plaintext": tmp_path / "texts.npy"}
    return imported(tmp_path, TRACES, LABELS, key="00ff", **known)


def assert_same_run(first, second):
    assert_same_columns(first, second)
    with fobos.open(first) as ours, fobos.open(second) as theirs:
        assert (ours.info, ours.control.keys()) == (theirs.info, theirs.control.keys())
        for name, rows in ours.control.items():
            np.testing.assert_array_equal(rows[:], theirs.control[name][:], strict=True)


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("bench", ["virtual", "lab", "imported"])
def test_export_then_import_loses_nothing(cli, bench, output):
    assert cli("export -o", output, RELEASED / f"{bench}-1.h5").status == 0
    assert cli("import -o back.h5", output).status == 0
    assert_same_run(RELEASED / f"{bench}-1.h5", "back.h5")


@settings(max_examples=40)
@given(st.data(), st.sampled_from(OUTPUTS))
def test_every_type_and_value_comes_back(tmp_path_factory, data, output):
    kind = data.draw(st.sampled_from(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]))
    shape = arrays.array_shapes(min_dims=2, max_dims=2)
    floats = st.floats(-(2.0**99), 2.0**99, width=32 if kind == "f4" else 64)
    traces = data.draw(arrays.arrays(kind, shape, elements=floats if "f" in kind else None))
    folder = tmp_path_factory.mktemp("types")
    fobos.export(run := imported(folder, traces), folder / output)
    assert_same_run(run, fobos.import_traces(folder / output, output=folder / "back.h5").path)


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_round_trip_cannot_turn_a_doubt_into_a_pass(cli, tmp_path, output):
    imported(tmp_path, TRACES, LABELS, "clean")
    assert cli("ttest clean.h5 --no-report").status == 0
    np.save("texts.npy", TEXTS * (np.arange(400) % 4 < 2)[:, None])  # fixed in both classes
    cli("export -o", output, imported(tmp_path, TRACES, LABELS, plaintext="texts.npy"))
    cli("import -o back.h5", output)
    assert cli("ttest back.h5 --no-report").status == 3


def test_nor_can_losing_the_record_or_changing_the_traces(cli, run, tmp_path):
    cli("export run.h5 -o out.trs")
    (tmp_path / "out.trs.fobos.h5").unlink()
    assert "out.trs.fobos.h5 is missing" in cli("import out.trs -o back.h5").err
    assert cli("ttest back.h5 --no-report").status == 3

    cli("export run.h5 -o out")
    (tmp_path / "out" / "powerTraces.npy.fobos.h5").unlink()
    assert "powerTraces.npy.fobos.h5 is missing" in cli("import out -o back.h5 --force").err

    cli("export run.h5 -o out.ets")
    with h5py.File("out.ets", "r+") as file:
        file["traces"][399, 19] += 1
    assert "was changed" in cli("import out.ets -o back.h5 --force").err
    assert columns("back.h5")["traces"][399, 19] == TRACES[399, 19] + 1
    assert cli("ttest back.h5 --no-report").status == 3


def lose_record(output):
    for path in Path().rglob("*.fobos.h5"):
        path.unlink()
    if output.endswith(".ets"):
        with h5py.File(output, "r+") as file:
            del file["fobos"]


@pytest.mark.parametrize("output", OUTPUTS)
def test_nor_can_the_bare_traces_under_another_name(cli, run, output):
    cli("export run.h5 -o", output)
    lose_record(output)
    traces = Path(output, "powerTraces.npy") if output == "out" else Path(output)
    Path("elsewhere").mkdir()
    moved = traces.rename(f"elsewhere/mine{traces.suffix}")
    if output == "out.ets":
        with h5py.File(moved, "r+") as file:
            del file["metadata"]
    assert "cannot pass" in cli("import --labels run-labels.npy -o back.h5", moved).err
    np.testing.assert_array_equal(columns("back.h5")["traces"], TRACES)
    assert cli("ttest back.h5 --no-report").status == 3


@pytest.mark.parametrize(
    ("output", "source"),
    [
        ("out.npy", "out.npy --labels run-labels.npy"),
        ("out.npy", "run.npy --labels out.labels.npy"),
        ("out.ets", "out.ets"),
        ("out", "out"),
        ("out", "out/powerTraces.npy --labels run-labels.npy"),
    ],
)
def test_nor_can_an_export_whose_traces_have_no_mark(cli, run, output, source):
    """As release 0.3.0 wrote them."""
    cli("export run.h5 -o", output)
    lose_record(output)
    if output == "out.ets":
        with h5py.File(output, "r+") as file:
            del file["traces"].attrs["comment"]
    else:
        np.save("out/powerTraces.npy" if output == "out" else output, TRACES)
    assert cli(f"import {source} -o back.h5").err.count("control, timing and blockers") == 1
    assert cli("ttest back.h5 --no-report").status == 3


def test_a_users_own_labels_are_no_mark(cli):
    np.save("mine.npy", TRACES)
    np.save("mine.labels.npy", LABELS.tolist())
    assert cli("import mine.npy --labels mine.labels.npy -o run.h5").err == ""


def test_nor_can_other_labels_or_joining(cli):
    cli("export -o out.npy", RELEASED / "virtual-1.h5")
    np.save("other.npy", 1 - np.load("out.labels.npy"))
    assert "not those of the capture" in cli("import out.npy --labels other.npy -o a.h5").err
    assert cli("import out.npy --labels out.labels.npy -o b.h5").err == ""
    np.save("more.npy", np.load("out.npy") + 1)
    cli("import out.npy more.npy -o c.h5").refused("out.npy", "alone")
    cli("import b.h5 -o d.h5").refused("a run already")


def test_options_override_the_record(cli, run):
    cli("export run.h5 -o out.ets")
    info = cli("import out.ets -o back.h5 --gain 25 --clock 1e6 --json").json["info"]
    assert (info["clock_hz"], info["sample_rate_hz"]) == (1e6, 2e9)
    assert (info["channel"]["gain"], info["channel"]["volts_per_code"]) == (25, 0.25)


def test_numpy_reads_it(cli, run):
    assert cli("export run.h5 --json").status == 2  # run.npy is where it came from
    assert cli("export run.h5 -o out.npy --json").json["traces"] == 400
    for name, expected in ("out", TRACES), ("out.labels", LABELS), ("out.plaintext", TEXTS):
        np.testing.assert_array_equal(np.load(f"{name}.npy"), expected, strict=True)


def test_trsfile_reads_it(cli, run):
    cli("export run.h5 --format trs")
    with trsfile.open("run.trs") as file:
        np.testing.assert_array_equal([trace.samples for trace in file], TRACES, strict=True)
        found = {name: list(item.value) for name, item in file[399].parameters.items()}
        assert found == {"INPUT": [*TEXTS[399]], "KEY": [0, 255], "TVLA:SET_INDEX": [1]}
        assert file.get_header(trsfile.Header.SCALE_X) == pytest.approx(0.5e-9)
        assert file.get_header(trsfile.Header.SCALE_Y) == 0.25


def test_estraces_reads_it(cli, run):
    import estraces

    cli("export run.h5 -o out.ets")
    found = estraces.read_ths_from_ets_file("out.ets")
    np.testing.assert_array_equal(found.samples[:], TRACES, strict=True)
    np.testing.assert_array_equal(found.plaintext, TEXTS)
    np.testing.assert_array_equal(found.labels, LABELS)
    assert found.headers["sample_rate_hz"] == 2e9


def test_a_fobos_capture_is_written_as_fobos_wrote_it(cli):
    capture = sample("fobos/aes-lab-capture")
    cli("import -o run.h5", capture)
    cli("export run.h5 -o out")
    ours, theirs = ((folder / "powerTraces.npy").read_bytes() for folder in (Path("out"), capture))
    assert ours.partition(b"\n")[2] == theirs.partition(b"\n")[2]  # the first header is the mark
    np.testing.assert_array_equal(np.load("out/powerTraces.npy"), columns("run.h5")["traces"][0])
    classes = "fvrchoicefile.txt"
    assert Path("out", classes).read_bytes() == (capture / classes).read_bytes()
    for name in "dinFile.txt", "ciphertext.txt":
        assert read_hex_lines(Path("out", name)) == read_hex_lines(capture / name)


def test_a_captured_run_gets_its_vectors(cli):
    cli("export -o out", RELEASED / "virtual-1.h5")
    stored = columns(RELEASED / "virtual-1.h5")
    vector = dict(decode(read_hex_lines(Path("out/dinFile.txt"))[5]))
    assert vector[din_file.PDI].tobytes() == stored["inputs/pdi"][5].tobytes()
    assert vector[din_file.EXPECT_OUTPUT] == stored["outputs/do"][5].size


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_preprocessed_run_says_so_when_it_comes_back(cli, run, output):
    cli("export run.h5 --traces 10:300 --samples 5:9 -o", output)
    cli("import -o back.h5", output)
    with fobos.open("back.h5") as back, fobos.open(run) as whole:
        np.testing.assert_array_equal(back.traces[:], TRACES[10:300, 5:9])
        assert back.info == whole[10:300, 5:9].info


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_failure_leaves_nothing_and_replaces_nothing(cli, run, tmp_path, monkeypatch, output):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def fail(*_, **__):
        raise OSError("the disk is full")

    for earlier in None, RELEASED / "lab-1.h5":
        if earlier:
            cli("export -o", output, earlier)
            cli("export run.h5 -o", output).refused("--force")
        before = contents()
        with monkeypatch.context() as patched:
            patched.setattr(record, "write_record", fail)
            cli("export run.h5 --force -o", output).refused("disk is full")
        assert contents() == before


def test_forcing_removes_what_is_left_of_an_earlier_export_and_no_more(cli, run, tmp_path):
    cli("export run.h5 -o out")
    (tmp_path / "out" / "notes.md").write_text("mine")
    cli("export --force -o out", imported(tmp_path, TRACES, name="bare"))
    assert not (tmp_path / "out" / "fvrchoicefile.txt").exists()
    assert (tmp_path / "out" / "notes.md").exists()


def test_forcing_never_removes_a_file_of_the_user(cli, run):
    Path("out").mkdir()
    Path("out/dinFile.txt").write_text("mine")
    cli("export run.h5 --force -o out").refused("dinFile.txt is not from an export")
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]


def test_bad_outputs(cli, run):
    cli("export run.h5 -o out.xyz").refused("--format")
    cli("export run.h5 -o run.h5 --format ets --force").refused("the run itself")
    cli("export run.h5 -o run.h5 --format fobos --force").refused("not a folder")
    shutil.copy("run.h5", "out.npy.fobos.h5")
    cli("export out.npy.fobos.h5 -o out.npy --force").refused("the run itself")
