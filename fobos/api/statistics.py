"""The statistics beside the t-test: see docs/analysis.md."""

from collections.abc import Sequence

from fobos.analysis.runs.batches import parse_key
from fobos.analysis.runs.bivariate import BivariateJudgement, judge_pairs
from fobos.analysis.runs.chi_squared import ChiSquaredJudgement, judge_distributions
from fobos.analysis.runs.cpa import KeyRecovery, recover_key
from fobos.analysis.runs.snr import Signal, by_labels, by_target
from fobos.analysis.runs.specific import Partition, SpecificAssessment, assess_specific
from fobos.analysis.targets import ModelLike, TargetLike, as_model, as_target
from fobos.api.arguments import checked
from fobos.api.opening import RunLike, opened
from fobos.errors import InputError

Key = str | bytes | None
"""In hex or as bytes; None for the run's own."""
ByteChoice = int | Sequence[int] | None
"""Of the target, from 0; None for all."""


@checked
def cpa(
    run: RunLike,
    target: TargetLike = "aes-sbox",
    *,
    model: ModelLike = "hamming-weight",
    key: Key = None,
    byte: ByteChoice = None,
) -> KeyRecovery:
    """Recovers a key by correlation power analysis.

    For each guess of each key byte, it computes the target's value in every trace, and models the
    leakage h of that value. It then correlates h with every sample x:

        r = covariance(h, x) / sqrt(variance(h) * variance(x))

    The guess with the highest |r| wins. All traces must have the same key. If the run has a fixed
    class that repeats one input, only the random class is used. A CPA that fails does not show that
    a device is safe.

    Args:
        run: A run with plaintexts or ciphertexts, as the target needs. It is a path, an open run or
            a view of one, or a result that has a run.
        target: The intermediate value to attack. `"aes-sbox"` is the output of the first S-box, and
            needs plaintexts. `"aes-last-round"` is what flips in the state register in the last
            round, and needs ciphertexts. A target of your own is a `function(data, guess)`, a
            `fobos.analysis.Target`, or `"FILE.py:FUNCTION"`.
        model: How that value leaks: `"hamming-weight"`, `"identity"`, or `"bit-N"`, where bit 0 is
            the least significant. A model of your own is a function that maps an array of values to
            numbers of the same shape, or `"FILE.py:FUNCTION"`.
        key: The true key, in hex or as bytes, which serves to rank the right guesses. By default,
            it is the key that the run stores, if any.
        byte: The index of a byte of the target, or a list of them. By default, all bytes are used.

    Returns:
        The `key` in hex, and the `outcome`, which says how far to trust it. With a known key, it
        also has `ranks` and `traces_to_disclosure`.

    Raises:
        InputError: The run lacks the data that the target needs, has several keys, or has too many
            samples, or a function of your own fails.

    Examples:
        >>> import fobos
        >>> run = fobos.acquire("aes-128", 5000, "aes.h5", recipe="cpa", seed=1)
        >>> found = fobos.cpa(run, "aes-last-round")
        >>> found.outcome, len(found.key), found.traces_to_disclosure <= 5000
        ('confirmed', 32, True)
    """
    with opened(run) as source:
        return recover_key(source, as_target(target), as_model(model), parse_key(key), _list(byte))


@checked
def snr(
    run: RunLike,
    target: TargetLike | None = None,
    *,
    model: ModelLike | None = None,
    key: Key = None,
    byte: ByteChoice = None,
) -> Signal:
    """Computes the signal-to-noise ratio at each sample of a run.

    The traces are grouped by their labels or, for each byte of a target, by its value. With the
    groups weighted by their sizes:

        SNR = variance of the groups' means / mean of the groups' variances

    With k groups and n traces, noise alone gives about (k - 1) / (n - k), which the result calls
    the floor.

    Args:
        run: The path of a run file, an open run or a view of one, or a result that has a run.
        target: The intermediate value by which to group the traces, as for `fobos.cpa`. By default,
            the labels give the groups.
        model: Group the traces by this model of the value, such as `"hamming-weight"`. It must give
            whole numbers from 0 to 65,535. By default, the value itself is used.
        key: The key that the device used, in hex or as bytes. By default, it is the key that the
            run stores.
        byte: The index of a byte of the target, or a list of them. By default, all bytes are used.

    Returns:
        The peak of each byte in `peaks`, and the highest in `best`. `result.snr` holds the ratio as
        an array of bytes x samples, with one row if the labels give the groups.

    Raises:
        InputError: The run lacks the labels or the data that are needed, has too few traces for so
            many groups, or has too many samples.

    Examples:
        >>> import fobos
        >>> import numpy as np
        >>> rng = np.random.default_rng(1)
        >>> labels = rng.integers(0, 2, 4000)
        >>> traces = rng.normal(size=(4000, 20))
        >>> traces[:, 7] += 2 * labels  # a signal with the same variance as the noise
        >>> np.save("traces.npy", traces)
        >>> np.save("labels.npy", labels)
        >>> run = fobos.import_traces("traces.npy", labels="labels.npy", output="run.h5")
        >>> best = fobos.snr(run).best
        >>> best.sample, round(best.max_snr, 1)
        (7, 1.0)
    """
    if target is None and (model or key or _list(byte)):
        raise InputError("--model, --key and --byte need a --target")
    with opened(run) as source:
        if target is None:
            return by_labels(source)
        classes = as_target(target), as_model(model or "identity")
        return by_target(source, *classes, parse_key(key), _list(byte))


