"""Describing a core, checking it against known answers, costing it and building it for a board."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from fobos.api.arguments import checked
from fobos.capture.lab.wrappers import wrapper_of
from fobos.dut.check import Check, ConditionName, check_cases
from fobos.dut.cost import Cost, measure_cost, settle_placements
from fobos.dut.description import load_core
from fobos.dut.interfaces import IdleDesignError
from fobos.dut.interfaces.lwc.discovery import draft_core
from fobos.dut.waveform import write_vcd
from fobos.errors import InputError
from fobos.fpga.boards import Board, LinkKind, Role, load_board
from fobos.fpga.design import Device, Settings, controller_design, dut_design
from fobos.fpga.gateware import RdiSource
from fobos.fpga.products import Product, make_product
from fobos.sim.simulator import Stimulus
from fobos.util.files import validate
from fobos.util.outputs import (
    refuse_existing,
    replacing,
    replacing_together,
    sole_writer,
    write_files,
)
from fobos.util.units import Baud, Megahertz


@dataclass(frozen=True)
class NewCore:
    """The `core.toml` that `fobos.init_core` wrote."""

    path: Path
    """The path of the file."""
    settings: dict[str, Any]
    """The keys and values in the file."""
    choices: list[str]
    """A sentence on each choice that was made among several variants of the core."""
    to_set: dict[str, str]
    """For each key that was guessed or could not be worked out, what you should do."""
    synthesis_error: str | None
    """The error message if the sources could not be synthesized, and otherwise None."""


@checked
def init_core(
    folder: Path, *, design: Path | None = None, top: str | None = None, force: bool = False
) -> NewCore:
    """Describes a core of your own, by writing a `core.toml` into the folder of its sources.

    It finds the sources, the top module and the known answers. For a core that follows the CAESAR
    or LWC hardware API, it works out the bus widths and the shares. For any other design, it
    guesses the role of each port, and you should check that guess.

    Args:
        folder: The folder with the Verilog, SystemVerilog or VHDL sources.
        design: If the folder has several variants of the core, the xeda TOML file or
            `source_list.txt` of the one to use. By default, fobos chooses one and names it in the
            result.
        top: The name of the top module or entity. By default, it is found from its ports.
        force: Whether to replace an existing `core.toml`.

    Returns:
        The `path` and the `settings` of the new file. `to_set` says what you still have to check.

    Raises:
        InputError: The folder holds no design, or already has a `core.toml`.

    Examples:
        >>> import fobos
        >>> files = fobos.copy_example("verilog", "toy")
        >>> new = fobos.init_core("toy")
        >>> new.settings["top"], new.settings["shares"]
        ('LWC_SCA', 2)
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    path = folder / "core.toml"
    with sole_writer(path):
        refuse_existing(path, force)
        draft = draft_core(folder.resolve(), design and _find(design, folder), top)
        write_files({path: draft.toml().encode()})
    to_set = {key: draft.request(key) for key in draft.to_confirm}
    return NewCore(path, draft.values, draft.choices, to_set, draft.synthesis_error)


def _find(design: Path, folder: Path) -> Path:
    for path in folder / design, design:
        if path.is_file():
            return path.parent.resolve() / path.name
    raise InputError(f"the design file {design} is neither in {folder} nor in the current folder")


