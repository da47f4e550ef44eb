"""fobos locate"""

from pathlib import Path
from typing import Any

import click

import fobos
from fobos.cli import common
from fobos.cli.analyse import VERDICT_STATUS
from fobos.cli.campaigns import masks_option, recipe_option, seed_option

_SHOWN = 5


@click.command()
@click.argument("core")
@click.option("-n", "--traces", type=common.count, metavar="N", help="20,000 unless given.")
@recipe_option
@seed_option
@masks_option
@click.option("--report", type=common.FILE, help="The HTML report; locate.html unless given.")
@click.option("--no-report", is_flag=True, help="Write no report.")
@common.force_option
@common.json_option
def locate(report: Path | None, no_report: bool, as_json: bool, **options: Any) -> int:
    """Test every net of CORE in every cycle, and name the source lines that leak.

    Exit status: 0 no-leakage, 1 leakage, 3 inconclusive, 2 error.

    Example: fobos locate ascon-128-masked -n 100000
    """
    if report and no_report:
        raise click.UsageError("--report and --no-report exclude each other")
    report = None if no_report else report or Path("locate.html")
    given = {name: value for name, value in options.items() if value is not None}
    found = fobos.locate(report=report, **given)

    lines = [f"Verdict: {found.verdict}", *(f"  {line}" for line in found.reasons + found.scope)]
    if found.leaks:
        lines.append("Causes, the likeliest first:")
    for rank, leak in enumerate(found.leaks[:_SHOWN], start=1):
        follows = "; may follow from an earlier leak" if leak.may_follow else ""
        lines += [
            f"  {rank}. {leak.file}:{leak.line} in {leak.instance}",
            f"     {leak.net}" + (f" and {leak.nets - 1:,} more" if leak.nets > 1 else ""),
            f"     {leak.carrier}, t = {leak.t:.1f}, cycle {leak.cycle}: {leak.phase}{follows}",
        ]
    if len(found.leaks) > _SHOWN:
        lines.append(f"  and {len(found.leaks) - _SHOWN:,} more, in the report and with --json")
    if report:
        lines.append(f"Report: {report}")
    values = {
        "verdict": found.verdict,
        "leaks": [vars(leak) for leak in found.leaks],
        "fixed": found.fixed,
        "random": found.random,
        "seed": found.campaign.seed,
        "tests": found.tests,
        "threshold": found.threshold,
        "reasons": found.reasons,
        "scope": found.scope,
        "report": report,
    }
    common.show(as_json, values, lines)
    return VERDICT_STATUS[found.verdict]


COMMANDS = [locate]