@checked
def chi2(run: RunLike) -> ChiSquaredJudgement:
    """Tests whether the fixed and the random class differ in distribution.

    At each sample, it counts the values of each class in a histogram, and compares the counts with
    those that equal distributions would give:

        statistic = sum over the bins of both classes of (count - expected)^2 / expected

    It can see a difference at any order, so a sound first-order masking may fail it. A first-order
    t-test runs too, and the verdict is the worse of the two.

    Args:
        run: A run with labels. It is a path, an open run or a view of one, or a result that has a
            run.

    Returns:
        The `verdict`, and the `sample` with the lowest p-value. `result.p` holds the p-value of
        each sample.

    Raises:
        InputError: The run has no labels, too few traces in a class, or over 1,000,000 samples.

    Examples:
        >>> import fobos
        >>> import numpy as np
        >>> rng = np.random.default_rng(1)
        >>> labels = rng.integers(0, 2, 2000)
        >>> traces = rng.normal(size=(2000, 20))
        >>> traces[:, 7] *= 1 + labels  # the same mean in both classes, but another spread
        >>> np.save("traces.npy", traces)
        >>> np.save("labels.npy", labels)
        >>> run = fobos.import_traces("traces.npy", labels="labels.npy", output="run.h5")
        >>> test = fobos.chi2(run)
        >>> test.verdict, test.sample, test.first_order.verdict
        ('leakage', 7, 'no-leakage')
    """
    with opened(run) as source:
        return judge_distributions(source)


@checked
def bivariate(run: RunLike, *, threshold: float | None = None) -> BivariateJudgement:
    """Tests all pairs of samples for second-order leakage.

    For each pair i <= j, it runs Welch's t-test on this product, with the means of the trace's own
    class:

        (x[i] - mean[i]) * (x[j] - mean[j])

    That finds shares that leak at different times, which `fobos.ttest` cannot. A first-order t-test
    runs too, and the verdict is the worse of the two. Time and memory grow with the square of the
    number of samples, so give a window such as `run[:, 100:400]`. A pass covers only the pairs
    within that window.

    Args:
        run: A run with labels and at most 3,000 samples. It is a path, an open run or a view of
            one, or a result that has a run.
        threshold: Report leakage if any |t| exceeds this number, such as 4.5. By default, the
            verdict follows from p-values that are corrected for the number of tests.

    Returns:
        The `verdict`, and the `pair` with the highest |t|. `result.t` holds t as an array of
        samples x samples.

    Raises:
        InputError: The run has no labels, too few traces in a class, or too many samples.

    Examples:
        >>> import fobos
        >>> import numpy as np
        >>> rng = np.random.default_rng(1)
        >>> labels, mask, data = rng.integers(0, 2, (3, 2000))
        >>> secret = labels * data  # always 0 in the fixed class
        >>> traces = rng.normal(0, 0.3, (2000, 20))
        >>> traces[:, 3] += mask
        >>> traces[:, 11] += mask ^ secret
        >>> np.save("traces.npy", traces)
        >>> np.save("labels.npy", labels)
        >>> run = fobos.import_traces("traces.npy", labels="labels.npy", output="run.h5")
        >>> test = fobos.bivariate(run)
        >>> test.verdict, test.pair, test.first_order.verdict
        ('leakage', (3, 11), 'no-leakage')
    """
    with opened(run) as source:
        return judge_pairs(source, threshold)


@checked
def specific_ttest(
    run: RunLike,
    target: TargetLike = "aes-sbox",
    *,
    byte: ByteChoice = None,
    bit: int | None = None,
    value: int | None = None,
    above: float | None = None,
    model: ModelLike | None = None,
    key: Key = None,
    order: int = 1,
    threshold: float | None = None,
) -> SpecificAssessment:
    """Tests whether one intermediate value leaks, under a known key.

    It computes the target for each trace, and chooses some of the traces by exactly one of `bit`,
    `value` and `above`. The t-test of `fobos.ttest` then compares the chosen traces with the
    others. If the run has a fixed class, only the random class is used. A pass covers only this one
    way of choosing, and a key that contradicts the run's data rules out a pass.

    Args:
        run: A run with the plaintexts or ciphertexts that the target needs. It is a path, an open
            run or a view of one, or a result that has a run.
        target: The intermediate value, as for `fobos.cpa`. A function of your own may take only
            `data`, and then needs no key.
        byte: The index of a byte of the target, or a list of them. By default, all bytes are used.
            `bit` and `value` need a single byte.
        bit: Choose the traces in which this bit of the byte is 1. Bit 0 is the least significant.
        value: Choose the traces in which the byte has this value.
        above: Choose the traces in which the model, summed over the bytes, exceeds this number.
        model: The leakage model for `above`, as for `fobos.cpa`. The default is the Hamming weight.
        key: The key that the device used, in hex or as bytes. By default, it is the key that the
            run stores.
        order: The highest order to test, from 1 to 3. All lower orders are tested too.
        threshold: Report leakage if any |t| exceeds this number, such as 4.5. By default, the
            verdict follows from p-values that are corrected for the number of tests.

    Returns:
        The same as from `fobos.ttest`. The chosen traces take the place of the fixed class, and the
        others that of the random class.

    Raises:
        InputError: The run lacks the data or the key that the target needs, or the arguments choose
            all traces or none.

    Examples:
        >>> import fobos
        >>> run = fobos.acquire("aes-128", 5000, "aes.h5", recipe="cpa", seed=1)
        >>> test = fobos.specific_ttest(run, "aes-last-round", above=64)
        >>> test.verdict, test.orders[0].max_t > 4.5
        ('leakage', True)
    """
    if model and above is None:
        raise InputError("--model goes with --above")
    partition = Partition(bit, value, above, as_model(model or "hamming-weight"))
    with opened(run) as source:
        return assess_specific(
            source, as_target(target), parse_key(key), _list(byte), partition, order, threshold
        )


def _list(words: ByteChoice) -> Sequence[int] | None:
    return [words] if isinstance(words, int) else words
