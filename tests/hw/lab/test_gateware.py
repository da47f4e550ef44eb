"""Runs the cocotb tests of the sim_*.py files under Icarus."""

import ast
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from cocotb_tools.runner import get_runner

import fobos
from fobos.dut.campaign import Campaign
from fobos.dut.description import load_core
from fobos.dut.interfaces.lwc.streams import unshare
from fobos.dut.recipe import load_recipe
from fobos.fpga.gateware import controller_sources, dut_hdl
from tests.hw.lab.wrapper_rig import PDI, RDI, SDI, load, start
from tests.support import ROOT, ascon_simulator, program

HERE = Path(__file__).parent
WRAPPER = [ROOT / "hw/common/block_ram.v", *sorted(ROOT.glob("hw/wrapper/*.v"))]
SMALL_FIFOS = {"PDI_ADDRESS_W": 3, "SDI_ADDRESS_W": 1, "RDI_ADDRESS_W": 2, "DO_ADDRESS_W": 4}


@pytest.fixture
def simulate(tmp_path):
    """Runs a module's cocotb tests, or `only` one. Each of them must run and pass."""
    program("iverilog")

    def run(module, top, sources, only=None, environment=None, **parameters):
        runner, results = get_runner("icarus"), tmp_path / "results.xml"
        runner.build(
            sources=sources,
            hdl_toplevel=top,
            parameters=parameters,
            build_dir=tmp_path,
            timescale=("1ns", "1ps"),
        )
        try:
            runner.test(
                test_module=f"tests.hw.lab.{module}",
                hdl_toplevel=top,
                test_filter=only,
                seed=1,
                # Otherwise cocotb loads every pytest plug-in into each simulation.
                extra_env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **(environment or {})},
                results_xml=str(results),
            )
        except SystemExit:
            assert results.exists(), "the simulation did not run"
        cases = list(ElementTree.parse(results).iter("testcase"))
        bad = {"failure", "error", "skipped"}
        failed = [case.get("name") for case in cases if bad & {part.tag for part in case}]
        assert not failed, f"cocotb tests failed: {failed}"
        ran = {re.match(r"\w+", case.get("name"))[0] for case in cases}
        assert ran == ({only} if only else declared_tests(module))

    return run


def declared_tests(module):
    """The decorated coroutines."""
    tree = ast.parse((HERE / f"{module}.py").read_text())
    coroutines = [node for node in tree.body if isinstance(node, ast.AsyncFunctionDef)]
    return {node.name for node in coroutines if node.decorator_list}


def test_a_failing_or_missing_cocotb_test_is_noticed(simulate):
    with pytest.raises(AssertionError, match=r"cocotb tests failed: \['fails'\]"):
        simulate("sim_failing", "crc32_step", controller_sources())
    with pytest.raises(AssertionError):
        simulate("sim_failing", "crc32_step", controller_sources(), only="absent")


@pytest.mark.parametrize("module", ["sim_protocol", "sim_batches"])
def test_controller(simulate, module):
    simulate(module, "byte_bench", [*controller_sources(), HERE / "byte_bench.v"])


def test_drawing(simulate):
    sources = [*controller_sources(), HERE / "byte_bench.v"]
    simulate("sim_drawing", "byte_bench", sources, VECTOR_ADDRESS_W=9)


def test_a_controller_without_drawing_runs_whole_vectors(simulate):
    sources, only = [*controller_sources(), HERE / "byte_bench.v"], "batches_with_a_dut_that_stalls"
    simulate("sim_batches", "byte_bench", sources, only, TERM_ADDRESS_W=0)


@pytest.mark.parametrize(
    ("clock", "baud"), [(100_000_000, 3_000_000), (50_000_000, 3_000_000), (2_000_000, 115_200)]
)
def test_uart(simulate, clock, baud):
    simulate("sim_uart", "control_fpga", controller_sources(), CLOCK_HZ=clock, BAUD=baud)


def test_uart_at_115200_from_100_mhz(simulate):
    only = "identity_at_the_right_rate"
    simulate("sim_uart", "control_fpga", controller_sources(), only, BAUD=115_200)


