import tomllib
from pathlib import Path

from tests.manual.pages import PAGES
from tests.support import columns


def check_ports(reader):
    assert reader.verdicts("locate") == ["no-leakage", "leakage"]
    assert [check.has_reference for check in reader.results["check_core"]] == [False, True]
    shown = next(block for block in PAGES["docs/ports.md"].blocks if block.language == "toml")
    assert tomllib.loads(shown.text) == tomllib.loads(Path("gadget/core.toml").read_text())
    assert columns("in-a-row.h5")["inputs/b"].tolist()[0] == [1, 1, 1]
