"""The formulas and figures of docs/method.md, which has no commands, are those of the code."""

import re

import numpy as np
import pytest
from scipy import stats

from fobos.analysis import verdict
from fobos.analysis.ttest import TTest
from fobos.nettest import net_counts
from fobos.nettest.probing import statistic
from tests.manual.pages import PAGES

PAGE = PAGES["docs/method.md"]


def numbers_under(heading):
    """The rows of the table whose first column has that heading."""
    rows = PAGE.prose.partition(f"| {heading} |")[2].partition("\n\n")[0].splitlines()[2:]
    assert rows
    return [[*map(float, re.findall(r"[\d.]+", row.replace(",", "")))] for row in rows]


def test_the_t_test_at_each_order():
    random = np.random.default_rng(1)
    traces, labels = random.gamma(2, size=(300, 5)), random.integers(0, 2, 300)
    test = TTest(3)
    test.update(traces, labels)
    classes = [traces[labels == label] for label in (0, 1)]
    ys = [[x, (x - x.mean(axis=0)) ** 2, stats.zscore(x) ** 3] for x in classes]
    welch = stats.ttest_ind(*ys, axis=1, equal_var=False)
    np.testing.assert_allclose(test.result().t, welch.statistic)
    np.testing.assert_allclose(test.result().degrees_of_freedom[:2], welch.df[:2])


def test_the_limits_on_t():
    for tests, crossing, passing, leaking in numbers_under("Tests, m"):
        chances = verdict.PASS_P, verdict.LEAK_P
        low, high = (stats.norm.isf(verdict.uncorrected_p(p, tests) / 2) for p in chances)
        percent = 100 * verdict.corrected_p(2 * stats.norm.sf(verdict.THRESHOLD), tests)
        found = percent, max(low, verdict.THRESHOLD), high
        assert found == pytest.approx((crossing, passing, leaking), abs=0.005)


def test_the_limit_on_a_nets_score():
    limit = net_counts.threshold(verdict.LEAK_P, 10**8)
    assert 10**8 * 3.18 * 2 * stats.norm.cdf(-limit) == pytest.approx(verdict.LEAK_P)
    assert re.search(rf"starts at a score of\s{limit:.1f}\.", PAGE.prose)


def test_what_probing_can_find():
    for simulations, width, widest, narrow in numbers_under("Simulations"):
        assert statistic.tested_bits(int(simulations)) == width
        found = [statistic.effect_size(bits, int(simulations)) for bits in (int(width), 4)]
        assert found == pytest.approx([widest, narrow], abs=0.0005)
