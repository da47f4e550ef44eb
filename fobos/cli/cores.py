"""fobos core init, example, list, check, cost and build"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fobos
from fobos.cli import common, output
from fobos.cli.command import command
from fobos.cli.values import quantity_option
from fobos.util.display import pick
from fobos.util.units import BAUD, CASES, MEGAHERTZ

if TYPE_CHECKING:
    from fobos.dut.check import Check
    from fobos.dut.description import Dut
    from fobos.fpga.products import Product


@command("fobos core init my-core")
@click.argument("folder", metavar="DIR", type=common.FOLDER)
@click.option(
    "--design",
    type=common.FILE,
    show_default="chosen, and named in the output",
    help="If DIR has several variants of the core, the xeda TOML file or source_list.txt of "
    "the one to use.",
)
@click.option(
    "--top", metavar="NAME", show_default="found from its ports", help="The top module or entity."
)
@common.force_option
@common.json_option
def init(as_json: bool, **options: Any) -> None:
    """Describe a core of your own, in DIR/core.toml.

    DIR is the folder with the core's Verilog, SystemVerilog or VHDL sources. A core that follows
    the CAESAR or LWC hardware API also needs its known answers there. For any other design, fobos
    guesses the role of each port. It prints what it could not work out, for you to fill in.
    """
    from fobos.dut.init.draft import inline

    new = fobos.init_core(**options)
    facts = new.settings | {"sources": len(new.settings["sources"])}
    facts |= {key: inline(value) for key, value in new.settings.get("ports", {}).items()}
    facts.pop("ports", None)
    lines = [f"Wrote {new.path}", *(f"  {key:11} {value}" for key, value in facts.items())]
    lines += [*new.choices, *(new.synthesis_error or "").splitlines(), *new.to_set.values()]
    lines.append(f"Next: fobos core check {output.quoted(new.path)}")
    output.show(as_json, vars(new), lines)


@command("fobos core example verilog -o toy")
@click.argument("language", type=common.choice("verilog", "vhdl"))
@common.folder_option("The folder to copy it to.")
@common.force_option
@common.json_option
def example(as_json: bool, **options: Any) -> None:
    """Copy the tutorial's toy core, with a masking bug to find.

    The copy has sources and known answers but no core.toml, like a design of your own. So the next
    step is fobos core init.
    """
    files = fobos.copy_example(**options)
    following = f"Next: fobos core init {output.quoted(options['folder'])}"
    output.show(as_json, {"files": files}, [*(f"Wrote {path}" for path in files), following])


@command("fobos core list", name="list")
@common.json_option
def list_cores(as_json: bool) -> None:
    """List the built-in cores, with their buses and shares."""
    cores = fobos.built_in_cores()
    values = [pick(each, "name interface") | each.outline._asdict() for each in cores]
    output.show(as_json, {"cores": values}, output.as_lines({c.name: _shape(c) for c in cores}))


def _shape(core: "Dut") -> str:
    cipher, width, shares, random_bits = core.outline
    if width is None:
        kind = f"{cipher} on the soft core" if cipher else "ports of its own"
        return f"{kind}, {f'{shares} shares' if shares > 1 else 'unprotected'}"
    masking = f"{shares} shares, {random_bits} random bits a cycle"
    return f"{cipher}, {width}-bit buses, {masking if core.is_masked else 'unprotected'}"


@command(
    "fobos core check my-core --vcd failure.vcd",
    "fobos core check my-core --condition stalls --bus pdi --bus sdi --cases 100",
    statuses={0: "all passed", 1: "some failed"},
)
@click.argument("core")
@click.option(
    "--kat",
    type=common.PATH,
    show_default="the core's own",
    help="The known answers to use: a JSON file, a NIST KAT file, or a folder of test "
    "vectors for the CAESAR or LWC API.",
)
@click.option(
    "--condition",
    "conditions",
    type=common.choice("as-given", "stalls", "power-up"),
    multiple=True,
    show_default="all",
    help="Try only this condition. The cases always run as given too. The option may be repeated.",
)
@click.option(
    "--bus",
    "buses",
    multiple=True,
    metavar="NAME",
    show_default="all",
    help="Stall only this bus, such as pdi or rdi. The option may be repeated.",
)
@quantity_option(
    "--cases",
    unit=CASES,
    least=1,
    metavar="N",
    show_default="all",
    help="Try only this many of the known answers. The choice is the same every time.",
)
@click.option(
    "--vcd",
    type=common.FILE,
    show_default="none",
    help="Write the waveform of the first failing case to this VCD file.",
)
@common.force_option
@common.json_option
def check(as_json: bool, **options: Any) -> int:
    """Check a core's netlist against known answers.

    It synthesizes the core, and simulates each case under three conditions: as it is given, with
    random stalls on the buses, and from a random power-up state.
    """
    result = fobos.check_core(**options)
    skipped = f"; {result.skipped} hash cases skipped" if result.skipped else ""
    skipped += f"; {result.left_out:,} not tried" if result.left_out else ""
    total = result.passed + result.failed
    lines = [
        *result.failures,
        *(f"{name} ends only when another message follows" for name in result.followed),
        *(f"Right {when}: {n:,} of {total:,}" for when, n in result.passed_by_condition.items()),
        *_stalls(result),
        f"{result.passed:,} passed, {result.failed:,} failed{skipped}",
    ]
    if not result.has_reference:
        lines.append(
            "Right means only that the masks changed no output. To check the function itself, "
            "give `answers` or a `model`."
        )
    if result.failed and result.is_right_as_given:
        lines.append("It can still be captured and tested: that needs only the answers as given.")
    if options["vcd"] and result.failed:
        lines.append(f"Waveform: {options['vcd']}")
    values = {key: value for key, value in vars(result).items() if key != "first_failure"}
    output.show(as_json, values, lines)
    return int(result.failed > 0)


def _stalls(result: "Check") -> list[str]:
    lines = [f"Buses that stalled: {', '.join(result.stalled_buses)}"] * bool(result.stalled_buses)
    return lines + [f"Stalls on {bus} alone make it fail" for bus in result.failing_buses]


@command("fobos core cost ascon-128-masked --placements 0")
@click.argument("core")
@common.placements_option
@common.json_option
def cost(as_json: bool, **options: Any) -> None:
    """Measure a core's area, speed and use of randomness.

    It counts LUTs and flip-flops for the Spartan-6, Artix-7 and ECP5 families. It finds the maximum
    clock frequency for the ECP5 only.
    """
    from fobos.report.cost import cost_lines

    measured = fobos.core_cost(**options)
    output.show(as_json, measured.model_dump(), cost_lines(measured))


@command(
    "fobos core build ascon-128-masked --board ulx3s -o bitstreams",
    "fobos core build my-core --board basys3 --baud 1Mbaud -o project",
)
@click.argument("core")
@click.option(
    "--board", required=True, metavar="B", help="The board: ulx3s, basys3, nexys3 or cw305."
)
@common.folder_option("The folder for the bitstreams or projects.")
@click.option(
    "--role",
    type=common.choice("dut", "controller"),
    show_default="each that the board can take",
    help="Build only this one of the two FPGAs.",
)
@common.rdi_option(default="prng")
@click.option(
    "--link",
    type=common.choice("full", "half", "usb"),
    show_default="full, or half for the cw305",
    help="The link between the controller and the DUT: full or half duplex. With usb, one "
    "cw305 holds both.",
)
@quantity_option(
    "--baud",
    unit=BAUD,
    default=3_000_000,
    metavar="N",
    help="The rate of the controller's serial port.",
)
@quantity_option(
    "--clock-mhz",
    unit=MEGAHERTZ,
    default=10,
    metavar="F",
    help="The highest clock frequency that the DUT will run at.",
)
@click.option(
    "--device",
    type=common.choice("12f", "25f", "45f", "85f"),
    show_default="85f",
    help="The size of the FPGA on a ulx3s.",
)
@common.force_option
@common.json_option
def build(as_json: bool, **options: Any) -> None:
    """Build a lab's FPGAs: the DUT with a core, and the controller.

    For the ulx3s it makes bitstreams, which needs the extra named bitstream. For the other boards
    it writes a Vivado or ISE project, which you then build with that tool.
    """
    built = fobos.build_core(**options)
    values = pick(built, "core board folder")
    products = {role: vars(product) for role, product in built.products.items()}
    lines = (_line(built.folder, product) for product in built.products.values())
    output.show(as_json, values | built.settings.model_dump() | products, lines)


def _line(folder: Path, product: "Product") -> str:
    if product.command:
        facts = [f"to make {product.role}.bit, run `{product.command}` there"]
    else:
        facts = [
            f"{product.luts:,} LUTs, {product.flip_flops:,} flip-flops, "
            f"{product.block_rams} block RAMs, up to {product.fmax_mhz} MHz"
        ]
    if product.core_flip_flops:
        facts.append(f"all {product.core_flip_flops:,} flip-flops of the core are there")
    if product.build_id:
        facts.append(f"build {product.build_id}")
    return f"{folder / product.file}: {'; '.join(facts)}"


@click.group(commands=[init, example, list_cores, check, cost, build])
def core() -> None:
    """Describe, check, measure and build cipher cores."""


COMMANDS = [core]
