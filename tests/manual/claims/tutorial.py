from pathlib import Path

from tests.manual.pages import PAGES


def check_tutorial(reader):
    assert reader.verdicts("assess") == ["leakage", "no-leakage"]
    assert reader.verdicts("ttest") == ["no-leakage"]
    assert reader.results["assess"][0].orders[0].verdict == "leakage"
    assert [check.passed for check in reader.results["check_core"]] == [8]
    first = reader.results["assess"][0].leaks[0]
    assert reader.edits == [(Path(first.file).name, first.line)]
    assert first.carrier == "settled values" and "wrong tag" in first.strongest_phase
    assert Path("toy/core.toml").read_text().replace(".vhd", ".v") in PAGES["docs/tutorial.md"].text
    if "build_core" in reader.results:
        assert b"LFE5U-85F" in Path("bitstreams/dut.bit").read_bytes()
