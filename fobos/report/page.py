"""A result as HTML: its self-contained report, and what a notebook shows."""

import base64
import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

import jinja2
from matplotlib.figure import Figure

from fobos.analysis import verdict
from fobos.errors import InputError
from fobos.report.figures import ShownFigure, export
from fobos.report.text import MARK, showable
from fobos.report.zoom.embedding import embedded
from fobos.util.display import Description

_PAGE_BYTES = 2_950_000  # the plots' data take what the rest leaves of this
_VECTOR_BYTES = 300_000  # a picture with more lines than fit into this is stored as pixels
_MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fobos.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["split_at_hyphenated_numbers"] = re.compile(
    r"(?<![\w.-])(\d[\d.]*e?(?:-\d+)+)"
).split
# A letter follows the backtick of a Verilog macro, which therefore ends no quotation.
_TEMPLATES.filters["split_at_code"] = re.compile(r"(?<![^\s(])`(.+?)`(?![^\s,.;:)])").split


def report_html(description: Description) -> str:
    """Returns the report of a result. Raises InputError if its kind has none."""
    if description.template is None:
        raise InputError(f"there is no report for {description.title}")
    values: dict[str, Any] = {
        "title": description.title,
        "verdict": description.verdict or description.finding,
        "reasons": description.reasons,
        "limits": description.limits,
        "table": description.table,
        "rules": verdict,
        "stretches": [],
        **description.details(),
    }
    figures = description.figures()
    pictures = {name: _picture(figure) for name, figure in figures.items()}
    page = _fill(description.template, pictures, values)
    plots = {
        name: figure.plots
        for name, figure in figures.items()
        if isinstance(figure, ShownFigure) and figure.plots
    }
    if not plots:
        return page
    peaks = {one.figure: [row.stretch.peak for row in one.rows] for one in values["stretches"]}
    parts = embedded(plots, peaks, _PAGE_BYTES - len(page.encode()))
    body, *end = page.rpartition("</body>")
    return "".join([body, _TEMPLATES.get_template("zoom/plots.html").render(parts), *end])


def notebook_html(description: Description) -> str:
    """Returns a result in short, with its first figures."""
    count = description.notebook_figures
    figures = islice(description.figures().items(), count) if count else ()
    pictures = {name: as_address(export(figure, "png"), "png") for name, figure in figures}
    return _fill("notebook.html", pictures, {"description": description})


def as_address(picture: bytes, format: str) -> str:
    """Returns the `src` of an image that holds the picture itself."""
    return f"data:{_MEDIA_TYPES[format]};base64,{base64.b64encode(picture).decode()}"


def _picture(figure: Figure) -> str:
    if len(vectors := export(figure, "svg")) <= _VECTOR_BYTES:
        return as_address(vectors, "svg")
    return min(as_address(vectors, "svg"), as_address(export(figure, "png"), "png"), key=len)


def _fill(template: str, pictures: Mapping[str, str], values: Mapping[str, Any]) -> str:
    """All values are escaped."""
    return showable(_TEMPLATES.get_template(template).render(mark=MARK, figures=pictures, **values))
