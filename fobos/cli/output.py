"""Printing a result, as text or as JSON."""

import json
import math
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fobos.cli.command import VERDICT_STATUS
from fobos.report.text import one_line
from fobos.util.display import Description

if TYPE_CHECKING:
    from fobos.nettest.leaks import Leak
    from fobos.store.run import Summary


def show(as_json: bool, values: Mapping[str, Any], lines: Iterable[str]) -> None:
    if as_json:
        click.echo(json.dumps(_strict(values), allow_nan=False))
    else:
        say(*lines)


def say(*lines: str) -> None:
    """A name in a line cannot drive the terminal, nor pass for another line."""
    click.echo("\n".join(map(one_line, lines)))


def _strict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, Path) or (isinstance(value, float) and math.isinf(value)):
        return str(value)
    return value


def show_run(run: "Summary", as_json: bool) -> None:
    description = run.description()
    show(as_json, description.values, as_lines(description.facts))


def conclude(
    description: Description,
    as_json: bool,
    report: Path | None,
    figures: Sequence[Path] = (),
    body: Sequence[str] = (),
) -> int:
    """Prints the result of a test or an attack with the files written, and returns its status.

    `body` replaces the usual lines of text.
    """
    verdict = description.verdict
    heading = f"Verdict: {verdict}" if verdict else f"Result: {description.finding}"
    details = [*description.reasons, *as_table(description.table), *description.limits]
    lines = [*(body or section(heading, details)), *[f"Report: {report}"] * bool(report)]
    show(as_json, json_of(description, report), lines + [f"Figure: {path}" for path in figures])
    return VERDICT_STATUS[verdict] if verdict else 0


def json_of(description: Description, report: Path | None) -> dict[str, Any]:
    """Returns a result's own keys, and those that all tests have."""
    common = {"reasons": description.reasons, "scope": description.limits, "report": report}
    return {**description.values, **common}


def quoted(path: Path) -> str:
    """For a command that the user may paste."""
    return shlex.quote(str(path))


def section(heading: str, lines: Iterable[str]) -> list[str]:
    return [heading, *(f"  {line}" for line in lines)]


def causes(leaks: Sequence["Leak"]) -> list[str]:
    from fobos.report.leaks import as_lines  # the tests of the nets are slow to load

    return section("Causes, the likeliest first:", as_lines(leaks)) if leaks else []


def as_lines(facts: Mapping[str, str]) -> list[str]:
    width = max(map(len, facts))
    return [f"{name:{width}}  {value}" for name, value in facts.items()]


def as_table(table: Sequence[Mapping[str, str]]) -> Iterator[str]:
    rows = [list(table[0]), *(list(row.values()) for row in table)] if table else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  " + "  ".join(map(str.rjust, row, widths)) for row in rows)
