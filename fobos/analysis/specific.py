"""The specific t-test: the classes come from an intermediate value, under a known key."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.assessment import Assessment, assess, judge_timing
from fobos.analysis.inputs import Inputs, KnownValues
from fobos.analysis.preprocessing.shifts import SHIFTS, shift_doubts
from fobos.analysis.preprocessing.views import computed
from fobos.analysis.preprocessing.windows import keep
from fobos.analysis.targets import Model, Target, bit, leakage
from fobos.ciphers.model import Bytes
from fobos.errors import InputError
from fobos.store.run import Run


@dataclass(frozen=True)
class Partition:
    """Chooses the traces where a bit is 1, a value occurs, or the summed model is above a limit."""

    bit: int | None
    value: int | None
    above: float | None
    model: Model

    def __post_init__(self) -> None:
        if [self.bit, self.value, self.above].count(None) != 2:
            raise InputError("choose the traces by exactly one of --bit, --value and --above")

    def chosen(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        if self.above is not None:
            return np.asarray(leakage(self.model, values).sum(axis=1) > self.above)
        if values.shape[1] > 1:
            raise InputError(f"--bit and --value need one --byte, not {values.shape[1]}")
        if self.bit is not None:
            return np.asarray(leakage(bit(self.bit), values)[:, 0] == 1)
        return np.asarray(values[:, 0] == self.value)


@dataclass(frozen=True)
class SpecificAssessment(Assessment):
    """The chosen traces take the place of the fixed class, and the others that of the random."""

    target: str
    words: list[int]
    partition: Partition
    key_checked: bool | None
    """Whether a stored block could confirm the key; None if the target needs no key."""
    left_out: int
    """Traces of the run's own fixed class."""


def assess_specific(
    run: Run,
    target: Target,
    key: Bytes | None,
    words: Sequence[int] | None,
    partition: Partition,
    order: int,
    threshold: float | None,
) -> SpecificAssessment:
    inputs = Inputs(run)
    known = KnownValues(inputs, target, key, words)
    chosen = np.concatenate([partition.chosen(known.of(batch)) for batch in inputs.batches()])
    if chosen.all() or not chosen.any():
        raise InputError(f"that chooses {chosen.sum():,} of the {len(chosen):,} traces")

    # Under a wrong key the classes are random, and any device would pass.
    fits = known.key_fits()
    doubts = ["The key or the target's cipher is not that of the run's data. Check both."]
    doubts = doubts if fits is False else []
    if judge_timing(run)[0] != "no-leakage":
        doubts += ["The run's own classes differ in timing, or may: see fobos ttest."]
    view = run
    if inputs.kept is not None:
        view = keep(run, np.flatnonzero(inputs.kept), run.unchecked_info)
    labels = (~chosen).astype(np.uint8)
    if SHIFTS in view.columns:
        doubts += shift_doubts(view.columns[SHIFTS][:], labels)
    info = run.unchecked_info
    info = info.model_copy(update={"doubts": [*info.doubts, *doubts]})
    column = computed(run.traces, labels.shape, labels.dtype, lambda rows, _: labels[rows])
    tested = assess([view.derived(info, {"labels": column}, {})], order, threshold)
    return SpecificAssessment(
        **vars(replace(tested, runs=[run.summary()])),
        target=target.name,
        words=known.words,
        partition=partition,
        key_checked=fits is not None if target.keyed else None,
        left_out=inputs.left_out,
    )
