"""Progress and notes, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.console
import rich.progress

_LOG_INTERVAL_S = 10


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the count done so far.

    A terminal gets a bar; a log or a notebook gets a line every few seconds.
    """
    bar = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(),
        console=rich.console.Console(stderr=True, force_jupyter=False),
        transient=True,
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task(label, total=total, completed=done)
    logged = time.monotonic()

    def reached(count: int) -> None:
        nonlocal logged
        bar.update(task, completed=count)
        if bar.disable and time.monotonic() - logged > _LOG_INTERVAL_S:
            note(f"{label}: {count:,} of {total:,}")
            logged = time.monotonic()

    with bar:
        yield reached
