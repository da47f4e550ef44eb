"""The specific t-test: the classes come from an intermediate value, under a known key."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.preprocessing.alignment import ShiftTest
from fobos.analysis.preprocessing.jitter import SHIFTS
from fobos.analysis.preprocessing.outliers import outlier_blockers
from fobos.analysis.preprocessing.views import Spool, computed, with_blockers
from fobos.analysis.preprocessing.windows import keep
from fobos.analysis.runs.batches import Batch, Inputs, KnownValues, batches
from fobos.analysis.runs.ttest import Assessment, assess, judge_timing
from fobos.analysis.targets import Model, Target, bit, leakage
from fobos.ciphers.model import Bytes
from fobos.errors import InputError
from fobos.store.run import Run
from fobos.util.progress import progress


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


@dataclass(frozen=True, repr=False, kw_only=True)
class SpecificAssessment(Assessment):
    """The result of `fobos.specific_ttest`.

    The chosen traces take the place of the fixed class, and the others that of the random class.
    Its figures are `t-order-1` and so on, and `growth`.
    """

    renderer = "fobos.report.statistics:describe_specific"

    target: str
    """The name of the intermediate value."""
    words: list[int]
    """The indices of the target's bytes that were used."""
    partition: Partition
    """The `bit`, `value`, `above` and `model` by which the traces were chosen."""
    key_checked: bool | None
    """Whether the key could be checked on a stored block, or None if the target needs no key."""
    left_out: int
    """The number of traces that were left out because they are in the run's own fixed class."""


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

    def labels_of(batch: Batch) -> NDArray[np.uint8]:
        return (~partition.chosen(known.of(batch))).astype(np.uint8)

    rows, labels, shifts = Spool(np.int64), Spool(np.uint8), ShiftTest()
    counts = np.zeros(2, np.int64)
    with progress("Choosing traces", len(run)) as reached:
        for batch in inputs.batches():
            labels.append(own := labels_of(batch))
            counts += np.bincount(own, minlength=2)
            if inputs.random_only:
                rows.append(batch.places())
            if SHIFTS in batch:
                shifts.update(batch[SHIFTS], own)
            reached(batch.rows.stop)
    if not counts.all():
        raise InputError(f"that chooses {counts[0]:,} of the {inputs.traces:,} traces")

    # Under a wrong key the classes are random, and any device would pass.
    fits = known.key_fits()
    blockers = ["The key or the target's cipher is not that of the run's data. Check both."]
    blockers = blockers if fits is False else []
    if judge_timing(run).verdict != "no-leakage":
        blockers += ["The run's own classes differ in timing, or may: see fobos ttest."]
    blockers += shifts.blockers() + _outlier_blockers(inputs, labels_of, counts)
    info = with_blockers(run.unchecked_info, blockers)
    view = keep(run, len(rows), rows.at, info) if inputs.random_only else run
    column = computed(run.traces, (len(labels),), np.uint8, lambda some, _: labels.at(some))
    relabelled = view.derived(info, {"labels": column}, {})
    tested = assess([relabelled], order, threshold, classes=("chosen", "other"))
    return SpecificAssessment(
        **vars(replace(tested, runs=[run.summary()])),
        target=target.name,
        words=known.words,
        partition=partition,
        key_checked=fits is not None if target.keyed else None,
        left_out=inputs.left_out,
    )


def _outlier_blockers(
    inputs: Inputs, labels_of: Callable[[Batch], NDArray[np.uint8]], kept: NDArray[np.int64]
) -> list[str]:
    """A leak can make outliers of the chosen traces, whatever their class in the run."""
    run = inputs.run
    done = run.unchecked_info.preprocessing
    steps = sum(step.name == "outliers" for step in run.unchecked_info.steps)
    if done and steps > len(run.outliers) and len(run) < done.recorded_traces:
        return [
            "The run was saved without its outliers, so nothing shows that they were not the "
            "leak. Test the original run with --drop-outliers."
        ]
    for outliers in run.outliers:
        dropped = np.zeros(2, np.int64)
        for batch in batches(outliers, inputs.random_only):
            dropped += np.bincount(labels_of(batch), minlength=2)
        if blockers := outlier_blockers(dropped, kept):
            return blockers
    return []
