import tomllib
from pathlib import Path

import fobos
from fobos.dut.description import SourceSettings
from tests.manual.pages import PAGES


def check_the_draft_is_the_one_shown(_):
    shown = next(block for block in PAGES["docs/cores.md"].blocks if block.language == "toml")
    assert tomllib.loads(shown.text) == tomllib.loads(Path("my-core/core.toml").read_text())


def check_the_core_works(reader):
    assert reader.results["check_core"][0].passed == 8
    assert fobos.info("run.h5").complete


def check_the_macros(_):
    [shown] = (one for one in PAGES["docs/cores.md"].blocks if one.text.startswith("defines"))
    settings = SourceSettings.model_validate(tomllib.loads(shown.text))
    assert settings.defines == {"SHARES": "2", "SYNTHESIS": "1"}
