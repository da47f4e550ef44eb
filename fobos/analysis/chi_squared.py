"""The chi-squared test (Moradi, Richter, Schneider and Standaert, TCHES 2018), as an accumulator.

Each sample has BINS bins, on a grid of multiples of a power of two: the finest that spans its
values. A finer grid folds exactly into a coarser one, so the counts do not depend on how the
traces were split.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from fobos.analysis.arrays import Floats, as_labels, as_traces, check_memory, check_same, native
from fobos.errors import InputError
from fobos.util.jit import kernel
from fobos.util.parallel import map_on_threads

BINS = 256
MIN_EXPECTED = 5  # traces in each cell of the table
_FINEST = -1000  # the exponent of the narrowest bin
_STRIP = 128  # samples whose counts stay in the cache together
_CROWDED = 0.9  # of the traces

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class ChiSquaredResult:
    """The values of a chi-squared test, without a verdict. Each array has one for each sample."""

    statistic: Floats
    """Pearson's statistic, without Yates's correction."""
    degrees_of_freedom: Integers
    """The number of bins after pooling, less one. Where it is 0, nothing was tested and p is 1."""
    p: Floats
    """The p-value of each sample alone, which is not corrected for the number of samples."""
    confirmed_p: Floats
    """The same as `p`, but never lower than the p-value of the G statistic.

    A verdict of leakage needs this value to be low. When one class is much smaller, Pearson's
    statistic has a longer tail than the chi-squared distribution.
    """
    counts: tuple[int, int]
    """The numbers of traces in the fixed and the random class."""
    crowded: NDArray[np.bool_]
    """Whether outliers made the bins so wide that two of them hold nearly every trace."""

    @classmethod
    def side_by_side(cls, windows: Sequence["ChiSquaredResult"]) -> "ChiSquaredResult":
        """Of all samples, from those of neighbouring windows of the same traces."""
        names = vars(windows[0]).keys() - {"counts"}
        joined = {name: np.concatenate([vars(one)[name] for one in windows]) for name in names}
        return cls(counts=windows[0].counts, **joined)

    @property
    def lowest(self) -> int:
        """The sample with the lowest p-value or, where that underflows, the highest statistic."""
        return int(np.lexsort([self.degrees_of_freedom - self.statistic, self.p])[0])


class ChiSquared:
    """Accumulates Pearson's chi-squared test between a fixed and a random class.

    At each sample, it counts the values of each class in up to 256 bins, and compares the counts
    with those that equal distributions would give:

        statistic = sum over the bins of both classes of (count - expected)^2 / expected

    The width of the bins is the smallest power of two that spans the sample's values, so 8-bit
    codes keep a bin each. For a verdict, use `fobos.chi2`.

    Args:
        min_expected: Neighbouring bins are pooled until each class expects this many traces in
            each.

    Examples:
        >>> from fobos.analysis import ChiSquared
        >>> fixed, random = [[0]] * 30 + [[1]] * 10, [[0]] * 10 + [[1]] * 30
        >>> test = ChiSquared()
        >>> test.update(fixed + random, [0] * 40 + [1] * 40)
        >>> result = test.result()  # each of the four counts is 10 away from the expected 20
        >>> result.statistic.tolist(), result.degrees_of_freedom.tolist()
        ([20.0], [1])
    """

    def __init__(self, min_expected: float = MIN_EXPECTED) -> None:
        self.min_expected = min_expected
        self._tables = np.zeros((0, 2, BINS), np.int64)
        self._ends = np.zeros((2, 0))  # the lowest and the highest value
        self._rounded = np.zeros(0, bool)  # whether any value lies off the grid

    def update(self, traces: ArrayLike, labels: ArrayLike) -> None:
        """Adds a batch of traces.

        Args:
            traces: An array of traces x samples, of any integer or float type. Every batch must
                have the same number of samples.
            labels: The class of each trace: 0 for fixed or 1 for random.

        Raises:
            InputError: A shape or a label is wrong, a sample is NaN or infinite, or the counts
                would need over 2 GB of memory. Nothing is then added.
        """
        matrix = native(as_traces(traces))
        classes = as_labels(labels, len(matrix)).astype(np.uint8)
        if not len(matrix):
            return
        ends = np.array([matrix.min(axis=0), matrix.max(axis=0)], np.float64)
        if not (finite := np.isfinite(ends).all(axis=0)).all():
            raise InputError(f"sample {finite.argmin()} holds NaN or infinity")
        exponents, firsts = self._widen(ends)
        scales = np.ldexp(1.0, -exponents)
        map_on_threads(
            lambda left: _count(matrix, classes, left, scales, firsts, self._tables, self._rounded),
            range(0, matrix.shape[1], _STRIP),
        )

    def merge(self, other: "ChiSquared") -> None:
        """Adds the traces that another test has seen.

        Args:
            other: A test of the same number of samples. It is left unchanged.

        Raises:
            InputError: The number of samples differs.
        """
        if len(other._tables):
            grid, rounded = self._widen(other._ends), other._rounded.copy()
            _fold(other._tables, *_grid(other._ends), self._tables, *grid, rounded)
            self._rounded |= rounded

    def histogram(self, sample: int) -> tuple[Floats, Integers]:
        """Returns the counts of one sample, before any pooling.

        Args:
            sample: The index of the sample.

        Returns:
            The lower edges of the 256 bins, and the counts as 2 classes x 256 bins.
        """
        exponents, firsts = _grid(self._ends[:, [sample]])
        edges = np.ldexp((firsts + np.arange(BINS)).astype(float), exponents)
        return edges, self._tables[sample].copy()

    def result(self) -> ChiSquaredResult:
        """Computes the test from the traces so far. You can add more traces afterwards.

        Returns:
            The `statistic`, the `degrees_of_freedom` and the p-value `p` of each sample.

        Raises:
            InputError: A class has no trace.
        """
        fixed, random = self._tables[:1].sum(axis=(0, 2)).tolist()
        if not (fixed and random):
            raise InputError(
                f"a chi-squared test needs both classes, but there are {fixed} fixed and "
                f"{random} random traces"
            )
        pearson, g, dof, fullest = _test(self._tables, fixed, random, float(self.min_expected))
        p, confirmed = (
            np.where(dof > 0, special.chdtrc(np.maximum(dof, 1), statistic), 1.0)
            for statistic in (pearson, np.clip(g, 0, pearson))
        )
        varies = self._ends[0] < self._ends[1]
        crowded = self._rounded & varies & (fullest > _CROWDED * (fixed + random))
        return ChiSquaredResult(pearson, dof, p, confirmed, (fixed, random), crowded)

    def _widen(self, ends: Floats) -> tuple[Integers, Integers]:
        """Makes room for those values too, and gives the new grid."""
        samples = ends.shape[1]
        if not len(self._tables):
            check_memory(memory(samples), f"a chi-squared test of {samples:,} samples")
            self._tables, self._ends = np.zeros((samples, 2, BINS), np.int64), ends
            self._rounded = np.zeros(samples, bool)
        check_same("samples", samples, len(self._tables))
        old = _grid(self._ends)
        self._ends = np.array([np.minimum(ends, self._ends)[0], np.maximum(ends, self._ends)[1]])
        new = _grid(self._ends)
        if not np.array_equal(old, new):
            tables, self._tables = self._tables, np.zeros(self._tables.shape, np.int64)
            _fold(tables, *old, self._tables, *new, self._rounded)
        return new


def memory(samples: int) -> int:
    """In bytes: the counts, and their copy on a new grid."""
    return 2 * samples * 2 * BINS * 8


def _grid(ends: Floats) -> tuple[Integers, Integers]:
    """The exponent of the bins' width, and the first bin's place in multiples of that width."""
    largest, half_span = np.abs(ends).max(axis=0), ends[1] / 2 - ends[0] / 2
    bounds = [
        np.where(largest > 0, np.frexp(largest)[1] - 53, _FINEST),  # no finer than a float64
        np.where(half_span > 0, np.frexp(half_span)[1] - BINS.bit_length(), _FINEST),
    ]
    exponents = np.max(bounds, axis=0, initial=_FINEST).astype(np.int64)
    while True:
        places = np.floor(np.ldexp(ends, -exponents)).astype(np.int64)
        first, last = np.where(ends < 0, np.minimum(places, -1), places)  # even if it underflows
        if not (too_fine := last - first >= BINS).any():
            return exponents, first
        exponents += too_fine


@kernel
def _count(
    traces: NDArray[Any],
    labels: NDArray[np.uint8],
    left: int,
    scales: Floats,
    firsts: Integers,
    tables: Integers,
    rounded: NDArray[np.bool_],
) -> None:
    width, bins = min(_STRIP, traces.shape[1] - left), np.empty(_STRIP, np.int32)
    for row in range(len(traces)):
        for at in range(width):  # apart from the counting, this loop can be vectorised
            sample = np.uintp(left + at)
            value = traces[row, sample]
            scaled = value * scales[sample]
            if (scaled == 0) & (value != 0):  # it underflowed, but lies on one side of zero
                scaled = 0.5 if value > 0 else -0.5
            place = np.floor(scaled)
            rounded[sample] |= place != scaled
            bins[at] = np.int32(place - np.float64(firsts[sample]))
        for at in range(width):
            tables[np.uintp(left + at), labels[row], np.uintp(bins[at])] += 1


@kernel
def _fold(
    tables: Integers,
    exponents: Integers,
    firsts: Integers,
    new_tables: Integers,
    new_exponents: Integers,
    new_firsts: Integers,
    rounded: NDArray[np.bool_],
) -> None:
    """Adds the tables to those on a grid that is no finer, and spans theirs."""
    for sample in range(len(tables)):
        shift = min(new_exponents[sample] - exponents[sample], 62)
        for column in range(BINS):
            for label in range(2):
                if tables[sample, label, column]:
                    place = firsts[sample] + column
                    rounded[sample] |= place >> shift << shift != place
                    new_column = (place >> shift) - new_firsts[sample]
                    new_tables[sample, label, new_column] += tables[sample, label, column]


@kernel
def _test(
    tables: Integers, fixed: int, random: int, min_expected: float
) -> tuple[Floats, Floats, Integers, Integers]:
    """Pearson's and the G statistic, the degrees of freedom, and the fullest two neighbours."""
    samples, total = len(tables), fixed + random
    pearson, g = np.zeros(samples), np.zeros(samples)
    dof, fullest = np.full(samples, -1), np.zeros(samples, np.int64)
    needed = max(min_expected * total / min(fixed, random), 1)
    for sample in range(samples):
        ours = pooled = before = 0
        rest = total
        for column in range(BINS):
            here = tables[sample, 0, column] + tables[sample, 1, column]
            fullest[sample], before = max(fullest[sample], before + here), here
            ours, pooled, rest = ours + tables[sample, 0, column], pooled + here, rest - here
            if pooled and (rest == 0 or min(pooled, rest) >= needed):
                for seen, size in (ours, fixed), (pooled - ours, random):
                    expected = pooled / total * size
                    pearson[sample] += (seen - expected) ** 2 / expected
                    g[sample] += 2 * seen * np.log(max(seen, 1) / expected)
                dof[sample] += 1
                ours = pooled = 0
    return pearson, g, dof, fullest
