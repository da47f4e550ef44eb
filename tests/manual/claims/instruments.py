from pathlib import Path

import pytest

from tests.manual import given
from tests.manual.pages import PAGES

GIVEN = {
    "address": given.emulated_scope,
}


def check_boards(reader):
    for command in PAGES["docs/instruments.md"].commands:
        if command.words[0] in ("vivado", "xtclsh"):
            assert Path(command.words[-1]).is_file()
    assert [list(built.products) for built in reader.results["build_core"]] == 3 * [["dut"]]


def check_oscilloscopes(reader):
    volts = reader.names["volts"]
    assert len(volts) == reader.names["setup"].segments
    assert volts.mean() == pytest.approx(0.1, abs=0.002)
