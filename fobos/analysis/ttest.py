"""Welch's t-test at orders 1 to 3 (Schneider and Moradi, CHES 2015), as an accumulator."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.analysis.arrays import Floats, as_labels, as_traces, check_same, sweepable
from fobos.analysis.kernels.power_sums import LimitCounts, Limits
from fobos.analysis.moments import Moments, in_common_unit
from fobos.errors import InputError
from fobos.util.parallel import map_on_threads

ROUNDING = 1e-9  # a difference of moments this small, relative to them, is taken for zero

MAX_ORDER = 3
MIN_CLASS_SIZE = 2  # a variance needs two traces
# One class of a piece is a job for a thread. Pieces follow from the shape alone, so that results do
# not depend on the thread count. Small ones cost merges; very long ones gather rounding errors.
_PIECES_PER_ORDER = 2  # at order 1, a few threads already read as fast as memory delivers
_PIECE_VALUES, _PIECE_ROWS = (1 << 24, 1 << 28), (256, 1 << 20)  # the least and the most


class Welch(NamedTuple):
    t: Floats
    dof: Floats
    confirmed: Floats


def welch(
    difference: Floats, fixed_variance: Floats, random_variance: Floats, counts: tuple[int, int]
) -> Welch:
    """From variances over n."""
    fixed, random = counts[0] - 1, counts[1] - 1
    fixed_error = fixed_variance / fixed
    error = fixed_error + random_variance / random
    certain = np.where(difference == 0, 0.0, np.copysign(np.inf, difference))
    pooled = (fixed_variance / counts[1] + random_variance / counts[0]) * (
        sum(counts) / (fixed + random)
    )
    t, confirmed = (
        np.divide(difference, np.sqrt(variance), out=certain.copy(), where=variance > 0)
        for variance in (error, np.maximum(error, pooled))
    )
    part = np.divide(fixed_error, error, out=np.full_like(error, 0.5), where=error > 0)
    return Welch(t, 1 / (part**2 / fixed + (1 - part) ** 2 / random), confirmed)


@dataclass(frozen=True)
class TTestResult:
    """The values of a t-test at every sample, without a verdict."""

    t: Floats
    """Welch's t for the fixed class minus the random class, as orders x samples.

    Where neither class varies, it is 0 if the classes are equal and infinite if they are not. It is
    never NaN.
    """
    degrees_of_freedom: Floats
    """The Welch-Satterthwaite degrees of freedom of `cautious_t`, as orders x samples."""
    cautious_t: Floats
    """The same as `t`, except at order 3.

    There it allows for the error in the estimated mean and variance. A pass needs this value to be
    low.
    """
    confirmed_t: Floats
    """The same as `cautious_t`, but never larger than the t with pooled variances.

    A verdict of leakage needs this value to be high, because the variance estimate of a very small
    class is unreliable.
    """
    counts: tuple[int, int]
    """The numbers of traces in the fixed and the random class."""
    means: Floats
    """The mean of each class at each sample, as 2 x samples."""
    deviations: Floats
    """The standard deviations, as 2 x samples. They are exactly zero where a class is constant."""

    @property
    def varies(self) -> NDArray[np.bool_]:
        """For each sample, whether it takes more than one value."""
        return np.asarray(self.deviations.any(axis=0) | (self.t[0] != 0))


class TTest:
    """Accumulates Welch's t-test between a fixed and a random class, at orders 1 to `order`.

    With n0 fixed and n1 random traces, and variances that are divided by n - 1:

        t = (mean0 - mean1) / sqrt(variance0 / n0 + variance1 / n1)

    Order 1 tests the samples x themselves. Order 2 tests (x - mean)^2 and order 3 tests ((x - mean)
    / deviation)^3, each with the mean and the standard deviation of the trace's own class. A large
    |t| shows that the classes differ, but a small one proves nothing by itself. For a verdict, use
    `fobos.ttest`.

    Args:
        order: The highest order to test, from 1 to 3.

    Examples:
        >>> from fobos.analysis import TTest
        >>> test, other = TTest(), TTest()
        >>> test.update([[1], [3]], [0, 0])  # two fixed traces of one sample each
        >>> other.update([[5], [7]], [1, 1])
        >>> test.merge(other)
        >>> test.result().t.round(2).tolist()  # (2 - 6) / sqrt(2 / 2 + 2 / 2)
        [[-2.83]]
    """

    def __init__(self, order: int = 1) -> None:
        if order not in range(1, MAX_ORDER + 1):
            raise InputError(f"the order must be from 1 to {MAX_ORDER}, not {order}")
        self.order = order
        self._classes: dict[int, Moments] = {}

    @property
    def counts(self) -> tuple[int, int]:
        """The numbers of fixed and random traces so far."""
        fixed, random = (self._classes.get(label) for label in (0, 1))
        return fixed.count if fixed else 0, random.count if random else 0

    def update(self, traces: ArrayLike, labels: ArrayLike) -> None:
        """Adds a batch of traces.

        Args:
            traces: An array of traces x samples, of any integer or float type. Every batch must
                have the same number of samples.
            labels: The class of each trace: 0 for fixed or 1 for random.

        Raises:
            InputError: A shape or a label is wrong, or a sample is NaN or infinite. Nothing is then
                added.
        """
        self.update_and_count(traces, labels, None)

    def update_and_count(
        self, traces: ArrayLike, labels: ArrayLike, limits: Limits | NDArray[Any] | None
    ) -> NDArray[np.int64]:
        """As `update`. In the same pass it counts, by sample, the traces at those limits."""
        matrix = as_traces(traces)
        classes = as_labels(labels, len(matrix))
        self._check_samples(matrix.shape[1])
        values = np.clip(matrix.size // (_PIECES_PER_ORDER * self.order), *_PIECE_VALUES)
        piece_rows = int(np.clip(-(-values // matrix.shape[1]), *_PIECE_ROWS))

        def measure(job: tuple[int, int]) -> tuple[dict[int, Moments], LimitCounts | None]:
            top, label = job
            rows = np.flatnonzero(classes[top : top + piece_rows] == label)
            if not len(rows):
                return {}, None
            piece = sweepable(matrix[top : top + piece_rows])
            limit_counts = None if limits is None else LimitCounts.empty(piece, limits)
            return {label: Moments.of(piece, rows, 2 * self.order, limit_counts)}, limit_counts

        clipped = np.zeros(matrix.shape[1], np.int64)
        jobs = itertools.product(range(0, len(matrix), piece_rows), (0, 1))
        for moments, limit_counts in map_on_threads(measure, jobs):
            self._add(moments)
            if limit_counts:
                clipped += limit_counts.clipped
        return clipped

    def merge(self, other: "TTest") -> None:
        """Adds the traces that another test has seen.

        Args:
            other: A test of the same order and number of samples. It is left unchanged.

        Raises:
            InputError: The order or the number of samples differs.
        """
        if other.order != self.order:
            raise InputError(f"cannot merge a test of order {other.order} into one of {self.order}")
        for moments in other._classes.values():
            self._check_samples(len(moments.origin))
        self._add(other._classes)

    def squares(self, unit: Floats) -> Floats | float:
        """By sample, the summed squares of the distances from the class means, in that unit."""
        return sum((one.sums[1] * (one.unit / unit) ** 2 for one in self._classes.values()), 0.0)

    def to_arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        """All that it has seen, for a file."""
        return {
            f"{prefix}.{label}.{name}": np.asarray(value)
            for label, moments in self._classes.items()
            for name, value in vars(moments).items()
        }

    def merge_arrays(self, arrays: Mapping[str, NDArray[Any]], prefix: str) -> None:
        """Adds what `to_arrays` gave for a test of the same order."""
        for label in 0, 1:
            if (count := arrays.get(f"{prefix}.{label}.count")) is not None:
                names = "origin", "unit", "offset", "sums"
                parts = [arrays[f"{prefix}.{label}.{name}"] for name in names]
                self._add({label: Moments(int(count), *parts)})

    def result(self) -> TTestResult:
        """Computes t from the traces so far. You can add more traces afterwards.

        Returns:
            `t` as orders x samples, with the counts, means and deviations of the classes.

        Raises:
            InputError: A class has fewer than two traces.
        """
        check_class_sizes(self.counts)
        classes = self._classes[0], self._classes[1]
        fixed, random = in_common_unit(*classes)
        distance = random.distance_to(fixed)
        plain = [welch(distance, fixed.central(2), random.central(2), self.counts)]
        if self.order >= 2:
            plain.append(_second_order(fixed, random))
        cautious = list(plain)
        if self.order >= 3:
            skews, usual, larger = zip(*map(_skewness, classes), strict=True)
            plain.append(welch(skews[0] - skews[1], usual[0], usual[1], self.counts))
            cautious.append(welch(skews[0] - skews[1], larger[0], larger[1], self.counts))
        return TTestResult(
            t=np.array([test.t for test in plain]),
            degrees_of_freedom=np.array([test.dof for test in cautious]),
            cautious_t=np.array([test.t for test in cautious]),
            confirmed_t=np.array([test.confirmed for test in cautious]),
            counts=self.counts,
            means=np.array([moments.mean for moments in classes]),
            deviations=np.array([moments.deviation for moments in classes]),
        )

    def _add(self, classes: dict[int, Moments]) -> None:
        for label, moments in classes.items():
            known = self._classes.get(label)
            self._classes[label] = known.merged(moments) if known else moments

    def _check_samples(self, samples: int) -> None:
        for moments in self._classes.values():
            check_same("samples", samples, len(moments.origin))


def result_of(test: TTest) -> TTestResult | None:
    """None if a class is too small to test."""
    return test.result() if min(test.counts) >= MIN_CLASS_SIZE else None


def check_class_sizes(counts: tuple[int, int]) -> None:
    if min(counts) < MIN_CLASS_SIZE:
        raise InputError(
            f"a t-test needs {MIN_CLASS_SIZE} traces in each class, but there are "
            f"{counts[0]:,} fixed and {counts[1]:,} random"
        )


def _second_order(fixed: Moments, random: Moments) -> Welch:
    # The squares of a sample that takes two values equally often are constant. Rounding must not
    # turn that 0 / 0 into a leak.
    def minus(a: Floats, b: Floats) -> Floats:
        return np.where(np.abs(a - b) > ROUNDING * a, a - b, 0.0)

    spreads = [minus(one.central(4), one.central(2) ** 2) for one in (fixed, random)]
    difference = fixed.central(2) - random.central(2)
    both_constant = (spreads[0] == 0) & (spreads[1] == 0)
    difference = np.where(both_constant, minus(fixed.central(2), random.central(2)), difference)
    return welch(difference, spreads[0], spreads[1], (fixed.count, random.count))


def _skewness(moments: Moments) -> tuple[Floats, Floats, Floats]:
    """The mean of z^3, its usual variance, and a safe one; all zero for a constant sample.

    The usual variance ignores that z is standardised with estimates. On samples with few values
    that makes t twice too large. The variance of z^3 - 3z - 1.5 skew z^2 allows for it.
    """
    varies = moments.central(2) > 0
    deviation = np.sqrt(np.where(varies, moments.central(2), 1.0))
    powers = np.cumprod(np.broadcast_to(deviation, (6, len(deviation))), axis=0)
    skew, m4, m5, m6 = (moments.central(power) / powers[power - 1] for power in (3, 4, 5, 6))
    usual = m6 - skew**2
    exact = m6 - 3 * skew * m5 + (2.25 * skew**2 - 6) * m4 + 8.75 * skew**2 + 9
    return skew, usual, np.maximum(usual, exact * varies)
