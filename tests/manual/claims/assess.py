from typing import get_args

from fobos.nettest.coverage.result import Gap, GapKind
from tests.manual.pages import PAGES


def check_assess(reader):
    bare, *waived = reader.results["assess"]
    assert bare.verdict == "leakage"
    assert {(one.verdict, one.waived[0].place) for one in waived} == {
        ("no-leakage", bare.leaks[0].place)
    }
    keys = set(waived[0].description().values) - set(PAGES["docs/analysis.md"].spans)
    assert not keys - set(PAGES["docs/assess.md"].spans)


def check_the_keys_of_a_gap(_):
    gap = Gap("net", "instance", "core.v", 1, "source", "leg", 1, "never", meets_at=None)
    assert {*gap.as_json(), *get_args(GapKind)} <= set(PAGES["docs/assess.md"].spans)
