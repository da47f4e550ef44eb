"""Writes the manual's tables of measured figures from the CSV files of the built-in studies.

    python -m tests.manual.study_tables FOLDER

FOLDER holds each study's results under its name. A page asks for a table with a pair of comments.
"""

import csv
import re
import sys
from pathlib import Path

from fobos.report.table import shown
from tests.support import ROOT

MARKED = re.compile(
    r"(<!-- (\w+) of the stud(?:y|ies) ([\w ,-]+) -->\n).*?(<!-- end -->)", re.DOTALL
)
# Each column's heading, then the file and the column of our figure, and of the published one.
TABLES = {
    "figures": [
        ("LUTs", "area:LUTs, Spartan-6", "published-area:LUTs, published"),
        ("Cycles a block", "speed:Cycles a block", "published-area:Cycles a block, published"),
        ("MHz", "speed:MHz, ECP5", "published-speed:MHz, published"),
        ("Mbit/s", "speed:Mbit/s, ECP5", "published-speed:Mbit/s, published"),
        ("Mean mW", "power:Mean mW", "published-power:Mean mW, published"),
        ("nJ/bit", "power:nJ/bit", "published-power:nJ/bit, published"),
    ],
    "ratios": [
        (heading, f"published-ratios:{ours}", f"published-ratios:{ours.split(',')[0]}, published")
        for heading, ours in [
            ("LUTs \N{MULTIPLICATION SIGN}", "LUTs, Spartan-6"),
            ("Mbit/s ÷", "Mbit/s, ECP5"),
            ("Mean mW \N{MULTIPLICATION SIGN}", "Mean mW"),
            ("nJ/bit \N{MULTIPLICATION SIGN}", "nJ/bit"),
        ]
    ],
}


def rows_of(study, name):
    """A study leaves out a table that would be empty."""
    if not (path := study / "tables" / f"{name}.csv").exists():
        return []
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def figures(study, source):
    name, _, column = source.partition(":")
    given = {row["Core"]: row.get(column) for row in rows_of(study, name)}
    return {core: float(text) for core, text in given.items() if text}


def number(value):
    return re.sub(r"\.0+$", "", shown(value))


def markdown(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def assessments(studies):
    """The cores that should pass, and whose nets were tested."""
    rows = {}
    for study in studies:
        probes = {row["Core"]: [*row.values()][1:] for row in rows_of(study, "probes")}
        for row in rows_of(study, "verdicts"):
            if row["Expected"] == "no-leakage" and row.get("Per-net test"):
                total, *shares = map(float, probes.get(row["Core"], ["nan"] * 4))
                rows[row["Core"]] = [
                    *(f"`{row[column]}`" for column in ("Core", "Verdict")),
                    *(number(float(row[column])) for column in ("Traces", "Highest |t|")),
                    *(f"{value:,.0f}".replace("nan", "") for value in (total / 1e6, *shares)),
                ]
    probing = ["Million probes", "Proved, %", "Tested, %", "Partly tested, %"]
    return markdown(["Core", "Verdict", "Traces", "Highest t", *probing], sorted(rows.values()))


def table(studies, kind):
    if kind == "assessments":
        return assessments(studies)
    [study] = studies
    if kind == "correlations":
        rows = [[*row.values()] for row in rows_of(study, kind)]
        heading = ["Figure", "Over", "Cores", "Spearman's rank correlation"]
        return markdown(heading, [[*row[:3], f"{float(row[3]):.2f}"] for row in rows])
    columns = {head: [figures(study, one) for one in sources] for head, *sources in TABLES[kind]}
    cores = next(sides[0] for head, sides in columns.items() if head.startswith("LUTs"))
    columns = {head: sides for head, sides in columns.items() if sides[0]}

    def cell(core, ours, published=()):
        own = number(ours[core]) if core in ours else ""
        return f"{own} ({number(published[core])})" if core in published else own

    rows = [
        [
            core if core == "Average" else f"`{core}`",
            *(cell(core, *one) for one in columns.values()),
        ]
        for core in cores
    ]
    return markdown(["Core", *columns], rows)


def rewritten(text, folder):
    """The table of a study that the folder lacks stays as it is."""

    def replacement(found):
        studies = [folder / name for name in found[3].split(", ")]
        if not all(study.exists() for study in studies):
            return found[0]
        return f"{found[1]}{table(studies, found[2])}{found[4]}"

    return MARKED.sub(replacement, text)


if __name__ == "__main__":
    for page in (ROOT / "docs").rglob("*.md"):
        page.write_text(rewritten(page.read_text("utf-8"), Path(sys.argv[1])), "utf-8")
