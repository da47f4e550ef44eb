"""Plots as the JSON and the arrays that plots.js reads, within a number of points."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fobos.report import figures, places
from fobos.report.text import one_line
from fobos.report.zoom.plots import Curve, Curves, Map, Plot, Span
from fobos.report.zoom.thinning import pool, thin
from fobos.store.info import ROUNDING, CampaignInfo, RunInfo

_FEWEST_POINTS = 256  # of a curve or map, however full the page is
_MOST_CELLS = 300  # along each side of a map of pairs, so that one cell can be seen
_WHOLE = "Every value is exact, and no part is an envelope."


def pack(
    plots: Mapping[str, Sequence[Plot]], wanted: Mapping[str, Sequence[int]], points: int
) -> tuple[bytes, bytes]:
    """Returns the JSON, and the arrays that it points into.

    `plots` and the samples `wanted` in any case are by the figure's name. Short curves take what
    they need of the `points`, and the others share the rest.
    """
    arrays = bytearray()

    def stored(array: Any) -> dict[str, Any]:
        kind, dtype = ("float64", "<f8") if array.dtype.kind == "f" else ("uint32", "<u4")
        start = len(arrays)
        arrays.extend(array.astype(dtype).tobytes())
        return {"array": kind, "start": start, "stop": len(arrays)}

    panels = (panel for own in plots.values() for plot in own for panel in plot.panels)
    most = _share([size for panel in panels for size in _sizes(panel)], points)
    packed = {
        name: [_plot(plot, most, wanted.get(name, ())) for plot in own]
        for name, own in plots.items()
    }
    return json.dumps(packed, default=stored, allow_nan=False).encode(), bytes(arrays)


def _sizes(panel: Curves | Map) -> list[int]:
    if isinstance(panel, Map):
        return [panel.values.size]
    return [len(curve.values) for curve in panel.curves]


def _share(sizes: list[int], points: int) -> int:
    """Returns the most points of one curve or map, so that all together have at most `points`."""
    for index, size in enumerate(sorted(sizes)):
        if size > (even := points // (len(sizes) - index)):
            return max(even, _FEWEST_POINTS)
        points -= size
    return max(sizes)


def _plot(plot: Plot, most: int, wanted: Sequence[int]) -> dict[str, Any]:
    panels = [
        _map(panel, most) if isinstance(panel, Map) else _curves(panel, most, wanted)
        for panel in plot.panels
    ]
    notes = list(dict.fromkeys(note for panel in panels for note in panel.pop("notes")))
    return {
        "name": one_line(plot.name),
        "xName": plot.x_name,
        "xScale": plot.x_scale,
        "panels": panels,
        "note": " ".join(notes) or _WHOLE,
        "tracks": {one_line(name): _spans(spans) for name, spans in plot.tracks.items()},
        **_time(plot.time),
    }


def _spans(spans: Sequence[Span]) -> list[dict[str, Any]]:
    return [span._replace(text=one_line(span.text))._asdict() for span in spans]


def _time(time: RunInfo | CampaignInfo | None) -> dict[str, Any]:
    """Returns what turns a position into a recorded sample, a cycle and a phase."""
    clock: dict[str, float] | None = None
    recording = top = campaign = None
    if isinstance(time, CampaignInfo):
        clock, campaign = {"first": 0, "rate": 1, "isTheAxis": True}, time
    elif time:
        top = figures.time_axis(time)
        if rate := time.samples_per_cycle:
            clock, campaign = {"first": time.first_cycle, "rate": rate}, time.campaign
        if (done := time.preprocessing) and places.is_renumbered(time):
            recording = {"first": done.first_sample, "stride": done.stride}
    phases, colours = campaign.phases if campaign else [], figures.phase_colours(campaign)
    operations = figures.by_operation(phases)
    return {
        "clock": clock,
        "recording": recording,
        "rounding": ROUNDING,
        "top": top and top._asdict(),
        "phases": [
            {"start": one.start, "stop": one.stop, "colour": colours[one.name]}
            | {"name": one_line(one.name), "text": one_line(one.label)}
            for one in phases
        ],
        "operations": _spans(
            [Span(own[0].start, own[-1].stop, own[0].operation_name) for own in operations]
        ),
    }


def _curves(panel: Curves, most: int, wanted: Sequence[int]) -> dict[str, Any]:
    curves = [_curve(curve, most, wanted) for curve in panel.curves]
    return {
        "label": panel.label,
        "scale": panel.scale,
        "height": panel.height,
        "limits": [{"value": float(value), "text": text} for value, text in panel.limits.items()],
        "curves": curves,
        "notes": [
            f"This page has no room for all {one['length']:,} samples. It holds the lowest and the "
            f"highest of every {one['bin']:,}, and the samples around the highest peaks. A pale "
            "band is the envelope of those that are left out. Lines, dots and the values under "
            "the pointer are exact."
            for one in curves
            if one["bin"] > 1
        ],
    }


def _curve(curve: Curve, most: int, wanted: Sequence[int]) -> dict[str, Any]:
    values = curve.values.astype(np.float64, copy=False)
    facts = {"name": curve.name, "colour": curve.colour, "peak": curve.peak, "length": len(values)}
    facts["key"] = curve.name if curve.key is None else curve.key
    if curve.x is not None:
        return facts | {"bin": 1, "x": curve.x.astype(np.float64), "values": values}
    interest = np.abs(values) if curve.interest is None else curve.interest
    peak = [] if curve.peak is None else [curve.peak]
    samples, size = thin(values, interest, most, [*wanted, *peak])
    # Steps are small, and so compress well.
    return facts | {"bin": size, "steps": np.diff(samples, prepend=0), "values": values[samples]}


def _map(panel: Map, most: int) -> dict[str, Any]:
    rows, columns = panel.values.shape
    if panel.rows is None:
        height = width = -(-columns // min(_MOST_CELLS, math.isqrt(most)))
        cell = f"{width:,} by {width:,} pairs"
    else:
        height, width = 1, -(-columns // max(1, most // rows))
        cell = f"{width:,} cycles"
    values, offsets = pool(panel.values.astype(np.float64, copy=False), height, width)
    note = (
        f"A cell stands for {cell}. It shows the largest of their values, which the pointer gives "
        "exactly and with its place. The others are left out."
    )
    return {
        "name": panel.name,
        "limit": float(panel.limit),
        "quietColours": panel.quiet_colours,
        "colours": panel.colours,
        "rowNames": panel.rows and list(map(one_line, panel.rows)),
        "marks": [mark._asdict() for mark in panel.marks],
        "length": columns,
        "cell": {"height": height, "width": width},
        "rows": values.shape[0],
        "columns": values.shape[1],
        "values": values,
        "offsets": offsets,
        "notes": [note] * (width > 1),
    }
