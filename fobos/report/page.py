"""The self-contained HTML report."""

import base64
import json

import jinja2

from fobos.analysis import verdict
from fobos.analysis.assessment import Assessment
from fobos.report import wording
from fobos.report.figures import draw_figures, export
from fobos.report.files import MARK


def render(assessment: Assessment) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fobos.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    first = assessment.runs[0]
    campaign = first.info.campaign
    return templates.get_template("report.html").render(
        subject=campaign.core if campaign else first.path.name,
        assessment=assessment,
        rules=verdict,
        mark=MARK,
        explanation=wording.explanation(assessment),
        scope=wording.scope(assessment),
        provenance=[wording.provenance(run) for run in assessment.runs],
        recipe=campaign and json.dumps(campaign.recipe),
        figures={
            name: base64.b64encode(export(figure, "svg")).decode()
            for name, figure in draw_figures(assessment).items()
        },
    )
