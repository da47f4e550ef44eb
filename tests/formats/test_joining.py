"""Many files into one run, and the labels, keys and rules that go with them."""

from pathlib import Path

import numpy as np
import pytest

from tests.formats.writers import lecroy
from tests.support import columns, sample

TRACES = np.random.default_rng(1).integers(-900, 900, (12, 20), np.int16)


@pytest.fixture
def folder(cli):
    Path("scope").mkdir()
    for number, trace in enumerate(TRACES):
        lecroy(Path(f"scope/trace{number}.trc"), trace[None])
    Path("scope/labels.csv").write_text("0\n1\n" * 6)
    Path("scope/notes.txt").write_text("probe on R7")
    return Path("scope")


def test_a_folder_is_read_in_the_order_of_its_numbers(cli, folder):
    for _ in range(2):  # the second time, the run lies among the traces
        result = cli("import scope --labels scope/labels.csv -o scope/run.h5 --force")
        assert "trace0.trc to trace11.trc" in result.out
    np.testing.assert_array_equal(columns("scope/run.h5")["traces"], TRACES)


def test_the_order_of_a_shell_cannot_pass(cli, folder):
    result = cli("import --labels scope/labels.csv -o run.h5", *sorted(folder.glob("*.trc")))
    assert "trace11.trc was given before trace2.trc" in result.err


def test_the_order_of_a_shell_cannot_pass_a_specific_test_either(cli, folder):
    np.save("texts.npy", np.random.default_rng(2).integers(0, 256, (12, 16), np.uint8))
    files = sorted(folder.glob("*.trc"))
    assert "cannot pass" in cli("import --plaintext texts.npy -o run.h5", *files).err
    assert "cannot pass" not in cli(f"import --key {'2b' * 16} -o keyed.h5", *files).err


def test_one_channel_of_a_folder(cli, folder):
    for number in range(12):
        lecroy(folder / f"other{number}.trc", -TRACES[number, None], source=1)
    command = "import scope --labels scope/labels.csv -o run.h5"
    cli(command).refused("--channel")
    cli(command, "--channel 3").refused("no channel 3")
    cli(command, "--channel C2")
    np.testing.assert_array_equal(columns("run.h5")["traces"], -TRACES)


@pytest.mark.parametrize(
    ("traces", "change", "cause"),
    [
        (-TRACES[:1], {"gain": 1.0}, "volts a code, 0.5 and 1.0"),
        (-TRACES[:1], {"offset": 0.0}, "offset"),
        (-TRACES[:1], {"interval": 2e-9}, "sample rate"),
        (TRACES[:1].astype(np.int8), {}, "sample type"),
        (TRACES[:1], {}, "the same traces"),
    ],
)
def test_files_that_do_not_belong_together(cli, folder, traces, change, cause):
    lecroy(folder / "trace12.trc", traces, **change)
    result = cli("import scope --labels scope/labels.csv -o run.h5")
    result.refused("trace0.trc", "trace12.trc", cause)


def test_unequal_lengths_are_cropped_and_recorded(cli, folder):
    lecroy(folder / "trace3.trc", TRACES[3:4, :19])
    cli("import scope --labels scope/labels.csv -o run.h5")
    np.testing.assert_array_equal(columns("run.h5")["traces"], TRACES[:, :19])
    assert columns("run.h5")["lengths"][2:5].tolist() == [20, 19, 20]


def test_folders_that_say_too_much_or_nothing(cli, folder):
    cli("import scope -o run.h5").refused(".csv .trc")
    Path("empty").mkdir()
    cli("import empty -o run.h5").refused("empty", "no traces")


@pytest.fixture
def keyed(cli):
    np.save("traces.npy", TRACES)
    Path("keys.txt").write_text("key\n" + "".join(f"aa{n * (n % 3):02x}\n" for n in range(12)))
    Path("texts.txt").write_text("".join(f"{n:04x}\n" for n in range(12)))
    return "import traces.npy -o run.h5 --key keys.txt --ciphertext texts.txt --fixed"


@pytest.mark.parametrize("rule", ["key", "key=AA00", "key[1]", "key[1]=0x00", "KEY[0]=aa00"])
def test_labels_by_a_rule(cli, keyed, rule):
    cli(keyed, rule)
    assert columns("run.h5")["labels"].tolist() == [0, 1, 1] * 4


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("nonce", "not understood"),
        ("key=xyz", "not understood"),
        ("plaintext", "give --plaintext"),
        ("key=aa", "2 bytes"),
        ("key[2]", "2 bytes"),
        ("key=0000", "none"),
        ("key[0]", "all"),
        ("ciphertext", "is repeated"),
        ("key --labels keys.txt", "not both"),
    ],
)
def test_bad_rules(cli, keyed, rule, cause):
    cli(keyed, rule).refused(cause)


@pytest.mark.parametrize("key", ["2b7e", "one.txt", "one.npy"])
def test_one_key_for_all_traces(cli, keyed, key):
    Path("one.txt").write_text("2B 7E\n")
    np.save("one.npy", [0x2B, 0x7E])
    cli("import traces.npy -o run.h5 --key", key)
    assert columns("run.h5")["inputs/key"].tolist() == [[0x2B, 0x7E]] * 12
    cli("import traces.npy -o other.h5 --key kyes.txt").refused("kyes.txt is not a file")
    cli("import traces.npy -o other.h5 --plaintext one.txt").refused("1 plaintexts for 12")


def test_a_fobos_capture_of_a_block_cipher_is_ready_for_cpa(cli):
    cli("import -o run.h5", sample("fobos/aes-lab-capture"))
    stored = columns("run.h5")
    for name, whole in (
        ("inputs/plaintext", stored["inputs/din"][:, 4:20]),
        (
            "outputs/ciphertext",
            stored["outputs/dout"],
        ),
    ):
        np.testing.assert_array_equal(stored[name], whole)
    assert stored["inputs/key"].shape == (200, 16)
