"""Building a core for a board."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from fobos.api.arguments import checked
from fobos.cores.boards.description import Board, Link, Role, load_board
from fobos.cores.boards.design import Device, Settings, controller_design, dut_design
from fobos.cores.boards.products import Product, make_product
from fobos.cores.description import load_core
from fobos.cores.gateware import RdiSource
from fobos.errors import InputError
from fobos.files import validate
from fobos.outputs import refuse_existing, replacing_together, sole_writer
from fobos.quantities import Baud, Megahertz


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
    link: Link | None = None,
    baud: Baud = 3_000_000,
    clock_mhz: Megahertz = 10,
    device: Device | None = None,
    force: bool = False,
) -> Build:
    """Bitstreams for the ULX3S, or vendor projects for the other boards.

    Without `role`, it builds each role that the board can take. docs/boards.md has the options.
    """
    described, target, folder = load_core(core), load_board(board), Path(folder)
    if role is not None and role not in target.roles:
        raise InputError(f"the {board} cannot be a {role}, only a {' or a '.join(target.roles)}")
    chosen = {"rdi": rdi, "link": link or target.link, "baud": baud, "clock_mhz": clock_mhz}
    settings = validate(Settings, chosen | {"device": _device(target, device)}, "")
    designs = [
        dut_design(described, target, settings)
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
            product, made = make_product(described, design, settings)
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
