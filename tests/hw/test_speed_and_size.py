"""What the API and the smallest cores must reach, on the ECP5 and in Spartan-6 LUTs."""

from dataclasses import replace

import pytest

import fobos
from fobos.dut.description import load_core
from fobos.fpga import ecp5
from fobos.fpga.area import ecp5_netlist

pytestmark = pytest.mark.long


@pytest.mark.parametrize(("shares", "width"), [(1, 8), (1, 32), (2, 32), (3, 32)])
def test_the_api_alone_reaches_130_mhz(shares, width):
    parameters = {"SHARES": shares, "W": width}
    hdl = replace(load_core("jambu-simon-masked").hdl, top="api_shell", parameters=parameters)
    placed = ecp5.place_core("api_shell", ecp5_netlist(hdl), 1)
    print(f"{shares} shares of {width} bits: {placed.fmax_mhz} MHz")
    assert placed.fmax_mhz >= 130


def test_the_smallest_acorn_reaches_120_mhz_within_the_papers_luts():
    cost = fobos.core_cost("acorn-1", placements=1)
    assert cost.devices["ecp5"].timing.fmax_mhz >= 120 and cost.luts <= 446


def test_ascon_of_any_order_moves_twice_the_papers_bits_for_each_lut():
    cost = fobos.core_cost("ascon-aead128-dom1", placements=0)
    assert cost.bits_per_cycle / cost.luts >= 2 * (64 / 40) / 3673
