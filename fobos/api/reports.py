"""Writing a result's report and figures, and refusing their names before the work."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from fobos.errors import InputError
from fobos.report.text import FORMATS, figure_names, is_report
from fobos.util.display import Displayable
from fobos.util.outputs import refuse_existing, refuse_input, write_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def check_report(path: Path, runs: Iterable[Path], force: bool) -> None:
    """Refuses what `write_report` would, so that a command need not compute first."""
    refuse_input(path, runs)
    refuse_existing(path, force or is_report(path))


def check_figures(folder: Path, format: str, order: int, force: bool) -> None:
    """Likewise, for the figures of a t-test."""
    for name in figure_names(order):
        refuse_existing(folder / f"{name}.{format}", force)


def _shown(result: object) -> Displayable:
    if isinstance(result, Displayable):
        return result
    raise InputError(f"a report or figure needs the result of a test, not {type(result).__name__}")


def write_report(result: Displayable, path: str | Path, force: bool = False) -> Path:
    """Writes the report of a result, as one HTML file that works offline.

    Args:
        result: The result of a test, or of `fobos.cpa`, `fobos.snr` or `fobos.run_study`.
        path: The file to write.
        force: Whether to replace any file at `path`. An earlier report is always replaced.

    Returns:
        The path of the report.

    Raises:
        InputError: This kind of result has no report, or another file is at `path`.

    Examples:
        >>> import fobos
        >>> run = fobos.acquire("ascon-128", 500, "run.h5", seed=1)  # an unprotected core
        >>> path = fobos.write_report(fobos.ttest(run), "run.html")
        >>> "leakage" in path.read_text("utf-8")
        True
    """
    path, shown = Path(path), _shown(result)
    check_report(path, shown.description().files, force)
    write_files({path: shown.page().encode()})
    return path


def write_figures(
    result: Displayable, folder: str | Path, format: str = "png", force: bool = False
) -> list[Path]:
    """Writes each figure of a result to a file that is named after the figure.

    Args:
        result: Any result that has figures, or an open run.
        folder: The folder for the files. It is made if it does not exist.
        format: `"png"`, `"pdf"` or `"svg"`.
        force: Whether to replace output files that already exist.

    Returns:
        The files that were written, with the main figure first.

    Raises:
        InputError: The format is unknown, or one of the files exists.

    Examples:
        >>> import fobos
        >>> run = fobos.acquire("ascon-128", 500, "run.h5", seed=1)  # an unprotected core
        >>> [file.name for file in fobos.write_figures(fobos.ttest(run), "figures", "svg")]
        ['t-order-1.svg', 'growth.svg', 'means.svg']
    """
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
