from pathlib import Path

from tests.manual.pages import PAGES


def check_scream(reader):
    [settled] = reader.results["run_study"][0].outcomes
    assert (settled.verdict, settled.control.verdict) == ("no-leakage", "leakage")


def check_findings(reader):
    firsts = [study.outcomes[0].nets.leaks[0] for study in reader.results["run_study"]]
    quoted = [
        block.text for block in PAGES["docs/results.md"].blocks if block.language == "verilog"
    ]
    for leak, text in zip(firsts, quoted, strict=True):
        assert Path(leak.file).read_text().splitlines()[leak.line - 1].strip() == text.strip()
