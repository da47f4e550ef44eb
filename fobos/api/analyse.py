"""Verdicts, reports and power from stored runs."""

from contextlib import ExitStack
from pathlib import Path

from fobos.analysis.assessment import Assessment, assess
from fobos.analysis.power import Conversion, Power, measure_power
from fobos.api.arguments import checked
from fobos.errors import InputError
from fobos.files import refuse_existing, replacing
from fobos.report.files import FORMATS, figure_names, is_report
from fobos.store.run import Run


@checked
def ttest(*runs: str | Path, order: int = 1, threshold: float | None = None) -> Assessment:
    """Tests the runs as one, at orders 1 to `order`."""
    if not runs:
        raise InputError("there is no run to test")
    with ExitStack() as stack:
        return assess([stack.enter_context(Run(path)) for path in runs], order, threshold)


@checked
def power(
    run: str | Path,
    *,
    shunt: float | None = None,
    gain: float | None = None,
    supply: float | None = None,
    throughput: float | None = None,
    toggle_energy: float | None = None,
    flip_flop_energy: float | None = None,
) -> Power:
    """In ohms, volts, Mbit/s and picojoules. What is left at None comes from the run."""
    given = Conversion(shunt, gain, supply, throughput, toggle_energy, flip_flop_energy)
    with Run(run) as opened:
        return measure_power(opened, given)


def check_outputs(report: Path | None, figures: Path | None, format: str, order: int) -> None:
    """Refuses now what writing a report or figures without `force` would refuse later."""
    if report:
        refuse_existing(report, force=is_report(report))
    for name in figure_names(order) if figures else ():
        refuse_existing(Path(figures or "", f"{name}.{format}"), force=False)


def write_report(assessment: Assessment, path: str | Path, force: bool = False) -> Path:
    """One HTML file that needs nothing else. Unless forced, it replaces only an earlier report."""
    from fobos.report.page import render  # matplotlib is slow to load

    path = Path(path)
    if any(path.resolve() == run.path.resolve() for run in assessment.runs):
        raise InputError(f"{path} is the run itself; give the report another name")
    refuse_existing(path, force or is_report(path))
    with replacing(path) as draft:
        draft.write_text(render(assessment), encoding="utf-8")
    return path


def write_figures(
    assessment: Assessment, folder: str | Path, format: str = "png", force: bool = False
) -> list[Path]:
    """The report's figures as files: png, pdf or svg."""
    from fobos.report.figures import draw_figures, export

    if format not in FORMATS:
        raise InputError(f"figures can be {', '.join(FORMATS)}, not {format!r}")
    files = {
        Path(folder, f"{name}.{format}"): figure
        for name, figure in draw_figures(assessment).items()
    }
    for path in files:
        refuse_existing(path, force)
    for path, figure in files.items():
        with replacing(path) as draft:
            draft.write_bytes(export(figure, format))
    return list(files)
