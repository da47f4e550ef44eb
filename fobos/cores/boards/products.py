"""What a build gives for one FPGA: a bitstream where the tools are free, and else a project."""

import hashlib
import json
from dataclasses import dataclass, replace

from fobos.cores import yosys
from fobos.cores.boards import nextpnr
from fobos.cores.boards.description import Role
from fobos.cores.boards.design import TOP, Design, Settings
from fobos.cores.boards.mapping import map_dut, map_freely
from fobos.cores.boards.projects import project_command, project_files
from fobos.cores.boards.survival import match_flip_flops
from fobos.cores.description import Core
from fobos.cores.synthesis import synthesize


@dataclass(frozen=True)
class Product:
    role: Role
    file: str
    """The bitstream or the project's script, in the output folder."""
    build_id: str | None
    """What a controller identifies itself with."""
    command: str | None = None
    """What turns a project into a bitstream. The other fields are for bitstreams."""
    sha256: str | None = None
    luts: int | None = None
    flip_flops: int | None = None
    block_rams: int | None = None
    fmax_mhz: float | None = None
    tools: str | None = None
    core_flip_flops: int | None = None
    """Those of the simulated core, each of which was found in the DUT."""


def make_product(
    core: Core, design: Design, settings: Settings
) -> tuple[Product, dict[str, bytes]]:
    """With its files, by relative path."""
    role = design.role
    if settings.device is None:
        product = Product(role, f"{role}.tcl", design.build_id, project_command(design))
        return product, project_files(design)

    tools = f"{yosys.tool_version()}, {nextpnr.tool_version()}"
    product = Product(role, f"{role}.bit", design.build_id, tools=tools)
    if role == "dut":
        simulated = synthesize(core.sources, core.top, core.parameters)
        netlist = map_dut(design.sources)
        survivors = match_flip_flops(simulated, json.loads(netlist)["modules"][TOP])
        product = replace(product, core_flip_flops=len(survivors))
    else:
        netlist = map_freely(design.sources)
    routed = nextpnr.place_and_route(design, netlist, settings.device)
    product = replace(
        product,
        sha256=hashlib.sha256(routed.bitstream).hexdigest(),
        luts=routed.luts,
        flip_flops=routed.flip_flops,
        block_rams=routed.block_rams,
        fmax_mhz=routed.fmax_mhz,
    )
    return product, {product.file: routed.bitstream, f"{role}.log": routed.log}
