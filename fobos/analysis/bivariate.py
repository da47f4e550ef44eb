"""The second-order t-test on pairs of samples (Schneider and Moradi, CHES 2015)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.analysis.arrays import (
    MEMORY_LIMIT,
    Floats,
    as_labels,
    as_traces,
    check_memory,
    check_same,
    native,
)
from fobos.analysis.moments import Moments, mean_distance
from fobos.analysis.ttest import ROUNDING, TTestResult, check_class_sizes, welch
from fobos.errors import InputError
from fobos.util.blas import blas_threads
from fobos.util.jit import kernel
from fobos.util.parallel import map_on_threads, thread_count

_PIECE_VALUES, _FEWEST_ROWS = 1 << 18, 1024  # converted to float64 at a time
MAX_SAMPLES = 3000
# For each entry of samples x samples, 222 bytes hold both halves of a run and their results.
_BYTES = MEMORY_LIMIT / MAX_SAMPLES**2
_DEVIATIONS = 1e-60, 1e60  # whose fourth powers fit in float64


@dataclass(frozen=True)
class BivariateResult:
    """The values of a t-test on all pairs of samples, without a verdict."""

    samples: int
    """The number of samples in a trace."""
    pairs: TTestResult
    """The first-order t-test of the products, with the pairs in the order of `numpy.triu_indices`.
    """

    @property
    def t(self) -> Floats:
        """Welch's t as a symmetric array of samples x samples.

        Its diagonal is the t-test of order 2.
        """
        t = np.empty((self.samples, self.samples))
        upper = np.triu_indices(self.samples)
        t[upper] = t.T[upper] = self.pairs.t[0]
        return t

    def pair(self, index: int) -> tuple[int, int]:
        """Returns the two samples that the column `index` of `pairs` stands for."""
        first, second = np.triu_indices(self.samples)
        return int(first[index]), int(second[index])


class Bivariate:
    """Accumulates the second-order t-test on all pairs of samples.

    For each pair i <= j, it runs Welch's t-test on this product, with the means of the trace's own
    class:

        (x[i] - mean[i]) * (x[j] - mean[j])

    It takes at most 3,000 samples, which need up to 2 GB of memory. For a verdict, use
    `fobos.bivariate`.

    Args:
        means: The means of the two classes, as 2 x samples, such as the `means` of a `TTest` of the
            same traces. They halve the time, because the sums then need no correction as the means
            change. By default, they are estimated in the same pass.

    Examples:
        >>> from fobos.analysis import Bivariate
        >>> import numpy as np
        >>> rng = np.random.default_rng(1)
        >>> labels = rng.integers(0, 2, 2000)
        >>> traces = rng.normal(size=(2000, 3))
        >>> traces[labels == 0, 2] = traces[labels == 0, 0]  # equal only in the fixed class
        >>> test = Bivariate()
        >>> test.update(traces, labels)
        >>> np.argwhere(abs(test.result().t) > 4.5).tolist()
        [[0, 2], [2, 0]]
    """

    def __init__(self, means: ArrayLike | None = None) -> None:
        self._means = None if means is None else np.array(means, np.float64)
        if self._means is not None and (
            self._means.ndim != 2 or len(self._means) != 2 or not np.isfinite(self._means).all()
        ):
            raise InputError("the means must be finite, in a row for each of the two classes")
        self._moments: dict[int, Moments] = {}
        self._sums: dict[int, Floats] = {}
        """Of a_i a_j, a_i^2 a_j^2 and perhaps a_i^2 a_j, a centred. Two hold only for i <= j."""

    @property
    def counts(self) -> tuple[int, int]:
        """The numbers of fixed and random traces so far."""
        fixed, random = (self._moments.get(label) for label in (0, 1))
        return fixed.count if fixed else 0, random.count if random else 0

    def update(self, traces: ArrayLike, labels: ArrayLike) -> None:
        """Adds a batch of traces.

        Args:
            traces: An array of traces x samples, of any integer or float type. Every batch must
                have the same number of samples.
            labels: The class of each trace: 0 for fixed or 1 for random.

        Raises:
            InputError: A shape or a label is wrong, there are too many samples, or a sample is NaN
                or infinite. Nothing is then added.
        """
        matrix = native(as_traces(traces))
        classes, samples = as_labels(labels, len(matrix)), matrix.shape[1]
        self._check(samples)

        def measure(label: int) -> tuple[int, Moments, Floats]:
            rows = np.flatnonzero(classes == label)
            moments = _checked(Moments.of(matrix, rows, 2))
            if self._means is not None:
                return label, moments, _products(matrix, rows, [self._means[label]], 2)
            centre = [moments.origin, moments.offset * moments.unit]
            return label, moments, _products(matrix, rows, centre, 3)

        with blas_threads(max(1, thread_count() // 2)):  # the two classes run at once
            for measured in map_on_threads(measure, [one for one in (0, 1) if one in classes]):
                self._add(*measured)

    def merge(self, other: "Bivariate") -> None:
        """Adds the traces that another test has seen.

        Args:
            other: A test with the same `means` and number of samples. It is left unchanged.

        Raises:
            InputError: The means or the number of samples differ.
        """
        if not np.array_equal(self._means, other._means):  # type: ignore[arg-type]
            raise InputError("cannot merge tests that were given different means")
        for label, moments in other._moments.items():
            self._check(len(moments.origin))
            self._add(label, moments, other._sums[label].copy())

    def result(self) -> BivariateResult:
        """Computes t from the traces so far. You can add more traces afterwards.

        Returns:
            `t` as samples x samples.

        Raises:
            InputError: A class has fewer than two traces.
        """
        check_class_sizes(self.counts)
        samples = len(self._moments[0].origin)
        upper = np.triu(np.ones((samples, samples), bool))
        sizes = np.array(self.counts)[:, None]
        means, squares = (
            np.array([self._sums[label][power][upper] for label in (0, 1)]) / sizes
            for power in (0, 1)
        )
        # The product of samples that take two values together is constant. Rounding must not turn
        # that 0 / 0 into a leak.
        variances = squares - means**2
        variances[variances <= ROUNDING * squares] = 0
        difference = means[0] - means[1]
        difference[~variances.any(axis=0) & (abs(difference) <= ROUNDING * abs(means[0]))] = 0
        t, dof, confirmed = (
            one[None] for one in welch(difference, variances[0], variances[1], self.counts)
        )
        deviations = np.sqrt(variances * (sizes / (sizes - 1)))
        return BivariateResult(
            samples, TTestResult(t, dof, t, confirmed, self.counts, means, deviations)
        )

    def _check(self, samples: int) -> None:
        check_size(samples)
        if self._means is not None:
            check_same("samples", samples, self._means.shape[1])
        for moments in self._moments.values():
            check_same("samples", samples, len(moments.origin))

    def _add(self, label: int, moments: Moments, sums: Floats) -> None:
        if known := self._moments.get(label):
            merged, distance = known.merged(moments), mean_distance(known, moments)
            if self._means is None:
                _shift(self._sums[label], known.count, -distance * (moments.count / merged.count))
                _shift(sums, moments.count, distance * (known.count / merged.count))
            sums += self._sums[label]
            moments = merged
        self._moments[label], self._sums[label] = moments, sums


def _products(
    traces: NDArray[Any], rows: NDArray[np.intp], centre: list[Floats], count: int
) -> Floats:
    """The first `count` kinds of sum, for those rows less each part of `centre` in turn."""
    samples = traces.shape[1]
    step = max(_FEWEST_ROWS, _PIECE_VALUES // samples)
    # Fresh memory for each piece would take as long as the products of a few hundred samples.
    room, product = np.empty((2, min(step, len(rows)), samples)), np.empty((samples, samples))
    sums = np.zeros((count, samples, samples))
    for top in range(0, len(rows), step):
        piece = traces[rows[top : top + step]]
        values, squares = room[:, : len(piece)]
        for part in centre:
            piece = np.subtract(piece, part, out=values)
        np.square(values, out=squares)
        factors = (values, values), (squares, squares), (squares, values)
        for total, (left, right) in zip(sums, factors, strict=False):
            total += np.matmul(left.T, right, out=product)
    return sums


def check_size(samples: int) -> None:
    remedy = f"choose at most {MAX_SAMPLES:,} with --samples, or use --per-cycle"
    check_memory(round(_BYTES * samples**2), f"testing all pairs of {samples:,} samples", remedy)


def _checked(moments: Moments) -> Moments:
    spread = np.sqrt(moments.central(2)) * moments.unit
    if (odd := (spread > 0) & (spread < _DEVIATIONS[0]) | (spread > _DEVIATIONS[1])).any():
        raise InputError(f"sample {odd.argmax()} varies by {spread[odd][0]:.0e}; scale the traces")
    return moments


@kernel
def _shift(sums: Floats, count: int, by: Floats) -> None:
    """Turns the sums for a centred a into those for a + by."""
    squares = np.diag(sums[0]).copy()
    for i in range(len(by)):
        for j in range(i, len(by)):
            u, v = by[i], by[j]
            both, left, right = sums[0, i, j], sums[2, i, j], sums[2, j, i]
            sums[0, i, j] = both + count * u * v
            sums[2, i, j] = left + 2 * u * both + v * (squares[i] + count * u * u)
            sums[2, j, i] = right + 2 * v * both + u * (squares[j] + count * v * v)
            sums[1, i, j] += (
                2 * (v * left + u * right)
                + v * v * squares[i]
                + u * u * squares[j]
                + u * v * (4 * both + count * u * v)
            )
