"""GHDL's complaints as one message, with the edit that helps where one is known."""

import re
from collections.abc import Sequence

from fobos.cores.languages.copies import COPY_NAME, Copy
from fobos.cores.languages.units import NAME, Unit, find_unit

_ERROR = re.compile(rf"^{COPY_NAME}:(\d+):\d+:(?!warning|note)(?:error:)? *(.*)", re.MULTILINE)
_ONE_HOT = re.compile(
    r"\(\s*(?P<index>(?:[^(),;]|\((?:[^()]|\([^()]*\))*\))+?)\s*=>\s*'1'\s*,\s*others\s*=>\s*'0'\s*\)",
    re.IGNORECASE,
)


def first_error(log: str) -> tuple[str, int] | None:
    """The copy and the line."""
    match = _ERROR.search(log)
    return (match[1], int(match[2])) if match else None


def explain(log: str, files: Sequence[Copy], units: Sequence[Unit]) -> str:
    """Names the copies. All known edits come at once, to save the user a round for each."""
    copies = {copy.name: copy for copy in files}
    errors = [(copies[name], int(line), text) for name, line, text in _ERROR.findall(log)]
    if "GHDL Bug occurred" in log and not errors:
        crash = re.search(r"raised .*", log)
        return f"GHDL crashed on these sources ({crash[0] if crash else 'no reason given'})"
    if not errors:
        lines = [line for line in log.splitlines() if re.match(r"\S", line)] or ["no reason given"]
        cause = next((line for line in lines if "error" in line), lines[-1])
        return f"GHDL rejects the sources: {cause.split('error:')[-1].strip()}"

    edits = [
        edit
        for copy, line, text in errors
        if "not static choice" in text and (edit := _one_hot_edit(copy, line))
    ]
    if edits or "multiple assignments" in log:
        edits += [edit for copy in files for edit in _second_driver_edits(copy)]
    copy, line, text = errors[0]
    message = f"GHDL rejects {copy.name}:{line}: {text}"
    if missing := re.match(r'unit "(\w+)" not found in library "work"', text):
        if find_unit([unit for unit in units if unit.language != "vhdl"], missing[1]):
            return f"{message}; it is in Verilog, so declare it as a component and instantiate that"
        return f"{message}; add its file to `sources`"
    if edits:
        message += ". These edits keep the behaviour:" + "".join(f"\n  {edit}" for edit in edits)
    return message


def _one_hot_edit(copy: Copy, line: int) -> str | None:
    """For `(index => '1', others => '0')`, which needs an index that is locally static."""
    lines = copy.text.split("\n")
    aggregate = _ONE_HOT.search(lines[line - 1])
    statement = "\n".join(copy.code.split("\n")[:line]).rstrip().removesuffix(";").split(";")[-1]
    target = re.search(rf"({NAME}(?:\([^()]*\))?)\s*(:=|<=)", statement)
    if not aggregate or not target:
        return None
    name, index, start = target[1], aggregate["index"], f"{copy.name}:{line}: replace"
    whole = f"{name} := {aggregate[0]};"
    if target[2] == ":=" and whole.split() == lines[line - 1].split():
        return f"{start} `{whole}` with `{name} := (others => '0'); {name}({index}) := '1';`"
    if "(" in name or not re.search(r"ieee\s*\.\s*numeric_std", copy.code, re.IGNORECASE):
        return f"{start} the aggregate: assign zeros first, and then '1' to element {index}"
    one = f"shift_left(to_unsigned(1, {name}'length), {index} - {name}'low)"
    return f"{start} `{aggregate[0]}` with `std_logic_vector({one})`"


def _second_driver_edits(copy: Copy) -> list[str]:
    """CAESAR's PostProcessor drives ld_ciph_exp_len from a generate block and from a process."""
    default = r"ld_ciph_exp_len\s*<=\s*'0';"
    in_block = re.search(rf"\bgenerate\b(?:(?!\bend\b)[\s\S])*?({default})", copy.text)
    in_process = re.search(rf"(if \(G_CIPH_EXP\) then)\s*{default}", copy.text)
    if not in_block or not in_process:
        return []
    first, second = (copy.text.count("\n", 0, m.start(1)) + 1 for m in (in_block, in_process))
    return [
        f"{copy.name}:{first}: delete `{in_block[1]}`",
        f"{copy.name}:{second}: replace `{in_process[1]}` "
        f"with `ld_ciph_exp_len <= '0'; {in_process[1]}`",
    ]
