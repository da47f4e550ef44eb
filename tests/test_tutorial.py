"""Runs the commands of docs/tutorial.md, and makes its edit, as they are written there."""

import re
from pathlib import Path

import pytest

from tests.support import ROOT, ghdl

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"(?s)```(\w+)\n(.*?)```", TUTORIAL)


@pytest.fixture(params=["verilog", "vhdl"])
def language(request):
    if request.param == "vhdl":
        ghdl()
    return request.param


def follow(cli, language, wanted):
    """Returns the JSON of each wanted command, and the place of the line that was fixed."""
    results, fixed = [], []
    for kind, block in BLOCKS:
        if kind == "diff":
            old, new = (line[1:] for line in block.splitlines())
            [source] = Path("toy").glob("toy.v*")
            if old in (lines := source.read_text().splitlines()):
                fixed.append((source.name, lines.index(old) + 1))
                source.write_text(source.read_text().replace(old, new))
        for line in block.splitlines() if kind == "sh" else []:
            command, _, remark = line.removeprefix("fobos ").partition("#")
            if wanted(command):
                result = cli(command.replace("verilog", language), "--json")
                assert result.status == ("exit status 1" in remark), (line, result.out, result.err)
                results.append(result.json)
    [place] = fixed
    return results, place


def test_from_the_example_to_a_pass(cli, language):
    results, place = follow(cli, language, lambda command: "core build" not in command)

    verdicts = [result["verdict"] for result in results if "verdict" in result]
    assert verdicts == ["leakage", "leakage", "no-leakage", "no-leakage", "leakage"]
    first = next(result for result in results if "leaks" in result)["leaks"][0]
    assert (Path(first["file"]).name, first["line"]) == place
    written = Path("toy/core.toml").read_text().replace(".vhd", ".v")
    assert ("toml", written) in BLOCKS


@pytest.mark.slow
def test_the_fixed_core_becomes_a_bitstream(cli, language):
    follow(cli, language, lambda command: command.startswith("core"))
    assert b"LFE5U-85F" in Path("bitstreams/dut.bit").read_bytes()


def test_an_example_does_not_replace_an_edited_copy(cli):
    assert cli("core example verilog -o toy").status == 0
    Path("toy/toy.v").write_text("mine")
    cli("core example verilog -o toy").refused("exists", "--force")
    assert Path("toy/toy.v").read_text() == "mine"


def toy_cipher(key, nonce, ad, plaintext):
    s3, s2, s1, s0 = key
    stream = bytearray()
    for byte in nonce + ad + plaintext + bytes(4):
        stream.append(s3 ^ byte)
        s3, s2, s1, s0 = s2, s1, s0, s3 ^ byte ^ (s2 & s0) ^ (s1 << 1 & 0xFF | s1 >> 7)
    return stream[len(nonce + ad) : -4], stream[-4:]


def segments(path):
    """For each message's number, its strings by the type in their header."""
    parts = re.split(r"MsgID= *(\d+)", path.read_text())
    pattern = r"HDR = (\w)\w{7}(?:\nDAT = (\w+))?"
    return {
        number: {kind: bytes.fromhex(data) for kind, data in re.findall(pattern, text)}
        for number, text in zip(parts[1::2], parts[2::2], strict=True)
    }


@pytest.mark.parametrize("folder", ["verilog", "vhdl"])
def test_the_known_answers_are_those_of_the_described_cipher(folder):
    known = ROOT / "hw" / "examples" / folder / "KAT"
    pdi, sdi, do = (segments(known / f"{bus}.txt") for bus in ("pdi", "sdi", "do"))
    assert len(pdi) == 8
    strings = {}
    for number in pdi:
        strings |= sdi.get(number, {}) | pdi[number] | do[number]
        key, nonce, ad, plaintext, ciphertext, tag = (strings[kind] for kind in "CD1458")
        assert toy_cipher(key, nonce, ad, plaintext) == (ciphertext, tag)
