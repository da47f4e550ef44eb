"""Verdicts, reports and power from stored runs."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fobos.analysis.assessment import Assessment, assess
from fobos.analysis.power import Conversion, measure_power
from fobos.analysis.ttest import TTest
from fobos.api.arguments import checked
from fobos.api.display import Shown
from fobos.api.opening import RunLike, opened
from fobos.api.results import ShownAssessment, ShownPower
from fobos.errors import InputError
from fobos.outputs import refuse_existing, write_files
from fobos.quantities import Gain, Megabits, Picojoules, Shunt, Volts
from fobos.report.files import FORMATS, figure_names, is_report
from fobos.store.run import Run
from fobos.workers import on_cluster

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@checked
def ttest(
    *runs: RunLike, order: int = 1, threshold: float | None = None, scheduler: str | None = None
) -> ShownAssessment:
    """Tests the runs as one, at orders 1 to `order`; with `scheduler`, on a Dask cluster.

    The folder of `fobos.assess` gives its verdict again, at all the orders that it holds.
    """
    if not runs:
        raise InputError("there is no run to test")
    if len(runs) == 1 and not isinstance(runs[0], Run) and Path(runs[0]).is_dir():
        return ShownAssessment.of(_stored(Path(runs[0]), order, threshold))
    with ExitStack() as stack:
        sources = [stack.enter_context(opened(run)) for run in runs]
        with on_cluster(scheduler):
            return ShownAssessment.of(assess(sources, order, threshold))


def _stored(folder: Path, order: int, threshold: float | None) -> Assessment:
    from fobos.capture.checkpoints import stored_assessment  # the simulator is slow to load

    stored = stored_assessment(folder, threshold)
    if TTest(order).order > len(stored.orders):
        raise InputError(
            f"{folder} holds no order above {len(stored.orders)}; assess again with --order {order}"
        )
    return stored


@checked
def power(
    run: RunLike,
    *,
    shunt: Shunt | None = None,
    gain: Gain | None = None,
    supply: Volts | None = None,
    throughput: Megabits | None = None,
    toggle_energy: Picojoules | None = None,
    flip_flop_energy: Picojoules | None = None,
) -> ShownPower:
    """In ohms, volts, Mbit/s and picojoules. What is left at None comes from the run."""
    given = Conversion(shunt, gain, supply, throughput, toggle_energy, flip_flop_energy)
    with opened(run) as source:
        _refuse_distorted(source)
        result = measure_power(source, given)
        steps = [step.text for step in source.info.steps]
    return ShownPower.of(replace(result, notes=result.notes + steps))


def _refuse_distorted(run: Run) -> None:
    """A window of samples is right only where it is the one way to say when the core is busy."""
    harmless = {"traces"} if "busy_cycles" in run.columns else {"traces", "samples"}
    for step in run.unchecked_info.steps:
        if step.name not in harmless:
            raise InputError(
                f"{run.path}: the {step.name} step changes the mean or the peak; "
                "take power from the run as it was recorded"
            )


def check_report(path: Path, runs: Iterable[Path], force: bool) -> None:
    """Refuses what `write_report` would, so that a command need not compute first."""
    if path.exists() and any(run.exists() and path.samefile(run) for run in runs):
        raise InputError(f"{path} is the run itself; give the report another name")
    refuse_existing(path, force or is_report(path))


def check_figures(folder: Path, format: str, order: int, force: bool) -> None:
    """Likewise, for the figures of a t-test."""
    for name in figure_names(order):
        refuse_existing(folder / f"{name}.{format}", force)


def _shown(result: Shown | Assessment) -> Shown:
    return result if isinstance(result, Shown) else ShownAssessment.of(result)


def write_report(result: Shown | Assessment, path: str | Path, force: bool = False) -> Path:
    """One HTML file that needs nothing else. Unless forced, it replaces only an earlier report."""
    path, shown = Path(path), _shown(result)
    check_report(path, shown.run_files(), force)
    write_files({path: shown.page().encode()})
    return path


def write_figures(
    result: Shown | Assessment, folder: str | Path, format: str = "png", force: bool = False
) -> list[Path]:
    """The report's figures as files: png, pdf or svg."""
    check_format(format)
    figures = _shown(result).figures()
    files = {Path(folder, f"{name}.{format}"): figure for name, figure in figures.items()}
    for path in files:
        refuse_existing(path, force)
    _write_figures(files)
    return list(files)


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise InputError(f"figures can be {', '.join(FORMATS)}, not {format!r}")


def write_figure(figure: "Figure", path: Path) -> None:
    _write_figures({path: figure})


def _write_figures(files: dict[Path, "Figure"]) -> None:
    from fobos.report.figures import export

    write_files({path: export(one, path.suffix.removeprefix(".")) for path, one in files.items()})
