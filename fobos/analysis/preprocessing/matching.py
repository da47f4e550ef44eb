"""Finding how late each trace is, by its correlation with a pattern.

A wrong shift hides leaks, and noise always matches best somewhere. So a trace moves only if it
matches beyond chance, and then by the smallest shift that is not clearly worse than the best.
The second rule also keeps a periodic clock from pulling a trace a whole cycle away.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from fobos.analysis.arrays import Floats
from fobos.analysis.preprocessing.views import Indices

MIN_WINDOW = 8  # samples
_MATCH_SIGMAS = 5.5  # noise passes this at one of 10,000 shifts in one trace of 5,000
_WORSE_SIGMAS = 4.0
_FINEST_SHARE = 8  # the narrowest window tried is this part of a trace
_NEARLY_AS_GOOD = 0.002  # in correlation; a wider window then wins, as it bears more noise
_REFINEMENTS = 2
_MATCHING_BONUS = 0.01  # tells a window that finds aligned traces from one that finds nothing


class Matches(NamedTuple):
    shifts: Indices
    """Positive means late; 0 where nothing was found."""
    found: NDArray[np.bool_]


@dataclass(frozen=True)
class Matcher:
    window: range
    pattern: Floats
    max_shift: int
    memory: float = 0
    """The noise's correlation with its last sample. That part is taken out before matching."""
    spread: float = 0
    """The standard deviation of a correlation that is only chance."""

    def reach(self, samples: int) -> slice:
        """The samples that `match` needs."""
        start, stop = self.window.start - self.max_shift, self.window.stop + self.max_shift
        return slice(max(start, 0), min(stop, samples))

    def match(self, traces: NDArray[Any]) -> Matches:
        """`traces` hold only the samples within reach."""
        before = max(self.max_shift - self.window.start, 0)
        after = len(self.window) + 2 * self.max_shift - before - traces.shape[1]
        padded = np.pad(traces.astype(np.float64), ((0, 0), (before, after)), mode="edge")
        pattern = _unit(_whitened(self.pattern, self.memory))
        r = _correlations(_whitened(padded, self.memory), pattern)
        lags = np.arange(-self.max_shift, self.max_shift + 1)
        best, top = r.argmax(axis=1)[:, None], _fisher(r.max(axis=1, keepdims=True))

        heights = _peak_heights(r)
        heights[:, self.max_shift] = np.maximum(heights[:, self.max_shift], r[:, self.max_shift])
        # Two shifts at which the pattern looks alike also share their chance.
        unlike = np.pad(1 - _autocorrelation(pattern), (0, len(lags)), constant_values=1)
        slack = _WORSE_SIGMAS * self.spread * np.sqrt(2 * unlike.clip(0))
        plausible = _fisher(heights) >= top - slack[np.abs(np.arange(len(lags)) - best)]
        nearest = np.where(plausible, np.abs(lags), len(lags)).argmin(axis=1)
        found = top[:, 0] > _MATCH_SIGMAS * self.spread
        return Matches(np.where(found, lags[nearest], 0), found)


def shifted(
    traces: NDArray[Any], shifts: Indices, samples: range, filler: ArrayLike | None = None
) -> NDArray[Any]:
    """Those samples of each moved trace; where none was recorded, `filler` or the trace's end."""
    places = np.arange(samples.start, samples.stop) + shifts[:, None]
    inside = places.clip(0, traces.shape[1] - 1)
    moved = np.take_along_axis(traces, inside, axis=1)
    return moved if filler is None else np.where(places == inside, moved, filler)


def usual_trace(traces: Floats, matcher: Matcher) -> Floats:
    """The median of these traces once aligned. As a filler it adds no feature and no variance."""
    shifts = matcher.match(traces[:, matcher.reach(traces.shape[1])]).shifts
    shifts[0] = 0
    return np.asarray(np.nanmedian(shifted(traces, shifts, range(traces.shape[1]), np.nan), axis=0))


