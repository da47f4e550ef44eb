"""Quantities as people type them: 10MHz, 781 kHz, 50 mOhm, 100,000, 1e6 traces.

A bare number is in the setting's own unit. Each unit takes only the prefixes that make sense for
it, so that 10mHz is refused and never taken for a slow clock. The annotations at the end give
records and `checked` functions the same reading as the command line.
"""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Annotated, Any

from fobos.errors import InputError

_EXPONENTS = {"f": -15, "p": -12, "n": -9, "u": -6, "μ": -6, "m": -3}
_EXPONENTS |= {"k": 3, "K": 3, "M": 6, "G": 9}
_QUANTITY = re.compile(r"([+-]?\.?[0-9][0-9_,.]{0,40}(?:[eE][+-]?[0-9]{1,2})?)\s*(\D*)")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")


@dataclass(frozen=True)
class Unit:
    what: str
    example: str
    bare: str
    """What a bare number is in."""
    symbols: str = ""
    """A regular expression, which ignores case."""
    prefixes: str = ""
    exponent: int = 0
    """Of the bare unit: 6 for megahertz."""
    whole: bool = False
    multiples: dict[str, int] = field(default_factory=dict, hash=False)
    """Further symbols, which take no prefix."""
    least: float | None = None
    """The smallest that a number with a unit can mean."""

    def parse(self, text: str) -> float:
        """In the bare unit; an int if the unit is `whole`."""
        with suppress(ValueError):
            return int(text) if self.whole else float(text)
        try:
            return self._value(_plain(text))
        except ValueError as cause:
            raise InputError(
                f"{text[:60]!r} is not {self.what}, such as {self.example}: {cause}"
            ) from None

    def _value(self, text: str) -> float:
        if not (match := _QUANTITY.fullmatch(text)):
            raise ValueError("it must be one number, and at most a unit")
        digits, suffix = match.groups()
        scale = self._scale(suffix)
        value = _number(digits, counts=self.whole and scale == 1) * scale
        if self.whole and value != value.to_integral_value():
            raise ValueError("it must be a whole number")
        if suffix and self.least is not None and value < self.least:
            raise ValueError(f"it must be {self.least:g} {self.bare} or more")
        return int(value) if self.whole else float(value)

    def _scale(self, suffix: str) -> Decimal:
        if not suffix:
            return Decimal(1)
        if suffix in self.multiples:
            return Decimal(self.multiples[suffix])
        prefix = self._prefix(suffix)
        if prefix is None:
            raise ValueError(f"its unit cannot be {suffix[:20]!r}")
        if suffix == "m" and "min" in self.multiples:
            raise ValueError("m could be ms or min")
        if prefix not in self.prefixes:
            cases = "; m is milli and M is mega" if prefix in "mM" else ""
            raise ValueError(f"it cannot have the prefix {prefix}{cases}")
        return Decimal(10) ** (_EXPONENTS.get(prefix, 0) - self.exponent)

    def _prefix(self, suffix: str) -> str | None:
        """Empty for the symbol alone, and None if the suffix is not of this unit."""
        if re.fullmatch(self.symbols, suffix, re.IGNORECASE):
            return ""
        prefix, symbol = suffix[:1], suffix[1:].lstrip()
        fits = re.fullmatch(f"({self.symbols})?", symbol, re.IGNORECASE)
        return prefix if prefix in _EXPONENTS and fits else None

    def names(self, word: str) -> bool:
        """Whether the word is this unit, even with a prefix that it cannot have."""
        return bool(word) and (word in self.multiples or self._prefix(_plain(word)) is not None)

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic import BeforeValidator  # too slow to load for `fobos --help`

        def read(value: Any) -> Any:
            return self.parse(value) if isinstance(value, str) else value

        return BeforeValidator(read).__get_pydantic_core_schema__(source, handler)


def _plain(text: str) -> str:
    """Text from a data sheet has its own signs for micro, ohm, minus and space."""
    return unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").strip()


def _number(digits: str, counts: bool) -> Decimal:
    """Half the world swaps comma and point, so only what reads the same to all may pass."""
    if "," in digits:
        could_be_decimal = digits.count(",") == 1 and "." not in digits and not counts
        if could_be_decimal or not _GROUPED.fullmatch(digits):
            raise ValueError("the comma could be a decimal point; write a point, or leave it out")
    if counts and "." in digits and "e" not in digits.lower():
        raise ValueError("it must be a whole number, written without a point")
    try:
        return Decimal(digits.replace(",", ""))
    except ArithmeticError:
        raise ValueError(f"{digits} is no number") from None


def _count_of(thing: str, example: str) -> Unit:
    return Unit(f"a number of {thing}s", example, f"{thing}s", f"{thing}s?", "kKMG", whole=True)


# A capital B would be bytes.
_BIT_RATE = r"(?-i:b)(ps|/s)|bits?/s"
_OHM = "ohms?|Ω|R"

TRACES = _count_of("trace", "2000, 10k or 1e6")
CASES = _count_of("case", "100 or 2k")
SAMPLES = _count_of("sample", "500 or 2k")
BYTES = Unit("a number of bytes", "256 or 4096", "bytes", "bytes?", whole=True)  # 4k is unclear
CYCLES = _count_of("cycle", "500 or 1M")
HERTZ = Unit("a frequency", "781kHz or 10MHz", "Hz", "hz|hertz", "kKMG", least=0.5)
MEGAHERTZ = replace(HERTZ, bare="MHz", exponent=6, least=None)
SAMPLE_RATE = Unit(
    "a sample rate", "100MS/s or 1GHz", "Hz", f"{HERTZ.symbols}|(sa?|samples?)/s|sps", "kKMG"
)
BAUD = Unit("a baud rate", "115200 or 3Mbaud", "baud", f"baud|bd|{_BIT_RATE}", "kKM", whole=True)
MEGABITS = Unit("a throughput", "600kbit/s or 5.87Mbps", "Mbit/s", _BIT_RATE, "kKMG", exponent=6)
VOLTS = Unit("a voltage", "1.2V or 80mV", "volts", "v|volts?", "nuμm")
SHUNT = Unit("a shunt's resistance", "1ohm or 50mOhm", "ohms", _OHM, "uμmkK")
IMPEDANCE = Unit("an input's impedance", "50ohm or 1MOhm", "ohms", _OHM, "kKM", whole=True)
GAIN = Unit("a ratio of voltages", "25 or 25x", "V/V", "x|\N{MULTIPLICATION SIGN}|v/v")
DECIBELS = Unit("a gain", "25 or 25dB", "dB", "db|decibels?")
SECONDS = Unit(
    "a time",
    "500ms or 5min",
    "seconds",
    "s|secs?|seconds?",
    "uμm",
    multiples={"min": 60, "h": 3600},
)
PICOJOULES = Unit("an energy", "0.25pJ or 250fJ", "pJ", "j|joules?", "fpn", exponent=-12)

Traces = Annotated[int, TRACES]
Samples = Annotated[int, SAMPLES]
Cycles = Annotated[int, CYCLES]
Hertz = Annotated[float, HERTZ]
Megahertz = Annotated[float, MEGAHERTZ]
SampleRate = Annotated[float, SAMPLE_RATE]
Baud = Annotated[int, BAUD]
Megabits = Annotated[float, MEGABITS]
Volts = Annotated[float, VOLTS]
Shunt = Annotated[float, SHUNT]
Gain = Annotated[float, GAIN]
Decibels = Annotated[float, DECIBELS]
Seconds = Annotated[float, SECONDS]
Picojoules = Annotated[float, PICOJOULES]
