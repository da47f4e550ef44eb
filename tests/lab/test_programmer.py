"""The programmer, against a stand-in for openFPGALoader. Nothing here touches USB."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fobos.errors import InputError, LabError
from fobos.lab import programmer
from tests.support import program

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in is a script")

LOADER = """#!{python}
import json, pathlib, sys, time
if sys.argv[1:] == ["--list-boards"]:
    print("board name   cable_name\\nbasys3       digilent\\nulx3s        ft231X")
else:
    pathlib.Path("call.json").write_text(json.dumps(sys.argv[1:]))
    {behaviour}
"""
BITSTREAM = Path("-my $(dut); failed.bit")


@pytest.fixture
def loader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BITSTREAM.write_bytes(b"\xff")

    def install(behaviour="print('Open file: DONE', 'Loading: 100.00%', 'Done', sep='\\n')"):
        path = tmp_path / "openFPGALoader"
        path.write_text(LOADER.format(python=sys.executable, behaviour=behaviour))
        path.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return install


def call():
    return json.loads(Path("call.json").read_text())


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (["ulx3s"], ["--board=ulx3s"]),
        (["basys3", "ft232", "-f 1"], ["--board=basys3", "--cable=ft232", "--ftdi-serial=-f 1"]),
        (["cw305", "digilent_hs2"], ["--cable=digilent_hs2"]),
    ],
)
def test_the_command_line(loader, arguments, options):
    loader()
    programmer.program(BITSTREAM, *arguments)
    assert call() == [*options, "--write-sram", str(BITSTREAM.absolute())]


@pytest.fixture(scope="module")
def real_loader():
    return program("openFPGALoader")


def test_the_real_loader_has_those_options_and_boards(real_loader, loader):
    usage, boards = (
        subprocess.run([real_loader, option], capture_output=True, text=True).stdout.split()
        for option in ("--help", "--list-boards")
    )
    loader()
    programmer.program(BITSTREAM, "ulx3s", "ft231X", "120001")
    assert {option.split("=")[0] for option in call()[:-1]} <= set(usage)
    assert {"ulx3s", "basys3"} <= set(boards)


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ("sys.exit('\\x1b[31mJTAG init failed with: no device\\x1b[0m')", "with: no device$"),
        ("sys.exit(3)", "exit status 3"),
        ("print('Enable configuration: FAIL')", "configuration: FAIL"),
        ("print('Error: Failed to claim FPGA device')", "Failed to claim"),
    ],
)
def test_a_failure_gives_the_loaders_words(loader, behaviour, message):
    loader(behaviour)
    with pytest.raises(LabError, match=message):
        programmer.program(BITSTREAM, "ulx3s")


def test_a_control_character_never_reaches_the_loader(loader):
    loader()
    with pytest.raises(InputError, match="control character"):
        programmer.program(BITSTREAM, "ulx3s", serial="1\0")


def test_a_loader_that_hangs_is_stopped(loader, monkeypatch):
    loader("time.sleep(60)")
    monkeypatch.setattr(programmer, "_TIMEOUT_S", 1)
    with pytest.raises(LabError, match="did not finish"):
        programmer.program(BITSTREAM, "ulx3s")


def test_without_the_loader_the_message_says_how_to_get_it(loader):
    loader()
    Path("openFPGALoader").unlink()
    with pytest.raises(LabError, match="apt install openfpgaloader"):
        programmer.program(BITSTREAM, "ulx3s")


@pytest.mark.parametrize(
    ("file", "board", "error", "message"),
    [
        (BITSTREAM, "nexys3", LabError, "JTAG cable"),
        (BITSTREAM, "ulx3s\0", LabError, "does not know"),
        (Path("missing.bit"), "ulx3s", InputError, "no such bitstream"),
        (Path("flash.mcs"), "ulx3s", InputError, r"a \.bit file"),
    ],
)
def test_what_cannot_work_never_reaches_the_board(loader, file, board, error, message):
    loader()
    Path("flash.mcs").touch()
    with pytest.raises(error, match=message):
        programmer.program(file, board)
    assert not Path("call.json").exists()
