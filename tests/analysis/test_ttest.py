"""The accumulator against scipy and exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fobos import InputError
from fobos.analysis import TTest

INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


def t_of(traces, labels, order=3):
    test = TTest(order)
    test.update(traces, labels)
    return test.result().t


def scipy_t(traces, labels):
    def preprocessed(x):
        x = x.astype(np.float64)
        return x, (x - x.mean(0)) ** 2, stats.zscore(x) ** 3

    pairs = zip(*(preprocessed(traces[labels == label]) for label in (0, 1)), strict=True)
    return np.array([stats.ttest_ind(a, b, equal_var=False).statistic for a, b in pairs])


def skewed(seed, traces=300, samples=21):
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(traces) % 2)
    return random.gamma(2, 9, (traces, samples)).clip(0, 127), labels


def test_worked_example():
    test = TTest(3)
    test.update(np.array([[1, 2, 4, 7, 11, 3, 2, 2, 3, 9, 4, 5, 20, 6]]).T, [0] * 6 + [1] * 8)
    result = test.result()
    assert result.t[:, 0] == pytest.approx([-0.656412432, -0.855763256, -0.389887464], abs=1e-9)
    assert result.degrees_of_freedom[0, 0] == pytest.approx(11.725369, abs=1e-6)


@pytest.mark.parametrize("kind", [*INTEGERS, "f2", "f4", "f8", ">i2", ">f8", np.longdouble])
def test_every_type_agrees_with_scipy(kind):
    traces, labels = skewed(1)
    traces = traces.astype(kind)
    np.testing.assert_allclose(t_of(traces, labels), scipy_t(traces, labels), atol=1e-9)


@pytest.mark.parametrize(
    "layout", [np.asfortranarray, lambda x: x[:, ::2], lambda x: x[:, ::-1], np.ndarray.tolist]
)
def test_every_layout_agrees_with_scipy(layout):
    traces, labels = skewed(2)
    expected = scipy_t(np.array(layout(traces)), labels)
    np.testing.assert_allclose(t_of(layout(traces), labels), expected, atol=1e-9)


@given(st.integers(0, 2**32), st.integers(1, 40), st.lists(st.integers(0, 300), max_size=6))
def test_any_batches_and_merges_agree_with_scipy(seed, samples, cuts):
    traces, labels = skewed(seed, samples=samples)
    whole, other = TTest(3), TTest(3)
    for index, rows in enumerate(np.split(np.arange(300), sorted(cuts))):
        (other if index % 2 else whole).update(traces[rows], labels[rows])
    whole.merge(other)
    np.testing.assert_allclose(whole.result().t, scipy_t(traces, labels), atol=1e-8)


def test_work_split_between_threads_agrees_with_scipy():
    traces, labels = skewed(3, traces=2100, samples=18)
    traces = np.tile(traces.astype(np.int16), 501)
    expected = scipy_t(traces[:, ::500], labels)
    np.testing.assert_allclose(t_of(traces, labels)[:, ::500], expected, atol=1e-9)


@pytest.mark.parametrize("kind", INTEGERS)
def test_values_at_both_ends_of_the_type(kind):
    random, ends = np.random.default_rng(4), np.iinfo(kind)
    values = np.array([ends.min, ends.min + 1, ends.max - 1, ends.max], kind)
    traces, labels = random.choice(values, (90, 9)), np.arange(90) % 2

    def exact(column):
        classes = [[Fraction(int(x)) for x in column[labels == label]] for label in (0, 1)]
        means = [sum(one) / 45 for one in classes]
        squares = sum(
            (x - mean) ** 2 for one, mean in zip(classes, means, strict=True) for x in one
        )
        return float(means[0] - means[1]) / math.sqrt(squares / 44 / 45)

    np.testing.assert_allclose(t_of(traces, labels)[0], [*map(exact, traces.T)], atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "offset"),
    [("i2", 32_000), ("i8", -(2**63)), ("u8", 2**64 - 200), ("f4", 2**23), ("f8", 1e15)],
)
def test_an_offset_costs_no_digits(kind, offset):
    traces, labels = skewed(5)
    traces = traces.round().astype(kind)
    test = TTest(3)
    for rows in np.split(np.arange(300), 3):
        test.update(traces[rows] + np.array(offset, kind), labels[rows])
    np.testing.assert_allclose(test.result().t, scipy_t(traces, labels), atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "unit"), [("f4", 1e-12), ("f4", 1e-36), ("f4", 1e35), ("f8", 1e-290), ("f8", 1e300)]
)
def test_the_unit_does_not_matter(kind, unit):
    traces, labels = skewed(6)
    scaled = (traces * unit).astype(kind)
    np.testing.assert_allclose(t_of(scaled, labels), scipy_t(traces, labels), atol=1e-4)


@pytest.mark.parametrize("constant", [0, 0.1, -1e9 / 3])
def test_one_constant_in_both_classes_is_zero(constant):
    assert not t_of(np.full((101, 9), constant), np.arange(101) % 2).any()


def test_different_constants_are_infinite():
    labels = np.arange(20) % 2
    t = t_of(np.column_stack([labels * 0.1, -labels]), labels)
    assert t.tolist() == [[-np.inf, np.inf], [0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("traces", "labels", "cause"),
    [
        ([[1, np.nan], [2, 3]], [0, 1], "sample 1 holds NaN"),
        ([[1, 2], [np.inf, 3]], [0, 1], "sample 0 holds NaN or infinity"),
        ([[1, 2], [2, 3]], [0], "1 labels for 2 traces"),
        ([[1, 2], [2, 3]], [0, 1, 1], "3 labels for 2 traces"),
        ([[1, 2], [2, 3]], [1, 2], "not 2"),
        ([[1, 2], [2, 3]], [0, 0.5], "not 0.5"),
        ([1, 2], [0, 1], "matrix"),
        ([[1j, 2], [2, 3]], [0, 1], "complex"),
        ([[1, 2, 3]], [0], "3 samples, but earlier ones 2"),
    ],
)
def test_a_bad_batch_is_refused_and_adds_nothing(traces, labels, cause):
    test = TTest()
    test.update([[1.0, 2], [3, 4]], [0, 1])
    with pytest.raises(InputError, match=cause):
        test.update(traces, labels)
    assert test.counts == (1, 1)


def test_an_empty_class_has_no_result():
    with pytest.raises(InputError, match="9 fixed and 0 random"):
        t_of(np.eye(9), [0] * 9)
