"""The t-curve of a run as it grows. It only reads the file, so the capture can be anywhere."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field

from fobos.analysis.arrays import Floats
from fobos.analysis.runs.reading import RunningTest
from fobos.analysis.ttest import TTestResult
from fobos.api.arguments import checked
from fobos.api.opening import Order, RunLike, file_of
from fobos.errors import InputError
from fobos.report import places
from fobos.store.info import RunInfo
from fobos.store.run import Run
from fobos.util.display import Description, Displayable
from fobos.util.optional import importing
from fobos.util.progress import note
from fobos.util.units import Seconds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NO_VERDICT = (
    "This is no verdict: stopping at the first crossing of 4.5 raises the rate of false alarms. "
    "Let the capture finish, and run ttest."
)

_Time = Annotated[Seconds, Field(gt=0)]


@dataclass(frozen=True, repr=False)
class Glimpse(Displayable):
    """The t-test of the traces that a growing run had at one moment. It has no verdict.

    Its figures are `t-order-1` and so on, and `growth`.
    """

    renderer = "fobos.api.watching:describe_glimpse"

    path: Path
    """The path of the run file."""
    traces: int
    """The number of traces so far."""
    planned: int
    """The number of traces that the run will have when it is complete."""
    result: TTestResult | None
    """The values of t, or None while a class is too small to test."""
    growth: dict[int, Floats]
    """For several numbers of traces, an array with the highest |t| of each order."""
    info: RunInfo
    """The settings of the run."""

    def line(self) -> str:
        """Returns one line of text with the progress and the peak of each order."""
        curves = np.abs(self.result.t) if self.result else ()
        peaks = [
            f"order {order} peaks at |t| = {t.max():.2f}, "
            f"sample {places.with_cycle(self.info, int(t.argmax()))}"
            for order, t in enumerate(curves, start=1)
        ]
        return (
            f"{self.traces:,} of {self.planned:,} traces: {'; '.join(peaks) or 'too few to test'}"
        )


def describe_glimpse(glimpse: Glimpse) -> Description:
    """The renderer of a look at a growing run."""

    def figures() -> dict[str, "Figure"]:
        from fobos.report.figures import t_figures

        if glimpse.result is None:
            return {}
        return t_figures(glimpse.result, glimpse.growth, glimpse.info, None)

    return Description(
        glimpse.path.name,
        reasons=[glimpse.line()],
        limits=[_NO_VERDICT],
        files=[glimpse.path],
        figures=figures,
        notebook_figures=4,
    )


class Watch:
    """The result of `fobos.watch`. It follows the run during a `with` block, or during `wait`."""

    def __init__(
        self, path: Path, order: int, interval: float, show: Callable[[Glimpse], object]
    ) -> None:
        self._path, self._order, self._interval, self._show = path, order, interval, show
        self._test = RunningTest(order)
        self._seen: tuple[RunInfo, bytes] | None = None
        self.latest: Glimpse | None = None
        """The most recent state of the t-test, or None before the first trace."""

    @checked
    def wait(self, patience: _Time = 300) -> None:
        """Follows the run until it is complete. If the file does not exist yet, it waits for it.

        Args:
            patience: The number of seconds without a new trace after which to give up.

        Raises:
            InputError: No new trace arrived in that time.
        """
        if not self._path.exists():
            note(f"Waiting for {self._path}")
        moved = time.monotonic()
        while True:
            if self._advance():
                moved = time.monotonic()
            if self.latest and self.latest.traces == self.latest.planned:
                return
            if time.monotonic() - moved > patience:
                raise InputError(
                    f"{self._path} got no trace in {patience:g} s; is its capture running?"
                )
            time.sleep(self._interval)

    def __enter__(self) -> Self:
        self._ended, self._pool = threading.Event(), ThreadPoolExecutor(1)
        self._following = self._pool.submit(self._follow)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._ended.set()
        self._pool.shutdown()
        if failure is None:
            self._following.result()
            self._advance()

    def _follow(self) -> None:
        while not self._ended.wait(self._interval):
            self._advance()

    def _advance(self) -> bool:
        """Whether there was anything new. The file is opened afresh: a capture may replace it."""
        if not self._path.exists():
            return False
        with Run(self._path) as run:
            if self._seen != self._mark(run):
                self._test = RunningTest(self._order)
            test, before = self._test, self._test.traces
            while test.traces < len(run):
                test.step(run)
            self._seen = self._mark(run)
        if test.traces == before:
            return False
        result = test.look()
        self.latest = Glimpse(run.path, test.traces, run.planned, result, {**test.growth}, run.info)
        self._show(self.latest)
        return True

    def _mark(self, run: Run) -> tuple[RunInfo, bytes]:
        """What tells a run that has grown from another one of the same name."""
        return run.info, run.traces[max(self._test.traces - 1, 0) : self._test.traces].tobytes()


@checked
def watch(
    run: RunLike,
    *,
    order: Order = 1,
    interval: _Time = 2,
    show: Callable[[Glimpse], object] | None = None,
) -> Watch:
    """Follows the t-test of a run while the run is captured.

    Use the result in a `with` block around the capture. It only reads the run file, so the capture
    can also be another process: then call `wait()` on the result. Watching gives no verdict,
    because stopping as soon as |t| crosses a threshold raises the rate of false positives.

    Args:
        run: The path of the run file, which need not exist yet, or a result that has a run.
        order: The highest order to test, from 1 to 3.
        interval: The number of seconds between two looks at the file.
        show: A function that is called with a `Glimpse` whenever there are new traces, such as
            `print`. By default, a notebook shows the plots and redraws them.

    Returns:
        The watcher, whose `latest` is the most recent `Glimpse`.

    Raises:
        InputError: An argument is faulty.

    Examples:
        >>> import fobos
        >>> seen = []
        >>> with fobos.watch("run.h5", show=seen.append):
        ...     run = fobos.acquire("ascon-128", 500, "run.h5", seed=1)
        >>> seen[-1].traces, seen[-1].result.t.shape == (1, run.samples)
        (500, True)
    """
    path = file_of(run)
    return Watch(path, order, interval, show or _in_notebook(f"Waiting for {path}"))


def _in_notebook(placeholder: str) -> Callable[[Glimpse], object]:
    with importing("notebook", "watch"):
        from IPython.display import DisplayHandle, Pretty

    place = DisplayHandle()
    place.display(Pretty(placeholder))
    return lambda glimpse: place.update(glimpse)
