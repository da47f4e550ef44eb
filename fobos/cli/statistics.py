"""fobos cpa, fobos snr, fobos chi2, fobos bivariate, fobos specific"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fobos
from fobos.cli import common
from fobos.cli.analyse import VERDICT_STATUS
from fobos.cli.preprocessing import preprocessed

if TYPE_CHECKING:
    from fobos.api.reported import Reported
    from fobos.store.run import Run

Outcome = tuple["Reported", dict[str, Any]]
"""A result, and its own keys in the JSON."""

_TARGETS = "aes-sbox, aes-last-round or FILE.py:FUNCTION."
_MODELS = "hamming-weight, identity, bit-N or FILE.py:FUNCTION."
_key_option = click.option("--key", metavar="HEX", help="The known key; by default the run's.")
_byte_option = click.option(
    "--byte", type=int, multiple=True, metavar="N", help="Only this byte; may be repeated."
)


def _statistic(compute: Callable[..., Outcome]) -> Callable[..., int]:
    """Adds the run, its preprocessing, the report and the printing."""

    @click.argument("run", type=common.FILE)
    @click.option(
        "--report", type=common.FILE, help="The HTML report; beside the run unless given."
    )
    @click.option("--no-report", is_flag=True, help="Write no report.")
    @common.force_option
    @common.json_option
    @preprocessed
    @functools.wraps(compute)
    def command(
        run: "Run", report: Path | None, no_report: bool, force: bool, as_json: bool, **options: Any
    ) -> int:
        from fobos.api.reported import check_report

        if report and no_report:
            raise click.UsageError("--report and --no-report exclude each other")
        if not no_report:
            report = report or run.path.with_name(f"{run.path.stem}-{compute.__name__}.html")
            check_report(report, run.path, force)
        result, values = compute(run, **options)
        told, verdict = result.account(), values.get("verdict")
        details = [*told.explanation, *_aligned(told.table), *told.scope]
        lines = [f"{'Verdict' if verdict else 'Result'}: {told.headline}"]
        lines += (f"  {line}" for line in details)
        if report:
            lines.append(f"Report: {result.write_report(report, force)}")
        values |= {"reasons": told.explanation, "scope": told.scope, "report": report}
        common.show(as_json, values, lines)
        return VERDICT_STATUS[verdict] if verdict else 0

    return command


def _aligned(table: Sequence[Mapping[str, str]]) -> Iterator[str]:
    rows = [list(table[0]), *(list(row.values()) for row in table)] if table else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  " + "  ".join(map(str.rjust, row, widths)) for row in rows)


def _pick(result: object, names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names.split()}


@click.command()
@_statistic
@click.option("--target", default="aes-sbox", show_default=True, help=_TARGETS)
@click.option("--model", default="hamming-weight", show_default=True, help=_MODELS)
@_key_option
@_byte_option
def cpa(run: "Run", **options: Any) -> Outcome:
    """Recover a key by correlation power analysis, and write a report.

    Example: fobos cpa aes.h5 --target aes-last-round
    """
    found = fobos.cpa(run, **options)
    return found, _pick(found, "key outcome verified target model traces_to_disclosure") | {
        "traces": found.result.traces,
        "bytes": [vars(one) for one in found.guesses],
        "ranks": [
            {"traces": count, "ranks": ranks.tolist()} for count, ranks in found.ranks.items()
        ],
    }


COMMANDS: list[click.Command] = [cpa]
