"""The probing test of one campaign, with its findings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fobos.analysis.verdict import Peak, Result, TimingVerdict, Verdict, worst
from fobos.dut.campaign import Campaign
from fobos.hdl.cones import ProbingModel
from fobos.hdl.origins import Statement
from fobos.nettest.causes import Flags
from fobos.nettest.dependence import NetInCycle
from fobos.nettest.leaks import Leak
from fobos.nettest.probing.engine import run_probing
from fobos.nettest.probing.findings.ranking import rank_leaks
from fobos.nettest.probing.outcome import ProbeCounts, ProbingSettings
from fobos.nettest.source_map import SourceMap
from fobos.store.info import CampaignInfo


@dataclass(frozen=True)
class TrustedGates:
    """Those of one statement that were taken to stop a glitch."""

    instance: str
    file: str
    line: int
    nets: list[str]


@dataclass(frozen=True, repr=False, kw_only=True)
class ProbeFindings(Result):
    """The result of the probing test.

    Its `smallest_effect` is Cohen's phi, in a set of probes that counts as tested.
    """

    renderer = "fobos.report.probing:describe_campaign"

    peak: Peak
    """Of a leak, its p-value is the lowest of any, and its place that of the first finding."""
    leaks: list[Leak]
    """The statements that leak, the likeliest cause first."""
    probed: dict[Statement, tuple[NetInCycle, ...]]
    """The probes of each of them."""
    probes: ProbeCounts
    """How many sets of probes were proved, tested, partly tested and untested."""
    order: int
    """The order that was asked for. A leak ends the test at its own order."""
    claimed_order: int
    """The core's `security_order`."""
    model: ProbingModel
    """The probing model, which says what a probe sees."""
    cycles: range
    """The range of clock cycles that were probed."""
    all_cycles: int
    """Of a trace."""
    distance: int | None
    """The largest number of cycles between the probes of one set, or None without a limit."""
    tests: int
    """The number of statistical tests that were made."""
    tested_bits: int
    """The number of signals in the widest set that counts as tested."""
    fixed_values: list[str]
    """Each was tested against random ones, with `traces` simulations. None if all was decided."""
    leaking_sets: int
    """The number of sets of probes that leak."""
    untraced_sets: int
    """The number of leaking sets that were not followed to their cause, and so may have others."""
    stopped_early: bool
    """Whether the test ended once the leaks were plain, so that not all probes were examined."""
    is_exhaustive: bool
    """Whether every order and fixed value was tested to its end, and every leak was traced."""
    trusted: list[TrustedGates]
    """The gates that `trust_gating` relied on to stop glitches, with their `file`, `line` and
    `nets`.
    """
    timing: TimingVerdict
    control: Verdict | None
    """The verdict of the same test on a weakened core, which must leak, or None if it was not run.
    """
    control_order: int
    """The number of probes that the control's leak took.

    It is 1 if the control had its masks off.
    """
    campaign: CampaignInfo
    has_block_ram: bool


def probe_leaks(
    campaign: Campaign,
    settings: ProbingSettings,
    source_map: SourceMap | None = None,
    simulated: Flags | None = None,
) -> ProbeFindings:
    """Runs the probing test, and finds the statements where its leaks begin.

    `simulated` says of each net whether the per-net test found it to leak. Raises CoreError for a
    wrong output.
    """
    source_map = source_map or SourceMap(campaign)
    outcome = run_probing(campaign, settings)
    leaks, untraced, probes = rank_leaks(outcome, source_map, simulated)
    peak = outcome.peak
    if leaks and outcome.timing.verdict != "leakage":
        peak = peak._replace(place=source_map.in_words(*probes[leaks[0].statement][0]))
    lacks_value = settings.other_fixed_value and len(outcome.fixed_values) == 1
    ended_at_leak = outcome.order < settings.order or (bool(leaks) and lacks_value)
    half = outcome.simulations // 2
    trusted: dict[Statement, list[str]] = {}
    for net in outcome.trusted.tolist():
        trusted.setdefault(source_map.statement(net), []).append(source_map.origins.name(net))
    return ProbeFindings(
        verdict=outcome.verdict,
        peak=peak,
        fixed=half,
        random=half,
        smallest_effect=outcome.effect_size,
        blockers=outcome.blockers,
        leaks=leaks,
        probed=probes,
        probes=outcome.counts,
        order=settings.order,
        claimed_order=campaign.core.security_order,
        model=settings.model,
        cycles=outcome.cycles,
        all_cycles=campaign.trial.cycles,
        distance=outcome.distance,
        tests=outcome.tests,
        tested_bits=outcome.tested_bits,
        fixed_values=list(outcome.fixed_values),
        leaking_sets=outcome.leaks.probes.total,
        untraced_sets=untraced,
        stopped_early=outcome.stopped_early,
        is_exhaustive=not (outcome.stopped_early or untraced or ended_at_leak),
        trusted=[TrustedGates(*statement, nets) for statement, nets in sorted(trusted.items())],
        timing=outcome.timing,
        control=outcome.control,
        control_order=outcome.control_order,
        campaign=campaign.info,
        has_block_ram=bool(len(campaign.netlist.storage.memories)),
    )


def joined_probing(every: Sequence[ProbeFindings]) -> ProbeFindings:
    """Returns the results of several campaigns as one, which claims no more than any of them."""
    verdict = worst([one.verdict for one in every])
    deciding = min((one for one in every if one.verdict == verdict), key=lambda one: one.peak[:2])
    longest = max(every, key=lambda one: one.all_cycles)
    fewest = min(
        (one for one in every if one.fixed_values), key=lambda one: one.traces, default=deciding
    )
    effects = [one.smallest_effect for one in every if one.smallest_effect]
    distances = [one.distance for one in every if one.distance is not None]
    trusted: dict[Statement, dict[str, None]] = {}
    for gates in (gates for one in every for gates in one.trusted):
        statement = Statement(gates.instance, gates.file, gates.line)
        trusted.setdefault(statement, {}).update(dict.fromkeys(gates.nets))
    return replace(
        deciding,
        model=every[0].model,
        fixed=fewest.fixed,
        random=fewest.random,
        fixed_values=fewest.fixed_values,
        smallest_effect=max(effects, default=None),
        blockers=list(dict.fromkeys(blocker for one in every for blocker in one.blockers)),
        leaks=[leak for one in every for leak in one.leaks],
        probes=ProbeCounts(*map(sum, zip(*(one.probes for one in every), strict=True))),
        cycles=longest.cycles,
        all_cycles=longest.all_cycles,
        distance=min(distances, default=None),
        tests=sum(one.tests for one in every),
        tested_bits=max(one.tested_bits for one in every),
        leaking_sets=sum(one.leaking_sets for one in every),
        untraced_sets=sum(one.untraced_sets for one in every),
        stopped_early=any(one.stopped_early for one in every),
        is_exhaustive=all(one.is_exhaustive for one in every),
        trusted=[
            TrustedGates(*statement, list(nets)) for statement, nets in sorted(trusted.items())
        ],
        control=every[0].control,
        control_order=every[0].control_order,
    )
