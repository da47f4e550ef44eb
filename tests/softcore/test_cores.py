"""Programs as cores: their keys, their verdicts, and the line of assembly behind each leak."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import fobos
from fobos.dut.description import load_core
from fobos.dut.interfaces.softcore import description
from fobos.fpga.area import measure_area
from fobos.softcore.flow import follow
from fobos.softcore.instructions import ALTERNATIVES, INSTRUCTIONS
from tests.emulator.bench import quick_lab
from tests.support import columns

CIPHERS = "present", "twine", "led", "simon"
EVERY_INSTRUCTION = Path(__file__).with_name("every_instruction.s").read_text()
KEYS = """interface = "softcore"
program = "program.s"
secrets.x = { at = 0x10, bits = 8 }
secrets.y = { at = 0x11, bits = 8 }
outputs.z = { at = 0x10, bits = 24 }
"""
_WAIVER = 'waivers = [{ file = "program.s", source = "inc r0", reason = "It is public." }]\n'
LOAD = "mvi 0x10, r0\nlds r0, r1\ninc r0\nlds r0, r2\ninc r0\nsts r1, r0\n"
"""Six lines that put x into r1 and y into r2, and give z its third byte."""


def core(folder, program=EVERY_INSTRUCTION, more="", keys=KEYS):
    Path(folder, "program.s").write_text(program)
    Path(folder, "core.toml").write_text(more + keys)
    return Path(folder)


def unmasked(folder):
    found = follow(load_core(folder).image, {"x": [0x10], "y": [0x11]}, 1000)
    return [(line.line, what) for line, what in found.unmasked + found.branches]


def test_the_built_in_cores_share_one_netlist_and_each_pair_its_object_code():
    plain, masked = (
        [load_core(f"softcore-{one}{end}") for one in CIPHERS] for end in ("", "-masked")
    )
    assert [one.image for one in plain] == [one.image for one in masked]
    for cores in plain, masked:
        assert all(one.hdl == cores[0].hdl and one.has_built_in_processor for one in cores)


def test_verilog_that_is_edited_in_place_is_not_the_built_in_processor(tmp_path, monkeypatch):
    sources = description.built_in_sources()
    sources[-1] = Path(shutil.copy(sources[-1], tmp_path))
    monkeypatch.setattr(description, "built_in_sources", lambda: sources)
    edited = load_core("softcore-led-masked").model_copy(update={"sources": sources})
    assert edited.has_built_in_processor
    sources[-1].write_text(sources[-1].read_text().replace(".en_i(en_i)", ".en_i(1'b1)"))
    assert not edited.has_built_in_processor


@pytest.mark.parametrize("name", CIPHERS)
def test_no_cipher_unmasks_more_than_its_constants(name):
    coverage = load_core(f"softcore-{name}-masked").connect().program_coverage()
    assert coverage.unmasked == coverage.branches == []
    assert coverage.executed == coverage.instructions - 1  # its nop


@pytest.mark.parametrize(
    ("program", "found"),
    [
        ("lds r1, r3", [(7, "x")]),
        ("xor r2, r1\nrol r1, r0", [(8, "x and y")]),
        ("rol r0, r1\nbci 0x00C\nmvi 0x00, r1\ninc r1", []),
        ("and r1, r2\nxor r2, r2\nstr\nlsr\ninc r2", [(9, "x and y"), (10, "x and y")]),
        ("inc r1\nmvi 0x00, r1\nadc r1, r1\nbci 0x00E", [(7, "x"), (9, "x"), (10, "x")]),
        ("not r1\nstr\nlsr\nbzi 0x00C", [(8, "x"), (9, "x"), (10, "x")]),
        ("lds r1, r3\ninc r3", [(7, "x"), (8, "what an earlier run has left and x and y")]),
        ("sts r0, r0\nsts r2, r1\nlds r0, r3\ninc r3", [(8, "x"), (10, "x and y")]),
        ("mvi 0x05, r0\nprw r0, r0\nprw r1, r2\nprr r0, r3\ninc r3", [(9, "x"), (11, "x and y")]),
        ("trf t1, r2\ntrf t2, r2", [(8, "y")]),
        ("mvi 0x00, r0\nmtw r0, r2\nmtr r0, r3\ndec r3", [(10, "y")]),
        ("inc r3", [(7, "what an earlier run has left")]),
    ],
)
def test_each_way_through_the_quarantine_is_followed(tmp_path, program, found):
    assert unmasked(core(tmp_path, LOAD + program)) == found


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("0x11, bits = 8", "0x10, bits = 8", "secrets.y: x is at 0x10 too"),
        ("0x10, bits = 24", "0xFE, bits = 24", "0x100 is beyond the data memory"),
        ("0x10, bits = 24", "[1, 2], bits = 24", "one address, or 3"),
        ("bits = 24", "bits = 20", "multiple of 8"),
        ("program.s", "other.s", "other.s does not exist"),
        ("program =", 'entry = "main"\nprogram =', "no entry 'main'"),
        ("program =", 'cipher = "led-80"\nprogram =', "the secrets key of 80 bits"),
        ("program =", 'cipher = "acorn"\nprogram =', "block ciphers are aes-128"),
        ("program =", "parameters.SHARES = 1\nprogram =", "leave it out"),
        ("program =", _WAIVER + "program =", "fits both"),
        ("program =", "memory_bytes = 300\nprogram =", "power of two"),
    ],
)
def test_a_faulty_description_is_refused(cli, tmp_path, old, new, words):
    cli("core check", core(tmp_path, keys=KEYS.replace(old, new))).refused("core.toml", words)


def test_a_fault_of_the_program_is_named_by_its_line(cli, tmp_path):
    cli("core check", core(tmp_path, LOAD + "ret")).refused("program.s:7: the stack is empty")
    idle = core(tmp_path, "mvi 0x11, r0\nsts r0, r0")
    cli("core check", idle).refused("does not use y")


def test_data_and_nibbles_reach_the_memory_on_both_forms(tmp_path):
    (tmp_path / "data.txt").write_text("00 " * 16 + "F0 F0 5A")
    keys = KEYS.replace("bits = 8 }", "bits = 4, nibbles = true }")
    keys += "answers = [{ x = 3, y = 9, z = 0x03095A }]\n"
    for masked in "false", "true":
        folder = core(tmp_path, "nop", f'masked = {masked}\ndata = "data.txt"\n', keys)
        assert fobos.check_core(folder, cases=1, conditions=["as-given"]).failed == 0
        assert load_core(folder).connect().block_cost(None) == (1, 0)


def test_a_run_records_the_line_of_each_cycle(tmp_path):
    folder = core(tmp_path, LOAD + "and r1, r2\nsts r2, r0", "masked = false\n")
    run = fobos.acquire(folder, 2000, tmp_path / "run.h5", seed=1)
    campaign = fobos.info(run.path).info.campaign
    assert [phase.name for phase in campaign.phases] == ["loading", "program", "reading"]
    cycles = range(campaign.phases[1].start - 1, campaign.phases[1].stop + 1)
    lines = [(line := campaign.execution.line_in(cycle)) and line.line for cycle in cycles]
    assert lines == [None, 1, 1, 2, 3, 4, 5, 6, 7, 7, 8, None]
    test = fobos.ttest(run)
    assert test.verdict == "leakage"
    figure = test.plot()
    assert figure.plots[0].tracks["instruction"][6] == (
        cycles[8],
        cycles[10],
        "and r1, r2 (program.s:7)",
    )
    dots = figure.axes[1].lines[1]
    assert set(dots.get_xdata()) <= set(np.flatnonzero(np.abs(test.result.t[0]) > 4.5))
    assert len(dots.get_xdata()) >= 3


@pytest.mark.slow
def test_every_instruction_passes_but_not_with_the_masks_off(tmp_path):
    used = {line.source[:3] for line in load_core(core(tmp_path)).image.program.lines}
    assert used == INSTRUCTIONS.keys() - ALTERNATIVES.keys()
    result = fobos.assess(tmp_path, 2500, seed=1)
    assert (result.verdict, result.uncovered) == ("no-leakage", []), result.reasons
    assert result.evaluation.control.verdict == "leakage"
    assert len(result.scenarios) == 4 and "Only its constants pass the quarantine" in result.page()


@pytest.mark.slow
def test_a_secret_in_the_quarantine_is_caught_at_its_line(cli, tmp_path):
    folder = core(tmp_path, LOAD + "and r1, r2\nmvi 0x03, r3\nrol r3, r1\nrol r2, r1\nsts r1, r0")
    first = cli("assess", folder, "-n 1024 --seed 1 --json").json["leaks"][0]
    assert (first["assembly"]["line"], first["assembly"]["source"]) == (10, "rol r2, r1")
    assert "change the program" in first["meaning"]
    assert Path(first["file"]).name == "softcore_unmask.v" and "source" in first["instance"]
    assert "program.s:10</span>: <code>rol r2, r1" in Path("assess.html").read_text()


@pytest.mark.slow
def test_a_secret_that_shows_too_seldom_for_any_test_rules_out_a_pass(tmp_path):
    """The AND of 48 bits is 1 only for a value that no scenario has."""
    keys = KEYS.replace("0x11, bits = 8", "0x20, bits = 48").replace(
        "0x10, bits = 24", "0x10, bits = 256"
    )
    gather = "".join(f"mvi {0x20 + at:#04x}, r0\nlds r0, r2\nand r2, r1\n" for at in range(1, 6))
    fold = "".join(f"mvi {far}, r0\nmov r1, r2\nror r0, r2\nand r2, r1\n" for far in (4, 2, 1))
    program = f"mvi 0x20, r0\nlds r0, r1\nnot r1\n{gather}{fold}bzi end\n.lbl end\n"
    (tmp_path / "zeros.txt").write_text("00 " * 48)
    more = 'data = "zeros.txt"\n' + _WAIVER.replace("inc r0", "bzi end")  # no use for a branch
    result = fobos.assess(core(tmp_path, program, more, keys), 2048, seed=1)
    assert (result.verdict, result.leaks) == ("inconclusive", [])
    assert [(gap.source, gap.kind) for gap in result.uncovered] == [("bzi end", "branch")]
    assert "program.s:31 (`bzi end`): its way depends on y" in result.blockers[0]


@pytest.mark.slow
def test_the_papers_and_without_its_fresh_mask_is_located(tmp_path):
    folder = fobos.copy_built_in("core", "softcore-simon-masked", tmp_path / "planted").path
    unit = folder / "softcore/softcore_nonlinear.v"
    unit.write_text(unit.read_text().replace("fresh_mask = rnd_i[15:8]", "fresh_mask = 0"))
    assert not load_core(folder).has_built_in_processor
    text = (folder / "core.toml").read_text()
    sources = text[text.index("sources =") : text.index("masked =")]
    first = fobos.locate(core(folder, more=sources), 1024, recipe="default", seed=1).leaks[0]
    assert first.instance.startswith("nonlinear_unit.")
    assert any("nonlinear_unit.masked.gadget" in signal.net for signal in first.witness.signals)
    assert first.assembly.source == "and r2, r3" and "program" not in first.meaning


@pytest.mark.slow
def test_a_protected_program_gives_its_outputs_through_the_emulated_lab(cli, tmp_path):
    folder = core(tmp_path, LOAD + "and r1, r2\ntrf t1, r2\nsts r2, r0")
    with quick_lab(tmp_path, folder, sample_rate_hz=50e6):
        result = cli("capture", folder, "-n 10 --bench lab.toml --seed 3 -o run.h5")
    assert result.status == 0, result.err
    stored = columns("run.h5")
    x, y = stored["inputs/x"][:, 0], stored["inputs/y"][:, 0]
    substituted = [int("c0fa2b9583d71e64"[nibble], 16) for nibble in x & y & 0xF]
    assert stored["outputs/z"].tolist() == np.column_stack([x, y, substituted]).tolist() and x.any()


@pytest.mark.slow
def test_the_protected_form_stays_within_the_papers_luts():
    assert measure_area(load_core("softcore-led-masked").hdl, "spartan-6").luts <= 1314


@pytest.mark.long
def test_a_cipher_runs_in_the_emulated_lab_and_its_bitstream_builds(cli, tmp_path):
    name = "softcore-present-masked"
    with quick_lab(tmp_path, name, sample_rate_hz=50e6, reply_timeout_s=30, segments=2):
        result = cli("capture", name, "-n 4 --bench lab.toml --seed 3 -o run.h5")
    assert result.status == 0, result.err  # the cipher's model has checked each output
    assert cli("core build", name, "--board ulx3s --role dut -o built").status == 0
    assert b"LFE5U" in Path("built/dut.bit").read_bytes()


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(one, marks=pytest.mark.long if at else pytest.mark.slow)
        for at, one in enumerate(CIPHERS)
    ],
)
def test_a_cipher_leaks_on_the_plain_form(tmp_path, name):
    test = fobos.ttest(fobos.acquire(f"softcore-{name}", 2000, tmp_path / "run.h5", seed=1))
    program = test.runs[0].info.campaign.phases[1]
    assert test.verdict == "leakage"
    assert np.abs(test.result.t[0, program.start : program.stop]).max() > 20


@pytest.mark.long
@pytest.mark.parametrize("name", CIPHERS)
def test_a_cipher_passes_on_the_protected_form(name):
    result = fobos.assess(f"softcore-{name}-masked", seed=1)
    assert (result.verdict, result.traces) == ("no-leakage", 100_000), result.reasons
