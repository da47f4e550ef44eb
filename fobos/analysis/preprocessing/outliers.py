"""Leaving out traces that lie far from the usual one: missed triggers, spikes and drop-outs."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fobos.analysis.health import TOLERATED
from fobos.analysis.preprocessing.views import AnyRun, in_portions, probe, read_rows, recorded
from fobos.analysis.preprocessing.windows import keep
from fobos.analysis.verdict import PASS_CHANCE
from fobos.errors import InputError
from fobos.store.info import Step
from fobos.store.run import Run

_PROBED_TRACES = 255
# The spread is taken from this quantile, since a fixed class without noise has none below it.
_UPPER_SHARE = 0.9
_LEAST = 0.1  # of the median distance; on coarse codes, both quantiles can be one value


def drop_outliers(run: AnyRun, limit: float) -> AnyRun:
    """Reads the run once, since the number of traces must be known."""
    if not 0 < limit < math.inf:
        raise InputError(f"the limit for outliers must be a positive number, not {limit}")
    kept = _within(run, limit)
    dropped = len(run) - int(kept.sum())
    text = (
        f"{dropped:,} of {len(run):,} traces are left out as outliers, beyond {limit:g} deviations"
    )
    if dropped and run.labels is not None:
        random = int(np.count_nonzero(run.labels[~kept]))
        text += f": {dropped - random:,} fixed, {random:,} random"
    text += ". A leak that shows only in those is not covered." if dropped else "."
    info = recorded(run, Step(name="outliers", settings={"limit": limit}, text=text))

    doubts = list(info.doubts)
    if dropped > TOLERATED * len(run):
        doubts.append(
            f"{dropped / len(run):.0%} of the traces were left out, too many to be outliers. "
            "Raise the limit, or mend the set-up and capture again."
        )
    if run.labels is not None and _chance_of_split(kept, run.labels) < PASS_CHANCE:
        doubts.append(
            "The outliers lie mostly in one class, so they may be the leak. Test with them."
        )
    return keep(run, np.flatnonzero(kept), info.model_copy(update={"doubts": doubts}))


def _chance_of_split(kept: NDArray[np.bool_], labels: NDArray[np.uint8]) -> float:
    from scipy import stats  # slow to load

    table = np.bincount(2 * kept + labels, minlength=4).reshape(2, 2)
    return float(stats.fisher_exact(table).pvalue)


def _within(run: Run, limit: float) -> NDArray[np.bool_]:
    usual = np.median(probe(run, _PROBED_TRACES), axis=0)
    distances = np.empty((len(run), 2))
    for rows in in_portions(run, np.arange(len(run)), "Finding outliers"):
        away = np.abs(read_rows(run.traces, rows) - usual)
        # The first sees a trace that is wrong throughout, and the second a short spike.
        distances[rows] = np.column_stack([np.linalg.norm(away, axis=1), away.max(axis=1)])
    middle, upper = np.quantile(distances, [0.5, _UPPER_SHARE], axis=0)
    deviation = np.maximum((upper - middle) / special.ndtri(_UPPER_SHARE), _LEAST * middle)
    return np.asarray((distances <= middle + limit * deviation).all(axis=1))
