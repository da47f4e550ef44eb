"""The SNR of a stored run, by its labels or by an intermediate value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from scipy import special

from fobos.analysis.chances import chance_among
from fobos.analysis.inputs import Batch, Inputs, KnownValues
from fobos.analysis.snr import SNR, SNRResult
from fobos.analysis.targets import Model, Target, leakage, name_of
from fobos.ciphers.model import Bytes
from fobos.errors import InputError
from fobos.progress import progress
from fobos.store.run import Run, Summary

_FEWEST_REPEATS = 10  # of a class; with fewer, ADC codes agree by chance and give an infinite SNR


@dataclass(frozen=True)
class SignalPeak:
    byte: int | None
    """None where the labels give the classes."""
    max_snr: float
    sample: int
    classes: int
    floor: float
    chance: float
    """That Gaussian noise gives so high a peak among all bytes and samples."""


@dataclass(frozen=True)
class Signal:
    peaks: list[SignalPeak]
    result: SNRResult
    target: str | None
    """Like `model`, None where the labels give the classes."""
    model: str | None
    key_fits: bool | None
    """Whether the key gives a stored ciphertext; None if that cannot be tried."""
    left_out: int
    run: Summary

    @property
    def best(self) -> SignalPeak:
        return max(self.peaks, key=lambda peak: peak.max_snr)


def by_labels(run: Run) -> Signal:
    if run.labels is None:
        raise InputError(f"{run.path} has no labels; give a --target, or import it with --labels")
    ratio = SNR(2)
    with progress("SNR", len(run)) as reached:
        for rows in run.batches():
            ratio.update(run.traces[rows], run.labels[rows])
            reached(rows.stop)
    result = ratio.result()
    return Signal(_peaks(result, [None]), result, None, None, None, 0, run.summary())


def by_target(
    run: Run, target: Target, model: Model, key: Bytes | None, words: Sequence[int] | None
) -> Signal:
    inputs = Inputs(run)
    known = KnownValues(inputs, target, key, words)

    def classes(batch: Batch) -> NDArray[Any]:
        return leakage(model, known.of(batch))

    ratio = SNR(max(2, *(int(classes(batch).max()) + 1 for batch in inputs.batches())))
    with progress("SNR", len(run)) as reached:
        for batch in inputs.batches():
            ratio.update(batch["traces"], classes(batch))
            reached(batch.rows.stop)
    result = ratio.result()
    if result.traces - result.classes.max() < _FEWEST_REPEATS:
        raise InputError(
            f"{result.traces:,} traces in {result.classes.max():,} classes are too few to show the "
            "noise; use more traces, or fewer classes with --model hamming-weight"
        )
    peaks, fits = _peaks(result, known.words), known.key_fits()
    return Signal(peaks, result, target.name, name_of(model), fits, inputs.left_out, run.summary())


def _peaks(result: SNRResult, words: Sequence[int | None]) -> list[SignalPeak]:
    if result.classes.max() < 2:
        raise InputError("all traces are in one class, so there is no signal; try another --target")
    peaks = []
    for word, snr, classes, floor in zip(
        words, result.snr, result.classes.tolist(), result.floor.tolist(), strict=True
    ):
        height = float(snr.max())
        # Over its floor, the SNR is the F of an analysis of variance.
        single = special.fdtrc(classes - 1, result.traces - classes, height / floor) if floor else 1
        chance = chance_among(single, result.snr.size)
        peaks.append(SignalPeak(word, height, int(snr.argmax()), classes, floor, chance))
    return peaks
