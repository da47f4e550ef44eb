"""What `locate` gives, able to plot and show itself."""

from pathlib import Path
from typing import TYPE_CHECKING

from fobos.api.display import Card, Shown
from fobos.verify.locate.findings import Findings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LISTED = 5


class ShownFindings(Shown, Findings):
    def card(self) -> Card:
        table = [
            {
                "Statement": f"{Path(leak.file).name}:{leak.line}",
                "Net": leak.net,
                "Cycle": f"{leak.cycle}: {leak.phase}",
                "Carried by": leak.carrier,
                "t": f"{leak.t:.1f}",
            }
            for leak in self.leaks[:_LISTED]
        ]
        more = [f"{len(self.leaks) - _LISTED:,} more causes are in .leaks."]
        scope = more * (len(self.leaks) > _LISTED) + self.scope
        title = f"Nets of {self.campaign.core}"
        return Card(title, self.verdict, self.reasons, table=table, scope=scope)

    def figures(self) -> dict[str, "Figure"]:
        from fobos.report.locate import draw_map

        return {"map": draw_map(self)}

    def page(self) -> str:
        from fobos.report.locate import render

        return render(self)
