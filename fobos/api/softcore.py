"""Assembling and simulating programs for the soft core."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fobos.api.arguments import checked
from fobos.errors import InputError
from fobos.softcore.assembler import hex_number, shown
from fobos.softcore.files import object_text, read_bytes, read_program, read_tables
from fobos.softcore.image import MEMORY_SIZES, Image
from fobos.softcore.processor import Processor
from fobos.softcore.program import Line, Program
from fobos.util.outputs import refuse_existing, refuse_input, replacing, write_files

_MOST_CYCLES = 1_000_000


@dataclass(frozen=True)
class ProgramRun:
    """The state of the soft core after a program has ended or reached a breakpoint."""

    cycles: int
    """The number of clock cycles that have run."""
    memory: bytes
    """The whole data memory."""
    registers: list[int]
    """The values of r0 to r3."""
    flags: str
    """The letters of the flags C, N and Z that are set."""
    pc: int
    """The program counter, which is the address of the next instruction."""
    sp: int
    """The stack pointer."""
    counts: dict[str, int]
    """How often each instruction was executed, by its mnemonic, the most frequent first."""
    breakpoint: Line | None
    """The instruction before which the program stopped, or None if it ran to its end."""


@checked
def assemble(
    sources: Path | Sequence[Path], output: Path | None = None, *, force: bool = False
) -> Program:
    """Assembles a program for the soft core.

    Args:
        sources: An assembly file, or a list of them. Each follows the one before it in the program
            memory, and has its own names, start and end.
        output: An object file to write, which has the listing in its comments. By default, none is
            written.
        force: Whether to replace `output`, if it exists.

    Returns:
        The program, with its `code`, `start`, `end` and `listing()`.

    Raises:
        InputError: A source has errors, which the message gives with their files and lines, or
            `output` exists.

    Examples:
        >>> import fobos
        >>> with open("count.s", "w") as file:
        ...     print("mvi 0x29, r0", file=file)
        ...     print("inc r0", file=file)
        >>> program = fobos.assemble("count.s", "count.obj")
        >>> len(program.code), [line.source for line in program.lines]
        (3, ['mvi 0x29, r0', 'inc r0'])
    """
    paths = _as_list(sources)
    program = read_program(paths)
    if output:
        refuse_input(output, paths, "a source")
        refuse_existing(output, force)
        write_files({output: object_text(program).encode()})
    return program


@checked
def run_program(
    program: Path | Sequence[Path],
    data: Path | None = None,
    tables: Sequence[Path] = (),
    *,
    masked: bool = False,
    entry: str | None = None,
    breakpoints: Sequence[str | int] = (),
    trace: Path | None = None,
    memory_bytes: int = MEMORY_SIZES[0],
    max_cycles: int = _MOST_CYCLES,
    force: bool = False,
) -> ProgramRun:
    """Simulates a program for the soft core, to its end or to the first breakpoint.

    The simulation counts the same clock cycles as the hardware, but says nothing about leakage. For
    that, describe the program as a core and use `fobos.assess`.

    Args:
        program: An object file, an assembly file, or a list of assembly files to join.
        data: A file of hex bytes that fill the data memory from address 0 on. By default, the
            memory holds zeros.
        tables: Files of hex bytes that replace the built-in look-up tables t0, t1 and so on. To
            replace a particular table, write `"t2=FILE"`.
        masked: Whether to count the cycles that the masked processor takes.
        entry: If the program has several sources, the name of the one to run. The default is the
            first.
        breakpoints: Places before which to stop. Each is a label, an address or `"FILE:LINE"`.
        trace: A file that gets a line for each executed instruction, with its first cycle and the
            registers after it. It is written even if the program fails.
        memory_bytes: The size of the data memory, a power of two from 256 to 65,536.
        max_cycles: The number of clock cycles after which to give up.
        force: Whether to replace `trace`, if it exists.

    Returns:
        The `cycles` that it took, and the final `registers` and `memory`.

    Raises:
        InputError: A file is faulty, the program does something undefined, or it needs more than
            `max_cycles`.

    Examples:
        >>> import fobos
        >>> with open("count.s", "w") as file:
        ...     print("mvi 0x29, r0", file=file)
        ...     print("inc r0", file=file)
        >>> state = fobos.run_program("count.s")
        >>> state.registers[0], state.counts
        (42, {'mvi': 1, 'inc': 1})
    """
    paths, files = _as_list(program), _table_files(tables)
    code = read_program(paths)
    content = read_bytes(data, memory_bytes, "the memory") if data else b""
    image = Image(code, code.entry(entry), content, read_tables(files), memory_bytes)
    processor = Processor(image, masked)
    stops = {address for one in breakpoints for address in _addresses(code, one)}
    if trace:
        refuse_input(trace, [*paths, *files.values(), *filter(None, [data])], "an input")
        refuse_existing(trace, force)
        _run_traced(processor, stops, max_cycles, trace)
    while not (processor.done or processor.pc in stops):
        processor.step(max_cycles)
    return ProgramRun(
        cycles=processor.cycles,
        memory=bytes(processor.memory),
        registers=processor.registers,
        flags=processor.flags,
        pc=processor.pc,
        sp=processor.sp,
        counts=dict(processor.counts.most_common()),
        breakpoint=None if processor.done else code.line_at(processor.pc),
    )


def _as_list(paths: Path | Sequence[Path]) -> list[Path]:
    return [paths] if isinstance(paths, Path) else list(paths)


def _table_files(tables: Sequence[Path]) -> dict[int, Path]:
    files: dict[int, Path] = {}
    for place, path in enumerate(tables):
        named = re.fullmatch(r"(?is)t([0-9])=(.+)", str(path))
        number, path = (int(named[1]), Path(named[2])) if named else (place, path)
        if files.setdefault(number, path) is not path:
            raise InputError(f"the table t{number} is given twice")
    return files


def _addresses(program: Program, breakpoint: str | int) -> list[int]:
    text = hex(breakpoint) if isinstance(breakpoint, int) else breakpoint.strip().lower()
    labelled = {address for name, address in program.labels if name.lower() == text}
    found = [
        line.address
        for line in program.lines
        if line.address in labelled
        or text in (line.place.lower(), f"{line.file}:{line.line}".lower())
    ]
    if not (found or labelled or ":" in text) and (address := hex_number(text)) is not None:
        found = [line.address for line in program.lines if line.address == address]
    if not (found or labelled):
        raise InputError(
            f"the breakpoint {shown(text)} is no label, and neither the address nor the FILE:LINE "
            "of an instruction"
        )
    return found or [*labelled]


def _run_traced(processor: Processor, stops: set[int], max_cycles: int, path: Path) -> None:
    """The trace of a run that fails is the one that is needed most."""
    fault = None
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write("  cycle  address  r0 r1 r2 r3  flags  sp    instruction\n")
        try:
            while not (processor.done or processor.pc in stops):
                cycle, address = processor.cycles, processor.pc
                line, mnemonic = processor.line, processor.upcoming.instruction.mnemonic
                processor.step(max_cycles)
                file.write(
                    f"{cycle:7}  {address:03X}      {bytes(processor.registers).hex(' ').upper()}  "
                    f"{processor.flags:5}  {processor.sp:04X}  "
                    f"{f'{line.source}  # {line.place}' if line else mnemonic}\n"
                )
        except InputError as error:
            fault = error
    if fault:
        raise fault
