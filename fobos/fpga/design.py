"""One FPGA's whole design: its sources under a top module with the board's pins.

Both FPGAs are those of the lab's FOBOS link.
"""

import hashlib
import re
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from fobos.errors import InputError
from fobos.fpga.boards import BOARDS, Board, Direction, LinkKind, Port, Role
from fobos.fpga.gateware import RdiSource, controller_sources, render_template, stored
from fobos.hdl.design import Hdl
from fobos.util.files import Record

Device = Literal["12f", "25f", "45f", "85f"]

TOP = "board"
_USB = BOARDS / "cw305"
CONTROLLER_HZ = 50_000_000  # 5 times 10 MHz and 64 times 781.25 kHz, the papers' DUT clocks
# An odd divider makes one phase of the DUT's clock short: at 10 MHz, 40 ns in place of 50.
_DUT_MARGIN = 1.25
_BAUD_TOLERANCE = 0.02  # a UART takes about twice that, from both ends together

# What the link takes outside the DUT. The controller's projects are held to the first two.
_CONTROLLER_OUT_NS, _CONTROLLER_IN_NS = 8, 12
_WIRE_NS = 2  # 30 cm
_TO_DUT_NS, _FROM_DUT_NS = _CONTROLLER_OUT_NS + _WIRE_NS, _WIRE_NS + _CONTROLLER_IN_NS


class Settings(Record):
    link: LinkKind
    rdi: RdiSource
    baud: int = Field(ge=9_600, le=3_000_000)
    clock_mhz: float = Field(ge=1, le=100)
    """The fastest clock that the DUT will get."""
    device: Device | None


@dataclass(frozen=True)
class Design:
    role: Role
    board: Board
    ports: list[Port]
    hdl: Hdl
    clock: Port
    pin_mhz: float
    """What timing analysis assumes at that port."""
    needed_mhz: float
    """What the logic must reach."""
    build_id: str | None = None

    @property
    def is_alone(self) -> bool:
        """Whether it is a DUT with a controller of its own."""
        return self.role == "dut" and self.build_id is not None

    @property
    def has_clock_pin(self) -> bool:
        return self.clock.pins[0] in self.board.clock_pins

    @property
    def period_ns(self) -> float:
        return 1000 / self.pin_mhz

    def link_bits(self, direction: Direction, brackets: str) -> list[str]:
        """The names of the link's pins that can have that direction, but for a clock input."""
        return [
            name
            for port in self.ports
            if port.is_of_link and port != self.clock and port.direction in (direction, "inout")
            for name, _ in port.bits(brackets)
        ]


def link_limit_mhz(delay_ns: float, from_pin: bool, to_pin: bool) -> float:
    """The fastest clock for a path of the DUT that starts or ends at a pin, or both.

    The controller changes its outputs at the falling edge, and both boards sample at the rising
    one. The clock too must first reach the DUT, so an output waits for the whole round trip.
    """
    outside_ns = _TO_DUT_NS + _FROM_DUT_NS * to_pin
    return (500 if from_pin else 1000) / (delay_ns + outside_ns)


def dut_design(wrapped: Hdl, board: Board, settings: Settings) -> Design:
    """`wrapped` is a core inside its wrapper, with the top module `dut`."""
    if settings.link == "usb":
        return _dut_with_controller(wrapped, board, settings)
    ports = board.ports("dut", settings.link)
    top = stored(f"{TOP}.v", _top("dut", board, settings.link))
    hdl = wrapped.within(TOP, [top])
    mhz = settings.clock_mhz * _DUT_MARGIN
    # In half duplex, fc_io turns the DUT's outputs round without a register.
    is_half = settings.link == "half"
    if mhz >= (limit_mhz := link_limit_mhz(0, from_pin=is_half, to_pin=True)):
        raise InputError(
            f"a {settings.link}-duplex link cannot run at {settings.clock_mhz:g} MHz; "
            f"--clock-mhz must be well below {limit_mhz / _DUT_MARGIN:.1f}"
        )
    return Design("dut", board, ports, hdl, ports[0], mhz, mhz)


