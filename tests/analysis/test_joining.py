import numpy as np
import pytest
from scipy import stats

import fobos
from tests.support import imported

TRACES, LABELS = np.random.default_rng(1).normal(size=(600, 30)), np.arange(600) % 2


def test_joined_runs_give_the_t_of_all_their_traces(tmp_path):
    first = imported(tmp_path, TRACES[:250], LABELS[:250], "first")
    second = imported(tmp_path, TRACES[250:], LABELS[250:], "second")
    expected = stats.ttest_ind(TRACES[::2], TRACES[1::2], equal_var=False).statistic
    np.testing.assert_allclose(fobos.ttest(first, second).result.t[0], expected)


@pytest.mark.parametrize(
    ("traces", "cause"),
    [(TRACES[200:], "repeat"), (TRACES[:300], "repeat"), (TRACES[300:, :29], "samples")],
)
def test_imports_that_overlap_or_differ_are_not_joined(cli, tmp_path, traces, cause):
    first = imported(tmp_path, TRACES[:300], LABELS[:300], "first")
    second = imported(tmp_path, traces, LABELS[: len(traces)], "second")
    cli("ttest", first, second).refused("cannot join", cause)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("ascon-128 --seed 1", "repeat traces"),
        ("ascon-128 --recipe paper", "fixed input"),
        ("ascon-128 --model settled", "model"),
        ("ascon-128 --delay-seed 1", "delay_seed"),
        ("ascon-128-masked", "core"),
        ("ascon-128 --seed 2", None),
    ],
)
def test_captures_are_joined_only_if_the_seed_alone_differs(cli, other, cause):
    cli("capture ascon-128 --seed 1 -n 200 -o a.h5")
    cli("capture -n 100 -o b.h5", other)
    result = cli("ttest a.h5 b.h5 --json --no-report")
    if cause:
        result.refused("cannot join", cause)
    else:
        assert result.json["fixed"] + result.json["random"] == 300
