"""The sources of the two FPGAs of a lab bench: the controller, and a core inside the wrapper.

This is part of the lab's FOBOS link. Its wrapper has the buses of the LWC API, and its adapter
the ports of any design.
"""

import hashlib
from pathlib import Path
from typing import Any, Literal, Protocol

import jinja2

from fobos.errors import InputError
from fobos.hdl.design import Hdl, verilog_assignments
from fobos.hdl.sources import make_copies
from fobos.hdl.units import find_unit, scan_units
from fobos.util.outputs import write_files
from fobos.util.paths import DATA, cache_folder

RdiSource = Literal["prng", "fifo"]

_HW = DATA / "hw"
_BLOCK_RAM = _HW / "common" / "block_ram.v"
_USED_BY_THE_ADAPTER = "wrapper_control", "rdi_source", "trivium", "input_fifo", "nibble_place"
_MESSAGE_BYTES = 4096  # of one share on pdi and on do, which holds the power recipe


class PortShape(Protocol):
    """The bits of one share on a bus, its shares, and how many of them one transfer carries."""

    @property
    def width(self) -> int: ...
    @property
    def shares(self) -> int: ...
    @property
    def lanes(self) -> int: ...


class WrappedCore(Protocol):
    """What the wrapper needs to know of a core: its sources, and the shapes of its ports."""

    @property
    def hdl(self) -> Hdl: ...
    @property
    def random_bits(self) -> int: ...
    @property
    def reset(self) -> Literal["high", "low"]: ...
    def bus(self, name: Literal["pdi", "sdi"]) -> PortShape: ...


def controller_sources() -> list[Path]:
    """With the modules `control_fpga` and, inside it, `controller`. The DUT has two of them too."""
    return [_BLOCK_RAM, _HW / "wrapper" / "trivium.v", *sorted(_HW.glob("control/*.v"))]


def dut_hdl(core: WrappedCore, rdi: RdiSource) -> Hdl:
    """With the module `dut`, which is written for this core."""
    pdi, sdi = core.bus("pdi"), core.bus("sdi")
    address_bits = (_MESSAGE_BYTES * 8 * pdi.shares // pdi.lanes // pdi.width - 1).bit_length()
    wrapper = {
        "SHARES": pdi.lanes,
        "W": pdi.width,
        "SDI_SHARES": sdi.lanes,
        "SW": sdi.width,
        "RW": core.random_bits,
        "PRNG": int(rdi == "prng"),
        "PDI_ADDRESS_W": address_bits,
        "DO_ADDRESS_W": address_bits,
    }
    unit = find_unit(scan_units(make_copies(core.hdl)), core.hdl.top)
    text = render_wrapper(
        "dut.v",
        core=core,
        unit=instantiated(core.hdl),
        port=unit.port if unit else str,
        pdi=pdi,
        sdi=sdi,
        wrapper_parameters=verilog_assignments(wrapper),
    )
    return _wrapped(core.hdl, text, sorted(_HW.glob("wrapper/*.v")))


def adapted_hdl(core: Hdl, adapter: str) -> Hdl:
    """A design that is described by its ports, inside that text of the module `dut`."""
    shared = [_HW / "wrapper" / f"{name}.v" for name in _USED_BY_THE_ADAPTER]
    return _wrapped(core, adapter, [*shared, *sorted(_HW.glob("wrapper/adapter/*.v"))])


def _wrapped(core: Hdl, top: str, parts: list[Path]) -> Hdl:
    """Raises InputError if the core has a unit of the same name as one around it."""
    parts = [part for part in (_BLOCK_RAM, *parts) if part.resolve() not in core.sources]
    taken = {"board", "dut", *(part.stem for part in parts)}
    for unit in scan_units(make_copies(core)):
        # Inside a part in another language, the linker keeps such names apart.
        if unit.name in taken and (unit.language == "verilog" or unit.name == core.top):
            raise InputError(
                f"{unit.copy.path} declares {unit.name}, which is also a module of the DUT's "
                "wrapper; rename it"
            )
    return core.within("dut", [*parts, stored("dut.v", top)])


def instantiated(core: Hdl) -> str:
    """The start of its instance: the top and its parameters, as the sources spell them."""
    unit = find_unit(scan_units(make_copies(core)), core.top)
    parameters = {
        unit.parameter(name) if unit else name: value for name, value in core.parameters.items()
    }
    name = unit.name if unit else core.top
    return f"{name} #({verilog_assignments(parameters)})" if parameters else name


def render_wrapper(template: str, **values: Any) -> str:
    """Fills in a template of hw/wrapper."""
    return render_template(_HW / "wrapper" / template, **values)


def render_template(path: Path, /, **values: Any) -> str:
    """Fills in the template that has that path, with .jinja added."""
    text = Path(f"{path}.jinja").read_text(encoding="utf-8")
    loaded: jinja2.Template = jinja2.Template(
        text, trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    return loaded.render(values)


def stored(name: str, text: str) -> Path:
    """Generated Verilog as a file in the cache, since the tools take only files."""
    path = cache_folder("tops") / hashlib.sha256(text.encode()).hexdigest()[:16] / name
    write_files({path: text.encode()})
    return path
