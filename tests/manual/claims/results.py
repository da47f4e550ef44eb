from pathlib import Path

from tests.manual.pages import PAGES


def studies(reader):
    names = "face-off", "eleven", "io", "decision", "round-two", "scream", "softcore"
    return dict(zip(names, reader.results["run_study"], strict=True))


def check_the_quoted_lines_are_the_first_causes(reader):
    firsts = [studies(reader)[name].outcomes[0].nets.leaks[0] for name in ("io", "decision")]
    quoted = [
        block.text for block in PAGES["docs/results.md"].blocks if block.language == "verilog"
    ]
    for leak, text in zip(firsts, quoted, strict=True):
        assert Path(leak.file).read_text().splitlines()[leak.line - 1].strip() == text.strip()


def check_scream_passes_without_glitches(reader):
    [settled] = studies(reader)["scream"].outcomes
    assert (settled.verdict, settled.control.verdict) == ("no-leakage", "leakage")


def check_the_soft_cores_figures(reader):
    tables = studies(reader)["softcore"].tables
    assert tables["programs"].rows[0][:3] == ["softcore-present", 229, 6534]
    assert tables["published-programs"].rows[0][1:5] == [229, 157, 6534, 20_030]