def _dut_with_controller(wrapped: Hdl, board: Board, settings: Settings) -> Design:
    if settings.clock_mhz > (top_mhz := CONTROLLER_HZ / 2e6):
        raise InputError(f"the controller makes a clock of at most {top_mhz:g} MHz for the DUT")
    ports = board.ports("dut", "usb")
    sources = [*controller_sources(), BOARDS / "power_on_reset.v", *sorted(_USB.glob("*.v"))]
    texts = {source.stem: source.read_text(encoding="utf-8") for source in sources}

    def top(build_id: str) -> str:
        values = {"clock_hz": CONTROLLER_HZ, "build_id": build_id}
        return render(f"{_USB.name}/board.v", board=board, ports=ports, **values)

    build_id = _build_id(texts, top("0"), ports, board.part)
    # Many a core has a module named controller, so ours are renamed where declared and placed.
    module = re.compile(rf"^(module | +)({'|'.join(texts)})(?= [#(a-z])", re.MULTILINE)
    renamed = [
        stored(f"{name}.v", module.sub(r"\1fobos_\2", text))
        for name, text in (texts | {TOP: top(build_id)}).items()
    ]
    speeds = CONTROLLER_HZ / 1e6, settings.clock_mhz
    return Design("dut", board, ports, wrapped.within(TOP, renamed), ports[0], *speeds, build_id)


def _build_id(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).digest()[:8].hex()


def controller_design(board: Board, settings: Settings) -> Design:
    _check_baud(board, settings.baud)
    ports = board.ports("controller", settings.link)
    clock_module = "ecp5_clock" if board.tool == "nextpnr" else "xilinx_clock"
    sources = [*controller_sources(), BOARDS / "power_on_reset.v", BOARDS / f"{clock_module}.v"]

    def top(build_id: str) -> str:
        values = {"clock_module": clock_module, "clock_hz": CONTROLLER_HZ, "baud": settings.baud}
        return _top("controller", board, settings.link, build_id=build_id, **values)

    # As text, so that a checkout's line endings do not count.
    texts = [source.read_text(encoding="utf-8") for source in sources]
    build_id = _build_id(texts, top("0"), ports, board.part, settings.device)
    sources.append(stored(f"{TOP}.v", top(build_id)))
    oscillator = next(port for port in ports if port.name == "oscillator")
    speeds = board.oscillator_mhz, CONTROLLER_HZ / 1e6
    return Design("controller", board, ports, Hdl(sources, TOP), oscillator, *speeds, build_id)


def _check_baud(board: Board, baud: int) -> None:
    """An FTDI chip divides by 1, by 1.5, or from 2 on in eighths: FTDI's note AN232B-05."""
    divisors = 1, 1.5, max(2, round(8 * board.top_baud / baud) / 8)
    nearest = min((board.top_baud / divisor for divisor in divisors), key=lambda n: abs(n - baud))
    if abs(nearest / baud - 1) > _BAUD_TOLERANCE:
        raise InputError(
            f"the {board.name}'s USB chip cannot make {baud:,} baud; the nearest is {nearest:.0f}"
        )


def render(template: str, **values: Any) -> str:
    return render_template(
        BOARDS / template,
        **values,
        controller_out_ns=_CONTROLLER_OUT_NS,
        controller_in_ns=_CONTROLLER_IN_NS,
        to_dut_ns=_TO_DUT_NS,
        from_dut_ns=_FROM_DUT_NS,
    )


def _top(role: Role, board: Board, link: LinkKind, **values: Any) -> str:
    ports = board.ports(role, link)
    values |= {"ports": ports, "clock": ports[0], "reset": ports[1]}
    return render(
        "board.v", role=role, board=board, link=link, half_duplex=_half_duplex(role), **values
    )


def _half_duplex(role: Role) -> str:
    """That module's body. Where hierarchy is kept, only the top module can drive a pin to Z."""
    file = "wrapper/half_duplex_dut.v" if role == "dut" else "control/half_duplex_control.v"
    text = (BOARDS.parent / file).read_text(encoding="utf-8")
    return re.split(r"^\);\n|\nendmodule", text, flags=re.MULTILINE)[1]
