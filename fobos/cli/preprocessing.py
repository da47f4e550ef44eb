"""The options that every analysis shares."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

import fobos
from fobos.cli import common
from fobos.cli.values import Decorator, Span, quantity_option
from fobos.quantities import HERTZ, SAMPLES, TRACES, Unit

if TYPE_CHECKING:
    from fobos.api.opening import OpenRun


def _span_option(name: str, unit: Unit) -> Decorator:
    help = f"Use only {unit.bare} A to B - 1, such as 100:2k or :500."
    return click.option(name, type=Span(unit), show_default="all", help=help)


def _filter_option(name: str, side: str) -> Decorator:
    help = f"Filter out what is {side} this. A bare number under 0.5 is a share of the sample rate."
    return quantity_option(name, unit=HERTZ, metavar="HZ", show_default="none", help=help)


_options = common.together(
    _span_option("--traces", TRACES),
    click.option("--align", is_flag=True, help="Align the traces, as fobos align does."),
    _span_option("--samples", SAMPLES),
    _filter_option("--low-pass", "above"),
    _filter_option("--high-pass", "below"),
    click.option(
        "--per-cycle",
        type=common.choice("mean", "max", "min"),
        show_default="every sample",
        help="Keep one value a clock cycle.",
    ),
    click.option(
        "--cycle-samples",
        type=float,
        metavar="X",
        show_default="from the run's clock",
        help="The samples in a cycle, for --per-cycle.",
    ),
    click.option("--drop-outliers", is_flag=True, help="Leave out traces far from the usual one."),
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
