"""The SNR of a stored run, by its labels or by an intermediate value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fobos.analysis.arrays import RESULT_VALUES, check_samples, passes
from fobos.analysis.kernels import class_sums
from fobos.analysis.runs.batches import Batch, Inputs, KnownValues, batches
from fobos.analysis.snr import SNR, SNRResult
from fobos.analysis.targets import Model, Target, leakage, name_of
from fobos.analysis.verdict import corrected_p
from fobos.ciphers.model import Bytes
from fobos.errors import InputError
from fobos.store.run import Run, Summary
from fobos.util.display import Displayable
from fobos.util.progress import progress

_FEWEST_REPEATS = 10  # of a class; with fewer, ADC codes agree by chance and give an infinite SNR


@dataclass(frozen=True)
class SignalPeak:
    """The highest signal-to-noise ratio of one byte."""

    byte: int | None
    """The index of the target's byte, or None if the labels gave the classes."""
    max_snr: float
    """The highest ratio at any sample."""
    sample: int
    """The sample with that ratio, counted in the view that was analysed."""
    classes: int
    """The number of classes that occur."""
    floor: float
    """About the ratio that noise alone gives."""
    chance: float
    """The probability that Gaussian noise gives so high a peak in any byte and sample."""


@dataclass(frozen=True, repr=False)
class Signal(Displayable):
    """The result of `fobos.snr`. Its one figure is `snr`."""

    renderer = "fobos.report.statistics:describe_snr"

    peaks: list[SignalPeak]
    """The peak of each byte."""
    result: SNRResult
    """The ratio at every sample."""
    target: str | None
    """The name of the intermediate value, or None if the labels gave the classes."""
    model: str | None
    """The name of the model, or None if the labels gave the classes."""
    key_fits: bool | None
    """Whether the key gives a stored ciphertext, or None if that cannot be tried."""
    left_out: int
    """The number of traces that were left out because they are in the fixed class."""
    run: Summary
    """A summary of the run."""

    @property
    def best(self) -> SignalPeak:
        """The highest of the `peaks`."""
        return max(self.peaks, key=lambda peak: peak.max_snr)


def by_labels(run: Run) -> Signal:
    if "labels" not in run.columns:
        raise InputError(f"{run.path} has no labels; give a --target, or import it with --labels")
    check_samples(run.samples, RESULT_VALUES, "an SNR")
    result = _measure(run, False, lambda batch: batch["labels"], 1, 2)
    return Signal(_peaks(result, [None]), result, None, None, None, 0, run.summary())


def by_target(
    run: Run, target: Target, model: Model, key: Bytes | None, words: Sequence[int] | None
) -> Signal:
    inputs = Inputs(run)
    known = KnownValues(inputs, target, key, words)
    count = len(known.words)
    check_samples(run.samples, RESULT_VALUES // count, "an SNR of this target")

    def classes(batch: Batch) -> NDArray[Any]:
        return leakage(model, known.of(batch))

    highest = max(int(classes(batch).max()) for batch in inputs.batches())
    result = _measure(run, inputs.random_only, classes, count, max(2, highest + 1))
    if result.traces - result.classes.max() < _FEWEST_REPEATS:
        raise InputError(
            f"{result.traces:,} traces in {result.classes.max():,} classes are too few to show the "
            "noise; use more traces, or fewer classes with --model hamming-weight"
        )
    peaks, fits = _peaks(result, known.words), known.key_fits()
    return Signal(peaks, result, target.name, name_of(model), fits, inputs.left_out, run.summary())


def _measure(
    run: Run, random_only: bool, values: Callable[[Batch], NDArray[Any]], words: int, classes: int
) -> SNRResult:
    windows, parts = passes(run.samples, class_sums.memory(words, classes, 1)), []
    with progress("SNR", len(windows) * len(run)) as reached:
        for done, window in enumerate(windows):
            ratio = SNR(classes)
            for batch in batches(run, random_only):
                ratio.update(batch.traces(window), values(batch))
                reached(done * len(run) + batch.rows.stop)
            parts.append(ratio.result())
    return replace(parts[0], snr=np.hstack([part.snr for part in parts]))


def _peaks(result: SNRResult, words: Sequence[int | None]) -> list[SignalPeak]:
    if result.classes.max() < 2:
        raise InputError("all traces are in one class, so there is no signal; try another --target")
    peaks = []
    for word, snr, classes, floor in zip(
        words, result.snr, result.classes.tolist(), result.floor.tolist(), strict=True
    ):
        max_snr = float(snr.max())
        # Over its floor, the SNR is the F of an analysis of variance.
        single = (
            special.fdtrc(classes - 1, result.traces - classes, max_snr / floor) if floor else 1
        )
        p_value = corrected_p(single, result.snr.size)
        peaks.append(SignalPeak(word, max_snr, int(snr.argmax()), classes, floor, p_value))
    return peaks
