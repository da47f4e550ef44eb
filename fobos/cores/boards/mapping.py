"""Verilog to ECP5 cells, in Yosys's JSON form."""

from collections.abc import Sequence
from pathlib import Path

from fobos.cores.boards.design import TOP
from fobos.cores.synthesis import GATES
from fobos.cores.yosys import run_yosys

# The simulator's gates, covered with LUTs module by module. There is no ABC, which would reorder
# XORs and cancel masks even inside one module, and no `opt`, which would merge flip-flops.
_DUT_PASSES = (
    "synth_ecp5 -run begin:coarse",
    "proc; tribuf -logic; opt_expr; opt_muxtree; opt_reduce; wreduce; opt_clean",
    # Only block_ram becomes a RAM. A core's own memories become flip-flops, as when simulated.
    "opt A:fobos_array; memory -nomap A:fobos_array",
    "memory_libmap -lib +/lattice/brams_16kd.txt A:fobos_array",
    "techmap -map +/lattice/brams_map_16kd.v; memory_collect; memory_map; techmap",
    f"setundef -undriven -zero; opt_expr; opt_merge {GATES}",
    "opt_expr; opt_clean; dfflegalize -cell $_DFF_?_ 01 -cell $_DFFE_??_ 01 -cell $_DFF_?P?_ r",
    # A gate joins the LUT of its only reader, so each LUT's output is a net of the source.
    "techmap -map +/gate2lut.v -D LUT_WIDTH=4; opt_clean; opt_lut",
    "techmap -map +/lattice/cells_map_trellis.v; opt_expr -undriven -mux_undef; simplemap",
    # The boundaries have done their work, and from here on only unread cells go. The core's
    # boundary goes last, so that it keeps the flip-flops behind outputs that the wrapper ignores.
    "setattr -mod -unset keep_hierarchy; setattr -unset keep_hierarchy",
    "setattr -set keep_hierarchy 1 dut/c:core; flatten; opt_clean",
    "setattr -set keep 1 t:TRELLIS_FF; setattr -unset keep_hierarchy; flatten",
    "setundef -undriven -zero; lattice_gsr; opt_clean; check -assert; blackbox =A:whitebox",
)


def map_dut(sources: Sequence[Path]) -> bytes:
    return run_yosys(sources, TOP, {}, "; ".join(_DUT_PASSES))


def map_freely(sources: Sequence[Path]) -> bytes:
    """With every optimization, for a design whose power nobody measures."""
    return run_yosys(sources, TOP, {}, f"synth_ecp5 -top {TOP}", "+/lattice/cells_bb_ecp5.v")
