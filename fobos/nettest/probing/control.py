"""Shows that the probing test is not blind, on the same design with too few shares."""

from dataclasses import replace

from fobos.nettest.probing import schedule
from fobos.nettest.probing.screening import CycleTask, Screen, UnionTask
from fobos.nettest.probing.statistic import PLAIN_SCORE, SUSPECT_SCORE
from fobos.util.parallel import in_batches

_CYCLES = 4  # of one task


def leaks_without_masks(pilot: Screen, cycles: range) -> bool:
    """Any design that uses its secrets in those cycles does so at once."""
    screen = replace(pilot, campaign=pilot.campaign.with_masks(False))
    tallies = (
        screen.run((CycleTask(one, {}, ends=False), 0)) for one in in_batches(cycles, _CYCLES)
    )
    return any((tally.scored.scores > PLAIN_SCORE).any() for tally in tallies)


def leaks_at_order(pilot: Screen, cycles: range, order: int, distance: int | None) -> bool:
    """Whether so many probes leak if some shares are zero, while no fewer of them do.

    It begins with a share for each probe. Where each probe sees several, it takes more.
    """
    counts = range(order, max(pilot.campaign.core.facts.shares, order + 1))
    screens = (replace(pilot, campaign=pilot.campaign.with_shares(count)) for count in counts)
    return any(_needs_all(screen, cycles, order, distance) for screen in screens)


def _needs_all(screen: Screen, cycles: range, order: int, distance: int | None) -> bool:
    for reach in dict.fromkeys([0, distance]):  # single cycles are cheap, and mostly enough
        for task in schedule.for_unions(screen, cycles, order, reach, screen.size.group).tasks:
            assert isinstance(task, UnionTask)
            scored = screen.run((task, 0)).scored
            plain = scored.probes[scored.scores > PLAIN_SCORE]
            if len(plain) and (screen.scores_without_one(task, plain) < SUSPECT_SCORE).any():
                return True
    return False
