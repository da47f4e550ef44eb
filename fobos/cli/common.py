"""Options that several commands share."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

import fobos
from fobos.cli.values import Decorator, RangeType, quantity_option
from fobos.util import units
from fobos.util.units import HERTZ, SAMPLES, TRACES, Unit

if TYPE_CHECKING:
    from fobos.api.opening import OpenRun

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def choice(*words: str) -> click.Choice[str]:
    return click.Choice(words, case_sensitive=False)


def together(*options: Decorator) -> Decorator:
    """Several options as one, in this order."""

    def add(function: Callable[..., Any]) -> Callable[..., Any]:
        return functools.reduce(lambda inner, option: option(inner), reversed(options), function)

    return add


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as one JSON object, instead of text."
)
force_option = click.option(
    "--force", is_flag=True, help="Replace output files that already exist."
)
run_argument = click.argument("run", type=FILE)
run_output_option = click.option(
    "-o", "--output", type=FILE, required=True, metavar="RUN", help="The run file to write."
)


def folder_option(help: str, **settings: Any) -> Decorator:
    settings["required"] = "default" not in settings
    return click.option(
        "-o", "--output", "folder", type=FOLDER, metavar="DIR", help=help, **settings
    )


def count_option(*names: str, **settings: Any) -> Decorator:
    return quantity_option(*names, unit=units.TRACES, least=1, most=10**15, metavar="N", **settings)


traces_option = functools.partial(count_option, "-n", "--traces", help="The number of traces.")
recipe_option = functools.partial(
    click.option,
    "--recipe",
    metavar="NAME|FILE",
    help="The operations of one trace, and which of their inputs are fixed or random; see "
    "fobos list recipes.",
)
bench_option = functools.partial(click.option, "--bench", metavar="NAME|FILE")
seed_option = click.option(
    "--seed",
    type=click.IntRange(0),
    metavar="S",
    show_default="from the operating system",
    help="The seed that determines the class, the data and the masks of every trace.",
)
masks_option = functools.partial(
    click.option,
    "--masks",
    type=bool,
    metavar="on|off",
    show_default="on",
    help="With off, all masks and all fresh randomness are zero. That gives a control, which "
    "must leak.",
)
rdi_option = functools.partial(
    click.option,
    "--rdi",
    type=choice("prng", "fifo"),
    help="Where the core gets its fresh randomness: from a generator in the DUT's wrapper "
    "(prng), or from words that are sent with each vector (fifo).",
)
order_option = functools.partial(
    click.option,
    "--order",
    type=click.IntRange(1, 3),
    default=1,
    metavar="K",
    help="Test orders 1 to K. Order 1 compares means, 2 variances and 3 skewness.",
)
bitstream_option = click.option(
    "--bitstream",
    type=FILE,
    show_default="the DUT is left as it is",
    help="In a lab, program the FPGA under test (the DUT) with this .bit file first.",
)
scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    show_default="this computer",
    help="Work on the Dask cluster at this address, such as tcp://HOST:8786. This needs the "
    "extra named cluster, and the same version of fobos on every worker.",
)
threshold_option = click.option(
    "--threshold",
    type=float,
    metavar="X",
    show_default="a limit that allows for the number of samples",
    help="Report leakage if any |t| exceeds X, such as 4.5, instead of judging by p-values.",
)
placements_option = click.option(
    "--placements",
    type=click.IntRange(0),
    metavar="N",
    show_default="3 with the bitstream extra, else 0",
    help="Place and route with this many seeds, and report the highest clock frequency. With "
    "0, the frequency is left out.",
)
# These leave the default to the API, because a resumed campaign keeps its own settings.
campaign_options = together(
    recipe_option(show_default="default"),
    seed_option,
    masks_option(),
    click.option(
        "--model",
        type=choice("glitch", "settled"),
        show_default="glitch",
        help="What simulated power counts: every toggle of a net (glitch), or only changes of "
        "its value at the end of a clock cycle (settled).",
    ),
    click.option(
        "--noise",
        type=float,
        metavar="X",
        show_default="0",
        help="Add Gaussian noise with this standard deviation, in toggles, to simulated power.",
    ),
    click.option(
        "--delay-seed",
        type=click.IntRange(0),
        metavar="S",
        show_default="0",
        help="The seed that determines the gate delays of simulated power.",
    ),
)


def probe_options(default: str) -> Decorator:
    option = functools.partial(quantity_option, show_default=default)
    return together(
        option(
            "--shunt",
            unit=units.SHUNT,
            metavar="OHM",
            help="The resistance of the shunt across which the signal was measured.",
        ),
        option(
            "--gain",
            unit=units.GAIN,
            metavar="G",
            help="The voltage gain between the shunt and the scope.",
        ),
        option("--supply", unit=units.VOLTS, metavar="V", help="The supply voltage of the core."),
    )


def report_options(default: str) -> Decorator:
    return together(
        click.option(
            "--report",
            type=FILE,
            show_default=default,
            help="The file to write the HTML report to.",
        ),
        click.option("--no-report", is_flag=True, help="Write no report."),
    )


def chosen_report(report: Path | None, no_report: bool, usual: Path) -> Path | None:
    if report and no_report:
        raise click.UsageError("--report and --no-report exclude each other")
    return None if no_report else report or usual


def _span_option(name: str, unit: Unit) -> Decorator:
    help = f"Use only {unit.bare} A to B - 1, such as 100:2k or :500."
    return click.option(name, type=RangeType(unit), show_default="all", help=help)


def _filter_option(name: str, side: str) -> Decorator:
    help = (
        f"Filter out the frequencies {side} this one. A number under 0.5 without a unit is a "
        "fraction of the sample rate."
    )
    return quantity_option(name, unit=HERTZ, metavar="HZ", show_default="none", help=help)


_options = together(
    _span_option("--traces", TRACES),
    click.option("--align", is_flag=True, help="Align the traces, as fobos align does."),
    _span_option("--samples", SAMPLES),
    _filter_option("--low-pass", "above"),
    _filter_option("--high-pass", "below"),
    click.option(
        "--per-cycle",
        type=choice("mean", "max", "min"),
        show_default="every sample",
        help="Reduce the samples of each clock cycle to their mean, maximum or minimum.",
    ),
    click.option(
        "--cycle-samples",
        type=float,
        metavar="X",
        show_default="from the run's clock",
        help="The number of samples in a clock cycle, for --per-cycle. It may be a fraction.",
    ),
    click.option(
        "--drop-outliers", is_flag=True, help="Leave out traces that lie far from the median trace."
    ),
)


@dataclass(frozen=True)
class Steps:
    """In the order in which they are taken."""

    traces: slice | None = None
    align: bool = False
    samples: slice | None = None
    low_pass: float | None = None
    high_pass: float | None = None
    per_cycle: Literal["mean", "max", "min"] | None = None
    cycle_samples: float | None = None
    drop_outliers: bool = False

    @contextmanager
    def taken_on(self, *paths: Path) -> Iterator[list["OpenRun"]]:
        with ExitStack() as stack:
            stored = [stack.enter_context(fobos.open(path)) for path in paths]
            yield [self._take(run, reference=stored[0]) for run in stored]

    def _take(self, run: "OpenRun", reference: "OpenRun") -> "OpenRun":
        traces = self.traces or slice(None)
        run = run[traces]
        if self.align:
            run = run.align(reference=reference[traces])
        run = run[:, self.samples or slice(None)]
        if self.low_pass is not None or self.high_pass is not None:
            run = run.filter(low_pass=self.low_pass, high_pass=self.high_pass)
        if self.per_cycle or self.cycle_samples is not None:
            run = run.per_cycle(self.per_cycle or "mean", samples=self.cycle_samples)
        return run.drop_outliers() if self.drop_outliers else run


def preprocessing_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The function, directly below, gets them as one argument, `steps`."""

    @functools.wraps(command)
    def call(**options: Any) -> Any:
        steps = Steps(**{one.name: options.pop(one.name) for one in fields(Steps)})
        return command(steps=steps, **options)

    return _options(call)
