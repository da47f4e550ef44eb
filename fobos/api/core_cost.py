"""A core's area, speed and use of randomness."""

from pathlib import Path

from fobos.api.arguments import checked
from fobos.verify.cost import Cost, measure_cost, settle_placements
from fobos.verify.templates import open_core


@checked
def core_cost(core: str | Path, *, placements: int | None = None) -> Cost:
    """The maximum frequency is the best of that many placements: 3 unless given, and 0 for none."""
    return measure_cost(open_core(core), settle_placements(placements))
