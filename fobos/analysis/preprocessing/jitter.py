"""Whether traces are so badly aligned that a leak would be smeared over many samples."""

import numpy as np

from fobos.analysis.arrays import Floats
from fobos.analysis.preprocessing.views import probe
from fobos.store.run import Run

SHIFTS = "shifts"
"""The column that says how late each trace of an aligned run was."""
EXAMPLES = 48  # the traces that alignment is fitted to
USUAL_SHIFT_SHARE = 4  # the largest shift is this part of a trace, unless given

_FEWEST_SAMPLES = 64
_LEAST_KEPT = 0.5  # of the mean trace's variance; a leak is then 30 % weaker
_CHANCE_SIGMAS = 5


def smeared_share(run: Run) -> float:
    """The share of the aligned mean trace's variance that jitter removes, or 0 if it is harmless.

    A leak has about the bandwidth of the signal, so it loses as much.
    """
    if SHIFTS in run.columns or run.samples < _FEWEST_SAMPLES or len(run) < EXAMPLES:
        return 0
    if not _match_better_when_shifted(examples := probe(run, EXAMPLES)):
        return 0
    from fobos.analysis.preprocessing.matching import fit, shifted  # slow to load and to run

    matcher = fit(examples, None, run.samples // USUAL_SHIFT_SHARE)
    shifts, found = matcher.match(examples[:, matcher.reach(run.samples)])
    if found.mean() < 0.5:
        return 0
    aligned = shifted(examples, shifts, range(run.samples))
    before, after = (one.mean(axis=0).var() for one in (examples, aligned))
    return float(1 - before / after) if before < _LEAST_KEPT * after else 0


def _match_better_when_shifted(traces: Floats) -> bool:
    """A quick screen, by the correlation of each trace with the next at every shift."""
    centred, samples = traces - traces.mean(axis=1, keepdims=True), traces.shape[1]
    spectra = np.fft.rfft(centred)
    products = np.fft.irfft(spectra[1:] * spectra[:-1].conj(), samples)
    unshifted, best = np.median(products[:, 0]), np.median(products.max(axis=1))
    by_chance = _CHANCE_SIGMAS * np.median(centred.var(axis=1)) * samples**0.5
    return bool(best > by_chance and unshifted < (1 + _LEAST_KEPT) / 2 * best)
