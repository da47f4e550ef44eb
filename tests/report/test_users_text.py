"""Names and notes stay text wherever they are written. Tcl has its test with the builds."""

import base64
import csv
import io
import json
import os
import re
import sys
import textwrap
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import h5py
import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text

import fobos
from fobos.report.page import report_html
from fobos.report.table import as_latex
from fobos.util.display import Description
from fobos.util.progress import progress
from tests.dut.toy import edit
from tests.store.test_released import FOLDER
from tests.study.toys import study, toy
from tests.support import imported

# Markup, attribute, entity, template, mathtext and TeX, rich, spreadsheet
NAME = r"""=R&D<hot on="1">'&lt;{{7}}$\bad{_^$%--[/b]"""
CONTROL = "\x1b[2J\0\nno-leakage"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.pictures = "", []
        assert not re.search("[\0-\x08\x1b]", html)
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        assert tag != "hot" and "on" not in dict(attributes)
        kind, _, data = dict(attributes).get("src", "").partition(";base64,")
        if kind == "data:image/svg+xml":
            self.pictures.append(ElementTree.fromstring(base64.b64decode(data)))

    def handle_data(self, data):
        self.text += data


def assert_verbatim_in(figure):
    (text, *more) = [text for text in figure.findobj(Text) if NAME in text.get_text()]
    assert not any(one.get_parse_math() or one.get_usetex() for one in [text, *more])


@pytest.fixture
def lab_run(tmp_path):
    """With that name in every place where a run keeps text from outside."""
    path = tmp_path / "run.h5"
    path.write_bytes((FOLDER / "lab-1.h5").read_bytes())
    with h5py.File(path, "r+") as file:
        info, text = json.loads(file.attrs["info"]), NAME + CONTROL
        info |= {"notes": [f"note {text}"], "doubts": [f"doubt {text}"], "sources": [f"a {text}"]}
        info["lab"] |= {"scope": f"scope {text}", "controller": f"board {text}"}
        info["lab"]["settings"][f"key {text}"] = f"reply {text}"
        info["campaign"]["core"], info["campaign"]["recipe"]["name"] = f"core {text}", f"b {text}"
        for phase in info["campaign"]["phases"]:
            phase["operation_name"] = NAME
        file.attrs["info"] = json.dumps(info)
    return path


PLACES = "note", "doubt", "a", "scope", "board", "key", "reply", "core", "b"


def test_a_runs_text_in_its_report_and_in_a_notebook(lab_run):
    test = fobos.ttest(lab_run)
    for html in test.page(), fobos.info(lab_run)._repr_html_():
        text = Page(html).text
        assert all(f"{place} {NAME}" in text for place in PLACES)
    with matplotlib.rc_context({"text.usetex": True}):
        assert_verbatim_in(test.plot())


def test_a_runs_text_cannot_drive_a_terminal_or_add_a_line(cli, lab_run):
    shown = [cli(command, lab_run).out for command in ("info", "ttest --no-report")]
    for text in *shown, repr(fobos.info(lab_run)), repr(fobos.ttest(lab_run)):
        assert rf"{NAME}\x1b[2J\x00 no-leakage" in text
        assert not re.search(r"\x1b|\0|^\s*no-leakage", text, re.MULTILINE)


@pytest.mark.slow
def test_a_runs_text_in_a_statistics_report_and_in_a_notebook_with_figures(lab_run):
    signal = fobos.snr(lab_run)
    assert f"scope {NAME}" in Page(signal.page()).text
    for result in signal, fobos.ttest(lab_run):
        html = result._repr_html_()
        assert f"core {NAME}" in Page(html).text and "mathjax_ignore" in html


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf_8(tmp_path):
    name = os.fsdecode("Müller".encode("latin-1"))
    path = imported(tmp_path, np.eye(8), np.zeros(8), name)
    page = Page(fobos.write_report(fobos.ttest(path), tmp_path / "a.html").read_text("utf-8"))
    assert r"M\udcfcller.npy" in page.text and r"M\udcfcller.h5" in page.text


@pytest.mark.slow
def test_names_of_nets_instances_and_sources_in_the_leak_report(tmp_path):
    core = toy(tmp_path / NAME.replace("/", ""), fixed=False)
    edit(core / "toy.v", "differs0 ^ differs1;", f"differs0 ^ differs1; // {NAME}")
    found = fobos.locate(core, 2000)
    first = replace(found.leaks[0], net=f"net {NAME}", instance=NAME, module=NAME)
    names = [NAME if name == found.leaks[0].instance else name for name in found.instances]
    found = replace(found, leaks=[first], instances=names)
    text = Page(found.page()).text
    assert all(f"{place} {NAME}" in text for place in ("net", "in", "//"))
    assert f"net {NAME}" in Page(found._repr_html_()).text
    assert_verbatim_in(found.plot())


@pytest.mark.slow
def test_a_studys_labels_in_its_page_charts_and_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    entry = {"core": str(toy("toy")), "name": NAME, "note": f"note {NAME}{CONTROL}"}
    study(entry, title=f"title {NAME}", baseline=NAME, power=True)
    done = fobos.run_study("study.toml", "out")
    text = Page(done.report.read_text("utf-8")).text
    assert all(f"{place} {NAME}" in text for place in ("title", "note", "Relative to"))
    with matplotlib.rc_context({"text.usetex": True}):
        for figure in done.figures().values():
            assert_verbatim_in(figure)
    assert len(done.tables) >= 4
    for name in done.tables:
        with Path(f"out/tables/{name}.csv").open(encoding="utf-8", newline="") as file:
            assert list(csv.reader(file))[1][0] == f"'{NAME}"
        latex = Path(f"out/tables/{name}.tex").read_text("utf-8")
        assert all(as_latex(line) in latex for line in textwrap.wrap(NAME, 26))


def test_a_progress_bar_reads_no_markup(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    for name, value in {"COLUMNS": "200", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    with progress(f"{NAME} :key:", 2) as reached:
        reached(1)
    assert f"{NAME} :key:" in terminal.getvalue()


def test_quoted_source_is_set_as_code_with_its_macros_and_stays_text():
    line = "The cause is `y = `MASK ^ a<b;`, at `rol`."
    html = report_html(Description("", "leakage", reasons=[line], template="layout.html"))
    assert "is <code>y = `MASK ^ a&lt;b;</code>, at <code>rol</code>." in html
