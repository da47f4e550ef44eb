"""What each net does in each cycle, summed over the traces of each class, and its test.

The class of a trace is a fair coin. If a net does not leak, the sum of its deviations from the
mean, taken with the sign of the class, is therefore a sum of fixed numbers with random signs. The
score z is that sum over its standard deviation. Its tail is at most 3.18 times the normal one
(Bentkus and Dzindzalieta, 2015), however rarely the net toggles: k events give at most sqrt(k).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fobos.analysis.verdict import DETECTION_RATE
from fobos.nettest.scan import NetScan
from fobos.sim.circuit import Circuit, net_toggles
from fobos.sim.driver import Harness, step
from fobos.sim.lanes import Planes, add_ones, any_lane, every_lane, load, subroutine, sum_of_words
from fobos.util.jit import kernel

Counts = NDArray[np.uint32]
Floats = NDArray[np.float64]

SETTLED_SUMS = 4  # the value in the fixed class and in both, then its change in the same way
TOGGLE_SUMS = 3  # the toggles in the fixed class and in both, then their squares in both
MAX_TRACES = 2**32 // 15**2  # the squares of one delay assignment fit into 32 bits

# Adding up a vector's words is slow, so several sums share a word, in fields of these sizes.
_SETTLED_BITS, _TOGGLE_BITS = 16, 20
_UNCOUNTED = -1

_POOLED_TESTS = 3  # the value, its change, and the toggles under all delay assignments
_TAIL_FACTOR = 3.18


@kernel
def count_cycle(circuit: Circuit, classes: Planes, settled: Counts, toggles: Counts) -> None:
    """Adds the last cycle of a watched circuit to a row for each net.

    `classes` has two planes: the lanes of the fixed class, and those of either class.
    """
    _count_cycle(circuit, classes, settled, toggles, np.full(len(settled), _UNCOUNTED))


@subroutine
def _count_cycle(
    circuit: Circuit, classes: Planes, settled: Counts, toggles: Counts, ones: NDArray[np.int64]
) -> None:
    """`ones` keeps the two sums of each net's value, for the cycles in which it stays still."""
    fixed, used, none = load(classes, 0), load(classes, 1), every_lane(False)
    for net in range(len(settled)):
        total = ones[net]
        if circuit.first_event[net] or total == _UNCOUNTED or len(circuit.counters):
            value, bits = load(circuit.values, net), net_toggles(circuit, net)
            sums = add_ones(add_ones(none, value & fixed, 0), value & used, _SETTLED_BITS)
            sums = add_ones(sums, bits[0] & fixed, 2 * _SETTLED_BITS)
            total = sum_of_words(add_ones(sums, bits[0] & used, 3 * _SETTLED_BITS))
            ones[net] = total & (1 << 2 * _SETTLED_BITS) - 1
            in_fixed, in_both = _field(total, 2, _SETTLED_BITS), _field(total, 3, _SETTLED_BITS)
            settled[net, 2] += in_fixed
            settled[net, 3] += in_both
            glitches = _glitch_sums(bits, fixed, used)
            toggles[net, 0] += in_fixed + _field(glitches, 0, _TOGGLE_BITS)
            toggles[net, 1] += in_both + _field(glitches, 1, _TOGGLE_BITS)
            toggles[net, 2] += in_both + _field(glitches, 2, _TOGGLE_BITS)
        settled[net, 0] += _field(total, 0, _SETTLED_BITS)
        settled[net, 1] += _field(total, 1, _SETTLED_BITS)


@subroutine
def _field(word: int, index: int, bits: int) -> int:
    return word >> index * bits & (1 << bits) - 1


@subroutine
def _glitch_sums(bits: Any, fixed: Any, used: Any) -> Any:
    """What the higher bits of a count add to its three sums. Few nets have the highest."""
    sums = _add_bit(every_lane(False), bits, 1, fixed, used)
    if any_lane(bits[2] | bits[3]):
        sums = _add_bit(_add_bit(sums, bits, 2, fixed, used), bits, 3, fixed, used)
    return sum_of_words(sums)


@subroutine
def _add_bit(sums: Any, bits: Any, high: int, fixed: Any, used: Any) -> Any:
    lanes = bits[high] & used
    sums = add_ones(sums, lanes & fixed, high)
    sums = add_ones(sums, lanes, _TOGGLE_BITS + high)
    sums = add_ones(sums, lanes, 2 * _TOGGLE_BITS + 2 * high)
    for low in range(high):
        sums = add_ones(sums, lanes & bits[low], 2 * _TOGGLE_BITS + high + low + 1)
    return sums


@kernel
def count_cycles(
    circuit: Circuit,
    harness: Harness,
    first: int,
    classes: Planes,
    settled: Counts,
    toggles: Counts,
) -> None:
    """Runs from cycle `first`, for as many cycles as the sums have."""
    ones = np.full(len(circuit.values), _UNCOUNTED)
    for index in range(len(settled)):
        step(circuit, harness, first + index)
        _count_cycle(circuit, classes, settled[index], toggles[index], ones)


class NetCounts(NamedTuple):
    settled: Counts
    """Cycles x nets x SETTLED_SUMS."""
    toggles: Counts
    """Delay assignments x cycles x nets x TOGGLE_SUMS."""


