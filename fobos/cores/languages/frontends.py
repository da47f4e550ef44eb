"""One unit with all that it instantiates in its own language, as RTLIL with that unit on top."""

import re
from collections.abc import Mapping

from fobos.cores.languages.copies import Copy, reading_order
from fobos.cores.languages.ghdl import translate
from fobos.cores.languages.locations import TRANSLATION, vhdl_lines, with_vhdl_lines
from fobos.cores.languages.repairs import repair
from fobos.cores.languages.units import NAME, Unit
from fobos.cores.languages.values import Value, in_verilog
from fobos.cores.languages.workspace import Workspace
from fobos.errors import CoreError

STUB_PORT_BITS = 1 << 15
"""slang must know a foreign unit's ports, whose widths depend on the generics. Yosys cuts them."""
UNSET = "fobos_unset"
"""The value of a generic that an instance in SystemVerilog leaves alone."""

_SHELL = "fobos_shell"


def elaborate(space: Workspace, unit: Unit, parameters: Mapping[str, Value]) -> tuple[str, str]:
    """The RTLIL, and the name of that unit's module in it."""
    if unit.language == "verilog":
        return _verilog(space, unit, parameters)
    text = (_vhdl if unit.language == "vhdl" else _system_verilog)(space, unit, parameters)
    top = re.search(r"^attribute \\top 1\n(?:attribute .*\n)*module (\S+)", text, re.MULTILINE)
    assert top
    return text, top[1]


def _verilog(space: Workspace, unit: Unit, parameters: Mapping[str, Value]) -> tuple[str, str]:
    # Only an instance can pass strings and signs.
    settings = ", ".join(f".{name}({in_verilog(value)})" for name, value in parameters.items())
    instance = f"{unit.name} #({settings})" if settings else unit.name
    space.write("shell.v", f"module {_SHELL}; {instance} unit (); endmodule")
    files = [copy.name for copy in reading_order(space.copies, "verilog")]
    text = space.rtlil(f"hierarchy -top {_SHELL}", [*files, "shell.v"])
    shell = re.search(rf"(?m)^(?:attribute .*\n)*module \\{_SHELL}\n(?: .*\n)*end\n", text)
    assert shell
    return text.replace(shell[0], ""), re.findall(r"  cell (\S+)", shell[0])[0]


def _vhdl(space: Workspace, unit: Unit, parameters: Mapping[str, Value]) -> str:
    verilog = repair(translate(space, unit, parameters))
    places = vhdl_lines(verilog, space.units)
    top = re.findall(r"^module \\?(\S+)", verilog, re.MULTILINE)[-1]
    space.write(TRANSLATION, verilog)
    try:
        text = space.rtlil(f"read_verilog -noblackbox {TRANSLATION}; hierarchy -top {top}")
    except CoreError as error:
        cause = with_vhdl_lines(str(error), places)
        raise CoreError(f"{cause} (in the Verilog that GHDL made of it)") from None
    return with_vhdl_lines(text, places)


def _system_verilog(space: Workspace, unit: Unit, parameters: Mapping[str, Value]) -> str:
    for name in parameters:
        # slang would ignore it.
        if not re.search(rf"\b{name}\b", unit.header + unit.body):
            raise CoreError(f"{unit.name} has no parameter named {name}")
    files = reading_order(space.copies, "systemverilog")
    native = {other.name for other in space.units if other.language == "systemverilog"}
    stubs, older = {}, list[Copy]()
    # Verilog below SystemVerilog is slang's too, as it has to know the ports.
    for copy in (pending := [*files]):
        for word in sorted(set(re.findall(NAME, copy.code)) - native):
            for other in space.units:
                if other.language == "vhdl" and other.name.lower() == word.lower():
                    stubs[word] = _stub(word, other, space)
                elif other.name == word and other.copy not in pending:
                    pending.append(other.copy)
                    older.append(other.copy)
    native |= {other.name for other in space.units if other.copy in older}
    lines = [stub for name, stub in stubs.items() if name not in native]
    lines += ['`begin_keywords "1364-2005"', *(f'`include "{copy.name}"' for copy in older)]
    space.write("foreign.sv", "\n".join([*lines, "`end_keywords", ""]))

    settings = [f"-G {name}={in_verilog(value)}" for name, value in parameters.items()]
    space.write("slang.f", " ".join(re.sub("(['\"])", r"\\\1", setting) for setting in settings))
    names = " ".join(copy.name for copy in files)
    return space.rtlil(
        "read_slang -j 1 --single-unit --best-effort-hierarchy --ignore-assertions --ignore-timing "
        "--allow-use-before-declare --timescale 1ns/1ps --unroll-limit 1000000 "
        f"--top {unit.name} -f slang.f {names} foreign.sv; "
        # slang makes every asynchronous reset a load, which no FPGA has.
        f"hierarchy -top {unit.name}; opt_dff -nodffe -nosdff -keepdc t:$aldff*; dffunmap"
    )


def _stub(name: str, entity: Unit, space: Workspace) -> str:
    """With the names as the instances spell them, since VHDL ignores case."""
    code = "\n".join(copy.code for copy in space.copies if copy.language != "vhdl")
    instances = " ".join(re.findall(rf"\b{name}\b[^;]*", code))
    used = {word.lower(): word for word in re.findall(rf"\.\s*({NAME})", instances)}
    generics = ", ".join(
        f'parameter \\{used.get(generic.lower(), generic)} = "{UNSET}"'
        for generic in entity.interface("generic")
    )
    ports = ", ".join(
        f"{'output' if kind.split()[0] in ('out', 'buffer') else 'input'} wire "
        f"[{STUB_PORT_BITS - 1}:0] \\{used.get(port.lower(), port)} "
        for port, kind in entity.interface("port").items()
    )
    return f"(* blackbox *) module \\{name} #({generics}) ({ports}); endmodule"
