"""fobos softcore asm and run"""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import click

import fobos
from fobos.cli import common, output
from fobos.cli.command import command
from fobos.cli.values import quantity_option
from fobos.util.display import pick
from fobos.util.units import BYTES, CYCLES

_ROW_BYTES = 16


@command("fobos softcore asm cipher.s -o cipher.obj", "fobos softcore asm main.s library.s")
@click.argument("sources", metavar="SOURCE...", type=common.FILE, nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=common.FILE,
    show_default="print the listing",
    help="The object file to write, which has the listing in its comments.",
)
@common.force_option
@common.json_option
def asm(as_json: bool, **options: Any) -> None:
    """Assemble a program for the soft core.

    Each SOURCE is an assembly file. It follows the one before it in the program memory, and has its
    own names, start and end. Every error is given with its file and line.
    """
    program = fobos.assemble(**options)
    lines = [f"Wrote {options['output']}"] if options["output"] else program.listing()
    lines.append(f"{len(program.code):,} bytes from {program.origin:#05x} on")
    lines += [f"{one.name} runs from {one.start:#05x} to {one.end:#05x}" for one in program.entries]
    values = pick(program, "start end origin") | {
        "code": program.code.hex(),
        "entries": [*map(asdict, program.entries)],
        "lines": [*map(asdict, program.lines)],
    }
    output.show(as_json, values, lines)


@command(
    "fobos softcore run cipher.obj --data block.txt --table sbox.txt",
    "fobos softcore run cipher.s --masked --break round --trace trace.txt",
)
@click.argument("program", metavar="PROGRAM...", type=common.FILE, nargs=-1, required=True)
@click.option(
    "--data",
    type=common.FILE,
    show_default="zeros",
    help="A file of hex bytes that fill the data memory from address 0 on.",
)
@click.option(
    "--table",
    "tables",
    type=common.FILE,
    multiple=True,
    show_default="the built-in tables",
    help="A file of hex bytes for the look-up table t0. Repeat the option for t1 and so on, "
    "or name a table as in t2=FILE.",
)
@click.option(
    "--masked", is_flag=True, help="Count the clock cycles that the masked processor takes."
)
@click.option(
    "--entry",
    metavar="NAME",
    show_default="the first",
    help="If the program has several sources, the name of the one to run.",
)
@click.option(
    "--break",
    "breakpoints",
    metavar="PLACE",
    multiple=True,
    show_default="none",
    help="Stop before the instruction at this label, address (such as 0x01A) or FILE:LINE. "
    "The option may be repeated.",
)
@click.option(
    "--trace",
    type=common.FILE,
    show_default="none",
    help="Write a line for each executed instruction to this file, with its first cycle and "
    "the registers after it.",
)
@quantity_option(
    "--memory-bytes",
    unit=BYTES,
    default=256,
    metavar="N",
    help="The size of the data memory, in bytes.",
)
@quantity_option(
    "--max-cycles",
    unit=CYCLES,
    default=1_000_000,
    metavar="N",
    help="Stop with an error after this many clock cycles.",
)
@common.force_option
@common.json_option
def run(as_json: bool, **options: Any) -> None:
    """Simulate a program for the soft core, cycle for cycle.

    PROGRAM is an object file, or one or more assembly files. The command prints the number of
    cycles, the final registers and memory, and how often each instruction ran.
    """
    state = fobos.run_program(**options)
    stop = state.breakpoint
    where = f"Stopped before {stop.place} ({stop.source})" if stop else "Ended"
    registers = (f"r{number} = {value:#04x}" for number, value in enumerate(state.registers))
    counts = ", ".join(f"{mnemonic} {count:,}" for mnemonic, count in state.counts.items())
    lines = [
        f"{where} after {state.cycles:,} cycles and {sum(state.counts.values()):,} instructions",
        f"{', '.join(registers)}, pc = {state.pc:#05x}, sp = {state.sp:#04x}, "
        f"flags: {state.flags or 'none'}",
        *output.section("Memory, without rows of zeros:", _rows(state.memory)),
        *output.section("Instructions:", [counts or "none"]),
    ]
    output.show(as_json, asdict(state) | {"memory": state.memory.hex()}, lines)


def _rows(memory: bytes) -> Iterator[str]:
    for address in range(0, len(memory), _ROW_BYTES):
        if any(row := memory[address : address + _ROW_BYTES]):
            yield f"{address:04X}  {row.hex(' ').upper()}"


@click.group(commands=[asm, run])
def softcore() -> None:
    """Assemble and simulate programs for the soft core."""


COMMANDS = [softcore]
