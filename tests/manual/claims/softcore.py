from tests.manual.claims import assert_json_is_documented


def check_softcore(reader):
    first = reader.results["assess"][0].leaks[0]
    assert (first.assembly.place, first.assembly.source) == ("mix.s:9", "rol r1, r2")
    assert reader.results["run_program"][0].cycles == 14
    tables = reader.results["run_study"][0].tables
    assert tables["programs"].rows[0][:3] == ["softcore-present", 229, 6534]
    assert tables["published-programs"].rows[0][1:5] == [229, 157, 6534, 20_030]
    for command in "softcore asm mix/mix.s", "softcore run mix.txt":
        assert_json_is_documented(reader, "docs/softcore.md", command)
