"""The scenarios of one core, tested in turn, and what their results come to under its waivers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

from fobos.analysis.verdict import Peak, Result, TimingVerdict, Verdict, without_pass, worst
from fobos.dut.campaign import Campaign
from fobos.dut.description import Dut
from fobos.dut.interfaces import IdleDesignError, Programmed
from fobos.dut.recipe import Obstacle, Recipe
from fobos.dut.scenarios import scenarios, untested
from fobos.dut.waivers import Waiver, check_waivers, waiver_for
from fobos.errors import ScenarioError
from fobos.hdl.origins import Statement
from fobos.nettest.leaks import Leak, merged
from fobos.sim.lanes import LANES
from fobos.softcore.program import Line
from fobos.store.info import CampaignInfo

_NOT_ALL_EXAMINED = (
    "All findings are waived, but not every probe and leak was examined, so others may hide behind "
    "them. Mend the waived statements in a copy of the core, and test that."
)
_UNMASKS = (
    "The processor must unmask an operand of this instruction, and that operand depends on an "
    "input: change the program so that it unmasks only constants."
)
# Held at one value, a field may switch the others off, as a factor of zero does.
_IF_IDLE: list[dict[str, object]] = [
    {},
    {"fill": "ones"},
    *({"fill": "drawn", "variant": variant} for variant in range(8)),
]


@dataclass(frozen=True)
class Suite:
    """Campaigns with one core, one netlist and one seed."""

    campaigns: list[Campaign]
    descriptions: list[str]
    skipped: dict[str, str]
    """By name, why a scenario is not among them."""
    has_scenarios: bool

    @classmethod
    def of(
        cls,
        core: Dut,
        seed: int,
        masks: bool = True,
        recipes: Sequence[Recipe] = (),
        with_scenarios: bool = True,
    ) -> Self:
        """Those recipes, and then the core's scenarios. Raises InputError if one does not fit."""
        check_waivers(core.waivers, core.hdl)
        campaigns = [Campaign(core, recipe, seed, masks) for recipe in recipes]
        own, skipped = scenarios(core, seed, masks) if with_scenarios else ([], {})
        descriptions = [
            next((text for _, text, same in own if same.recipe == campaign.recipe), "")
            for campaign in campaigns
        ]
        for name, description, campaign in own:
            if any(campaign.recipe == other.recipe for other in campaigns):
                continue
            if campaign.differing_fields or not campaigns:
                campaigns.append(campaign)
                descriptions.append(description)
            else:
                skipped[name] = "it has no secret in which the classes could differ"
        for campaign in campaigns[1:]:
            campaign.netlist = campaigns[0].netlist
        return cls(campaigns, descriptions, skipped, with_scenarios)


@dataclass(frozen=True)
class Scenario:
    """The outcome of one scenario."""

    name: str
    """Its name, which you can give as a recipe."""
    description: str
    """How it uses the core."""
    verdict: Verdict | None = None
    """Its verdict, or None if it was not run because an earlier one leaked."""
    cycles: int | None = None
    """The number of clock cycles in one of its traces."""
    traces: int | None = None
    """The smallest number of traces that any of its tests took, if any took some."""
    verdicts: dict[str, Verdict] | None = None
    """The verdict of each test. Like `verdict`, they leave out what is waived."""
    failure: str | None = None
    """How the core hung or gave a wrong answer, if it did. That rules out a pass."""


@dataclass(frozen=True, repr=False, kw_only=True)
class SuiteFindings(Result):
    """What the results of `fobos.locate` and `fobos.probe` have in common.

    Their numbers of traces are those of one scenario.
    """

    peak: Peak
    leaks: list[Leak]
    """The statements that leak and are not waived, the likeliest cause first."""
    waived: list[Leak]
    """The statements that leak, but that a waiver in `core.toml` accepts."""
    waivers: list[Waiver]
    """All waivers that the core has, whether or not they matched."""
    scenarios: list[Scenario]
    """Each scenario with its verdict."""
    skipped: dict[str, str]
    """For the name of each scenario that does not apply to the core, the reason."""
    has_scenarios: bool
    """Otherwise only given recipes were run."""
    is_exhaustive: bool
    """Whether every test ran to its end in every scenario, and traced all its leaks."""
    timing: TimingVerdict
    """The test of whether the duration of a trace depends on its class."""
    campaign: CampaignInfo
    """Of the scenario that decides, but with the fields and the untested uses of all together."""


