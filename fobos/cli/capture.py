"""fobos demo, capture, vectors and study"""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fobos
from fobos.cli import common, output
from fobos.cli.command import ERROR_STATUS, VERDICT_STATUS, command
from fobos.util.display import pick

if TYPE_CHECKING:
    from fobos.analysis.runs.ttest import Assessment
    from fobos.api.study import DemoResult, Study
    from fobos.study.running import Outcome

_SHORT_FORM = (
    "This is a short form, with one recipe and few traces. "
    "For the whole verdict: fobos assess ascon-128-masked"
)
_PRINTED = "verdicts", "findings", "ratios", "correlations"


@command(
    "fobos capture ascon-128-masked -n 100k -o masked.h5",
    "fobos capture ascon-128-masked -n 200k -o masked.h5 --resume",
    "fobos capture my-core -n 10k -o measured.h5 --bench lab.toml",
)
@click.argument("core")
@common.traces_option(required=True)
@common.run_output_option
@common.bench_option(
    show_default="virtual",
    help="A bench file, which describes a lab or holds the settings of the simulation; see "
    "fobos list benches.",
)
@common.campaign_options
@common.bitstream_option
@common.scheduler_option
@click.option(
    "--resume",
    is_flag=True,
    help="Continue or extend RUN, with the settings that it was started with.",
)
@common.force_option
@common.json_option
def capture(as_json: bool, **options: Any) -> None:
    """Capture traces of a core, in simulation or in a lab.

    It checks the core's output in every trace, and stores the traces with their inputs and
    settings. An interrupted capture keeps its traces, and --resume continues it. To get a verdict
    on the traces, run fobos ttest.
    """
    output.show_run(fobos.acquire(**options), as_json)


@command("fobos vectors ascon-128 -n 2000 -o project")
@click.argument("core")
@common.traces_option(required=True)
@common.folder_option("The folder for the two files.")
@common.recipe_option(default="default")
@common.seed_option
@common.masks_option(default=True)
@common.rdi_option(default="fifo")
@common.force_option
@common.json_option
def vectors(folder: Path, traces: int, as_json: bool, **options: Any) -> None:
    """Write test vectors for a FOBOS bench.

    It writes the inputs of each trace to dinFile.txt, and the class of each to fvrchoicefile.txt.
    """
    seed = fobos.write_vectors(folder=folder, traces=traces, **options)
    line = f"Wrote {traces:,} vectors to {folder}, with seed {seed}."
    output.show(as_json, {"folder": folder, "traces": traces, "seed": seed}, [line])


@command("fobos demo", statuses={0: "each verdict is the expected one"})
@common.folder_option("The folder for runs and reports.", default="fobos-demo")
@click.option("--force", is_flag=True, help="Capture again what is already in the folder.")
@common.json_option
def demo(folder: Path, force: bool, as_json: bool) -> None:
    """Assess an unprotected and a masked core, with no board.

    It simulates two Ascon cores from their Verilog, and gives a verdict, a power estimate and a
    report for each. The first use takes a minute or two longer, to compile the synthesizer and the
    simulator. The traces stay in DIR/runs, where you can try fobos ttest and the other analyses on
    them.
    """
    outcomes = fobos.demo(folder, force=force)
    results = [
        {
            "core": one.title,
            "verdict": one.assessment.verdict,
            "report": one.report,
            "power": one.power and vars(one.power),
        }
        for one in outcomes
    ]
    lines = [line for one in outcomes for line in _lines(one)]
    output.show(as_json, {"results": results}, [*lines, "", _SHORT_FORM])


def _lines(outcome: "DemoResult") -> Iterator[str]:
    test = outcome.assessment
    yield ""
    yield (
        f"{outcome.title}: {test.verdict} at order 1 on {test.traces:,} traces "
        f"(highest |t| {abs(test.orders[0].max_t or 0):.1f})"
    )
    for leak in getattr(test, "leaks", [])[:1]:
        yield f"  first leaks at {leak.place}"
    if power := outcome.power:
        yield (
            f"  power estimate: mean {power.mean_mw:.2f} mW, peak {power.peak_mw:.2f} mW, "
            f"{power.energy_per_bit_nj:.3f} nJ/bit at {power.throughput_mbps:.1f} Mbit/s"
        )
    yield f"  report: {outcome.report}"


@command(
    "fobos study face-off -o face-off --max-traces 2000 --placements 0",
    statuses={
        0: "every verdict is the expected one",
        1: "unexpected leakage",
        3: "inconclusive, or an expected leak was not found",
    },
)
@click.argument("file", metavar="STUDY")
@common.folder_option("The folder for measurements, tables and the report.")
@common.bench_option(show_default="the study's own", help="The bench to measure on.")
@click.option(
    "--only",
    multiple=True,
    metavar="NAME",
    show_default="all",
    help="Measure only this core of the study. The option may be repeated.",
)
@common.count_option(
    "--max-traces",
    show_default="no cap",
    help="Limit every test to this many traces, for a quick trial.",
)
@common.placements_option
@common.scheduler_option
@click.option(
    "--keep-traces",
    is_flag=True,
    help="Keep simulated traces as run files. A lab's traces are always kept.",
)
@click.option("--force", is_flag=True, help="Measure everything again, and replace any output.")
@common.json_option
def study(as_json: bool, **options: Any) -> int:
    """Compare cores: verdicts, area, speed, power and energy.

    STUDY is the name of a built-in study (see fobos list studies), or a TOML file that lists the
    cores. To write one, start from fobos copy study. After an interruption or a change, run the
    same command again: it measures only what DIR lacks.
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
    lines = "\n".join(tables[name].as_text() for name in _PRINTED if name in tables).split("\n")
    output.show(as_json, values, [*lines, *headline(done), f"Report: {done.report}"])
    return _status(done)


def _status(done: "Study") -> int:
    if any(outcome.errors for outcome in done.outcomes):
        return ERROR_STATUS
    if any(outcome.verdict == "leakage" for outcome in done.surprises):
        return VERDICT_STATUS["leakage"]
    return VERDICT_STATUS["inconclusive" if done.surprises else "no-leakage"]


def _values(outcome: "Outcome") -> dict[str, Any]:
    nets = outcome.nets
    return {
        "name": outcome.name,
        "verdict": outcome.verdict,
        "expected": outcome.job.expected,
        "unprotected": outcome.job.partner,
        "reasons": outcome.reasons,
        "limits": outcome.limits,
        "errors": outcome.errors,
        "ttest": outcome.ttest and _test_values(outcome.ttest),
        "control": outcome.control and _test_values(outcome.control),
        "locate": nets and asdict(nets),
        "uncovered": [gap.as_json() for gap in outcome.gaps],
        "cost": outcome.cost and outcome.cost.model_dump(),
        "power": outcome.power and vars(outcome.power),
    }


def _test_values(test: "Assessment") -> dict[str, Any]:
    from fobos.report.places import order_values

    return pick(test, "verdict fixed random") | {"orders": order_values(test)}


COMMANDS = [demo, capture, vectors, study]
