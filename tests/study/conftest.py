import pytest

from fobos.study import charts


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_charts(monkeypatch):
    """Drawing them takes longer than a toy's campaign."""
    monkeypatch.setattr(charts, "draw_charts", lambda results: {})
