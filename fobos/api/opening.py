"""Opening and preprocessing runs. Every analysis takes a path, an open run or a result."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator

from fobos.analysis.preprocessing import windows
from fobos.analysis.ttest import MAX_ORDER
from fobos.api.arguments import checked
from fobos.errors import InputError
from fobos.store import writer
from fobos.store.info import RunInfo
from fobos.store.run import Run, Summary
from fobos.util.display import Displayable
from fobos.util.units import Hertz, Samples


def _run_like(value: object) -> object:
    if runs_of(value):
        return value
    raise ValueError(
        f"must be a result with a run, a path or an open run, not {type(value).__name__}"
    )


def _window(value: object) -> slice | None:
    if value is None or isinstance(value, slice):
        return value
    if isinstance(value, tuple | list) and len(value) == 2:
        return slice(*value)
    raise ValueError("must be the first sample and the one after the last, as in (700, 1500)")


RunLike = Annotated[str | Path | Run | Displayable, PlainValidator(_run_like)]
SampleRange = Annotated[slice | tuple[int, int] | None, PlainValidator(_window)]
Order = Annotated[int, Field(ge=1, le=MAX_ORDER)]


class OpenRun(Displayable, Run):
    """A run that `fobos.open` has opened, or a preprocessed view of one.

    Use it in a `with` block, or call `close`. `len(run)` is its number of traces, and `run.samples`
    the length of each. Its one figure, `traces`, shows the first ten.

    Slicing it and the preprocessing methods each return a view, which has the same attributes and
    which every analysis accepts. A view is computed as it is read, so a run may be larger than
    memory, and its file never changes. Preprocessing can hide a leak. Results therefore record each
    step, and a pass holds only for the preprocessed traces.

    Examples:
        >>> import fobos
        >>> summary = fobos.acquire("ascon-128", 500, "run.h5", seed=1)
        >>> with fobos.open("run.h5") as run:
        ...     view = run[:400, 100:200].filter(low_pass=0.25).per_cycle("max", samples=2)
        ...     saved = view.save("view.h5")
        >>> saved.traces, saved.samples, [step.name for step in saved.info.steps]
        (400, 50, ['traces', 'samples', 'filter', 'per-cycle'])
    """

    renderer = "fobos.report.wording:describe_run"

    # The steps are imported on use, since numba and scipy are slow to load.

    def __getitem__(self, key: Any) -> Self:
        """Returns a view of some traces and samples, as `run[traces]` or `run[traces, samples]`.

        Args:
            key: A slice of the traces, which may be followed by a slice of the samples without a
                step. A mask or a rising list also picks traces, but such a view cannot pass a test.

        Raises:
            InputError: The choice is empty or has another form. For the values of one trace, use
                `run.traces[i]`.
        """
        traces, samples = key if isinstance(key, tuple) and len(key) == 2 else (key, slice(None))
        choose = windows.trace_window if isinstance(traces, slice) else windows.picked_traces
        return windows.sample_window(choose(self, traces), samples)

    @checked
    def align(
        self,
        window: SampleRange = None,
        *,
        max_shift: Samples | None = None,
        reference: RunLike | None = None,
    ) -> Self:
        """Returns a view in which each trace is shifted to match a reference trace.

        A trace moves by a whole number of samples, and only if it matches better than chance.
        Samples that it did not record are filled in from the median trace. The view's column
        `shifts` says how late each trace was.

        Args:
            window: The first sample to match on and the one after the last, such as `(700, 1500)`.
                By default, the window is chosen from the traces.
            max_shift: The largest shift in either direction, in samples. The default is a quarter
                of a trace.
            reference: A run whose first trace is the reference, such as `run[5:]`. The default is
                this run. Runs that you will test together need the same reference.

        Raises:
            InputError: The window, the shift or the reference does not fit the traces.
        """
        from fobos.analysis.preprocessing import alignment

        with opened(self if reference is None else reference) as onto:
            return alignment.align(self, _window(window), max_shift, onto)

    @checked
    def filter(self, *, low_pass: Hertz | None = None, high_pass: Hertz | None = None) -> Self:
        """Returns a view that is low-pass, high-pass or band-pass filtered.

        A Butterworth filter of order 4 is applied forwards and backwards, so no peak moves and the
        gain at a cut-off is one half. A cut-off under 0.5 is taken as a fraction of the sample
        rate.

        Args:
            low_pass: Frequencies above this one, in hertz, are removed. By default, none are.
            high_pass: Frequencies below this one, in hertz, are removed. By default, none are.

        Raises:
            InputError: There is no cut-off, nothing would be left, or a cut-off is in hertz and the
                run has no sample rate.
        """
        from fobos.analysis.preprocessing import filters

        return filters.band_filter(self, low_pass, high_pass)

    @checked
    def per_cycle(
        self, value: Literal["mean", "max", "min"] = "mean", *, samples: float | None = None
    ) -> Self:
        """Returns a view with one value for each whole clock cycle.

        Cycle 0 starts at the first recorded sample, and all cycles have the same length.

        Args:
            value: Whether to keep the `"mean"`, the `"max"` or the `"min"` of a cycle's samples.
            samples: The number of samples in a cycle, which may be a fraction. By default, it
                follows from the run's clock and sample rate.

        Raises:
            InputError: The length of a cycle is unknown, or the traces hold no whole cycle.
        """
        from fobos.analysis.preprocessing import filters

        return filters.per_cycle(self, value, samples)

    @checked
    def drop_outliers(self, limit: float = 6) -> Self:
        """Returns a view without the traces that lie far from the median trace.

        Each trace has two distances from the median trace: the root of its summed squared
        differences, which shows a missed trigger, and its largest difference, which shows a spike.
        This method reads the run once to find them.

        Args:
            limit: A trace is left out if either distance is more than this many standard deviations
                above the median distance. The deviation is a robust estimate.
        """
        from fobos.analysis.preprocessing import outliers

        return outliers.drop_outliers(self, limit)

    @checked
    def save(self, output: str | Path, *, force: bool = False) -> Summary:
        """Stores this view as a run file of its own, which records the preprocessing.

        Args:
            output: The run file to write.
            force: Whether to replace `output`, if it exists.

        Returns:
            A summary of the new run.

        Raises:
            InputError: `output` exists, or is the file that the view reads.
        """
        writer.save(self, Path(output), force)
        return info(output)

    @checked
    def explore(self, order: Order = 1) -> Any:
        """Shows the traces and their t-curve in a notebook, with controls to zoom and browse.

        It needs the extra `notebook`, and the run must stay open. The t-curve fills in while the
        run is read in the background, and is not a verdict.

        Args:
            order: The order of the t-test, from 1 to 3.

        Returns:
            A widget, which shows itself when it ends a cell.
        """
        from fobos.api.exploring import Explorer

        return Explorer(self, order)


@checked
def open(path: RunLike) -> OpenRun:
    """Opens a run file, to read its traces or to preprocess them.

    The traces stay on disk until you index them. A run that is still being captured shows the
    traces that it had when you opened it.

    Args:
        path: The path of a run file, or a result that has a run.

    Returns:
        The open run, for use in a `with` block. Its `traces` are indexed like an array of traces x
        samples, and its `labels` give the class of each.

    Raises:
        InputError: The file is missing, damaged, not a run, or from a later release of fobos.

    Examples:
        >>> import fobos
        >>> run = fobos.acquire("ascon-128", 500, "run.h5", seed=1)  # an unprotected core
        >>> with fobos.open("run.h5") as run:
        ...     len(run), run.traces[:10, 100:150].shape, run.labels.shape
        (500, (10, 50), (500,))
    """
    return OpenRun(file_of(path))


@contextmanager
def opened(run: RunLike) -> Iterator[Run]:
    """Opens and closes a path. An open run, preprocessed or not, is left open."""
    if isinstance(given := one_run(run), Run):
        yield given
    else:
        with open(given) as own:
            yield own


@checked
def info(run: RunLike) -> Summary:
    """Tells what a run holds and how it was made.

    Args:
        run: The path of a run file, an open run or a view of one, or a result that has a run.

    Returns:
        The numbers of traces and samples, and the run's settings in `info`.

    Raises:
        InputError: The file is missing, damaged, not a run, or from a later release of fobos.

    Examples:
        >>> import fobos
        >>> run = fobos.acquire("ascon-128", 500, "run.h5", seed=1)  # an unprotected core
        >>> summary = fobos.info("run.h5")
        >>> summary.fixed + summary.random, summary.info.bench, summary.info.campaign.seed
        (500, 'virtual', 1)
    """
    with opened(run) as source:
        return source.summary()


@checked
def align(
    run: RunLike,
    output: str | Path,
    *,
    window: SampleRange = None,
    max_shift: Samples | None = None,
    reference: int = 0,
    force: bool = False,
) -> Summary:
    """Undoes jitter, and stores the aligned traces as a new run.

    Each trace is shifted by a whole number of samples, so that it best matches the reference trace.
    To align without storing a file, use the `align` method of an open run.

    Args:
        run: The path of a run file, an open run or a view of one, or a result that has a run.
        output: The run file to write.
        window: The first sample to match on and the one after the last, such as `(700, 1500)`. By
            default, the window is chosen from the traces.
        max_shift: The largest shift in either direction, in samples. The default is a quarter of a
            trace.
        reference: The index of the trace to align the others to.
        force: Whether to replace `output`, if it exists.

    Returns:
        A summary of the new run. Its column `shifts` says how many samples late each trace was.

    Raises:
        InputError: The run cannot be read, an argument does not fit its traces, or `output` exists.

    Examples:
        >>> import fobos
        >>> import numpy as np
        >>> rng = np.random.default_rng(1)
        >>> shape = rng.normal(0, 10, 400)
        >>> late = np.array([np.roll(shape, shift) for shift in [0, 3, -2, 7] * 10])
        >>> np.save("traces.npy", late + rng.normal(size=late.shape))
        >>> run = fobos.import_traces("traces.npy", output="jittery.h5")
        >>> with fobos.open(fobos.align(run, "aligned.h5")) as aligned:
        ...     aligned.columns["shifts"][:4].tolist()
        [0, 3, -2, 7]
    """
    with nullcontext(run) if isinstance(run, OpenRun) else open(run) as source:
        writer.refuse_to_save(source, Path(output), force)
        if not 0 <= reference < len(source):
            raise InputError(
                f"{source.path} has {len(source):,} traces, and so no trace {reference:,}"
            )
        aligned = source.align(window, max_shift=max_shift, reference=source[reference:])
        return aligned.save(output, force=force)


def runs_of(given: object) -> list[str | Path | Run]:
    """A path or an open run itself, or the files of the runs that a result is or rests on.

    A result of `assess` gives its folder. Anything that has no run gives none.
    """
    if isinstance(given, str | Path | Run):
        return [given]
    if isinstance(getattr(given, "info", None), RunInfo):
        return [_stored_at(given)]
    for name in "run", "runs", "first_order", "assessment", "ttest":
        if held := getattr(given, name, None):
            return [run for one in (held if name == "runs" else [held]) for run in runs_of(one)]
    return []


def one_run(given: object) -> str | Path | Run:
    first, *others = runs_of(given)
    if others:
        raise InputError(f"this result rests on {1 + len(others)} runs; give one of its .runs")
    if first is not given and isinstance(first, Path) and first.is_dir():
        raise InputError(f"{first} keeps no traces; fobos capture makes a run that does")
    return first


def file_of(given: object) -> Path:
    """Of the one run that was given, which must be as its file has it."""
    run = one_run(given)
    return _stored_at(run) if isinstance(run, Run) else Path(run)


def _stored_at(run: Any) -> Path:
    path: Path = run.path
    if path.suffix == ".npz":
        from fobos.capture.checkpoints import checkpoint_files  # the simulator is slow to load

        if path in checkpoint_files(path.parent):
            return path.parent
    if steps := run.info.steps:
        # A view has its file's path, and the file in its place would give another answer.
        with Run(path) as stored:
            if stored.info.steps != steps:
                raise InputError(
                    f"this is of a preprocessed view, which {path} does not hold; "
                    "give the open view to an analysis, or save it first"
                )
    return path
