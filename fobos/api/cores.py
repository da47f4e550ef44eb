"""Describing a core, checking it against known answers, costing it and building it for a board."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from fobos.api.arguments import checked
from fobos.capture.lab.wrappers import wrapper_of
from fobos.dut.check import Check, ConditionName, check_cases, write_vcd
from fobos.dut.cost import Cost, measure_cost, settle_placements
from fobos.dut.description import load_core
from fobos.dut.interfaces import IdleDesignError
from fobos.dut.interfaces.lwc.discovery import draft_core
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
    path: Path
    settings: dict[str, Any]
    """The keys of the file."""
    choices: list[str]
    """What was chosen among several variants."""
    to_set: dict[str, str]
    """For each key that could not be worked out, what to do."""
    synthesis_error: str | None


@checked
def init_core(
    folder: Path, *, design: Path | None = None, top: str | None = None, force: bool = False
) -> NewCore:
    """Writes `folder`/core.toml from the sources, design files and known answers there.

    `design` is a xeda TOML file or a source_list.txt, and picks one of several variants.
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
    """Runs a core's known answers, or those in `kat`, on its netlist.

    They run as given, and under those of the `conditions` "stalls" and "power-up" that are named,
    or else under both. Only the `buses` stall, if any are named. `cases` limits the answers to a
    sample of that many. `vcd` gets the first failing case, if there is one, or the operation
    of a design that is refused because it does nothing.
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
    """The maximum frequency is the best of that many placements: 3 unless given, and 0 for none."""
    return measure_cost(load_core(core), settle_placements(placements))


@dataclass(frozen=True)
class Build:
    core: str
    board: str
    folder: Path
    settings: Settings
    products: dict[Role, Product]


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
    """Bitstreams for the ULX3S, or vendor projects for the other boards.

    Without `role`, it builds each role that the board can take.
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
