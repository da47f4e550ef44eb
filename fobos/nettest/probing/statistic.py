"""The tests of a set of signals, and what their numbers mean.

Both classes have the same number of simulations. A test is one of these:

- table: Pearson's statistic over the set's values. No column is pooled: a value that occurs once
  adds nothing, and one that occurs twice adds whether both are of one class, so a sparse table
  turns into a count of collisions. A set too wide for a table is hashed first.
- value: the most uneven column of that table, which the sum would drown.
- weight, toggles: the table of the number of ones, and of the signals that changed.
- span: the parities that are constant in some simulations of one class, tested on others.
- pairs: the most uneven signal, or XOR of two.

Each gives its *excess* over what equal classes would give, and degrees of freedom that are half its
variance. Both add up over independent groups of simulations. If classes were tossed coins, a
table's excess would be a quadratic form in signs with weights that are not negative, and so its
moments would be at most those of a chi-squared with these degrees. The p-value is Chernoff's bound
for that, which holds far out and for rare values too. Equal classes only make the excess steadier.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.verdict import DETECTION_RATE, P_LIMIT
from fobos.nettest.probing.kernels import statistics
from fobos.nettest.probing.kernels.bits import (
    FEWEST_TABLE_BITS,
    MOST_TABLE_BITS,
    Bits,
    new_workspace,
)
from fobos.nettest.probing.kernels.statistics import TEST_COUNT
from fobos.nettest.probing.sets import Indices, Sets
from fobos.sim.lanes import LANES
from fobos.util.parallel import map_on_threads, thread_count

ALL_TESTS = 2**TEST_COUNT - 1
SUSPECT_SCORE = -math.log10(P_LIMIT)
"""From here on, a set is tested again on fresh simulations."""
PLAIN_SCORE = 20
"""No number of tests gives it by chance."""
EFFECT_SIZE = 0.1
"""Cohen's phi. A set counts as tested if its table excludes this."""
LARGEST_GROUP = 2**22
"""Of simulations. The kernels' sums hold four times as many."""

Statistics = NDArray[np.float32]
"""Sets x tests x (excess, degrees of freedom). Both are 0 for a test that was not made."""
Floats = NDArray[np.float64]

_FEWEST_TESTED_BITS = 4
_PIECES_PER_THREAD = 8
_NEWTON_STEPS = 6


def table_bits(simulations: int) -> int:
    """The widest table: a larger one would take longer to read than to fill."""
    return min(max((simulations - 1).bit_length(), FEWEST_TABLE_BITS), MOST_TABLE_BITS)


def run_tests(bits: Bits, sets: Sets, wanted: NDArray[np.uint8], before: Indices) -> Statistics:
    """Tests sets of rows, on all threads. `statistics.run_tests` explains the arguments."""
    found = np.zeros((sets.total, TEST_COUNT, 2), np.float32)
    limit, widest = table_bits(2 * bits.half * LANES), int(sets.sizes.max(initial=1))
    ends = np.linspace(0, sets.total, thread_count() * _PIECES_PER_THREAD + 1).astype(int).tolist()
    pieces = iter(list(itertools.pairwise(ends)))

    def take_pieces(_: int) -> None:
        work = new_workspace(bits, sets.total, widest, limit)
        for first, stop in pieces:
            statistics.run_tests(bits, sets, wanted, before, limit, work, found, first, stop)

    map_on_threads(take_pieces, range(min(thread_count(), sets.total)))
    return found


def scores_of(found: NDArray[Any]) -> Floats:
    """-log10 of a bound on each p-value. The last axis is (excess, degrees of freedom)."""
    excess, freedom = np.maximum(found[..., 0], 0), np.maximum(found[..., 1], 1)
    return np.asarray(excess - freedom * np.log1p(excess / freedom), np.float64) / math.log(100)


@functools.cache
def _needed_excess(freedom: int) -> float:
    """The non-centrality with which so large a table becomes a suspect often enough."""
    from scipy import special  # scipy.optimize would take as long to load as a gadget to prove

    excess = 100 + 10 * math.sqrt(freedom)
    for _ in range(_NEWTON_STEPS):
        surplus = float(scores_of(np.array([excess, freedom]))) - SUSPECT_SCORE
        excess -= surplus * math.log(100) * (1 + freedom / excess)
    return float(special.chndtrinc(freedom + excess, freedom, 1 - DETECTION_RATE))


def effect_size(width: int, simulations: int, groups: int = 1) -> float:
    """The phi in a set of so many bits that 95 % of such runs would not pass."""
    # The first simulation with each value tells nothing.
    values = groups * 2**width
    repeats = simulations + values * math.expm1(-simulations / values)
    return math.sqrt(_needed_excess(values - groups) / repeats)


def simulations_for(width: int) -> int:
    """Those with which a set of so many bits counts as tested."""
    return math.ceil(_needed_excess(2**width - 1) / EFFECT_SIZE**2) + (1 << width)


def tested_bits(simulations: int, groups: int = 1) -> int:
    """The widest set that counts as tested."""
    widths = range(_FEWEST_TESTED_BITS, table_bits(simulations // groups) + 1)
    fitting = [one for one in widths if effect_size(one, simulations, groups) <= EFFECT_SIZE]
    return max(fitting, default=_FEWEST_TESTED_BITS)


def score_of_counts(counts: Indices) -> float:
    """The score of a table of values x classes, for the few that are not counted by a kernel."""
    both, total = counts.sum(axis=1), counts.sum()
    squares = (counts[:, 0] - counts[:, 1]).astype(np.float64) ** 2 / both
    excess = squares.sum() - (len(both) - 1) * total / (total - 1)
    return float(scores_of(np.array([excess, ((1 - 1 / both) * (1 - both / total)).sum()])))


def score_of_means(values: Indices, counts: Indices) -> float:
    """That of the difference between the classes' means, from the same table and its values."""
    both = counts.sum(axis=1)
    centred = values - values @ both / both.sum()
    square = (centred @ (counts[:, 0] - counts[:, 1])) ** 2 / max(centred**2 @ both, 1e-9)
    return float(scores_of(np.array([square - 1, 1])))
