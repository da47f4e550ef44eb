"""A table as plain text, CSV, and LaTeX that needs no package. In each, text stays text."""

import csv
import io
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fobos.report.text import one_line

Cell = str | float | None

_FORMULA_STARTS = "=", "+", "-", "@"

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_COMMANDS = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",  # babel makes it a command in German and other languages
    # At the start of a row, the line break before it would take these for its options.
    "[": "{[}",
    "*": "{*}",
    **{
        chr(code): "o" if name == "-" else f"$\\{name}$"
        for code, name in enumerate(_GREEK.split(), ord("\N{GREEK SMALL LETTER ALPHA}"))
    },
}
# Latin letters, dashes and quotes, less those that the default fonts lack.
_KNOWN = re.compile("(?![«»ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų])[ -\u017e\u2010-\u2014\u2018\u2019“”…€]")

# In characters and lines, for A4 or letter paper. TeX drops what lies beyond it, with no error.
_CELL_WIDTH, _HEADING_WIDTH, _MOST_LINES = 26, 11, 36
_SIZES = {70: "normalsize", 110: "footnotesize", 135: "scriptsize"}  # by the widest table

_Row = Sequence[Sequence[str]]  # each cell in its lines


@dataclass(frozen=True)
class Table:
    """One table of a study."""

    title: str
    """Its title."""
    columns: Sequence[str]
    """The headings of its columns."""
    rows: Sequence[Sequence[Cell]]
    """Its rows, each with a value for each column. A missing value is None."""
    note: str = ""
    """A remark on how its figures were measured, if it needs one."""

    def without_gaps(self) -> "Table":
        """Less the rows that have only their name, and then the empty columns."""
        rows = [row for row in self.rows if any(cell is not None for cell in row[1:])]
        kept = [i for i in range(len(self.columns)) if any(row[i] is not None for row in rows)]
        columns = [self.columns[i] for i in kept]
        return Table(self.title, columns, [[row[i] for i in kept] for row in rows], self.note)

    def holds_text(self, column: int) -> bool:
        return any(isinstance(row[column], str) for row in self.rows)

    def as_text(self) -> str:
        """Returns the table as aligned plain text."""
        cells = [[shown(cell) for cell in row] for row in [self.columns, *self.rows]]
        formats = [
            f"{'<' if self.holds_text(index) else '>'}{max(map(len, column))}"
            for index, column in enumerate(zip(*cells, strict=True))
        ]
        lines = ("  " + "  ".join(map(format, row, formats)).rstrip() for row in cells)
        return "\n".join([one_line(self.title), *lines, ""])

    def as_csv(self) -> str:
        """Returns the table as CSV, with every digit."""
        file = io.StringIO()
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(
            map(_for_spreadsheet, row) for row in [self.columns, *self.rows]
        )
        return file.getvalue()

    def as_latex(self) -> str:
        """Returns the table as LaTeX that needs no package."""
        rows = [[shown(cell) for cell in row] for row in self.rows]
        alignment = "".join("l" if self.holds_text(i) else "r" for i in range(len(self.columns)))
        return latex_table(self.title, self.note, self.columns, rows, alignment)


def _for_spreadsheet(cell: Cell) -> Cell:
    """An apostrophe keeps text from running as a formula, also one in full-width signs."""
    if not isinstance(cell, str):
        return cell
    text = one_line(cell)
    is_formula = unicodedata.normalize("NFKC", text).lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if is_formula else text


def shown(cell: Cell) -> str:
    """A number gets three significant digits, or all that are before its point."""
    if cell is None or isinstance(cell, str):
        return "-" if cell is None else one_line(cell)
    if isinstance(cell, int) or cell == 0 or math.isinf(cell):
        return f"{cell:,.0f}"
    exponent = int(f"{cell:.2e}".partition("e")[2])
    return f"{cell:,.{max(0, 2 - exponent)}f}"


def as_latex(text: str) -> str:
    commands = "".join(_COMMANDS.get(sign, sign) for sign in _settable(text))
    return re.sub(r"([-',])(?=\1)", r"\1{}", commands)  # or two would join into another sign


def _settable(text: str) -> str:
    """A character that would stop pdflatex becomes its code, as in U+540D."""
    return "".join(
        sign if sign in _COMMANDS or _KNOWN.match(sign) else f"(U+{ord(sign):04X})"
        for sign in unicodedata.normalize("NFC", one_line(text))
    )


def latex_table(
    title: str, note: str, headings: Sequence[str], rows: Sequence[Sequence[str]], alignment: str
) -> str:
    """`alignment` has an l for each column of text, and an r for each of numbers."""
    head = [_wrapped(heading, _HEADING_WIDTH) for heading in headings]
    body = [[_wrapped(cell, _CELL_WIDTH) for cell in row] for row in rows]
    width = sum(
        1 + max(len(line) for cell in column for line in cell)
        for column in zip(head, *body, strict=True)
    )
    size = next((size for most, size in _SIZES.items() if width <= most), "tiny")
    lines = []
    for earlier, part in enumerate(_parts(body)):
        caption = f"{title}, continued." if earlier else f"{title}. {note}".strip()
        lines += [
            r"\begin{table}",
            rf"\caption{{{as_latex(caption)}}}\smallskip",
            rf"\{size}\setlength{{\tabcolsep}}{{0.4em}}",
            r"\makebox[\linewidth]{%",  # so that a wide table takes room from both margins
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\hline", _row(head, alignment, "b"), r"\hline"),
            *(_row(row, alignment, "t") for row in part),
            *(r"\hline", r"\end{tabular}}", r"\end{table}"),
        ]
    return "\n".join(lines) + "\n"


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(_settable(text), width) or [""]


def _parts(rows: Sequence[_Row]) -> Iterator[list[_Row]]:
    """Each fits a page."""
    part: list[_Row] = []
    for row in rows:
        if part and sum(max(map(len, one)) for one in [*part, row]) > _MOST_LINES:
            yield part
            part = []
        part.append(row)
    yield part


def _row(row: _Row, alignment: str, anchor: str) -> str:
    cells = []
    for lines, side in zip(row, alignment, strict=True):
        text = r"\\".join(map(as_latex, lines))
        if side == "r":
            text = re.sub("^-(?=.)", "$-$", text)
        stacked = rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"
        cells.append(stacked if len(lines) > 1 else text)
    return " & ".join(cells) + r" \\"
