"""The signal-to-noise ratio (Mangard, CT-RSA 2004), as an accumulator."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fobos.analysis.arrays import Floats
from fobos.analysis.kernels.class_sums import ClassSums
from fobos.errors import InputError
from fobos.util.parallel import map_on_threads

_ROUNDING = 1e-12  # noise below this part of the variance is taken for none


@dataclass(frozen=True)
class SNRResult:
    """The signal-to-noise ratio at every sample."""

    snr: Floats
    """The ratio, as words x samples.

    It is 0 for a constant sample, and infinite for one without noise. It is never NaN.
    """
    traces: int
    """The number of traces."""
    classes: NDArray[np.intp]
    """For each word, the number of classes that occur."""

    @property
    def floor(self) -> Floats:
        """For each word, about the ratio that noise alone gives: (classes - 1) / (traces -
        classes).
        """
        return (self.classes - 1) / (self.traces - self.classes)


class SNR:
    """Accumulates the signal-to-noise ratio of traces that are grouped into classes.

    With the classes weighted by their sizes:

        SNR = variance of the classes' means / mean of the classes' variances

    It can group the same traces in several ways at once, such as by each byte of a value. Each way
    is called a word.

    Args:
        classes: The number of classes, from 2 to 65,536.

    Examples:
        >>> from fobos.analysis import SNR
        >>> ratio = SNR(classes=2)
        >>> ratio.update([[1], [3], [5], [7]], [0, 0, 1, 1])
        >>> ratio.result().snr.round(2).tolist()  # the means 2 and 6 have a variance of 4
        [[4.0]]
    """

    def __init__(self, classes: int = 256) -> None:
        self._sums = ClassSums(classes)

    def update(self, traces: ArrayLike, values: ArrayLike) -> None:
        """Adds a batch of traces.

        Args:
            traces: An array of traces x samples, of any integer or float type. Every batch must
                have the same number of samples.
            values: The class of each trace, from 0 to `classes` - 1, or an array of traces x words.

        Raises:
            InputError: A shape or a class is wrong, a sample is NaN or infinite, or the sums would
                need over 2 GB of memory.
        """
        self._sums.update(traces, values)

    def merge(self, other: "SNR") -> None:
        """Adds the traces that another accumulator has seen.

        Args:
            other: One with the same numbers of classes, words and samples. It is left unchanged.

        Raises:
            InputError: One of these numbers differs.
        """
        self._sums.merge(other._sums)

    def result(self) -> SNRResult:
        """Computes the ratio from the traces so far. You can add more traces afterwards.

        Returns:
            `snr` as words x samples, and the `floor` that noise alone gives.

        Raises:
            InputError: There are no more traces than classes.
        """
        moments, classes = self._sums.moments, np.count_nonzero(self._sums.counts, axis=1)
        if not moments or moments.count <= classes.max():
            raise InputError("an SNR needs more traces than classes, to see any noise")
        total = moments.sums[1]
        signal = np.array(map_on_threads(self._sums.between, range(len(classes))))
        signal[classes < 2] = 0
        noise, noiseless = total - signal, np.where(signal > 0, np.inf, 0.0)
        snr = np.divide(signal, noise, out=noiseless, where=noise > _ROUNDING * total)
        return SNRResult(snr, moments.count, classes)
