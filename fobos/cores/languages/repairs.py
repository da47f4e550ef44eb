"""Where GHDL's Verilog means something other than the VHDL. Each repair keeps the line numbers."""

import re

from fobos.errors import CoreError

_TERM = r"(?:\\\S+ |[^\s;\[\]()]+)"
_LATCH = re.compile(rf"always @\(({_TERM})\)(\n +{_TERM} <= )")
_SIGNAL = re.compile(rf"always @\*\n +({_TERM}) = (.*); // \(isignal\)\n +initial\n.* = (.*);")
_REMAINDER = re.compile(rf"assign ({_TERM}) = ({_TERM}) % ({_TERM}); // s(mod|rem)")
_AS_VHDL = re.compile(rf"^  ({_TERM}) <= ({_TERM}) when (.*) else ({_TERM});", re.MULTILINE)
_NEXT = r";.*\n(?:  /\*.*\n)?  assign "
_ROTATION = re.compile(
    rf"(?P<head>(?P<first>n\d+_o) = (?P<value>{_TERM}) (?:<<|>>) )(?P<amount>{_TERM})"
    rf"(?P<middle>(?:{_NEXT}.*?)?{_NEXT}(?P<rest>n\d+_o) = \d+'b(?P<width>[01]+) - ){_TERM}"
    rf"(?P<tail>{_NEXT}(?P<second>n\d+_o) = (?P=value) (?:<<|>>) (?P=rest)"
    rf"{_NEXT}n\d+_o = (?P=first) \| (?P=second);)"
)
_WILDCARD = re.compile(r"[=!]= \d+'b(?=X*[01])[01]*X|'b(?=X*[01])[01]*X[01X]* [=!]=")
_MEMORY = re.compile(rf"reg (?:\[\S+\] )?({_TERM})\[\S+\] ?; // memory")


def repair(verilog: str) -> str:
    if wildcard := _WILDCARD.search(verilog):
        places = re.findall(r"/\* (source\S+:\d+):", verilog[: wildcard.start()])
        raise CoreError(
            f"{places[-1]}: GHDL mistranslates a comparison with '-' or 'X'; use std_match"
        )
    return "\nendmodule".join(_repair_module(module) for module in verilog.split("\nendmodule"))


def _repair_module(module: str) -> str:
    # A latch is printed with its enable as the only trigger, and without the condition.
    module = _LATCH.sub(r"always @* if (\1)\2", module)
    module = _REMAINDER.sub(_signed_remainder, module)
    module = _AS_VHDL.sub(r"  assign \1 = \3 ? \2 : \4;", module)  # signed minimum and maximum
    module = _ROTATION.sub(_wrapped_rotation, module)
    module = _plain_signals(module)
    for memory in _MEMORY.findall(module):
        module = _forward_writes(module, memory)
    return module


def _signed_remainder(match: re.Match[str]) -> str:
    result, left, right = match[1], f"$signed({match[2]})", f"$signed({match[3]})"
    rest = f"{left} % {right}"
    if match[4] == "rem":
        return f"assign {result} = {rest};"
    # A plain 0 has 32 bits, and would make the divider as wide.
    wraps = f"|({rest}) && ({left} < 1'sb0) != ({right} < 1'sb0)"
    return f"assign {result} = {wraps} ? {rest} + {right} : {rest};"


def _wrapped_rotation(match: re.Match[str]) -> str:
    """It is printed as two shifts, which lose bits when the amount exceeds the width."""
    width, digits = int(match["width"], 2), len(match["width"])
    wrapped = f"% {digits}'d{width}" if width else f"& {(1 << digits) - 1}"
    amount = f"({match['amount']} {wrapped})"
    return f"{match['head']}{amount}{match['middle']}{amount}{match['tail']}"


def _plain_signals(module: str) -> str:
    """A signal's initial value belongs to its storage. On a mere copy it would be a second one."""

    def plain(match: re.Match[str]) -> str:
        name, driver, initial = match.groups()
        is_latch = re.search(rf"always @\* if .*\n +{re.escape(driver)} <= ", module)
        power_up = f"  initial {driver} = {initial};" if is_latch else ""
        return f"always @*\n    {name} = {driver};\n\n{power_up}"

    return _SIGNAL.sub(plain, module)


def _forward_writes(module: str, memory: str) -> str:
    """Ports are printed in the order of the statements, but every read gets the old contents.

    That is right for a signal, whose reads come first. A variable gives what was just written.
    """
    name = re.escape(memory)
    port = re.compile(
        rf"if \((?P<enable>.*)\)\n +{name}\[(?P<address>{_TERM})\] <= (?P<data>.*);"
        rf"|(?<== ){name}\[(?P<read>{_TERM})\];"
        rf"|(?P<other>(?<![\w\\]){name}\[.*\] <= )"
    )
    writes: list[re.Match[str]] = []

    def forwarded(match: re.Match[str]) -> str:
        if match["other"]:
            raise CoreError(f"GHDL writes the memory {memory} in a way that fobos cannot check")
        if not match["read"]:
            writes.append(match)
            return match[0]
        value = match[0]
        for write in writes:
            hit = f"{write['enable']} && {write['address']} == {match['read']}"
            value = f"{hit} ? {write['data']} : {value}"
        return value

    return port.sub(forwarded, module)
