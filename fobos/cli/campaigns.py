"""fobos demo, fobos capture, fobos vectors"""

from pathlib import Path
from typing import Any

import click

import fobos
from fobos.cli import common

_traces_option = click.option(
    "-n", "--traces", type=common.count, required=True, metavar="N", help="The number of traces."
)
recipe_option = click.option(
    "--recipe", metavar="R", help="default, paper, power, or a TOML file of your own."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0), metavar="S", help="From the operating system unless given."
)
masks_option = click.option(
    "--masks", type=bool, metavar="on|off", help="off zeroes all masks and rdi, as a control."
)


@click.command()
@click.argument("core")
@_traces_option
@common.run_output_option
@click.option("--bench", metavar="FILE", help="A bench file; the virtual bench unless given.")
@recipe_option
@seed_option
@masks_option
@click.option("--model", type=click.Choice(["glitch", "settled"]), help="glitch unless given.")
@click.option("--noise", type=float, metavar="X", help="Added Gaussian noise, in toggles.")
@click.option("--delay-seed", type=click.IntRange(0), metavar="S", help="Picks the gate delays.")
@click.option("--bitstream", type=common.FILE, help="Program the lab's DUT with this first.")
@click.option("--resume", is_flag=True, help="Continue or extend RUN, with its own settings.")
@common.force_option
@common.json_option
def capture(as_json: bool, **options: Any) -> None:
    """Capture traces of CORE, a built-in name or a core's TOML file.

    Example: fobos capture ascon-128-masked -n 100000 -o masked.h5
    """
    common.show_run(fobos.acquire(**options), as_json)


@click.command()
@click.argument("core")
@_traces_option
@click.option("-o", "--output", "folder", type=common.FOLDER, required=True, help="The folder.")
@recipe_option
@seed_option
@masks_option
@click.option("--rdi", type=click.Choice(["fifo", "prng"]), help="rdi words (default), or a seed.")
@common.force_option
@common.json_option
def vectors(folder: Path, as_json: bool, **options: Any) -> None:
    """Write dinFile.txt and fvrchoicefile.txt for a FOBOS bench.

    Example: fobos vectors ascon-128 -n 2000 -o project
    """
    given = {name: value for name, value in options.items() if value is not None}
    seed = fobos.write_vectors(folder=folder, **given)
    line = f"Wrote {options['traces']:,} vectors to {folder}, with seed {seed}."
    common.show(as_json, {"folder": folder, "traces": options["traces"], "seed": seed}, [line])


@click.command()
@click.option(
    "-o", "--output", "folder", type=common.FOLDER, default="fobos-demo", show_default=True
)
@common.force_option
@common.json_option
def demo(folder: Path, force: bool, as_json: bool) -> None:
    """Assess an unprotected and a protected Ascon core, with no board.

    Runs that are already in the folder are reused, unless --force is given.
    """
    outcomes = fobos.demo(folder, force=force)
    lines, results = [], []
    for outcome in outcomes:
        test, power = outcome.assessment, outcome.power
        lines.append(
            f"\n{outcome.title}: {test.verdict} at order 1 on {test.fixed + test.random:,} traces "
            f"(highest |t| {abs(test.orders[0].max_t or 0):.1f})"
        )
        if power:
            lines.append(
                f"  power estimate: mean {power.mean_mw:.2f} mW, peak {power.peak_mw:.2f} mW, "
                f"{power.energy_per_bit_nj:.3f} nJ/bit at {power.throughput_mbps:.1f} Mbit/s"
            )
        lines.append(f"  report: {outcome.report}")
        result = {"core": outcome.title, "verdict": test.verdict, "report": outcome.report}
        results.append(result | {"power": power and vars(power)})
    common.show(as_json, {"results": results}, lines)


COMMANDS = [demo, capture, vectors]
