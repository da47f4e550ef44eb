from pathlib import Path

from tests.manual.claims import assert_json_is_documented


def check_method(reader):
    assert [one.verdict for one in reader.results["ttest"][1].orders] == ["no-leakage", "leakage"]
    assert {path.suffix for path in Path("plots").iterdir()} == {".pdf"}
    assert_json_is_documented(reader, "docs/method.md", "ttest run.h5 --no-report")
