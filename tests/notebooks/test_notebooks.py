"""The notebooks in analysis/ run, and show what their text says."""

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import ROOT

NOTEBOOKS = sorted((ROOT / "analysis").glob("*.ipynb"))
SHOWN = {
    "1-first-assessment": [
        "2,000 (",
        "ascon-128: leakage",
        "10,000 of 10,000 traces",
        "ascon-128-masked: no-leakage",
        "'leakage'",
        "masked.html",
        "control.html",
    ],
    "2-exploring-traces": [
        "Explorer",
        "A still picture of the explorer",
        "'inconclusive'",
        "raw.h5: leakage",
        "20 of 4,000 traces are left out",
        "raw.h5: no-leakage",
    ],
    "3-finding-a-leak": ["toy: leakage", "differs0 ^ differs1", "toy: no-leakage", "'leakage'"],
    "4-cpa": ["key recovered", "'not-significant'", "no key found"],
    "5-power-and-energy": ["Energy per bit", "energy_per_bit_nj", "Glitches draw", "0.4 pJ"],
    "6-proving-a-gadget": [
        "Every probe is proved secure",
        "tested=0, partly_tested=0, untested=0), 'leakage')",
        "'no-leakage'",
        "Only glitches unmask it",
        "(['b0', 'b1'], ['b[0]'], True)",
        "AND before gate.cross",
        "('leakage', ['a",
    ],
    "7-a-leak-in-a-program": [
        "lookup: leakage",
        "at step.s:7 (`sts r2, r0`)",
        "The shares meet at softcore_unmask.v",
        "The processor is at step.s:6: lds r2, r2",
        "masked-sbox: no-leakage",
        "This is a short form",
        "('no-leakage', 'leakage', [])",
    ],
}
# Run as a further cell, for what the text says about files and figures.
CHECKS = {
    "1-first-assessment": """
pages = [(work / name).read_text("utf-8") for name in ("masked.html", "control.html")]
assert "Order 1" in pages[0] and "Order 2" in pages[0] and "Masks were off" in pages[1]
""",
    "4-cpa": "assert _.tied == [0] and _.guesses[0].rank == 2",
}


def test_each_notebook_is_tested_and_stored_without_outputs():
    assert [path.stem for path in NOTEBOOKS] == list(SHOWN)
    for path in NOTEBOOKS:
        notebook = nbformat.read(path, 4)
        assert "widgets" not in notebook.metadata
        for cell in notebook.cells:
            assert not cell.get("outputs") and not cell.get("execution_count"), path.name


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(path, tmp_path):
    notebook = nbformat.read(path, 4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS.get(path.stem, "")))
    NotebookClient(notebook, timeout=1800, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = "\n".join(one.get("text") or one["data"]["text/plain"] for one in outputs)
    for words in SHOWN[path.stem]:  # in this order
        assert words in text
        text = text.partition(words)[2]
    assert any("text/html" in one.get("data", {}) for one in outputs)
    assert not list(tmp_path.iterdir())
