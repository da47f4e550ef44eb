"""What a core costs: area from Yosys, frequency from nextpnr, cycles and randomness simulated."""

import re

from fobos.dut.check import check_known_answers
from fobos.dut.description import Dut
from fobos.errors import CoreError, InputError
from fobos.fpga import ecp5
from fobos.fpga.area import FAMILIES, Family, ecp5_netlist, measure_area
from fobos.hdl import yosys
from fobos.hdl.library.liberty import read_libraries
from fobos.hdl.synthesis import cell_counts
from fobos.util.files import Record
from fobos.util.optional import missing
from fobos.util.parallel import map_on_threads
from fobos.util.progress import note

_USUAL_PLACEMENTS = 3
_MAX_PLACEMENTS = 100
_NAND = re.compile(r"n(an)?d2(?![\db])", re.IGNORECASE)


class Timing(Record):
    """The clock frequency and the throughput of a core after place and route."""

    tool: str
    """The name and version of the tool that placed it."""
    device: str
    """The FPGA that it was placed on."""
    fmax_mhz: float
    """The maximum clock frequency of the best placement, in MHz."""
    by_seed_mhz: list[float]
    """The maximum clock frequency of each placement, in MHz."""
    longest_path: list[str]
    """The named nets on the critical path of the best placement, in their order."""
    throughput_mbps: float | None
    """The throughput on a long message at `fmax_mhz`, in Mbit/s."""
    mbps_per_lut: float | None
    """That throughput divided by the number of LUTs on this device."""


class DeviceCost(Record):
    """The area of a core on one family of FPGAs."""

    tool: str
    """The name and version of the tool that mapped it."""
    luts: int
    """The number of LUTs."""
    ram_luts: int
    """How many of those LUTs serve as RAM."""
    flip_flops: int
    """The number of flip-flops."""
    bits_per_cycle_per_lut: float | None
    """The core's bits per clock cycle, divided by `luts`."""
    timing: Timing | None = None
    """The clock frequency and the throughput, or None if the core was not placed on this family."""


class CellCost(Record):
    """The cells that a netlist instantiates, as they stand in it."""

    counts: dict[str, int]
    """The number of instances of each cell, by its name."""
    area: float | None
    """Their area in the unit of their Liberty library, or None without a library."""
    gate_equivalents: float | None
    """That area divided by the area of the library's smallest two-input NAND."""


class Cost(Record):
    """The result of `fobos.core_cost`.

    Speed and randomness are measured on the encryption of a long message. They are None if the core
    takes no such message, and `notes` then says why.
    """

    core: str
    """The name of the core."""
    luts: int
    """The number of LUTs on a Spartan-6."""
    flip_flops: int
    """The number of flip-flops on a Spartan-6."""
    block_bits: int
    """The number of message bits in a block."""
    cycles_per_block: float | None
    """The number of clock cycles that one more block takes."""
    bits_per_cycle: float | None
    """The number of message bits per clock cycle."""
    random_bits_per_cycle: float | None
    """The mean number of fresh random bits per clock cycle. A core need not draw in every cycle."""
    random_bits_per_block: float | None
    """The number of fresh random bits that one more block takes."""
    rdi_bits: int
    """The width of the port for randomness, which is the most that one cycle can draw."""
    devices: dict[Family, DeviceCost]
    """The figures for each of `"spartan-6"`, `"artix-7"` and `"ecp5"`."""
    cells: CellCost | None = None
    """If the core was given as a netlist, its cells as they stand, and otherwise None."""
    notes: list[str]
    """Sentences on what could not be measured."""


def settle_placements(given: int | None) -> int:
    """Only a number that was asked for needs the optional nextpnr."""
    if given is None and not ecp5.is_installed():
        note(missing("bitstream", "The maximum frequency is left out. It"))
        return 0
    count = _USUAL_PLACEMENTS if given is None else given
    if not 0 <= count <= _MAX_PLACEMENTS:
        raise InputError(f"placements must be from 0 to {_MAX_PLACEMENTS}, not {count}")
    if count:
        ecp5.tool_version()
    return count


def measure_cost(core: Dut, placements: int) -> Cost:
    """Checks the core's known answers first. With no placements, the frequency is left out."""
    netlist = core.netlist
    check_known_answers(core, netlist)
    block_bits, notes = core.facts.block_bits or 0, []
    cycles = random_bits = None
    try:
        cycles, random_bits = core.connect().block_cost(netlist) or (None, None)
    except CoreError as error:
        notes.append(f"Its speed is unknown: {error}")
    rate = block_bits / cycles if cycles else None

    def on_device(family: Family) -> DeviceCost:
        area = measure_area(core.hdl, family)
        return DeviceCost(
            tool=yosys.tool_version(),
            **vars(area),
            bits_per_cycle_per_lut=rate / area.luts if rate and area.luts else None,
        )

    devices = dict(zip(FAMILIES, map_on_threads(on_device, FAMILIES), strict=True))
    if placements:
        timing = _timing(core, placements, rate, devices["ecp5"].luts)
        devices["ecp5"] = devices["ecp5"].model_copy(update={"timing": timing})
    return Cost(
        core=core.name,
        luts=devices["spartan-6"].luts,
        flip_flops=devices["spartan-6"].flip_flops,
        block_bits=block_bits,
        cycles_per_block=cycles,
        bits_per_cycle=rate,
        random_bits_per_cycle=random_bits / cycles if cycles and random_bits is not None else None,
        random_bits_per_block=random_bits,
        rdi_bits=core.facts.random_bits,
        devices=devices,
        cells=_cell_cost(core),
        notes=notes,
    )


def _cell_cost(core: Dut) -> CellCost | None:
    if not (counts := cell_counts(core.hdl)):
        return None
    library = read_libraries(core.liberty)
    area = sum(count * library[name].area for name, count in counts.items() if name in library)
    nands = [cell.area for name, cell in library.items() if _NAND.search(name) and cell.area]
    return CellCost(
        counts=dict(sorted(counts.items())),
        area=area or None,
        gate_equivalents=area / min(nands) if area and nands else None,
    )


def _timing(core: Dut, placements: int, bits_per_cycle: float | None, luts: int) -> Timing:
    netlist, seeds = ecp5_netlist(core.hdl), range(1, placements + 1)
    placed = map_on_threads(lambda seed: ecp5.place_core(core.name, netlist, seed), seeds)
    best = max(placed)
    throughput = bits_per_cycle and bits_per_cycle * best.fmax_mhz
    return Timing(
        tool=ecp5.tool_version(),
        device=ecp5.CORE_DEVICE,
        fmax_mhz=best.fmax_mhz,
        by_seed_mhz=[one.fmax_mhz for one in placed],
        longest_path=best.longest_path,
        throughput_mbps=throughput,
        mbps_per_lut=throughput and throughput / luts,
    )
