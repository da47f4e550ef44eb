"""A table of results as plain text, CSV and LaTeX. In each, text stays text."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

Cell = str | float | None

_FORMULA_STARTS = "=", "+", "-", "@"
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, the line break before it would take these for its options.
        "[": "{[}",
        "*": "{*}",
        "\n": " ",
        "\r": " ",
    }
)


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
        return "\n".join([self.title, *lines, ""])

    def as_csv(self) -> str:
        """With every digit. An apostrophe keeps a spreadsheet from running text as a formula."""
        file = io.StringIO()
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(
            [
                f"'{cell}"
                if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
                else cell
                for cell in row
            ]
            for row in [self.columns, *self.rows]
        )
        return file.getvalue()

    def as_latex(self) -> str:
        """It needs no package."""
        head, *body = (
            " & ".join(shown(cell).translate(_LATEX) for cell in row) + r" \\"
            for row in [self.columns, *self.rows]
        )
        alignment = "".join("l" if self.holds_text(i) else "r" for i in range(len(self.columns)))
        caption = f"{self.title}. {self.note}".strip().translate(_LATEX)
        lines = [r"\begin{table}", rf"\caption{{{caption}}}", rf"\begin{{tabular}}{{{alignment}}}"]
        lines += [r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", r"\end{table}"]
        return "\n".join(lines) + "\n"


def shown(cell: Cell) -> str:
    """A number gets three significant digits, or all that are before its point."""
    if cell is None or isinstance(cell, str):
        return "-" if cell is None else cell
    if isinstance(cell, int) or cell == 0 or math.isinf(cell):
        return f"{cell:,.0f}"
    exponent = int(f"{cell:.2e}".partition("e")[2])
    return f"{cell:,.{max(0, 2 - exponent)}f}"
