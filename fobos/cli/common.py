"""Options and output that several commands share."""

import json
import math
from collections.abc import Iterable, Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from fobos.store.run import Summary

ERROR_STATUS = 2

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
force_option = click.option("--force", is_flag=True, help="Replace existing output.")
run_output_option = click.option(
    "-o", "--output", type=FILE, required=True, metavar="RUN", help="The run file to write."
)
shunt_option = click.option("--shunt", type=float, metavar="OHM", help="The shunt's resistance.")
gain_option = click.option("--gain", type=float, metavar="G", help="The amplifier's gain.")
supply_option = click.option("--supply", type=float, metavar="V", help="The core's supply voltage.")


def count(text: str) -> int:
    """A number of traces, also as 1e6 or 10_000. A separator of thousands is ambiguous."""
    try:
        number = Decimal(text)
        if 1 <= number <= 1e15 and number % 1 == 0 and ("." not in text or "e" in text.lower()):
            return int(number)
    except InvalidOperation:
        pass
    raise click.BadParameter(f"{text!r} is not a number of traces, such as 2000 or 1e6")


def show(as_json: bool, values: Mapping[str, Any], lines: Iterable[str]) -> None:
    click.echo(json.dumps(_strict(values), allow_nan=False) if as_json else "\n".join(lines))


def _strict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    if isinstance(value, Path) or (isinstance(value, float) and math.isinf(value)):
        return str(value)
    return value


def show_run(run: "Summary", as_json: bool) -> None:
    from fobos.report.wording import provenance

    values = vars(run) | {"complete": run.complete, "info": run.info.model_dump(mode="json")}
    show(as_json, values, as_lines(provenance(run)))


def as_lines(facts: Mapping[str, str]) -> list[str]:
    width = max(map(len, facts))
    return [f"{name:{width}}  {value}" for name, value in facts.items()]
