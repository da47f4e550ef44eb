"""Several sources as one, if they are of one measurement."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fobos.errors import InputError
from fobos.formats.checks import fixed_values
from fobos.formats.source import Source, fingerprint
from fobos.store.columns import Columns
from fobos.util.paths import natural_order

_SAME = 1e-4  # relative: text files round their times


def order_blockers(paths: Sequence[Path]) -> list[str]:
    """A shell puts trace10 before trace2, and wrong labels or inputs make any leak vanish."""
    for first, second in pairwise(paths):
        alike = natural_order(first)[0][::2] == natural_order(second)[0][::2]
        if alike and str(first) < str(second) and natural_order(first) > natural_order(second):
            return [
                f"{first.name} was given before {second.name}, so the labels or inputs may be "
                "paired with the wrong traces. Import the folder, which is read in the order of "
                "the numbers."
            ]
    return []


def join(name: str, sources: Sequence[Source]) -> Source:
    first = sources[0]
    if len(sources) == 1:
        return first
    seen: dict[bytes, str] = {}
    conditions = _conditions(first)
    for source in sources:
        if source.record:
            raise InputError(
                f"{source.name} was exported from a run, so import it alone; ttest joins runs"
            )
        if _conditions(source) != conditions:
            _refuse_differences(first, source)
        if (start := fingerprint(source.blocks)) in seen:
            raise InputError(
                f"{seen[start]} and {source.name} hold the same traces, which would count twice"
            )
        seen[start] = source.name
    _refuse_other_fixed_inputs(sources)
    limits = [source.channel.limits for source in sources if source.channel.limits]
    narrowest = (max(low for low, _ in limits), min(high for _, high in limits)) if limits else None
    return Source(
        name,
        [block for source in sources for block in source.blocks],
        [file for source in sources for file in source.files],
        channel=first.channel.model_copy(update={"limits": narrowest}),
        sample_rate_hz=first.sample_rate_hz,
        signal=first.signal,
        floats_are_volts=all(source.floats_are_volts for source in sources),
        columns=_join_columns(sources),
        notes=list(dict.fromkeys(note for source in sources for note in source.notes)),
        blockers=list(dict.fromkeys(blocker for source in sources for blocker in source.blockers)),
        clock_hz=first.clock_hz,
    )


def _conditions(source: Source) -> dict[str, Any]:
    return {
        "channel": source.signal,
        "sample type": source.blocks[0].dtype.newbyteorder("="),
        "sample rate": source.sample_rate_hz,
        "clock": source.clock_hz,
        "volts a code": source.channel.volts_per_code,
        "offset in volts": source.channel.offset_volts,
        "coupling": source.channel.coupling,
    }


def _refuse_differences(first: Source, second: Source) -> None:
    for (what, ours), theirs in zip(
        _conditions(first).items(), _conditions(second).values(), strict=True
    ):
        numbers = isinstance(ours, float) and isinstance(theirs, float)
        if ours != theirs and not (numbers and math.isclose(ours, theirs, rel_tol=_SAME)):
            values = " and ".join("unknown" if v is None else str(v) for v in (ours, theirs))
            remedy = "choose one with --channel" if what == "channel" else "import them apart"
            raise InputError(f"{first.name} and {second.name} differ in {what}, {values}; {remedy}")


def _refuse_other_fixed_inputs(sources: Sequence[Source]) -> None:
    """Their leaks could cancel in one fixed class."""
    seen: dict[str, tuple[bytes, str]] = {}
    for source in sources:
        for name, value in fixed_values(source.columns).items():
            first, origin = seen.setdefault(name, (value, source.name))
            if value != first:
                raise InputError(
                    f"{origin} and {source.name} differ in the fixed class's {name}; "
                    "import them apart"
                )


def _join_columns(sources: Sequence[Source]) -> Columns:
    joined = {}
    for name in dict.fromkeys(name for source in sources for name in source.columns):
        for source in sources:
            if name not in source.columns:
                raise InputError(
                    f"{source.name} has no {name}, but other sources do; import it apart"
                )
        parts = [source.columns[name] for source in sources]
        if len({part.shape[1:] for part in parts}) > 1:
            raise InputError(f"the sources are different campaigns: their {name} differ in length")
        joined[name] = np.concatenate(parts)
    return joined
