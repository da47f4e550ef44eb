from tests.manual.claims import assert_json_is_documented


def check_the_rotation_leaks(reader):
    first = reader.results["assess"][0].leaks[0]
    assert (first.assembly.place, first.assembly.source) == ("mix.s:9", "rol r1, r2")


def check_the_assembler_and_the_simulator(reader):
    assert reader.results["run_program"][0].cycles == 14
    for command in "softcore asm mix/mix.s", "softcore run mix.txt":
        assert_json_is_documented(reader, "docs/softcore.md", command)
