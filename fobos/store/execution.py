"""Which line of its program a processor executes in each cycle, as a run records it."""

import base64
import zlib
from collections.abc import Sequence
from pathlib import PurePath
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict

from fobos.util.files import Record, decoding

IDLE = -1
"""In the place of an address."""
_MOST_BYTES = 2**26  # far beyond the cycles of any trace


class ProgramLine(Record):
    """An instruction as the run format has it. Like the others, it keeps unknown keys."""

    model_config = ConfigDict(extra="allow")

    address: int
    file: str
    line: int
    source: str
    label: str | None = None
    """One that stands before it."""

    @property
    def place(self) -> str:
        return f"{PurePath(self.file).name}:{self.line}"


class Execution(Record):
    """That of one trace of the fixed class."""

    model_config = ConfigDict(extra="allow")

    lines: list[ProgramLine]
    """By address."""
    packed: str
    """For each cycle, the program counter or IDLE as a little-endian int16, in zlib and base64."""

    @classmethod
    def of(cls, lines: Sequence[ProgramLine], addresses: NDArray[np.int16]) -> Self:
        """From the program counter or IDLE in each cycle."""
        packed = base64.b64encode(zlib.compress(addresses.astype("<i2").tobytes())).decode()
        return cls(lines=list(lines), packed=packed)

    @property
    def indices(self) -> NDArray[np.intp]:
        """For each cycle, the index of its line, or IDLE."""
        with decoding("the record of the program", "whole"):
            content = zlib.decompressobj().decompress(base64.b64decode(self.packed), _MOST_BYTES)
            addresses = np.frombuffer(content, "<i2")
        return np.searchsorted([line.address for line in self.lines], addresses, "right") - 1

    def line_in(self, cycle: int) -> ProgramLine | None:
        """None while the processor does not run."""
        indices = self.indices
        index = indices[cycle] if 0 <= cycle < len(indices) else IDLE
        return None if index == IDLE else self.lines[int(index)]