def fit(traces: Floats, window: range | None, max_shift: int) -> Matcher:
    """A matcher onto the first of these traces, with the window that aligns them best."""
    whole = range(traces.shape[1])
    first = _unit(traces[0])

    def matches(matcher: Matcher) -> Matches:
        return matcher.match(traces[:, matcher.reach(len(whole))])

    def agreement(matcher: Matcher) -> float:
        shifts, found = matches(matcher)
        likeness = _unit(shifted(traces, shifts, whole)) @ first
        return float((likeness + _MATCHING_BONUS * found).mean())

    tried = []
    for one in [window] if window else _windows(len(whole)):
        eager = Matcher(one, traces[0, one.start : one.stop], max_shift)
        tried.append(_with_noise(eager, shifted(traces, matches(eager).shifts, one)))
    scores = np.array([agreement(matcher) for matcher in tried])
    matcher = tried[int((scores >= scores.max() - _NEARLY_AS_GOOD).argmax())]
    for _ in range(_REFINEMENTS):  # the mean of those that match has less noise than one trace
        shifts, found = matches(matcher)
        shifts[0], found[0] = 0, True
        aligned = shifted(traces[found], shifts[found], matcher.window)
        matcher = replace(matcher, pattern=aligned.mean(axis=0))
    return matcher


def _windows(samples: int) -> list[range]:
    """The widest first, and of those the most central, which can move both ways."""
    windows, share = [], 2
    while share <= _FINEST_SHARE and (width := samples // share) >= MIN_WINDOW:
        starts = np.linspace(0, samples - width, 2 * share - 1).astype(int).tolist()
        starts.sort(key=lambda start: abs(2 * start + width - samples))
        windows += [range(start, start + width) for start in starts]
        share *= 2
    return windows or [range(samples)]


def _with_noise(matcher: Matcher, aligned: Floats) -> Matcher:
    """What is left between aligned traces is noise; the slower it is, the more chance can do."""
    noise = _unit(aligned - aligned.mean(axis=0))
    memory = float(_autocorrelation(noise)[:, 1].mean().clip(0, 1))
    left = _autocorrelation(_unit(_whitened(noise, memory))).mean(axis=0)
    pattern = _autocorrelation(_unit(_whitened(matcher.pattern, memory)))
    # Bartlett's formula: so many neighbouring samples count as one.
    alike = max(1.0, 1 + 2 * float(left[1:] @ pattern[1:]))
    return replace(matcher, memory=memory, spread=(alike / len(pattern)) ** 0.5)


def _whitened(values: Floats, memory: float) -> Floats:
    return values[..., 1:] - memory * values[..., :-1]


def _unit(values: Floats) -> Floats:
    """Centred and of length 1; zero if constant."""
    centred = values - values[..., :1]
    centred -= centred.mean(axis=-1, keepdims=True)
    length = np.linalg.norm(centred, axis=-1, keepdims=True)
    return np.asarray(np.divide(centred, length, out=np.zeros_like(centred), where=length > 0))


def _autocorrelation(unit: Floats) -> Floats:
    size = fft.next_fast_len(2 * unit.shape[-1], real=True)
    return np.asarray(fft.irfft(np.abs(fft.rfft(unit, size)) ** 2, size)[..., : unit.shape[-1]])


def _correlations(traces: Floats, pattern: Floats) -> Floats:
    """Pearson's r of the unit pattern with each stretch of each trace."""
    traces, width = _unit(traces), len(pattern)
    size = fft.next_fast_len(traces.shape[1], real=True)
    products = fft.irfft(fft.rfft(traces, size) * fft.rfft(pattern, size).conj(), size)

    def moving_sum(values: Floats) -> Floats:
        sums = np.pad(values, ((0, 0), (1, 0))).cumsum(axis=1)
        return np.asarray(sums[:, width:] - sums[:, :-width])

    energy = moving_sum(traces**2) - moving_sum(traces) ** 2 / width
    # The floor keeps rounding from making a match of a flat stretch.
    return np.asarray(products[:, : energy.shape[1]] / np.sqrt(energy.clip(1e-9)))


def _peak_heights(r: Floats) -> Floats:
    """Each peak's top, from a parabola through its neighbours; -1 where there is no peak.

    If a clock's period is no whole number of samples, the right peak can fall between two samples
    and look lower than a wrong one.
    """
    around = np.pad(r, ((0, 0), (1, 1)), mode="reflect")
    left, right = r - around[:, :-2], r - around[:, 2:]
    gain = (left - right) ** 2 / (8 * (left + right).clip(1e-12))
    return np.where((left >= 0) & (right >= 0), r + gain, -1.0)


def _fisher(r: Floats) -> Floats:
    """On this scale chance has one spread, however high the correlation is."""
    return np.asarray(np.arctanh(r.clip(-1 + 1e-9, 1 - 1e-9)))
