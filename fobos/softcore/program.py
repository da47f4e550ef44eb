"""Object code, with the line of source behind each instruction."""

import bisect
from dataclasses import dataclass
from pathlib import PurePath

from fobos.errors import InputError


@dataclass(frozen=True)
class Line:
    """One instruction of a program, as it was written."""

    address: int
    """Its address in the program memory."""
    file: str
    """Its source file."""
    line: int
    """Its line number in that file."""
    source: str
    """Its text, without the comment."""
    label: str | None = None
    """A label that stands before it, if there is one."""

    @property
    def place(self) -> str:
        """Its file name and line, as in `cipher.s:12`."""
        return f"{PurePath(self.file).name}:{self.line}"


@dataclass(frozen=True)
class Entry:
    """What one source file runs. The instruction at `end` is no longer executed."""

    name: str
    start: int
    end: int


@dataclass(frozen=True, repr=False)
class Program:
    """The result of `fobos.assemble`: the object code of one or more source files."""

    origin: int
    """The address of its first byte."""
    code: bytes
    """The object code."""
    entries: tuple[Entry, ...]
    """For each source file, its `name` and the addresses of its `start` and `end`."""
    lines: tuple[Line, ...]
    """Its instructions, in the order of their addresses."""
    labels: tuple[tuple[str, int], ...]
    """The name and the address of each label."""
    alternatives: frozenset[str] = frozenset()
    """Those of `adc` and `prr` that it uses, in the place of `gf4` and `mtw`."""

    @property
    def start(self) -> int:
        """The address at which the first source file starts to run."""
        return self.entries[0].start

    @property
    def end(self) -> int:
        """The address at which the first source file ends. That instruction is not executed."""
        return self.entries[0].end

    @property
    def addresses(self) -> range:
        """Those of its code."""
        return range(self.origin, self.origin + len(self.code))

    def entry(self, name: str | None = None) -> Entry:
        """That of the source with this name, or else the first. Raises InputError if unknown."""
        if name is None:
            return self.entries[0]
        for wanted in name, PurePath(name).stem:
            if found := [one for one in self.entries if one.name.lower() == wanted.lower()]:
                return found[0]
        names = ", ".join(one.name for one in self.entries)
        raise InputError(f"the program has no entry {name[:40]!r}, only {names}")

    def line_at(self, address: int) -> Line | None:
        """The last that starts at or before that address; None outside the code."""
        index = bisect.bisect_right(self.lines, address, key=lambda line: line.address)
        return self.lines[index - 1] if index and address in self.addresses else None

    def bytes_of(self, index: int) -> bytes:
        """Those from the line with that index up to the next."""
        following = self.lines[index + 1 : index + 2]
        stop = following[0].address if following else self.addresses.stop
        return self.code[self.lines[index].address - self.origin : stop - self.origin]

    def listing(self) -> list[str]:
        """Returns a line of text for each instruction, with its address, bytes and source."""
        width = max((len(line.place) for line in self.lines), default=0)
        return [
            f"{line.address:03X}  {self.bytes_of(index)[:2].hex(' ').upper():5}  "
            f"{line.place:{width}}  {f'{line.label}: ' if line.label else ''}{line.source}"
            for index, line in enumerate(self.lines)
        ]

    def __repr__(self) -> str:
        return "\n".join(self.listing())
