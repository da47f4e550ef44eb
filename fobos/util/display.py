"""How a result shows itself: as text, in a notebook, as figures, as a page and as JSON.

A result holds facts, and its type names the renderer that turns them into a `Description`.
Renderers lie in the layers above and are loaded by name on first use. So a result needs no
wrapper, also after it was pickled, and a command loads only the renderer that it uses. A dataclass
that derives from `Displayable` needs `repr=False`.
"""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from fobos.errors import InputError
from fobos.util.spelling import respelt

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Description:
    """What a result says about itself. Its text is plain, and is escaped where it is shown."""

    title: str
    verdict: str | None = None
    finding: str | None = None
    """What a result without a verdict found, in a few words."""
    reasons: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)
    """What the result rests on, and what it does not cover."""
    facts: Mapping[str, str] = field(default_factory=dict)
    table: Sequence[Mapping[str, str]] = ()
    """Rows, each by column name."""
    table_notes: Sequence[str] = ()
    """What a notebook says about the table, where it leaves out the page's details."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """The result's own keys in `--json`."""
    files: Sequence[Path] = ()
    """The runs that it rests on, which a report must not replace."""
    figures: Callable[[], dict[str, "Figure"]] = dict
    """Draws them by name, the main one first. Only this call may load matplotlib, which is slow."""
    notebook_figures: int = 1
    """How many of them a notebook shows."""
    template: str | None = None
    """The file in fobos/report of its page, if it has one."""
    details: Callable[[], Mapping[str, Any]] = dict
    """Gives what that template takes besides the verdict, the reasons and the limits."""

    def for_caller(self) -> "Description":
        """Returns it with the options in its reasons and limits as its reader would type them."""
        names = [text for path in self.files for text in (str(path), path.name)]
        reasons, limits = respelt((self.reasons, self.limits), names)
        return replace(self, reasons=reasons, limits=limits)


def pick(result: object, names: str) -> dict[str, Any]:
    """Returns those attributes by name, for `--json`."""
    return {name: getattr(result, name) for name in names.split()}


def rendered(renderer: str, value: object) -> Any:
    """Calls the function that is named as in "fobos.report.wording:describe_ttest"."""
    return pkgutil.resolve_name(renderer)(value)


def drawn_by(drawer: str, result: object) -> Callable[[], dict[str, "Figure"]]:
    """Returns the `figures` of a description. That function's module is loaded only to draw."""
    return lambda: rendered(drawer, result)


class Displayable:
    """The base of every result that can show itself.

    A result prints as text, and shows itself as HTML when it ends a cell of a notebook.
    """

    renderer: ClassVar[str]
    """The "module:function" that gives the `Description` of a result of this type."""

    def description(self) -> Description:
        """Returns its words, tables and figures. Options are spelt as on the command line."""
        description: Description = rendered(self.renderer, self)
        return description

    def figures(self) -> dict[str, "Figure"]:
        """Draws all figures of this result.

        Returns:
            The matplotlib figures by name, with the main one first.
        """
        return self.description().figures()

    def plot(self, name: str | None = None) -> "Figure":
        """Draws one figure of this result.

        Args:
            name: The name of the figure. The default is the main one.

        Returns:
            A matplotlib figure, which `savefig(path)` stores.

        Raises:
            InputError: There is no such figure. The message lists those that there are.
        """
        figures = self.figures()
        if not figures:
            raise InputError("there is nothing to plot")
        if name is not None and name not in figures:
            raise InputError(f"the figures are {', '.join(figures)}, not {name!r}")
        return figures[name or next(iter(figures))]

    def page(self) -> str:
        """Returns its report as HTML. Raises InputError if this kind of result has none."""
        return self._shown_by("fobos.report.page:report_html")

    def _repr_html_(self) -> str:
        return self._shown_by("fobos.report.page:notebook_html")

    def __repr__(self) -> str:
        return self._shown_by("fobos.report.text:plain_text")

    def _shown_by(self, renderer: str) -> str:
        return str(rendered(renderer, self.description().for_caller()))
