"""Timing two contestants in turn, so that both meet the same load on the machine."""

import statistics
import time

PAIRS = 5


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def speed_ratio(ours, theirs, check, pairs=PAIRS):
    """How many times faster ours is. `check` takes both results; a first pair warms both up."""
    ratios = []
    for _ in range(1 + pairs):
        our_time, our_result = timed(ours)
        their_time, their_result = timed(theirs)
        check(our_result, their_result)
        ratios.append(their_time / our_time)
    return statistics.median(ratios[1:])