@dataclass(frozen=True)
class NetCounter:
    """The observer that counts the ones, changes and toggles of each net."""

    nets: int

    def bytes_per_cycle(self, assignments: int) -> int:
        return 4 * self.nets * (SETTLED_SUMS + assignments * TOGGLE_SUMS)

    def empty(self, cycles: int, assignments: int) -> NetCounts:
        return NetCounts(
            np.zeros((cycles, self.nets, SETTLED_SUMS), np.uint32),
            np.zeros((assignments, cycles, self.nets, TOGGLE_SUMS), np.uint32),
        )

    def add(
        self,
        sums: NetCounts,
        rows: slice,
        first_cycle: int,
        circuit: Circuit,
        harness: Harness,
        classes: Planes,
    ) -> None:
        settled, toggles = sums.settled[rows], sums.toggles[0, rows]
        count_cycles(circuit, harness, first_cycle, classes, settled, toggles)

    def merge(self, total: NetCounts, sums: NetCounts, assignment: int) -> None:
        total.settled[:] += sums.settled
        total.toggles[assignment] += sums.toggles[0]


def score_count(scan: NetScan[NetCounts]) -> int:
    """The scores that the scan gives, for all its nets and cycles."""
    return scan.netlist.net_count * scan.cycles * (_POOLED_TESTS + len(scan.delay_seeds))


def scores_by_cycle(scan: NetScan[NetCounts]) -> Iterator[tuple[Floats, Any, Any]]:
    """Runs the scan. For each cycle it gives what `scores` does, and whether each net toggles."""
    for counts in scan:
        sizes = scan.sizes
        for index in range(len(counts.settled)):
            toggles = counts.toggles[:, index]
            yield *scores(counts.settled[index], toggles, sizes), toggles[:, :, 1].any(axis=0)
        del counts, toggles  # before the next window's are made


@kernel
def scores(settled: Counts, toggles: Counts, sizes: NDArray[np.int64]) -> tuple[Floats, Any]:
    """For one cycle: z as tests x nets, and whether each net differs between any two traces.

    The tests are of the value, its change, all toggles, and those of each delay assignment.
    `sizes` has a row for each delay assignment: its traces in the fixed class, and in both.
    """
    found, varies = (
        np.zeros((_POOLED_TESTS + len(sizes), len(settled))),
        np.zeros(len(settled), np.bool_),
    )
    fixed, total = sizes[:, 0].sum(), sizes[:, 1].sum()
    for net in range(len(settled)):
        for test in range(2):
            in_fixed, in_both = settled[net, 2 * test], settled[net, 2 * test + 1]
            signed, squares = _signed_sum(in_fixed, in_both, in_both, fixed, total)
            found[test, net] = _ratio(signed, squares)
            varies[net] |= squares != 0
        all_signed = all_squares = 0.0
        for part in range(len(sizes)):
            if not toggles[part, net, 1]:
                continue
            signed, squares = _signed_sum(
                toggles[part, net, 0],
                toggles[part, net, 1],
                toggles[part, net, 2],
                sizes[part, 0],
                sizes[part, 1],
            )
            found[_POOLED_TESTS + part, net] = _ratio(signed, squares)
            varies[net] |= squares != 0
            all_signed, all_squares = all_signed + signed, all_squares + squares
        found[2, net] = _ratio(all_signed, all_squares)
    return found, varies


def score(samples: Floats, is_fixed: NDArray[np.bool_]) -> float:
    """The z of one number a trace."""
    centred = samples - samples.mean()
    return _ratio(np.where(is_fixed, centred, -centred).sum(), centred @ centred)


@kernel
def _signed_sum(
    in_fixed: int, in_both: int, squares: int, fixed: int, total: int
) -> tuple[float, float]:
    """And the sum of squared deviations, which is its variance."""
    mean = in_both / total
    return 2 * (in_fixed - fixed * mean), squares - in_both * mean


@kernel
def _ratio(signed: float, squares: float) -> float:
    # A net that is the same in every trace is no evidence.
    return signed / math.sqrt(squares) if squares > 0 else 0.0


def student_t(z: float, fixed: int, total: int) -> float:
    """The same difference, fixed minus random, as a t with pooled variances."""
    explained = z * z * total / (4 * fixed * (total - fixed))
    if explained > 1 - 1e-9:
        return math.copysign(math.inf, z)
    return math.copysign(math.sqrt((total - 2) * explained / (1 - explained)), z)


def p_value(z: float, tests: int) -> float:
    """A bound on the probability of so high a score in any of the tests, if nothing leaks."""
    return min(1.0, float(tests * 2 * _TAIL_FACTOR * special.ndtr(-abs(z))))


def threshold(wanted_p_value: float, tests: int) -> float:
    return float(-special.ndtri(wanted_p_value / (tests * 2 * _TAIL_FACTOR)))


def smallest_effect(limit: float, traces: int) -> float:
    """The difference of means, in standard deviations, that 95 % of runs would score above it."""
    return 2 * (limit + float(special.ndtri(DETECTION_RATE))) / math.sqrt(traces)
