"""The options that every analysis shares."""

import functools
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

import click

import fobos

if TYPE_CHECKING:
    from fobos.api.opening import OpenRun


def span(text: str) -> slice:
    try:
        start, stop = (int(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a range, such as 100:2000 or :500") from None
    return slice(start, stop)


_OPTIONS = [
    click.option("--traces", type=span, metavar="A:B", help="Use only traces A to B - 1."),
    click.option("--align", is_flag=True, help="Align the traces, as fobos align does."),
    click.option("--samples", type=span, metavar="A:B", help="Use only samples A to B - 1."),
    click.option(
        "--low-pass",
        type=float,
        metavar="HZ",
        help="Filter; under 0.5, a share of the sample rate.",
    ),
    click.option("--high-pass", type=float, metavar="HZ", help="Likewise."),
    click.option(
        "--per-cycle", type=click.Choice(["mean", "max", "min"]), help="One value a clock cycle."
    ),
    click.option(
        "--cycle-samples", type=float, metavar="X", help="For that, if the run lacks its clock."
    ),
    click.option("--drop-outliers", is_flag=True, help="Leave out traces far from the usual one."),
]


@dataclass(frozen=True)
class _Steps:
    """In the order in which they are taken."""

    traces: slice | None
    align: bool
    samples: slice | None
    low_pass: float | None
    high_pass: float | None
    per_cycle: Literal["mean", "max", "min"] | None
    cycle_samples: float | None
    drop_outliers: bool

    def take(self, run: "OpenRun", reference: "OpenRun") -> "OpenRun":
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


def preprocessed(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options, and turns the path `run`, or the paths `runs`, into prepared open runs.

    It goes directly above the function.
    """

    @functools.wraps(command)
    def call(**options: Any) -> Any:
        steps = _Steps(**{one.name: options.pop(one.name) for one in fields(_Steps)})
        several = "runs" in options
        with ExitStack() as stack:
            paths = options.pop("runs") if several else [options.pop("run")]
            stored = [stack.enter_context(fobos.open(path)) for path in paths]
            runs = [steps.take(run, reference=stored[0]) for run in stored]
            return command(runs=runs, **options) if several else command(run=runs[0], **options)

    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), call)
