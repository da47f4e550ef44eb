import tomllib
from pathlib import Path

from fobos.dut.interfaces.ports.description import PortKeys
from tests.manual.pages import PAGES
from tests.support import columns


def check_ports(reader):
    assert reader.verdicts("locate") == ["no-leakage", "leakage"]
    assert [check.has_reference for check in reader.results["check_core"]] == [False, True]
    shown = next(block for block in PAGES["docs/ports.md"].blocks if block.language == "toml")
    assert tomllib.loads(shown.text) == tomllib.loads(Path("gadget/core.toml").read_text())
    assert columns("in-a-row.h5")["inputs/b"].tolist()[0] == [1, 1, 1]


def check_the_keys_of_each_description(_):
    blocks = [*PAGES["docs/ports.md"].blocks, *PAGES["docs/cores.md"].blocks]
    tables = [tomllib.loads(block.text) for block in blocks if block.language == "toml"]
    described = [PortKeys.model_validate(one["ports"]) for one in tables if "ports" in one]
    assert any(one.steps for one in described) and any(one.streams for one in described)
