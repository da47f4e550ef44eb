import shlex
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

import fobos
from fobos.util import optional
from tests.support import ROOT


def test_the_advice_installs_what_each_extra_has():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for extra in extras.keys() - {"test", "lint", "bench", "docs"} | optional.EXTRAS.keys():
        command = optional.missing(extra, "this").split("`")[1]
        assert shlex.split(command, posix=True)[1:4] == ["-m", "pip", "install"]
        assert [*map(Requirement, shlex.split(command)[4:])] == [*map(Requirement, extras[extra])]


def test_a_missing_import_is_named_with_the_remedy(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/my python/python")
    expected = 'plotting needs the notebook extra; install it with `"/my python/python" -m pip'
    with pytest.raises(fobos.FobosError) as refusal, optional.importing("notebook", "plotting"):
        import no_such_module  # noqa: F401
    assert str(refusal.value).startswith(expected) and "no_such_module" in str(refusal.value)
