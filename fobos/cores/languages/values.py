"""Parameter values on their way from one language to another."""

import re
from dataclasses import dataclass

from fobos.errors import CoreError


@dataclass(frozen=True)
class Bits:
    digits: str
    """Most significant first."""
    signed: bool = False

    @property
    def number(self) -> int:
        negative = self.signed and self.digits[0] == "1"
        return int(self.digits, 2) - (negative << len(self.digits))


Value = Bits | str
"""A string holds only characters that are plain in every language and script."""


def of_integer(number: int) -> Bits:
    if isinstance(number, bool):
        return Bits(str(int(number)))
    width = max(32, number.bit_length() + 1)
    return Bits(f"{number % (1 << width):0{width}b}", signed=True)


def of_rtlil(name: str, flags: str, text: str) -> Value:
    if "real" not in flags:
        if re.fullmatch(r"-?\d+", text):
            return Bits(of_integer(int(text)).digits, "signed" in flags)
        if match := re.fullmatch(r"\d+'s?([01]+)", text):
            return Bits(match[1], "signed" in flags)
        if match := re.fullmatch(r'"([A-Za-z0-9_.+-]*)"', text):
            return match[1]
    raise CoreError(
        f"the parameter {name} = {text} cannot pass from one language to another; "
        "only integers, booleans, bit vectors and single words can"
    )


def in_verilog(value: Value) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    return f"{len(value.digits)}'{'s' * value.signed}b{value.digits}"


def in_vhdl(value: Value, kind: str) -> str:
    """As GHDL's -g takes it, for a generic of that type."""
    if isinstance(value, str):
        return value
    if re.search(r"\bboolean\b", kind):
        return "true" if value.number else "false"
    if re.search(r"\b(std_u?logic|bit)\b", kind):
        return f"'{value.digits[-1]}'"
    if re.search(r"_vector\b|\b(un)?signed\b", kind):
        return value.digits
    # slang does not say which values have a sign, and a VHDL integer has 32 bits.
    return str(Bits(value.digits, value.signed or len(value.digits) == 32).number)
