"""fobos core init, example, list, check, cost and build"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fobos
from fobos.cli import common

if TYPE_CHECKING:
    from fobos.cores.boards.products import Product


@click.group()
def core() -> None:
    """Describe and check cipher cores, measure their cost, and build them for boards."""


@core.command()
@click.argument("folder", metavar="DIR", type=common.FOLDER)
@click.option(
    "--design", type=common.FILE, help="The xeda TOML or source_list.txt of the variant to take."
)
@click.option("--top", metavar="NAME", help="The top module or entity.")
@common.force_option
@common.json_option
def init(as_json: bool, **options: Any) -> None:
    """Write DIR/core.toml from the sources and known answers in DIR.

    Example: fobos core init my-core
    """
    new = fobos.init_core(**options)
    facts = new.settings | {"sources": len(new.settings["sources"])}
    lines = [f"Wrote {new.path}", *(f"  {key:12}{value}" for key, value in facts.items())]
    lines += [*new.choices, *filter(None, [new.synthesis_error]), *new.to_set.values()]
    lines.append(f"Next: fobos core check {shlex.quote(str(new.path))}")
    common.show(as_json, vars(new), lines)


@core.command()
@click.argument("language", type=click.Choice(["verilog", "vhdl"], case_sensitive=False))
@click.option("-o", "--output", "folder", type=common.FOLDER, required=True, help="The folder.")
@common.force_option
@common.json_option
def example(as_json: bool, **options: Any) -> None:
    """Copy the tutorial's toy core, which has a masking bug to find.

    Example: fobos core example verilog -o toy
    """
    files = fobos.copy_example(**options)
    common.show(as_json, {"files": files}, (f"Wrote {path}" for path in files))


@core.command("list")
@common.json_option
def list_cores(as_json: bool) -> None:
    """List the built-in cores."""
    from fobos.api.cores import built_in_cores

    cores = built_in_cores()
    column = max(len(each.name) for each in cores)
    lines = [
        f"{each.name:{column}}  {each.cipher}, {each.width}-bit buses, "
        + (
            f"{each.shares} shares, {each.random_bits} random bits a cycle"
            if each.shares > 1
            else "unprotected"
        )
        for each in cores
    ]
    keys = {"name", "cipher", "width", "shares", "random_bits"}
    common.show(as_json, {"cores": [each.model_dump(include=keys) for each in cores]}, lines)


@core.command()
@click.argument("core")
@click.option(
    "--kat",
    type=click.Path(path_type=Path),
    help="JSON, a NIST KAT file, or a folder with pdi.txt, sdi.txt and do.txt.",
)
@click.option("--vcd", type=common.FILE, help="Write the first failing case's waveform here.")
@common.force_option
@common.json_option
def check(as_json: bool, **options: Any) -> int:
    """Check CORE's netlist against known answers: plainly, under random stalls, and from a random
    power-up state. Exit status: 0 all passed, 1 some failed, 2 error.

    Example: fobos core check my-core/core.toml --vcd failure.vcd
    """
    result = fobos.check_core(**options)
    skipped = f"; {result.skipped} hash cases skipped" if result.skipped else ""
    total = result.passed + result.failed
    lines = [
        *result.failures,
        *(f"{name} ends only when another message follows" for name in result.followed),
        *(f"Right {when}: {n:,} of {total:,}" for when, n in result.passed_by_condition.items()),
        f"{result.passed:,} passed, {result.failed:,} failed{skipped}",
    ]
    if options["vcd"] and result.failed:
        lines.append(f"Waveform: {options['vcd']}")
    values = {key: value for key, value in vars(result).items() if key != "first_failure"}
    common.show(as_json, values, lines)
    return int(result.failed > 0)


placements_option = click.option(
    "--placements",
    type=click.IntRange(0),
    metavar="N",
    help="Placement seeds to try for the maximum frequency; 3 unless given, and 0 skips nextpnr.",
)


@core.command()
@click.argument("core")
@placements_option
@common.json_option
def cost(as_json: bool, **options: Any) -> None:
    """Measure CORE's area, speed and use of randomness.

    Example: fobos core cost ascon-128-masked --placements 0
    """
    from fobos.report.cost import cost_lines

    measured = fobos.core_cost(**options)
    common.show(as_json, measured.model_dump(), cost_lines(measured))


@core.command()
@click.argument("core")
@click.option("--board", required=True, metavar="B", help="ulx3s, basys3, nexys3 or cw305.")
@click.option("-o", "--output", "folder", type=common.FOLDER, required=True, help="The folder.")
@click.option(
    "--role", type=click.Choice(["dut", "controller"]), help="All that the board has unless given."
)
@click.option(
    "--rdi", type=click.Choice(["prng", "fifo"]), help="The DUT's randomness; prng unless given."
)
@click.option(
    "--link", type=click.Choice(["full", "half"]), help="Duplex; full, or half for the cw305."
)
@click.option("--baud", type=int, metavar="N", help="The controller's; 3000000 unless given.")
@click.option("--clock-mhz", type=float, metavar="F", help="The DUT's fastest; 10 unless given.")
@click.option(
    "--device",
    type=click.Choice(["12f", "25f", "45f", "85f"], case_sensitive=False),
    help="The ulx3s's FPGA; 85f unless given.",
)
@common.force_option
@common.json_option
def build(as_json: bool, **options: Any) -> None:
    """Build the DUT, with CORE in it, and the controller.

    The ulx3s gets bitstreams, and the other boards get a Vivado or ISE project.

    Example: fobos core build ascon-128-masked --board ulx3s -o bitstreams
    """
    given = {name: value for name, value in options.items() if value is not None}
    built = fobos.build_core(**given)
    values = {"core": built.core, "board": built.board, "folder": built.folder}
    products = {role: vars(product) for role, product in built.products.items()}
    lines = (_line(built.folder, product) for product in built.products.values())
    common.show(as_json, values | built.settings.model_dump() | products, lines)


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


COMMANDS = [core]
