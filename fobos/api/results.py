"""Results of the layers below, able to plot and show themselves."""

from pathlib import Path
from typing import TYPE_CHECKING

from fobos.analysis.assessment import Assessment
from fobos.analysis.power import Power
from fobos.api.display import Card, Shown
from fobos.report import wording
from fobos.report.power import power_facts
from fobos.report.provenance import provenance
from fobos.store.run import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ShownSummary(Shown, Summary):
    def card(self) -> Card:
        return Card(self.path.name, facts=provenance(self), figures=0)


class ShownAssessment(Shown, Assessment):
    def card(self) -> Card:
        return Card(
            f"t-test of {wording.subject(self.runs[0])}",
            self.verdict,
            wording.explanation(self),
            scope=wording.scope(self),
            figures=len(self.orders),
        )

    def figures(self) -> dict[str, "Figure"]:
        from fobos.report.figures import draw_figures

        return draw_figures(self)

    def page(self) -> str:
        from fobos.report.page import render

        return render(self)

    def run_files(self) -> list[Path]:
        return [run.path for run in self.runs]


class ShownPower(Shown, Power):
    def card(self) -> Card:
        return Card("Power", facts=power_facts(self), scope=self.notes, figures=0)
