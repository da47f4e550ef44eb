"""What a build gives for one FPGA: a bitstream where the tools are free, and else a project."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from fobos.errors import CoreError
from fobos.fpga import ecp5
from fobos.fpga.boards import Role
from fobos.fpga.design import TOP, Design, Settings, render
from fobos.fpga.ecp5 import map_dut, map_freely
from fobos.hdl import yosys
from fobos.hdl.design import Hdl
from fobos.hdl.ghdl import conforms
from fobos.hdl.library.models import cell_models
from fobos.hdl.sources import COPY_NAME, Language, SourceCopy, make_copies, reading_order
from fobos.hdl.synthesis import synthesize
from fobos.hdl.units import scan_units

Module = dict[str, Any]

_CORE = "dut.core."

_SUFFIXES = {"vivado": ["tcl", "xdc"], "ise": ["tcl", "ucf", "xst", "prj"]}
_RUNNERS = {"vivado": "vivado -mode batch -source", "ise": "xtclsh"}


@dataclass(frozen=True)
class Product:
    """The bitstream or the project for one FPGA.

    The fields from `sha256` on are None for a project.
    """

    role: Role
    """`"dut"` or `"controller"`."""
    file: str
    """The name of the bitstream or of the project's script, in the output folder."""
    build_id: str | None
    """For a controller, the identity that it reports to the host."""
    command: str | None = None
    """For a project, the command that turns it into a bitstream when it is run in that folder."""
    sha256: str | None = None
    """The SHA-256 of the bitstream."""
    luts: int | None = None
    """The number of LUTs in the whole design."""
    flip_flops: int | None = None
    """The number of flip-flops in the whole design."""
    block_rams: int | None = None
    """The number of block RAMs in the whole design."""
    fmax_mhz: float | None = None
    """The highest clock frequency at which the design meets timing, in MHz."""
    tools: str | None = None
    """The names and versions of the tools that made it."""
    core_flip_flops: int | None = None
    """The number of flip-flops in the simulated core. Each of them was found in the DUT."""


def make_product(core: Hdl, design: Design, settings: Settings) -> tuple[Product, dict[str, bytes]]:
    """With its files, by relative path."""
    role = design.role
    if settings.device is None:
        product = Product(role, f"{role}.tcl", design.build_id, project_command(design))
        return product, project_files(design)

    tools = f"{yosys.tool_version()}, {ecp5.tool_version()}"
    product = Product(role, f"{role}.bit", design.build_id, tools=tools)
    if role == "dut":
        simulated = synthesize(core)
        netlist = map_dut(design.hdl)
        survivors = match_flip_flops(simulated, json.loads(netlist)["modules"][TOP])
        product = replace(product, core_flip_flops=len(survivors))
    else:
        netlist = map_freely(design.hdl)
    routed = ecp5.place_and_route(design, netlist, settings.device)
    product = replace(
        product,
        sha256=hashlib.sha256(routed.bitstream).hexdigest(),
        luts=routed.luts,
        flip_flops=routed.flip_flops,
        block_rams=routed.block_rams,
        fmax_mhz=routed.fmax_mhz,
    )
    return product, {product.file: routed.bitstream, f"{role}.log": routed.log}


def match_flip_flops(simulated: Module, mapped: Module) -> dict[int, int]:
    """The mapped output net of each simulated flip-flop. No two of them may share one."""
    by_name = {name: net for net, names in _flip_flops(mapped).items() for name in names}
    owners: dict[int, int] = {}
    lost = []
    for net, names in _flip_flops(simulated).items():
        found = {by_name[_CORE + name] for name in names if _CORE + name in by_name}
        if free := found - owners.keys():
            owners[min(free)] = net
        else:
            lost.append(min(names, key=lambda name: (name.startswith("$"), len(name), name)))
    if lost:
        raise CoreError(
            f"synthesis for the board removed or merged {len(lost):,} of the core's flip-flops "
            f"({', '.join(sorted(lost)[:3])}), so the chip would not hold the core as simulated"
        )
    return {net: mapped_net for mapped_net, net in owners.items()}


def _flip_flops(module: Module) -> dict[int, list[str]]:
    """Each one's output net, with all the names that it goes by."""
    names = defaultdict(list)
    for name, wire in module["netnames"].items():
        for index, net in enumerate(wire["bits"], wire.get("offset", 0)):
            names[net].append(f"{name}[{index}]")
    pins = (cell["connections"] for cell in module["cells"].values())
    return {net: names[net] for cell in pins for net in cell.get("Q", [])}


def project_files(design: Design) -> dict[str, bytes]:
    """By relative path. The sources' names are the only user text, and are made plain here."""
    copies, tool = make_copies(design.hdl), design.board.tool
    units, liberty = scan_units(copies), design.hdl.liberty
    copies += filter(None, [cell_models(copies, units, liberty, "xilinx", declares_native=False)])
    names = {
        copy.name: f"{index:02}_{re.sub('[^A-Za-z0-9_]', '_', copy.path.stem)}"
        + PurePath(copy.name).suffix
        for index, copy in enumerate(copies)
    }
    folder = f"{design.role}-sources"
    readers = _ise_readers(copies) if tool == "ise" else _vivado_readers(copies)
    sources: dict[str, str] = {}
    for language, reader in readers.items():
        for copy in reading_order(copies, language):
            sources.setdefault(f"{folder}/{names[copy.name]}", reader)
    scripts = {
        f"{design.role}.{suffix}": render(f"{tool}.{suffix}", design=design, sources=sources)
        for suffix in _SUFFIXES[tool]
    }
    files = {name: text.encode() for name, text in scripts.items()}
    macros = design.hdl.macros
    return files | {f"{folder}/{names[one.name]}": _contents(one, names, macros) for one in copies}


def project_command(design: Design) -> str:
    """What makes the bitstream, in the project's folder."""
    return f"{_RUNNERS[design.board.tool]} {design.role}.tcl"


def _vivado_readers(copies: Sequence[SourceCopy]) -> dict[Language, str]:
    newer = _has_vhdl(copies) and conforms(copies, "08")
    return {
        "verilog": "read_verilog",
        "systemverilog": "read_verilog -sv",
        "vhdl": "read_vhdl -vhdl2008" if newer else "read_vhdl",
    }


def _ise_readers(copies: Sequence[SourceCopy]) -> dict[Language, str]:
    remedy = "choose a board that is built with Vivado or nextpnr"
    for copy in copies:
        if copy.language == "systemverilog":
            raise CoreError(f"ISE does not read SystemVerilog, such as {copy.path}; {remedy}")
    if _has_vhdl(copies) and not conforms(copies, "93c"):
        raise CoreError(f"ISE reads only VHDL-93, and these sources are not that; {remedy}")
    return {"verilog": "verilog work", "vhdl": "vhdl work"}


def _has_vhdl(copies: Sequence[SourceCopy]) -> bool:
    return any(copy.language == "vhdl" for copy in copies)


def _contents(copy: SourceCopy, names: dict[str, str], macros: str) -> bytes:
    """With the new names of included files. VHDL's character set is Latin-1."""
    text = re.sub(f'"{COPY_NAME}"', lambda match: f'"{names.get(match[1], match[1])}"', copy.text)
    if copy.language in ("verilog", "systemverilog"):
        text = macros + text  # in each, as a tool may read each file by itself
    return text.encode("latin-1" if copy.language == "vhdl" else "utf-8", "replace")
