"""A table of results as plain text, CSV and LaTeX. In each, text stays text."""

import csv
import io
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from fobos.report.latex import latex_table
from fobos.report.text import one_line

Cell = str | float | None

_FORMULA_STARTS = "=", "+", "-", "@"


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""

    def without_gaps(self) -> "Table":
        """Less the rows that have only their name, and then the empty columns."""
        rows = [row for row in self.rows if any(cell is not None for cell in row[1:])]
        kept = [i for i in range(len(self.columns)) if any(row[i] is not None for row in rows)]
        columns = [self.columns[i] for i in kept]
        return Table(self.title, columns, [[row[i] for i in kept] for row in rows], self.note)

    def holds_text(self, column: int) -> bool:
        return any(isinstance(row[column], str) for row in self.rows)

    def as_text(self) -> str:
        cells = [[shown(cell) for cell in row] for row in [self.columns, *self.rows]]
        formats = [
            f"{'<' if self.holds_text(index) else '>'}{max(map(len, column))}"
            for index, column in enumerate(zip(*cells, strict=True))
        ]
        lines = ("  " + "  ".join(map(format, row, formats)).rstrip() for row in cells)
        return "\n".join([one_line(self.title), *lines, ""])

    def as_csv(self) -> str:
        """With every digit."""
        file = io.StringIO()
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(
            map(_for_spreadsheet, row) for row in [self.columns, *self.rows]
        )
        return file.getvalue()

    def as_latex(self) -> str:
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
