"""fobos study"""

from typing import TYPE_CHECKING, Any

import click

import fobos
from fobos.cli import common
from fobos.cli.analyse import VERDICT_STATUS
from fobos.cli.cores import placements_option

if TYPE_CHECKING:
    from fobos.study.outcome import Outcome

_PRINTED = "verdicts", "findings", "ratios", "correlations"


@click.command()
@click.argument("file")
@click.option("-o", "--output", "folder", type=common.FOLDER, required=True, help="The folder.")
@click.option("--bench", metavar="FILE", help="A bench file, in place of the study's own.")
@click.option("--only", multiple=True, metavar="NAME", help="Only this core; may be repeated.")
@click.option("--max-traces", type=common.count, metavar="N", help="Cap every test, for a trial.")
@placements_option
@click.option("--keep-traces", is_flag=True, help="Keep virtual runs too, as run files.")
@click.option("--force", is_flag=True, help="Measure everything again, and replace any output.")
@common.json_option
def study(as_json: bool, **options: Any) -> int:
    """Compare the cores of FILE: verdicts, area, speed, power and energy.

    FILE is a TOML file, face-off or cost-of-protection. Run it again to go on after an
    interruption or a change. Exit status: 0 all as expected, 1 unexpected leakage, 3 inconclusive
    or an expected leak not found, 2 error.

    Example: fobos study face-off -o face-off --max-traces 2000 --placements 0
    """
    from fobos.study.publishing import headline

    done = fobos.run_study(**options)
    tables = done.tables
    values = {
        "title": done.title,
        "as_expected": not done.surprises,
        "short_form": done.plan.shortcuts,
        "seed": done.seed,
        "cores": [_values(outcome) for outcome in done.outcomes],
        "tables": {
            name: [dict(zip(table.columns, row, strict=True)) for row in table.rows]
            for name, table in tables.items()
        },
        "measured": done.measured,
        "report": done.report,
    }
    lines = [tables[name].as_text() for name in _PRINTED if name in tables]
    common.show(as_json, values, [*lines, *headline(done), f"Report: {done.report}"])
    if any(outcome.errors for outcome in done.outcomes):
        return common.ERROR_STATUS
    if any(outcome.verdict == "leakage" for outcome in done.surprises):
        return VERDICT_STATUS["leakage"]
    return VERDICT_STATUS["inconclusive" if done.surprises else "no-leakage"]


def _values(outcome: "Outcome") -> dict[str, Any]:
    tests = {
        name: test
        and {
            "verdict": test.verdict,
            "fixed": test.fixed,
            "random": test.random,
            "orders": [vars(order) for order in test.orders],
        }
        for name, test in (("ttest", outcome.ttest), ("control", outcome.control))
    }
    nets = outcome.nets
    return {
        "name": outcome.name,
        "verdict": outcome.verdict,
        "expected": outcome.job.expected,
        "unprotected": outcome.job.partner,
        "reasons": outcome.reasons,
        "limits": outcome.limits,
        "errors": outcome.errors,
        **tests,
        "locate": nets and vars(nets) | {"leaks": [vars(leak) for leak in nets.leaks]},
        "cost": outcome.cost and outcome.cost.model_dump(),
        "power": outcome.power and vars(outcome.power),
    }


COMMANDS = [study]
