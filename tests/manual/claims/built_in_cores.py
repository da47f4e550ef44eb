import re

import fobos
from tests.manual.pages import PAGES

PAGE = PAGES["docs/built-in-cores.md"]
CORES = {core.name: core for core in fobos.built_in_cores()}


def check_both_directions_against_the_model_and_the_standard(reader):
    [check] = reader.results["check_core"]
    assert check.has_reference and check.passed > len(CORES["aes-bare"].answers) == 2


def check_the_copy(reader):
    assert "my-ketje" in reader.printed["fobos copy core ketje-jr -o my-ketje"]
    assert fobos.check_core("my-ketje", cases=2).passed == 2


def check_every_core_is_named(_):
    assert {re.sub("-masked$|-boolean$", "", name) for name in CORES} <= set(PAGE.spans)


def check_the_table_of_cores(_):
    """All but the cycles, which would take a netlist of each core."""
    rows = re.findall(r"(?m)^\| \[`([\w-]+)`\]\(#[\w-]+\) \|(.*)\|$", PAGE.text)
    assert rows
    for name, cells in rows:
        sizes, block, bus, _, _, shares, rdi = (cell.strip() for cell in cells.split("|"))
        model, masked = CORES[name].model, CORES.get(f"{name}-masked")
        assert sizes == f"{model.key_bytes}, {model.nonce_bytes}, {model.tag_bytes}", name
        assert (int(block), int(bus)) == (model.block_bytes, CORES[name].width), name
        expected = (str(masked.shares), str(masked.random_bits)) if masked else ("", "")
        assert (shares, rdi) == expected, name
