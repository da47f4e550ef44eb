"""From the onsets of leaks to findings: one for each statement, the likeliest cause first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fobos.hdl.origins import Statement
from fobos.nettest.causes import Flags, Tracer
from fobos.nettest.dependence import NetInCycle, fields_behind
from fobos.nettest.leaks import Evidence, Leak, merged
from fobos.nettest.probing.findings.tracing import Onset, Tracing
from fobos.nettest.probing.findings.views import CARRIER_OF, Views
from fobos.nettest.probing.findings.witness import leaking_signals, witness_of
from fobos.nettest.probing.outcome import ProbingOutcome
from fobos.nettest.probing.sets import Signals, net_of, step_of
from fobos.nettest.source_map import SourceMap

WITNESSES = 50
"""So many findings get one."""


class Ranking(NamedTuple):
    leaks: list[Leak]
    untraced: int
    """The leaking sets of probes that were not followed to where they begin."""
    probes: dict[Statement, tuple[NetInCycle, ...]]
    """The net and cycle of each probe of each finding."""


class _RankedOnset(NamedTuple):
    """Of two, the lower is the likelier cause."""

    order: int
    may_follow: bool
    cycle: int
    grade: int
    negated_score: float
    onset: Onset


def rank_leaks(
    outcome: ProbingOutcome, source_map: SourceMap, simulated: Flags | None = None
) -> Ranking:
    """Finds where the leaks of a probing test begin.

    `simulated` says of each net whether the per-net test found it to leak, if that test was run.
    """
    views = Views(outcome)
    tracing, earlier = Tracing(outcome, views), list[Onset]()
    leaks: list[Leak] = []
    shown: list[set[NetInCycle]] = []
    probes: dict[Statement, tuple[NetInCycle, ...]] = {}
    for examiner, onsets in tracing:
        groups = defaultdict(list)
        for ranked in sorted(_ranked(onsets, earlier, outcome, views)):
            groups[source_map.statement(ranked.onset.probes[0][0])].append(ranked)
        earlier += onsets
        for rank, (statement, group) in enumerate(groups.items()):
            first = group[0]
            gravest = min(group, key=lambda one: (one.order, one.grade, one.cycle)).onset
            (net, cycle), nets = gravest.probes[0], list({one.onset.probes[0][0] for one in group})
            shown_by: list[Evidence] = ["model"]
            if simulated is not None and first.order == 1 and simulated[nets].any():
                shown_by.insert(0, "simulation")
            leak = source_map.leak(
                net,
                CARRIER_OF[gravest.model],
                cycle=first.cycle,
                strongest_cycle=cycle,
                nets=len(nets),
                may_follow=first.may_follow,
                shown_by=shown_by,
                order=first.order,
            )
            if rank < WITNESSES and statement not in probes:
                signals = leaking_signals(gravest, views, examiner)
                witness = witness_of(gravest, signals, outcome, views, examiner, source_map)
                leak = replace(leak, witness=witness)
            else:
                signals = views.together(gravest.probes, gravest.model)
            probes.setdefault(statement, gravest.probes)
            leaks.append(leak)
            shown.append(_at_cycle_ends(signals, outcome.cones.steps))
        del examiner
    fields = fields_behind(outcome.campaign, shown)
    leaks = [replace(leak, fields=own) for leak, own in zip(leaks, fields, strict=True)]
    return Ranking(merged(leaks), tracing.untraced, probes)


def _at_cycle_ends(signals: Signals, steps: int) -> set[NetInCycle]:
    """One in the middle of a cycle is taken at both its ends."""
    pairs = zip(net_of(signals).tolist(), step_of(signals).tolist(), strict=True)
    return {(net, at // steps) for net, step in pairs for at in (step, step + 1 - steps)}


def _ranked(
    onsets: Sequence[Onset], earlier: Sequence[Onset], outcome: ProbingOutcome, views: Views
) -> Iterator[_RankedOnset]:
    """Marks the onsets that depend on an earlier one, and drops registers that only pass one on."""
    netlist = outcome.campaign.netlist
    leaking, ending = defaultdict(list), defaultdict(list)
    for onset in (*earlier, *onsets):
        if len(onset.probes) == 1:
            leaking[onset.probes[0][1]].append(onset.probes[0][0])
    for onset in onsets:
        ending[max(cycle for _, cycle in onset.probes)].append(onset)

    tracer, first = Tracer(netlist, []), min([*leaking, *ending], default=0)
    nothing, everything = (
        np.zeros(netlist.net_count, np.bool_),
        np.ones(netlist.net_count, np.bool_),
    )
    for cycle in range(first, max(ending, default=-1) + 1):
        leaks = nothing.copy()
        leaks[leaking[cycle]] = True
        _, touched = tracer.advance(cycle, leaks, nothing, everything)
        for onset in ending[cycle]:
            sources = net_of(views.together(onset.probes, "glitch"))
            may_follow = bool(touched[sources[sources < netlist.first_gate]].any())
            # Behind a gated clock, a register can have a transition that its input never had.
            copies = onset.model == "standard" or netlist.storage.clock < 0
            is_stored = len(onset.probes) == 1 and onset.probes[0][0] < netlist.first_gate
            if not (may_follow and is_stored and copies):
                grade = views.models.index(onset.model)
                yield _RankedOnset(len(onset.probes), may_follow, cycle, grade, -onset.score, onset)
