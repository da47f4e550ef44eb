"""From a survey's sums to ranked causes and a verdict."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fobos.analysis.verdict import LEAK_CHANCE, PASS_CHANCE, Verdict
from fobos.cores.netlist import FIRST_INPUT
from fobos.cores.origins import Origins, Statement
from fobos.store.info import Campaign, Phase
from fobos.verify.locate import statistic
from fobos.verify.locate.causes import Flags, Tracer
from fobos.verify.locate.findings import Carrier, Findings, Leak
from fobos.verify.locate.statistic import CHANGE, TOGGLES, VALUE, Floats
from fobos.verify.locate.survey import Survey

MIN_TRACES = 400  # a class: with fewer, one delay assignment could miss even a bare bit
_HIGH_CHANCE = 0.5
_TIMING_TESTS = 2  # the mean and the spread of the busy cycles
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
        self.tests = nets * survey.cycles * (TOGGLES + 1 + len(survey.delay_seeds)) + _TIMING_TESTS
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
        self.fixed, self.total = map(int, self.sizes.sum(axis=0))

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
        timing = self._timing_score()
        verdict, reasons = self._judge(bool(cause), timing)
        return Findings(
            verdict=verdict,
            leaks=[leak for _, leak in sorted(leaks.values(), key=lambda pair: pair[0])],
            reasons=reasons,
            scope=self._scope(verdict),
            campaign=self.campaign,
            fixed=self.fixed,
            random=self.total - self.fixed,
            tests=self.tests,
            threshold=self.threshold,
            delay_seeds=self.survey.delay_seeds,
            instances=[name or self.survey.source.core.top for name in self.instances.tolist()],
            peaks=self.peaks.T.astype(np.float32),
        )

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

    def _busy_cycles(self) -> Floats:
        busy = self.survey.busy_cycles
        return np.where(busy > 0, busy, self.survey.cycles + 1).astype(np.float64)

    def _timing_score(self) -> float:
        busy = self._busy_cycles()
        spread = np.round(np.abs(busy - busy.mean()), 6)
        return max(abs(statistic.score(one, self.survey.is_fixed)) for one in (busy, spread))

    def _judge(self, handshake_leaks: bool, timing: float) -> tuple[Verdict, list[str]]:
        height = max(float(self.peaks.max()), timing)
        chance = statistic.chance(height, self.tests)
        peak = (
            f"The highest score is {height:.2f}, and leakage starts at {self.threshold:.2f}. "
            f"The chance that a clean core scores so high in {self.tests:,} tests is "
            + ("high." if chance > _HIGH_CHANCE else f"at most {max(chance, 1e-15):.2g}.")
        )
        if height > self.threshold:
            reasons = [peak]
            if self.ever_leaks.any():
                reasons.append(f"{self.ever_leaks.sum():,} nets leak in some cycle.")
            if handshake_leaks or timing > self.threshold:
                busy, is_fixed = self._busy_cycles(), self.survey.is_fixed
                reasons.append(
                    f"The timing depends on the class: fixed traces take "
                    f"{busy[is_fixed].mean():,.3f} cycles on average and random ones "
                    f"{busy[~is_fixed].mean():,.3f}."
                )
            return "leakage", reasons
        doubts = self._doubts()
        if chance < PASS_CHANCE and not doubts:
            where = "in the timing"
            if height > timing:
                leak = self._leak(self.highest, 1)
                where = f"at {leak.net} ({leak.file}:{leak.line}) in cycle {leak.cycle}"
            doubts.append(
                f"That is too small to pass and too large to fail. The peak is {where}. "
                "Double the number of traces once, with the same --seed, and report both results."
            )
        return ("inconclusive" if doubts else "no-leakage"), [peak, *doubts]

    def _doubts(self) -> list[str]:
        doubts = []
        if not self.campaign.differing_fields:
            doubts.append("The recipe has only one class. Choose one with a fixed class.")
        elif min(self.fixed, self.total - self.fixed) < MIN_TRACES:
            doubts.append(f"A pass needs {MIN_TRACES} traces in each class. Give a larger -n.")
        elif not self.ever_varies.any():
            doubts.append("Every net is the same in all traces, which is no evidence.")
        if unfinished := int((self.survey.busy_cycles == 0).sum()):
            doubts.append(
                f"{unfinished:,} traces hang or run longer than the {self.survey.cycles:,} cycles "
                "that were tested. Find out why the core's timing varies so much."
            )
        return doubts

    def _scope(self, verdict: Verdict) -> list[str]:
        netlist, assignments = self.survey.netlist, len(self.survey.delay_seeds)
        lines = [
            f"Tested {netlist.net_count:,} nets in each of {self.survey.cycles:,} cycles, on "
            f"{self.total:,} traces: {self.fixed:,} fixed, {self.total - self.fixed:,} random. "
            f"The seed is {self.campaign.seed}.",
            f"Settled values, settled transitions, and toggles with glitches under {assignments} "
            "assignments of gate delays. No simulation vouches for a chip.",
        ]
        if self.campaign.shares > 1 and not self.campaign.masks:
            lines.append("Masks were off.")
        if verdict != "no-leakage":
            return lines
        limit = statistic.threshold(PASS_CHANCE, self.tests)
        effect = statistic.smallest_effect(limit, self.total)
        lines += [
            f"The smallest effect that it could have seen is a difference of {effect:.3f} standard "
            f"deviations on one net in one cycle, or {effect * assignments**0.5:.3f} for a glitch "
            "of one delay assignment, in 95 % of such runs.",
            "The test is of first order, one net at a time. Leaks that take several nets together, "
            "higher orders, or other gate delays (another --seed) remain possible.",
        ]
        if still := int((~self.ever_varies[FIRST_INPUT:]).sum()):
            lines.append(f"{still:,} nets do the same in all traces, and are no evidence.")
        if netlist.storage.clock >= 0:
            lines.append("Toggles were counted in both clock phases, values only after the second.")
        if len(netlist.storage.memories):
            lines.append("Of a block RAM only the ports were tested, not the cells.")
        for name, what in ("key", "of the key alone"), ("tag", "in the check of a wrong tag"):
            if name not in self.campaign.differing_fields:
                lines.append(f"The recipe cannot show a leak {what}.")
        return lines


def _phase(phases: list[Phase], cycle: int) -> str:
    for phase in phases:
        if cycle < phase.stop:
            name = f"{phase.name} of operation {phase.operation + 1} ({phase.operation_name})"
            return name if cycle >= phase.start else f"before the {name}"
    return "after the last output"
