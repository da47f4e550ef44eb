"""The coverage of a core's scenarios: what they leave unused, and what happens if it is forced."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fobos.dut.campaign import Campaign
from fobos.nettest.coverage.gaps import Opening, Unused
from fobos.nettest.coverage.reachability import Prover
from fobos.nettest.coverage.result import Coverage
from fobos.nettest.coverage.statements import gaps_by_statement
from fobos.nettest.coverage.trials import AT_LENGTH, BRIEFLY, Trials, choose_starts
from fobos.nettest.coverage.usage import Usage, usage_of
from fobos.nettest.source_map import SourceMap
from fobos.sim.lanes import LANES
from fobos.sim.simulator import start_settled
from fobos.util.parallel import map_on_threads
from fobos.util.progress import progress

# A design has hundreds of controls that never change, such as a counter's top bits, but few ways
# into legs that stay closed. So the legs get more moments, and some long trials.
_MOMENTS, _LEG_MOMENTS, _LONG_MOMENTS, _GLITCH_MOMENTS = 24, 200, 4, 8


def measure_coverage(campaigns: Sequence[Campaign], order: int) -> Coverage:
    """Finds what shares can reach and none of those campaigns used, and tries it at that order.

    They are the scenarios of one core, with the masks on. One whose classes do not differ tests
    nothing, and so covers nothing. The result does not depend on their seeds. A core without masks
    has no shares, and so no gaps. Raises CoreError if the core cannot run one of them.
    """
    core = campaigns[0].core
    if not core.is_masked:
        return Coverage()
    if not all(campaign.masks for campaign in campaigns):
        raise ValueError("coverage needs the masks on, since they show where the shares are")
    if not (campaigns := [campaign for campaign in campaigns if campaign.differing_fields]):
        return Coverage()
    for campaign in campaigns:
        _ = campaign.trial  # which has threads of its own
    netlist, usages = campaigns[0].netlist, map_on_threads(usage_of, campaigns)
    usage = functools.reduce(Usage.joined, usages)
    unused, start = Unused(netlist, usage), _state_after_reset(campaigns[0])
    search = _Search(usages, usage, unused, Prover(netlist, usage.varied, start))
    meetings = search.meetings(campaigns)
    # With one share at zero for each further probe, a leak of a higher order is one of the first.
    if 1 < order < core.facts.shares:
        live = core.facts.shares - order + 1
        meetings = (
            search.meetings([campaign.with_shares(live) for campaign in campaigns]) | meetings
        )

    has_gaps = unused.legs or len(unused.registers) or meetings
    gaps = gaps_by_statement(SourceMap(campaigns[0]), usage, unused, meetings) if has_gaps else []
    unused_legs = sum(map(len, unused.legs.values()))
    return Coverage(tuple(gaps), unused.leg_count, unused_legs, search.trials)


class _Search:
    """For the openings behind which shares could meet."""

    def __init__(
        self, usages: Sequence[Usage], usage: Usage, unused: Unused, prover: Prover
    ) -> None:
        self._usages, self._usage, self._unused, self._prover = usages, usage, unused, prover
        self.trials = 0

    def meetings(self, campaigns: Sequence[Campaign]) -> dict[Opening, int]:
        """Each with a net that then leaks."""
        legs, is_impossible = list(self._unused.legs), self._prover.is_impossible
        events: list[Opening] = [
            (one,) for one in self._unused.events if (one,) not in self._unused.legs
        ]
        if not (legs or events):
            return {}
        trials = Trials(campaigns, self._usage, self._unused, legs + events)
        starts = functools.partial(choose_starts, campaigns, self._usages)
        rare = [one for one in legs if any(map(self._usage.never_had, one))]
        rounds = (
            (legs, _LEG_MOMENTS, BRIEFLY),
            (events, _MOMENTS, BRIEFLY),
            (rare, _LONG_MOMENTS, AT_LENGTH),
        )
        found: dict[Opening, int] = {}
        with progress(
            f"Forcing unused logic of {campaigns[0].core.name}", len(rounds) + 1
        ) as reached:
            for done, (openings, moments, rhythms) in enumerate(rounds, start=1):
                left = [one for one in openings if one not in found]
                found |= trials.each(left, starts(moments), rhythms)
                reached(done)
            left = [one for one in legs + events if one not in found]
            found |= trials.in_glitches(left, starts(_GLITCH_MOMENTS))
            reached(len(rounds) + 1)
        # Flip-flops come first, and what is proved of them helps with the gates that they feed.
        meetings = {one: found[one] for one in sorted(found) if not is_impossible(one)}
        others = [opening for opening in legs if opening not in found]
        # Any meeting may be waived, so none ends the search.
        while len(others) > 1 and (found := trials.together(others, starts(_MOMENTS))):
            excluded = set(filter(is_impossible, found))
            meetings |= {} if excluded else found
            others = [opening for opening in others if opening not in (excluded or found)]
        self.trials += trials.count
        return meetings


def _state_after_reset(campaign: Campaign) -> dict[int, int]:
    """The level of each flip-flop that does not depend on how it powered up."""
    netlist = campaign.netlist
    stimulus = replace(campaign.reseeded(0).stimulus(range(LANES)), scrambled=True)
    circuit, _ = start_settled(netlist, stimulus)
    planes = circuit.values[: netlist.first_gate]
    return {
        net: level
        for level, word in enumerate((np.uint64(0), ~np.uint64(0)))
        for net in np.flatnonzero((planes == word).all(axis=1)).tolist()
    }
