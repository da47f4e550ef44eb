import hashlib
import re
import tomllib
from pathlib import Path

import fobos
from fobos.lab.settings import LabSettings
from tests.manual.pages import PAGES


def real_lab(_, name):
    """The page's emulated lab stands in, as a user's own addresses would replace the example's."""
    emulated = Path("emulated.toml").read_text()
    Path(name).write_text(emulated.replace("[dut]\n", '[dut]\nboard = "ulx3s"\n'))


GIVEN = {"lab.toml": real_lab, "dut.bit": lambda _, name: Path(name).write_bytes(b"\xff")}


def check_the_doctor(reader):
    sound, without_probe = reader.results["doctor"]
    assert sound.ok and not without_probe.ok and "probe" in without_probe.findings[-1].text
    table = PAGES["docs/lab.md"].text.partition("| Check | Passes if |")[2].partition("\n\n")[0]
    assert re.findall(r"(?m)^\| (.+?) \|", table) == [one.name for one in sound.findings]


def check_the_verdicts(reader):
    assert reader.verdicts("ttest") == ["no-leakage", "leakage"]
    assert "The lab was emulated" in reader.printed["fobos ttest masked.h5"]


def check_the_bitstream(reader):
    [programmed] = reader.fence.programmed
    assert Path(programmed[-1]).samefile("dut.bit")
    digest = hashlib.sha256(Path("dut.bit").read_bytes()).hexdigest()
    assert digest in fobos.info("unmasked.h5").info.model_dump_json()


def check_the_short_bench_file(_):
    [example] = (block for block in PAGES["docs/lab.md"].blocks if block.language == "toml")
    LabSettings.model_validate(tomllib.loads(example.text))
