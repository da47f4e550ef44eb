"""Finding the statements of a core that leak."""

from pathlib import Path

from fobos.api.arguments import checked
from fobos.capture.rehearsal import block_stimulus, describe_campaign, rehearse
from fobos.cores.origins import Origins
from fobos.cores.synthesis import synthesize
from fobos.errors import InputError
from fobos.files import refuse_existing, replacing
from fobos.report.files import is_report
from fobos.report.wording import coverage
from fobos.sim.tally import MAX_TRACES
from fobos.vectors.randomness import new_seed
from fobos.vectors.recipe import load_recipe
from fobos.vectors.source import VectorSource
from fobos.verify.locate.findings import Findings
from fobos.verify.locate.search import search
from fobos.verify.locate.survey import Survey
from fobos.verify.templates import open_core


@checked
def locate(
    core: str | Path,
    traces: int = 20_000,
    *,
    recipe: str | Path = "default",
    seed: int | None = None,
    masks: bool = True,
    report: str | Path | None = None,
    force: bool = False,
) -> Findings:
    """Tests every net of the core in every cycle, and names the statements where leaks begin.

    `report` is an HTML file to write. Unless forced, it replaces only an earlier report.
    """
    if not 1 <= traces <= MAX_TRACES:
        raise InputError(f"the number of traces must be from 1 to {MAX_TRACES:,}, not {traces:,}")
    if report:
        refuse_existing(Path(report), force or is_report(Path(report)))
    opened = open_core(core)
    source = VectorSource(opened, load_recipe(recipe), new_seed() if seed is None else seed, masks)
    rehearsal = rehearse(source)
    survey = Survey(
        source,
        rehearsal.netlist,
        lambda vectors: block_stimulus(vectors, vectors.traces, source.seed, masks),
        traces,
        cycles=rehearsal.cycles,
    )
    module = synthesize(opened.sources, opened.top, opened.parameters)
    origins = Origins(module, rehearsal.netlist)
    campaign = describe_campaign(source, rehearsal)
    findings = search(survey, origins, campaign)
    findings.scope.extend(coverage(campaign, findings.verdict == "no-leakage"))
    if report:
        from fobos.report.locate import render  # matplotlib is slow to load

        with replacing(Path(report)) as draft:
            draft.write_text(render(findings), encoding="utf-8")
    return findings
