import tomllib
from pathlib import Path

import numpy as np
import pytest

from fobos.emulator.scopes import serve_scope
from fobos.lab.settings import SCOPES
from tests.manual.pages import PAGES

VOLTS = 0.1


def emulated_scope(reader, _):
    scope = reader.enter_context(serve_scope("keysight"))

    def fire(count, spacing_s):
        for index in range(count):
            scope.trigger(1 + 2 * index * spacing_s, lambda times: np.full_like(times, VOLTS))

    reader.names |= {"address": scope.address, "fire": fire}


GIVEN = {"address": emulated_scope}


def check_the_projects(reader):
    for command in PAGES["docs/instruments.md"].commands:
        if command.words[0] in ("vivado", "xtclsh"):
            assert Path(command.words[-1]).is_file()
    assert [list(built.products) for built in reader.results["build_core"]] == 3 * [["dut"]]


def check_the_scope_from_python(reader):
    volts = reader.names["volts"]
    assert len(volts) == reader.names["setup"].segments
    assert volts.mean() == pytest.approx(VOLTS, abs=0.002)


def check_the_scopes_table(_):
    [shown] = (one for one in PAGES["docs/instruments.md"].blocks if one.text.startswith("[scope]"))
    SCOPES["visa"].model_validate(tomllib.loads(shown.text)["scope"])