@pytest.mark.parametrize(
    ("shares", "width", "rdi_bits", "prng"),
    [(1, 8, 0, 0), (1, 32, 0, 1), (2, 8, 4, 0), (2, 32, 192, 1), (3, 16, 21, 0)],
)
def test_wrapper(simulate, shares, width, rdi_bits, prng):
    shape = {"SHARES": shares, "W": width, "RW": rdi_bits, "PRNG": prng}
    simulate("sim_wrapper", "dut_wrapper", WRAPPER, **shape, **SMALL_FIFOS)


def test_wrapper_with_fifos_of_full_size(simulate):
    only = "exactly_full_fifos_run"
    simulate("sim_wrapper", "dut_wrapper", WRAPPER, only, SHARES=1, RW=8, PRNG=0)


@pytest.mark.parametrize("rdi_bits", [40, 64])
def test_prng(simulate, rdi_bits):
    simulate("sim_prng", "dut_wrapper", WRAPPER, RW=rdi_bits)


def test_prng_of_several_banks(simulate):
    simulate("sim_prng_banks", "dut_wrapper", WRAPPER, RW=192)


@pytest.mark.parametrize(
    "half_duplex", [0, pytest.param(1, marks=pytest.mark.slow)], ids=["full-duplex", "half-duplex"]
)
def test_masked_ascon_from_the_uart(simulate, tmp_path, half_duplex):
    core = load_core("ascon-128-masked")
    vectors = Campaign(core, load_recipe("default"), seed=5, masks=True).batch(range(2))
    expected = vectors.streams["do"].words
    output_bytes = expected[0].size * core.shares
    seeds = np.random.default_rng(half_duplex)
    digits = [
        load(RDI, seeds.bytes(20)) + load(PDI, pdi.tobytes()) + load(SDI, sdi.tobytes())
        for pdi, sdi in zip(vectors.pdi, vectors.sdi, strict=True)
    ]
    batch = tmp_path / "batch.json"
    lines = [(part + start(output_bytes)).hex() for part in digits]
    batch.write_text(json.dumps({"vectors": lines, "output_bytes": output_bytes}))

    sources = {*controller_sources(), *dut_hdl(core, "prng").sources, HERE / "lab_bench.v"}
    environment = {"LAB_BATCH": str(batch)}
    simulate("sim_lab", "lab_bench", sorted(sources), None, environment, HALF_DUPLEX=half_duplex)

    outputs, busy = zip(*json.loads(batch.read_text()), strict=True)
    shared = np.frombuffer(bytes.fromhex("".join(outputs)), np.uint8)
    shared = shared.reshape(*expected.shape[:2], -1)
    np.testing.assert_array_equal(unshare(shared, core.shares), expected)
    lengths = {bus: stream.words.shape[1] for bus, stream in vectors.streams.items()}
    simulator = ascon_simulator(core.shares)
    virtual = simulator.attempt(simulator.stimulus(vectors.pdi, vectors.sdi, lengths))
    assert not virtual.surplus.any()
    assert list(busy) == virtual.busy_cycles.tolist()


@pytest.mark.parametrize("half_duplex", [0, 1], ids=["full-duplex", "half-duplex"])
def test_the_manuals_diagrams(simulate, half_duplex):
    sources = {*controller_sources(), *WRAPPER, HERE / "lab_bench.v", HERE / "echo_dut.v"}
    simulate("sim_diagrams", "lab_bench", sorted(sources), HALF_DUPLEX=half_duplex)


def test_the_cw305s_mailbox(simulate):
    boards = ROOT / "hw/boards"
    parts = [boards / f"cw305/{name}.v" for name in ("cw305_bus", "cw305_mailbox", "two_clock_ram")]
    simulate(
        "sim_mailbox",
        "mailbox_bench",
        [*parts, boards / "power_on_reset.v", HERE / "mailbox_bench.v"],
    )


@pytest.mark.slow
def test_the_project_of_a_cw305_by_itself(simulate, tmp_path):
    folder = fobos.build_core("ascon-128", "cw305", tmp_path / "project", link="usb").folder
    (folder / "bufg.v").write_text("module BUFG (input I, output O); assign O = I; endmodule")
    simulate("sim_cw305", "board", sorted(folder.rglob("*.v")))
