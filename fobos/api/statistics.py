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
    """Recovers the key, or those bytes of it. A known key gives ranks too."""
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
    """By the run's labels, or by a target's value; by the `model` of that value if one is given."""
    if target is None and (model or key or _list(byte)):
        raise InputError("--model, --key and --byte need a --target")
    with opened(run) as source:
        if target is None:
            return by_labels(source)
        classes = as_target(target), as_model(model or "identity")
        return by_target(source, *classes, parse_key(key), _list(byte))


@checked
def chi2(run: RunLike) -> ChiSquaredJudgement:
    """Compares the distributions of the two classes at each sample."""
    with opened(run) as source:
        return judge_distributions(source)


@checked
def bivariate(run: RunLike, *, threshold: float | None = None) -> BivariateJudgement:
    """Tests all pairs of samples at order 2. For a window, pass `run[:, 100:400]`."""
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
    """Tests the traces in which a `bit` of the target is 1, it has a `value`, or its `model`
    (the Hamming weight unless given), summed over the bytes, is `above` a limit, against the rest.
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