class Tested(Protocol):
    """The result of one test of one campaign."""

    @property
    def verdict(self) -> Verdict: ...
    @property
    def peak(self) -> Peak: ...
    @property
    def traces(self) -> int: ...
    @property
    def blockers(self) -> list[str]: ...
    @property
    def leaks(self) -> list[Leak]: ...
    @property
    def timing(self) -> TimingVerdict: ...
    @property
    def is_exhaustive(self) -> bool: ...


class _Run(NamedTuple):
    """A campaign in which the core gave its answers."""

    number: int
    """Its index among the campaigns."""
    scenario: Scenario
    results: Mapping[str, Tested]
    leaks: list[Leak]
    """Waived or not."""
    blockers: list[str]


def run_suite(
    suite: Suite, test: Callable[[int], Mapping[str, Tested]], stop_early: bool
) -> tuple[SuiteFindings, int]:
    """Calls `test` with the index of each campaign, for its results by the name of their test.

    Returns them as one, and the index of the campaign that decides. With `stop_early` it ends after
    a leak that is not waived. Raises CoreError if the core fails its answers in the first campaign.
    """
    campaigns, runs = suite.campaigns, list[_Run]()
    rows = list(map(Scenario, (one.recipe.name for one in campaigns), suite.descriptions))
    for index, campaign in enumerate(campaigns):
        try:
            runs.append(_judged(index, rows[index], campaign, test(index)))
        except ScenarioError as error:
            if not index:
                raise
            rows[index] = replace(rows[index], verdict="inconclusive", failure=str(error))
            continue
        rows[index] = runs[-1].scenario
        if stop_early and rows[index].verdict == "leakage":
            break

    obstacles = [
        f"The scenario {name} cannot be run, so nothing vouches for that use: {why}."
        for name, why in suite.skipped.items()
        if isinstance(why, Obstacle)
    ]
    verdict = worst([row.verdict for row in rows if row.verdict])
    verdict = without_pass(verdict) if obstacles else verdict
    leaks = _of_all_scenarios(runs)
    unwaived = [leak for leak in leaks if not leak.waiver]
    deciding = _deciding(runs, unwaived)
    results = [result for run in runs for result in run.results.values()]
    strongest = min(
        deciding.results.items(),
        key=lambda item: (deciding.scenario.verdicts or {})[item[0]] != deciding.scenario.verdict,
    )[1]
    timings = [result.timing for result in results if result.timing.verdict != "no-leakage"]
    findings = SuiteFindings(
        verdict=verdict,
        peak=strongest.peak,
        fixed=0,
        random=0,
        smallest_effect=None,
        blockers=_blockers(runs, rows) + obstacles,
        leaks=unwaived,
        waived=[leak for leak in leaks if leak.waiver],
        waivers=list(campaigns[0].core.waivers),
        scenarios=rows,
        skipped={name: str(why) for name, why in suite.skipped.items()},
        has_scenarios=suite.has_scenarios,
        is_exhaustive=len(runs) == len(rows) and all(one.is_exhaustive for one in results),
        timing=timings[0] if timings else TimingVerdict(),
        campaign=_info(campaigns[deciding.number], [campaigns[run.number] for run in runs]),
    )
    return findings, deciding.number


def behind_waivers(campaign: Campaign, results: Iterable[Tested]) -> Campaign | None:
    """If all leaks are waived, returns the campaign with their fields equal in both classes.

    A leak hides the others in the logic that it reaches. There, those of other fields show.
    """
    leaks, core = [leak for result in results for leak in result.leaks], campaign.core
    if not leaks or not all(waiver_for(core.waivers, leak) for leak in leaks):
        return None
    fields = [name for leak in leaks for name in leak.fields]
    public = core.model_copy(update={"public": [*dict.fromkeys(core.public + fields)]})
    for change in _IF_IDLE:
        recipe = campaign.recipe.model_copy(update=change)
        rest = Campaign(public, recipe, campaign.seed, campaign.masks)
        rest.netlist = campaign.netlist
        if not (fields and rest.differing_fields):
            return None
        with suppress(IdleDesignError):
            rest.interface.check_exercised(rest.batch(range(LANES)))
            break
    return rest


