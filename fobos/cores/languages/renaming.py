"""Names that GHDL's Verilog output gets wrong. They change in the copies, and then change back."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

from fobos.cores.languages.copies import VHDL_PROSE

# Those of Verilog that are neither reserved in VHDL nor the name of a standard type.
_KEYWORDS = re.findall(
    r"\w+",
    """always assign automatic buf bufif0 bufif1 casex casez cell cmos config deassign default
    defparam design disable edge endcase endconfig endfunction endgenerate endmodule endprimitive
    endspecify endtable endtask event force forever fork genvar highz0 highz1 ifnone incdir include
    initial input instance join large liblist localparam macromodule medium module negedge
    nmos noshowcancelled notif0 notif1 output parameter pmos posedge primitive pull0 pull1 pulldown
    pullup rcmos realtime reg release repeat rnmos rpmos rtran rtranif0 rtranif1 scalared
    showcancelled small specify specparam strong0 strong1 supply0 supply1 table task tran tranif0
    tranif1 tri tri0 tri1 triand trior trireg uwire vectored wand weak0 weak1 wire wor""",
)
_MARK = re.compile(r"_fobos\d+x")
_VERILOG_WORD = re.compile(r'/\*.*?\*/|//.*|"[^"\n]*"|(\\\S+ |(?<![\w\'$])[^\W\d]\w*)')
_DECLARATION = re.compile(
    r"^ +\(?(?:input|output|inout|wire|reg|localparam) +(?:\[\S+\] +)?\\?([^\s,;)=]+)", re.MULTILINE
)


@dataclass(frozen=True)
class Renaming:
    words: list[str]
    """In lower case."""

    def with_parts_of(self, names: set[str], code: str) -> Self:
        """GHDL joins labels and ports with underscores, so a name's last part is the user's."""
        parts = {name.lower().split("_", n)[-1] for name in names for n in range(len(name))}
        return type(self)(self.words + [part for part in sorted(parts) if _declares(code, part)])

    def apply(self, vhdl: str) -> str:
        def marked(match: re.Match[str]) -> str:
            word = (match[1] or "").lower()
            return f"{match[0]}_fobos{self.words.index(word)}x" if word in self.words else match[0]

        return re.sub(rf"{VHDL_PROSE}|(?<![\w'])(\w+)", marked, vhdl)

    def strip(self, text: str) -> str:
        return _MARK.sub("", text)

    def restore(self, verilog: str) -> str:
        """Where two names would then be one, the user's signal has the first claim."""
        words = {word for word in _VERILOG_WORD.findall(verilog) if _MARK.search(word)}
        claims: dict[str, str] = {}
        for word in sorted(words, key=lambda word: (-len(self._marked_word(word)), word)):
            claims.setdefault(self.strip(word), word)

        def restored(match: re.Match[str]) -> str:
            word = match[1] or ""
            plain = self.strip(word)
            if plain not in claims or (word == plain and word in _KEYWORDS):
                return match[0]
            if claims[plain] != word:
                return word if word != plain else f"{word.rstrip()}__port "
            return f"\\{plain} " if plain in _KEYWORDS else plain

        return _VERILOG_WORD.sub(restored, verilog)

    def _marked_word(self, name: str) -> str:
        return self.words[int(re.findall(r"_fobos(\d+)x", name)[-1])]


def keywords_as_names(code: str) -> list[str]:
    used = set(re.findall(r"\w+", code.lower()))
    return [word for word in _KEYWORDS if word in used and _declares(code, word)]


def doubled_names(verilog: str) -> set[str]:
    """Yosys would join the two wires, whether or not the source does."""
    modules = (Counter(_DECLARATION.findall(module)) for module in verilog.split("\nendmodule"))
    return {name for names in modules for name, count in names.items() if count > 1}


def _declares(code: str, word: str) -> bool:
    word = re.escape(word)
    declaration = rf"\b{word}\s*(,[\w\s,]*)?:|\b(entity|component)\s+{word}\b"
    return re.search(declaration, code, re.IGNORECASE) is not None
