"""The t-test in memory, against SCALib with the same number of threads."""

import statistics
import time

import numpy as np
import scalib.config
import scalib.metrics

from fobos.analysis import TTest
from fobos.jit import thread_count

TRACES, SAMPLES, PAIRS = 40_000, 10_000, 5


def ours(traces, labels, order):
    test = TTest(order)
    test.update(traces, labels)
    return test.result().t


def theirs(traces, labels, order):
    with scalib.config.Config(n_threads=thread_count()).activate():
        test = scalib.metrics.Ttest(d=order)
        test.fit_u(traces, labels)
        return test.get_ttest()


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def ratios():
    random = np.random.default_rng(1)
    traces = random.integers(-2000, 2000, (TRACES, SAMPLES), np.int16)
    labels = random.permutation(np.arange(TRACES, dtype=np.uint16) % 2)
    for order in 1, 2, 3:
        pairs = []
        for _ in range(1 + PAIRS):  # the first warms both up
            our_time, our_t = timed(ours, traces, labels, order)
            their_time, their_t = timed(theirs, traces, labels, order)
            # SCALib divides variances by n, and we by n - 1.
            np.testing.assert_allclose(our_t, their_t * (1 - 2 / TRACES) ** 0.5, atol=1e-8)
            pairs.append(their_time / our_time)
        yield f"ttest_order{order}", statistics.median(pairs[1:])