def _in_program(leak: Leak, campaign: Campaign) -> Leak:
    """With the instruction that a processor executes when the leak begins."""
    interface, execution = campaign.interface, campaign.trial.execution
    if not (isinstance(interface, Programmed) and execution):
        return leak
    if not (stored := execution.line_in(leak.cycle)):
        return leak
    line = Line(stored.address, stored.file, stored.line, stored.source, stored.label)
    program = interface.program_coverage()
    unmasks = any(one.address == line.address for one, _ in program.unmasked + program.branches)
    is_to_blame = unmasks and campaign.core.is_masked and campaign.masks
    return replace(leak, assembly=line, meaning=_UNMASKS if is_to_blame else leak.meaning)


def _judged(index: int, row: Scenario, campaign: Campaign, results: Mapping[str, Tested]) -> _Run:
    def reason(leak: Leak) -> str | None:
        waiver = waiver_for(campaign.core.waivers, leak)
        return waiver.reason if waiver else None

    leaks = [
        replace(_in_program(leak, campaign), scenarios=[row.name], waiver=reason(leak))
        for leak in merged(leak for result in results.values() for leak in result.leaks)
    ]
    is_timing_waived = any(leak.waiver and leak.carrier == "timing" for leak in leaks)
    blockers = [blocker for result in results.values() for blocker in result.blockers]
    verdicts = {}
    for name, result in results.items():
        verdicts[name] = result.verdict
        is_explained = is_timing_waived if result.timing.verdict == "leakage" else result.leaks
        if result.verdict == "leakage" and is_explained and all(map(reason, result.leaks)):
            may_pass = result.is_exhaustive and not result.blockers
            verdicts[name] = "no-leakage" if may_pass else "inconclusive"
            blockers += [_NOT_ALL_EXAMINED] * (not result.is_exhaustive)
    verdict = worst(list(verdicts.values()))
    if verdict == "leakage":
        blockers = [blocker for blocker in blockers if blocker != _NOT_ALL_EXAMINED]
    traces = min(result.traces for result in results.values())
    row = replace(
        row, verdict=verdict, cycles=campaign.trial.cycles, traces=traces, verdicts=verdicts
    )
    return _Run(index, row, results, leaks, list(dict.fromkeys(blockers)))


def _of_all_scenarios(runs: Sequence[_Run]) -> list[Leak]:
    """Cycles mean nothing across scenarios, so one scenario describes a statement wholly."""
    by_statement: dict[Statement, Leak] = {}
    every = [leak for run in runs for leak in run.leaks]
    for leak in sorted(every, key=lambda leak: (leak.order, leak.may_follow)):
        first = by_statement.setdefault(leak.statement, leak)
        by_statement[leak.statement] = replace(
            first,
            scenarios=list(dict.fromkeys(first.scenarios + leak.scenarios)),
            fields=sorted({*first.fields, *leak.fields}),
        )
    return list(by_statement.values())


def _deciding(runs: Sequence[_Run], leaks: Sequence[Leak]) -> _Run:
    """That of the first finding, or else the first with the worst verdict."""
    if leaks:
        return next(run for run in runs if run.scenario.name == leaks[0].scenarios[0])
    verdict = worst([run.scenario.verdict for run in runs if run.scenario.verdict])
    return next(run for run in runs if run.scenario.verdict == verdict)


def _blockers(runs: Sequence[_Run], rows: Sequence[Scenario]) -> list[str]:
    names: dict[str, list[str]] = {}
    for run in runs:
        for blocker in run.blockers:
            names.setdefault(blocker, []).append(run.scenario.name)
    return [
        blocker if len(own) == len(runs) else f"In {', '.join(own)}: {blocker}"
        for blocker, own in names.items()
    ] + [
        f"The core fails in the scenario {row.name}, so nothing vouches for that use: {row.failure}"
        for row in rows
        if row.failure
    ]


def _info(deciding: Campaign, campaigns: Sequence[Campaign]) -> CampaignInfo:
    differing = {name for campaign in campaigns for name in campaign.differing_fields}
    fields = [name for name in deciding.interface.field_names if name in differing]
    return deciding.info.model_copy(
        update={"untested": untested(campaigns), "differing_fields": fields}
    )