@checked
def check_core(
    core: str | Path,
    *,
    kat: str | Path | None = None,
    conditions: Sequence[ConditionName] = (),
    buses: Sequence[str] = (),
    cases: PositiveInt | None = None,
    vcd: str | Path | None = None,
    force: bool = False,
) -> Check:
    """Checks that a core's netlist gives its known answers.

    Each case is simulated as it is given, with random stalls on the buses, and from a random
    power-up state. A wrong answer raises no error, but is counted in the result.

    Args:
        core: The name of a built-in core, or the path of a `core.toml` or of its folder.
        kat: The known answers to use: a JSON file, a NIST KAT file, or a folder of test vectors for
            the CAESAR or LWC API. The default is the core's own.
        conditions: Those of `"as-given"`, `"stalls"` and `"power-up"` to try. By default, all are
            tried. The cases always run as given.
        buses: The names of the buses to stall, such as `["pdi", "rdi"]`. By default, all stall.
        cases: The largest number of known answers to try. The choice is the same every time. By
            default, all are tried.
        vcd: A file for the waveform of the first failing case. It is also written for a design that
            is refused because it does nothing.
        force: Whether to replace `vcd`, if it exists.

    Returns:
        The number of cases that `passed` and `failed`, with the first few `failures` explained.

    Raises:
        InputError: An argument or a file is faulty, or the core cannot have the stalls that you ask
            for.
        CoreError: The core cannot be synthesized.

    Examples:
        >>> import fobos
        >>> check = fobos.check_core("ascon-128", cases=5)
        >>> check.passed, check.failed
        (5, 0)
    """
    if vcd is not None:
        refuse_existing(Path(vcd), force)
    opened = load_core(core)
    answers, skipped = opened.connect().known_answers(None if kat is None else Path(kat))
    netlist = opened.netlist

    def show(stimulus: Stimulus | None) -> None:
        if vcd is not None and stimulus:
            with replacing(Path(vcd)) as draft, draft.open("w", encoding="utf-8") as file:
                write_vcd(file, opened, netlist, stimulus)

    try:
        result = check_cases(
            opened,
            netlist,
            answers,
            skipped,
            conditions=conditions,
            buses=buses,
            most_answers=cases,
        )
    except IdleDesignError as error:
        show(error.stimulus)
        raise
    show(result.first_failure.stimulus if result.first_failure else None)
    return result


@checked
def core_cost(core: str | Path, *, placements: int | None = None) -> Cost:
    """Measures a core's area, speed and use of randomness.

    It counts LUTs and flip-flops for the Spartan-6, Artix-7 and ECP5 families, with a mapping that
    keeps the shares apart. It simulates a long message to count the cycles and the random bits for
    each block. It finds the maximum clock frequency for the ECP5 only, and from that:

        throughput = block_bits / cycles_per_block * frequency

    Args:
        core: The name of a built-in core, or the path of a `core.toml` or of its folder.
        placements: The number of seeds with which to place and route, for the maximum clock
            frequency. With 0, the frequency is left out. The default is 3 if the extra `bitstream`
            is installed, and otherwise 0.

    Returns:
        The area, the cycles and the randomness. The frequency is in `devices["ecp5"].timing`.

    Raises:
        InputError: An argument or a file is faulty.
        CoreError: The core cannot be synthesized, or fails its known answers.

    Examples:
        >>> import fobos
        >>> files = fobos.copy_example("verilog", "gadget")
        >>> new = fobos.init_core("gadget", top="dom_and")  # a masked AND gate with two shares
        >>> cost = fobos.core_cost("gadget", placements=0)
        >>> cost.luts, cost.flip_flops, cost.rdi_bits
        (4, 2, 1)
    """
    return measure_cost(load_core(core), settle_placements(placements))


@dataclass(frozen=True)
class Build:
    """The bitstreams or projects that `fobos.build_core` made."""

    core: str
    """The name of the core."""
    board: str
    """The name of the board."""
    folder: Path
    """The folder that holds the files."""
    settings: Settings
    """The `link`, `rdi`, `baud`, `clock_mhz` and `device` that were built for."""
    products: dict[Role, Product]
    """What was made for each role, under the key `"dut"` or `"controller"`."""


