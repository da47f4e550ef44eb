"""The examples in the docstrings run as they are written, and give what they show."""

import doctest
import pkgutil

import pytest

from tests.manual.fence import Fence
from tests.manual.pages import REFERENCE

# tests/test_install.py runs this one, since it needs a demo anyway.
ELSEWHERE = "fobos.demo"
DOCSTRINGS = {
    name: thing.__doc__ for name in REFERENCE if callable(thing := pkgutil.resolve_name(name))
}
WITH_EXAMPLES = [name for name, text in DOCSTRINGS.items() if ">>> " in (text or "")]


def failures(text, name):
    examples = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    assert examples.examples[-1].want, "the example ends with no result to check"
    assert not any(example.options for example in examples.examples)
    report = []
    doctest.DocTestRunner(verbose=False).run(examples, out=report.append)
    return "".join(report)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in WITH_EXAMPLES if name != ELSEWHERE])
def test_an_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Fence(monkeypatch)
    report = failures(DOCSTRINGS[name], name)
    assert not report, report


def test_a_wrong_example_fails():
    assert "Expected:\n    3" in failures(">>> 1 + 1\n3", "sum")
