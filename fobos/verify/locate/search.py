"""From a survey's sums to ranked causes."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fobos.analysis.verdict import LEAK_CHANCE
from fobos.cores.origins import Origins, Statement
from fobos.store.info import Campaign, Phase
from fobos.verify.locate import statistic
from fobos.verify.locate.causes import Flags, Tracer
from fobos.verify.locate.findings import Carrier, Findings, Leak
from fobos.verify.locate.judging import TIMING_TESTS, Judge
from fobos.verify.locate.statistic import CHANGE, TOGGLES, VALUE, Floats
from fobos.verify.locate.survey import Survey

# Toggles include the settled change, so either may cross the threshold first by chance.
_SETTLED_SHARE = 0.8


class _Sighting(NamedTuple):
    may_follow: bool
    cycle: int
    net: int
    scores: Floats

    @property
    def rank(self) -> tuple[bool, int, float]:
        return self.may_follow, self.cycle, -float(np.abs(self.scores).max())


@dataclass
class _Group:
    first: _Sighting
    nets: set[int] = field(default_factory=set)


def search(survey: Survey, origins: Origins, campaign: Campaign) -> Findings:
    return _Search(survey, origins, campaign).findings()


class _Search:
    def __init__(self, survey: Survey, origins: Origins, campaign: Campaign) -> None:
        self.survey, self.origins, self.campaign = survey, origins, campaign
        nets = survey.netlist.net_count
        self.tests = nets * survey.cycles * (TOGGLES + 1 + len(survey.delay_seeds)) + TIMING_TESTS
        self.threshold = statistic.threshold(LEAK_CHANCE, self.tests)
        self.tracer = Tracer(survey.netlist)
        self.groups: dict[Statement, _Group] = {}
        self.instances, self.instance_of = np.unique(
            [statement.instance for statement in origins.statements], return_inverse=True
        )
        self.peaks = np.zeros((survey.cycles, len(self.instances)))
        self.highest = _Sighting(False, 0, 0, np.zeros(1))
        self.ever_varies, self.ever_leaks = np.zeros((2, nets), np.bool_)
        self.first_value_score = np.zeros(nets)

        for cycle, (settled, toggles) in enumerate(survey):
            if cycle == 0:
                self.sizes = survey.sizes
            scores, varies = statistic.scores(settled, toggles, self.sizes)
            self.ever_varies |= varies
            # A net that toggles equally often in all traces may still do so at different times.
            self._take(cycle, scores, varies | toggles[:, :, 1].any(axis=0))

    def _take(self, cycle: int, scores: Floats, active: Flags) -> None:
        heights = np.abs(scores).max(axis=0)
        leaks, value_leaks = heights > self.threshold, np.abs(scores[VALUE]) > self.threshold
        np.maximum.at(self.peaks[cycle], self.instance_of, heights)
        self.ever_leaks |= leaks
        fresh = value_leaks & (self.first_value_score == 0)
        self.first_value_score[fresh] = scores[VALUE, fresh]
        if heights[net := int(heights.argmax())] > np.abs(self.highest.scores).max():
            self.highest = _Sighting(False, cycle, net, scores[:, net].copy())

        causes, touched = self.tracer.advance(cycle, leaks, value_leaks, active)
        for net in np.flatnonzero(causes).tolist():
            sighting = _Sighting(bool(touched[net]), cycle, net, scores[:, net].copy())
            group = self.groups.setdefault(self.origins.statements[net], _Group(sighting))
            group.nets.add(net)
            if sighting.rank < group.first.rank:
                group.first = sighting

    def findings(self) -> Findings:
        leaks = {
            statement: (group.first.rank, self._leak(group.first, len(group.nets)))
            for statement, group in self.groups.items()
        }
        if cause := self.tracer.timing_cause():
            net, cycle = cause
            sighting = _Sighting(False, cycle, net, self.first_value_score[net : net + 1])
            leak, statement = self._leak(sighting, 1), self.origins.statements[net]
            rank = min(sighting.rank, leaks[statement][0]) if statement in leaks else sighting.rank
            leaks[statement] = rank, replace(leak, carrier="timing")
        judge = Judge(
            self.survey,
            self.campaign,
            self.tests,
            self.threshold,
            self.ever_leaks,
            self.ever_varies,
        )
        verdict, reasons = judge.verdict(float(self.peaks.max()), self._peak_place(), bool(cause))
        fixed, random = self.survey.counts
        return Findings(
            verdict=verdict,
            leaks=[leak for _, leak in sorted(leaks.values(), key=lambda pair: pair[0])],
            reasons=reasons,
            scope=judge.scope(verdict),
            campaign=self.campaign,
            fixed=fixed,
            random=random,
            tests=self.tests,
            threshold=self.threshold,
            delay_seeds=self.survey.delay_seeds,
            instances=[name or self.survey.source.core.top for name in self.instances.tolist()],
            peaks=self.peaks.T.astype(np.float32),
        )

    def _peak_place(self) -> str:
        net, cycle = self.highest.net, self.highest.cycle
        _, file, line = self.origins.statements[net]
        return f"at {self.origins.name(net)} ({file}:{line}) in cycle {cycle}"

    def _leak(self, sighting: _Sighting, nets: int) -> Leak:
        heights = np.abs(sighting.scores)
        test = int(heights.argmax())
        carrier: Carrier = "glitches"
        enough = min(self.threshold, _SETTLED_SHARE * heights.max())
        if heights[VALUE] >= enough:
            test, carrier = VALUE, "settled values"
        elif heights[CHANGE] >= enough:
            test, carrier = CHANGE, "settled transitions"
        fixed, total = self.sizes[test - TOGGLES - 1] if test > TOGGLES else self.sizes.sum(axis=0)
        statement = self.origins.statements[sighting.net]
        return Leak(
            net=self.origins.name(sighting.net),
            instance=statement.instance or self.survey.source.core.top,
            file=statement.file,
            line=statement.line,
            cycle=sighting.cycle,
            t=statistic.student_t(float(sighting.scores[test]), int(fixed), int(total)),
            phase=_phase(self.campaign.phases, sighting.cycle),
            carrier=carrier,
            nets=nets,
            may_follow=sighting.may_follow,
        )


def _phase(phases: list[Phase], cycle: int) -> str:
    for phase in phases:
        if cycle < phase.stop:
            name = f"{phase.name} of operation {phase.operation + 1} ({phase.operation_name})"
            return name if cycle >= phase.start else f"before the {name}"
    return "after the last output"