@checked
def build_core(
    core: str | Path,
    board: str,
    folder: str | Path,
    *,
    role: Role | None = None,
    rdi: RdiSource = "prng",
    link: LinkKind | None = None,
    baud: Baud = 3_000_000,
    clock_mhz: Megahertz = 10,
    device: Device | None = None,
    force: bool = False,
) -> Build:
    """Builds the two FPGA designs of a lab: the DUT with a core, and the controller.

    For the ULX3S it makes bitstreams, which needs the extra `bitstream`. For the other boards it
    writes a Vivado or ISE project, which you then build with that tool. None of these has been run
    on a real board.

    Args:
        core: The name of a built-in core, or the path of a `core.toml` or of its folder.
        board: `"ulx3s"`, `"basys3"`, `"nexys3"` or `"cw305"`.
        folder: The folder for the bitstreams or projects.
        role: Build only the `"dut"` or only the `"controller"`. By default, every role that the
            board can take is built.
        rdi: Where the core gets its fresh randomness: from a generator in the DUT's wrapper
            (`"prng"`), or from words that are sent with each vector (`"fifo"`).
        link: Whether the link between the controller and the DUT is `"full"` or `"half"` duplex.
            With `"usb"`, one CW305 holds both. The default is half for the CW305, and otherwise
            full.
        baud: The rate of the controller's serial port, from 9,600 to 3,000,000.
        clock_mhz: The highest clock frequency that the DUT will run at, from 1 to 100 MHz.
        device: The size of the FPGA on a ULX3S: `"12f"`, `"25f"`, `"45f"` or, by default, `"85f"`.
        force: Whether to replace an earlier build. A new project also deletes the bitstream that
            was made from the old one.

    Returns:
        The `products` for each role, each with its `file` and, for a project, the `command` that
        turns it into a bitstream.

    Raises:
        InputError: An argument or a file is faulty, a setting does not suit the board, or the
            output exists.
        CoreError: The core cannot be synthesized.

    Examples:
        >>> import fobos
        >>> built = fobos.build_core("ascon-128", "basys3", "project", role="dut")
        >>> built.products["dut"].command
        'vivado -mode batch -source dut.tcl'
    """
    described, target, folder = load_core(core), load_board(board), Path(folder)
    if role is not None and role not in target.roles:
        raise InputError(f"the {board} cannot be a {role}, only a {' or a '.join(target.roles)}")
    if link == "usb" and not target.usb:
        raise InputError(f"the {board} has no USB bus to its FPGA; --link usb is for the cw305")
    chosen = {"rdi": rdi, "link": link or target.link, "baud": baud, "clock_mhz": clock_mhz}
    settings = validate(Settings, chosen | {"device": _device(target, device)}, "")
    if role != "controller" and not described.sources:
        raise InputError(
            f"{described.name} has no sources, so there is nothing to build its DUT from; list its "
            "files under sources, or build only the controller with --role controller"
        )
    designs = [
        dut_design(wrapper_of(described, rdi).hdl, target, settings)
        if each == "dut"
        else controller_design(target, settings)
        for each in ([role] if role else target.roles)
    ]

    with sole_writer(folder / "build"):
        for design in designs:
            for suffix in "bit", "json":
                refuse_existing(folder / f"{design.role}.{suffix}", force)
        products: dict[Role, Product] = {}
        files: dict[str, bytes] = {}
        for design in designs:
            product, made = make_product(described.hdl, design, settings)
            facts = {"core": described.name, "board": board} | settings.model_dump()
            record = json.dumps(facts | asdict(product), indent=2) + "\n"
            files |= made | {f"{design.role}.json": record.encode()}
            products[design.role] = product
        _write(folder, files, list(products), force)
    return Build(described.name, board, folder, settings, products)


def _device(board: Board, device: Device | None) -> Device | None:
    if board.tool == "nextpnr":
        return device or "85f"
    if device is not None:
        raise InputError(f"the {board.name} has one device, {board.part}; leave out --device")
    return None


def _write(folder: Path, files: dict[str, bytes], roles: list[Role], force: bool) -> None:
    """No file takes its place until all are written."""
    for name in files:
        refuse_existing(folder / name, force)
    with replacing_together() as draft_of:
        for name, content in files.items():
            draft_of(folder / name).write_bytes(content)
        # Beside a new project, an old bitstream would pass for this core's.
        for name in {f"{role}.bit" for role in roles} - files.keys():
            (folder / name).unlink(missing_ok=True)
