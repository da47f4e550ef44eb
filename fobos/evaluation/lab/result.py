"""The one result of `fobos assess --bench`, from the t-tests of its sets."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

from fobos.analysis import verdict as rules
from fobos.analysis.runs.ttest import Assessment
from fobos.analysis.verdict import OrderVerdict, Verdict
from fobos.evaluation.lab.plan import Plan, TraceSet
from fobos.nettest.leaks import Leak
from fobos.nettest.suite import Scenario
from fobos.store.info import now, software


@dataclass(frozen=True)
class TestedSet:
    """One set of traces in a lab's assessment."""

    planned: TraceSet
    """What the set was to run, with its `name`."""
    test: Assessment | None
    """The t-test of the set, or None if an earlier leak ended the assessment."""

    @property
    def verdict(self) -> Verdict | None:
        """What the set means for the core. A control that leaks as it must counts as a pass."""
        if self.test and self.planned.is_control:
            return "no-leakage" if self.test.orders[-1].verdict == "leakage" else "inconclusive"
        return self.test.verdict if self.test else None


@dataclass(frozen=True, repr=False, kw_only=True)
class LabAssessment(Assessment):
    """The result of `fobos.assess` in a lab.

    Its `verdict`, `reasons` and `blockers` are those of all sets together. Its `traces`, `orders`,
    `peak` and `smallest_effect` are those of the `deciding` set.
    """

    renderer = "fobos.evaluation.lab.wording:describe"

    sets: list[TestedSet]
    """Every set of traces that was planned."""
    deciding: TestedSet
    """Of the sets with the worst verdict, the one with the strongest peak."""
    plan: Plan
    command: str
    """The command line that repeats the assessment."""
    created: str
    """The date and time of the assessment, in UTC."""
    software: str
    """The release of fobos that made it."""

    @property
    def reasons(self) -> list[str]:
        """Why the verdict is what it is."""
        return self.description().for_caller().reasons

    @property
    def leaks(self) -> list[Leak]:
        """An empty list, since a lab cannot name the statement that leaks."""
        return []

    @property
    def scenarios(self) -> list[Scenario]:
        """Each set with its verdict, which is None if a leak ended the assessment before it."""
        return [
            Scenario(*one.planned[:2], one.verdict, traces=one.test.traces if one.test else None)
            for one in self.sets
        ]

    @property
    def uncovered(self) -> list[dict[str, str]]:
        """Each `scenario` of the core that the lab could not run, with its `reason`."""
        return [{"scenario": name, "reason": why} for name, why in self.plan.left_out.items()]


def among(test: Assessment, count: int) -> Assessment:
    """Judges a t-test as one of so many, which share the rate at which chance denies a pass."""
    if test.result is None:
        return test

    def judged(one: OrderVerdict) -> OrderVerdict:
        is_sound = not (test.blockers or one.remark) and test.timing.verdict == "no-leakage"
        if not (one.peak and one.verdict == "inconclusive" and is_sound):
            return one
        peak = one.peak._replace(p_value=rules.corrected_p(one.peak.p_value, count))
        return replace(one, peak=peak, tests=one.tests * count, verdict=rules.decide(peak))

    orders = list(map(judged, test.orders))
    single = rules.uncorrected_p(rules.PASS_P, test.result.t.size * count)
    threshold = max(rules.THRESHOLD, -NormalDist().inv_cdf(single / 2))
    verdict = rules.worst([test.timing.verdict, *(one.verdict for one in orders)])
    effect = rules.smallest_effect(test.result, threshold)
    return replace(test, orders=orders, verdict=verdict, smallest_effect=effect)


def conclude_lab(
    plan: Plan, sets: list[TestedSet], earlier: dict[int, Verdict], command: str
) -> LabAssessment:
    """`earlier` has the folder's verdicts from before it was extended."""
    tests = [(one, one.test) for one in sets if one.test and not one.planned.is_control]
    verdict = rules.worst([test.verdict for _, test in tests])
    deciding, test = min(
        (pair for pair in tests if pair[1].verdict == verdict),
        key=lambda pair: pair[1].peak[:2] if pair[1].peak else (1, 1),
    )
    blockers = plan.blockers + [
        f"The control with {len(one.test.orders)} live shares shows no leak at that order, so the "
        "test may be blind there. Take more traces."
        for one in sets
        if one.test and one.planned.is_control and one.verdict != "no-leakage"
    ]
    joint: dict[str, Any] = {
        "verdict": rules.without_pass(verdict) if blockers else verdict,
        "blockers": [*dict.fromkeys(blockers + [line for _, t in tests for line in t.blockers])],
        "earlier": earlier,
    }
    return LabAssessment(
        **vars(test) | joint,
        sets=sets,
        deciding=deciding,
        plan=plan,
        command=command,
        created=now(),
        software=software(),
    )
