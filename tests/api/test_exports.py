"""The names of `fobos`, and their arguments."""

import ast
import inspect
import pydoc
import re

import numpy as np
import pytest

import fobos
from fobos import analysis
from fobos.api.opening import OpenRun
from tests.manual.pages import REFERENCE
from tests.support import ROOT

EXPORTS = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in (fobos, analysis)
    for name in package.__all__
}
CALLED = {name: one for name, one in EXPORTS.items() if not name.endswith(("Error", "Result"))}


def parameters(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]


def explained(function):
    section = re.search(r"(?m)^Args:\n((?: .*\n)+)|\Z", inspect.getdoc(function) + "\n")[1]
    return re.findall(r"(?m)^    \*?(\w+): ", section or "")


def test_every_export_loads_and_is_in_the_reference():
    assert all(name.endswith(f".{one.__name__}") for name, one in EXPORTS.items())
    assert not set(EXPORTS) - set(REFERENCE)
    stub = ast.parse((ROOT / "fobos/__init__.pyi").read_text("utf-8"))
    assert sorted(name.name for line in stub.body for name in line.names) == fobos.__all__


@pytest.mark.parametrize("name", CALLED)
def test_a_docstring_has_each_parameter_the_result_and_an_example(name):
    export = CALLED[name]
    assert explained(export) == parameters(export)
    assert re.search(r"Examples:\n +>>> ", export.__doc__)
    assert inspect.isclass(export) or re.search("Returns:|Yields:", export.__doc__)


def test_the_methods_explain_each_parameter():
    steps = [one for name, one in vars(OpenRun).items() if callable(one) and name[0] != "_"]
    accumulators = [one for one in CALLED.values() if hasattr(one, "merge")]
    assert steps and accumulators
    for method in steps + [method for one in accumulators for method in (one.update, one.merge)]:
        assert explained(method) == parameters(method), method


def test_help_sees_through_the_lazy_loading():
    shown = pydoc.render_doc(fobos.acquire, renderer=pydoc.plaintext)
    assert re.search(r"acquire\(\s*core: ", shown) and "Captures power traces" in shown


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: fobos.acquire("ascon-128", "many", "run.h5"), "acquire: traces: 'many' is not"),
        (lambda: fobos.copy_example("c", "toy"), "copy_example: language: .* 'verilog' or 'vhdl'"),
        (lambda: fobos.ttest(np.eye(2)), "a path or an open run, not ndarray"),
        (lambda: fobos.ttest("run.h5", order="high"), "ttest: order: "),
        (lambda: fobos.emulate("ascon-128", "a.toml", rdi="none").__enter__(), "emulate: rdi: "),
        (lambda: fobos.write_report("run.h5", "run.html"), "the result of a test, not str"),
    ],
)
def test_a_wrong_argument_is_named(call, words):
    with pytest.raises(fobos.InputError, match=words):
        call()
