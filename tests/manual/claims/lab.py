import hashlib
from pathlib import Path

import fobos
from tests.manual import given

GIVEN = {
    "lab.toml": given.emulated_lab,
    "dut.bit": given.bitstream,
}


def check_lab(reader):
    assert reader.results["doctor"][0].ok and reader.verdicts("ttest") == ["no-leakage"]
    [programmed] = reader.fence.programmed
    assert Path(programmed[-1]).samefile("dut.bit")
    digest = hashlib.sha256(Path("dut.bit").read_bytes()).hexdigest()
    assert digest in fobos.info("masked.h5").info.model_dump_json()


def check_emulator(reader):
    sound, without_probe = reader.results["doctor"]
    assert sound.ok and not without_probe.ok and "probe" in without_probe.findings[-1].text
    assert fobos.ttest("run.h5").verdict == "leakage"
