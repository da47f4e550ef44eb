"""The options that every analysis shares."""

import functools
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import click

import fobos


def span(text: str) -> slice:
    try:
        start, stop = (int(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a range, such as 100:2000 or :500") from None
    return slice(start, stop)


_OPTIONS = [
    click.option("--traces", type=span, metavar="A:B", help="Use only traces A to B - 1."),
    click.option("--samples", type=span, metavar="A:B", help="Use only samples A to B - 1."),
]


def preprocessed(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options, and turns the path `run`, or the paths `runs`, into prepared open runs.

    It goes directly above the function, and takes the option names --traces, --samples, --align,
    --low-pass, --high-pass, --per-cycle, --cycle-samples and --drop-outliers.
    """

    @functools.wraps(command)
    def call(traces: slice | None, samples: slice | None, **others: Any) -> Any:
        several = "runs" in others
        with ExitStack() as stack:
            paths = others.pop("runs") if several else [others.pop("run")]
            runs = [stack.enter_context(fobos.open(path)) for path in paths]
            runs = [run[traces or slice(None), samples or slice(None)] for run in runs]
            return command(runs=runs, **others) if several else command(run=runs[0], **others)

    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), call)
