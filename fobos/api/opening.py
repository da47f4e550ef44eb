"""Opening runs. Every analysis takes a path or an open run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import PlainValidator

from fobos.analysis.preprocessing import windows
from fobos.store.run import Run


class OpenRun(Run):
    """Each step gives a new run, and leaves this one and the file as they are."""

    def __getitem__(self, key: Any) -> Self:
        """run[traces] or run[traces, samples]"""
        traces, samples = key if isinstance(key, tuple) and len(key) == 2 else (key, slice(None))
        choose = windows.trace_window if isinstance(traces, slice) else windows.picked_traces
        return windows.sample_window(choose(self, traces), samples)


def _run_like(value: object) -> str | Path | Run:
    if isinstance(value, str | Path | Run):
        return value
    raise ValueError(f"must be a path or an open run, not {type(value).__name__}")


RunLike = Annotated[str | Path | Run, PlainValidator(_run_like)]


def open(path: str | Path) -> OpenRun:
    """Opens a run for reading. Its traces stay on disk until they are indexed."""
    return OpenRun(path)


@contextmanager
def opened(run: RunLike) -> Iterator[Run]:
    """Opens and closes a path. An open run, preprocessed or not, is left open."""
    if isinstance(run, Run):
        yield run
    else:
        with open(run) as own:
            yield own
