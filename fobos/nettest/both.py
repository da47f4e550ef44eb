"""The probing test of a suite, alone or beside the per-net test, as one result."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fobos.analysis.verdict import Result, worst
from fobos.dut.campaign import Campaign
from fobos.dut.recipe import HELD_WORDS
from fobos.dut.waveform import write_vcd
from fobos.hdl.cones import ProbingModel
from fobos.nettest.locate import find_leaks
from fobos.nettest.probing.findings.result import ProbeFindings, joined_probing, probe_leaks
from fobos.nettest.probing.outcome import ProbingSettings
from fobos.nettest.result import NetFindings
from fobos.nettest.source_map import SourceMap
from fobos.nettest.suite import Suite, SuiteFindings, Tested, behind_waivers, run_suite
from fobos.util.outputs import replacing

CHECKPOINTS = "probing-*.npz"
"""In the folder that `ProbingSettings.checkpoint` names here, one for each campaign."""
_WITHOUT_GLITCHES: dict[ProbingModel, ProbingModel] = {
    "glitch": "standard",
    "glitch+transition": "transition",
}
_Test = TypeVar("_Test", NetFindings, ProbeFindings)
_OF_THE_TEST = "fixed", "random", "smallest_effect"


@dataclass(frozen=True, repr=False, kw_only=True)
class ProbedSuite(SuiteFindings, ProbeFindings):
    """The result of `fobos.probe`. Its counts are those of all scenarios together.

    Its figures are `cone-1` and so on, by the rank of the finding.
    """

    renderer = "fobos.report.probing:describe"

    probing: ProbeFindings
    """The same result before any waiver was applied."""


@dataclass(frozen=True, repr=False, kw_only=True)
class Findings(SuiteFindings, NetFindings):
    """The result of `fobos.locate`. Its verdict and its leaks are those of both tests together.

    Its `smallest_effect` is that of the per-net test, in standard deviations on one net in one
    cycle. Its figures are `map`, and `cone-1` and so on by the rank of the finding.
    """

    renderer = "fobos.report.locate:describe_both"

    per_net: NetFindings
    """The per-net test alone, for all scenarios together and before any waiver was applied."""
    probing: ProbeFindings
    """The probing test alone, in the same form."""


def probe_suite(
    suite: Suite, settings: ProbingSettings, stop_early: bool = True, vcd: Path | None = None
) -> ProbedSuite:
    """Runs the probing test. The arguments are as for `locate_leaks`."""
    found, _, probing = _run(suite, None, settings, stop_early, vcd)
    return ProbedSuite(**_attributes(found, probing), probing=probing)


def locate_leaks(
    suite: Suite,
    traces: int,
    settings: ProbingSettings,
    stop_early: bool = True,
    vcd: Path | None = None,
) -> Findings:
    """Runs both tests on each campaign. Together they have the error rates of one test.

    `traces` are for the per-net test, in each campaign. With `stop_early`, a leak that is not
    waived ends it after that campaign. `vcd` gets a waveform with the probes of the first finding
    that has any. Raises CoreError if the core gives a wrong output in the first campaign.
    """
    found, per_net, probing = _run(suite, traces, settings, stop_early, vcd)
    assert per_net
    return Findings(**_attributes(found, per_net), per_net=per_net, probing=probing)


def _attributes(found: SuiteFindings, test: Result) -> dict[str, Any]:
    return vars(test) | vars(found) | {name: getattr(test, name) for name in _OF_THE_TEST}


def _run(
    suite: Suite, traces: int | None, settings: ProbingSettings, stop_early: bool, vcd: Path | None
) -> tuple[SuiteFindings, NetFindings | None, ProbeFindings]:
    campaigns, sources = suite.campaigns, SourceMap(suite.campaigns[0])
    calls = settings.calls * len(campaigns) * (2 if traces else 1)
    per_net: dict[int, NetFindings] = {}
    probing: dict[int, ProbeFindings] = {}

    def run_tests(campaign: Campaign, own: ProbingSettings) -> dict[str, Any]:
        source_map = sources.of_campaign(campaign)
        if not traces:
            return {"probing": probe_leaks(campaign, own, source_map)}
        nets = find_leaks(campaign, traces, source_map, calls=calls)
        return {"per_net": nets, "probing": probe_leaks(campaign, own, source_map, nets.is_leaking)}

    def test(index: int) -> dict[str, Tested]:
        campaign, folder = campaigns[index], settings.checkpoint
        own = replace(
            settings,
            calls=calls,
            control=settings.control and not index,
            other_fixed_value=settings.other_fixed_value and not suite.has_scenarios,
            checkpoint=folder and folder / CHECKPOINTS.replace("*", str(index + 1)),
        )
        if suite.has_scenarios and campaign.recipe.name == HELD_WORDS:
            # Share 0 of the bus also carries the headers, so it is in the cone of all that they
            # steer. With glitches the model would join a held word to its own stored share.
            own = replace(own, model=_WITHOUT_GLITCHES.get(own.model, own.model))
        results = run_tests(campaign, own)
        if rest := behind_waivers(campaign, results.values()):
            more = run_tests(rest, replace(own, control=False, checkpoint=None))
            results = {name: _with_retest(results[name], more[name]) for name in results}
        if traces:
            per_net[index] = results["per_net"]
        probing[index] = results["probing"]
        return results

    found, deciding = run_suite(suite, test, stop_early)
    if vcd:
        _write_waveform(vcd, found, suite, probing)
    nets = _joined_nets(per_net[deciding], list(per_net.values())) if traces else None
    return found, nets, joined_probing(list(probing.values()))


def _with_retest(first: _Test, retest: _Test) -> _Test:
    """All that it holds against a pass counts too. The rest stays that of the first test."""
    # Waivers turn the first test's leakage into a pass, which must not swallow a doubt of this one.
    is_settled = retest.is_exhaustive and (retest.verdict == "no-leakage" or bool(retest.leaks))
    return replace(
        first,
        verdict=worst([first.verdict, retest.verdict]),
        leaks=first.leaks + retest.leaks,
        blockers=first.blockers + retest.blockers,
        timing=retest.timing if first.timing.verdict == "no-leakage" else first.timing,
        is_exhaustive=first.is_exhaustive and is_settled,
    )


def _joined_nets(deciding: NetFindings, every: Sequence[NetFindings]) -> NetFindings:
    """The map is that of the scenario that decides."""
    verdict = worst([one.verdict for one in every])
    strongest = min((one for one in every if one.verdict == verdict), key=lambda one: one.peak[:2])
    fewest = min(every, key=lambda one: one.traces)
    return replace(
        deciding,
        verdict=verdict,
        peak=strongest.peak,
        tests=strongest.tests,
        threshold=strongest.threshold,
        timing=strongest.timing,
        fixed=fewest.fixed,
        random=fewest.random,
        smallest_effect=max(one.smallest_effect for one in every),
        blockers=list(dict.fromkeys(blocker for one in every for blocker in one.blockers)),
        leaks=[leak for one in every for leak in one.leaks],
        cycles=sum(one.cycles for one in every),
        is_leaking=functools.reduce(np.logical_or, [one.is_leaking for one in every]),
        varies=functools.reduce(np.logical_or, [one.varies for one in every]),
        was_repeated=any(one.was_repeated for one in every),
    )


def _write_waveform(
    path: Path, found: SuiteFindings, suite: Suite, probing: Mapping[int, ProbeFindings]
) -> None:
    if not (leak := next((leak for leak in found.leaks if leak.witness), None)):
        return
    index = next(
        index
        for index, one in probing.items()
        if found.scenarios[index].name == leak.scenarios[0] and leak.statement in one.probed
    )
    campaign = suite.campaigns[index]
    stimulus, marked = campaign.stimulus(range(1)), probing[index].probed[leak.statement]
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        write_vcd(file, campaign.core, campaign.netlist, stimulus, marked)
