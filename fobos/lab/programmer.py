"""Loading a bitstream into an FPGA, through openFPGALoader."""

import hashlib
import re
import shutil
import subprocess
from pathlib import Path

from fobos.errors import InputError, LabError
from fobos.optional import missing
from fobos.progress import note

_LOADER = "openFPGALoader"
_TIMEOUT_S = 300
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# The exit status alone is not trusted: after a failure, the last design may still be running.
_FAILURE = re.compile(r"^error\b|\bfail(ed)?\W*$", re.IGNORECASE | re.MULTILINE)


def program(
    bitstream: Path, board: str, cable: str | None = None, serial: str | None = None
) -> None:
    """Loads the FPGA itself and never its flash, so the design lasts until the power goes.

    `board` and `cable` are openFPGALoader's names; a board that it does not know needs a cable.
    `serial` picks one of several FTDI chips.
    """
    _check(bitstream)
    known = re.findall(r"^\S+", _run(["--list-boards"]), re.MULTILINE)[1:]
    if board not in known and not cable:
        raise LabError(
            f"{_LOADER} does not know the board {board!r}; name one from its --list-boards, "
            "or a JTAG cable from its --list-cables"
        )
    options = {"board": board if board in known else None, "cable": cable, "ftdi-serial": serial}
    for name, value in options.items():
        if value and not value.isprintable():
            raise InputError(f"the {name} {value!r} has a control character")
    # With "=" and an absolute path, no value can pass for an option.
    arguments = [f"--{name}={value}" for name, value in options.items() if value]
    note(f"Programming the {board} with {bitstream}.")
    _run([*arguments, "--write-sram", str(bitstream.absolute())])


def digest_of(bitstream: Path) -> str:
    _check(bitstream)
    with bitstream.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _check(bitstream: Path) -> None:
    if not bitstream.is_file():
        raise InputError(f"{bitstream}: there is no such bitstream")
    if bitstream.suffix != ".bit":
        # The loader goes by the suffix, and writes some other kinds to flash.
        raise InputError(f"{bitstream}: a bitstream must be a .bit file")


def _run(arguments: list[str]) -> str:
    loader = shutil.which(_LOADER)
    if loader is None:
        raise LabError(missing(_LOADER, "programming a board"))
    try:
        run = subprocess.run(
            [loader, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise LabError(f"{_LOADER} did not finish in {_TIMEOUT_S} s; check the cable") from None
    output = _COLOUR.sub("", run.stdout)
    if run.returncode or _FAILURE.search(output):
        lines = [line.strip() for line in output.splitlines() if line.strip()]
        cause = "; ".join(lines[-4:]) or f"exit status {run.returncode}"
        raise LabError(f"{_LOADER} failed: {cause}")
    return output
