from tests.manual.pages import PAGES


def check_assess(reader):
    bare, *waived = reader.results["assess"]
    assert bare.verdict == "leakage"
    assert {(one.verdict, one.waived[0].place) for one in waived} == {
        ("no-leakage", bare.leaks[0].place)
    }
    keys = set(waived[0].description().values) - set(PAGES["docs/method.md"].spans)
    assert not keys - set(PAGES["docs/assess.md"].spans)
