"""The figures of a study."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from fobos.analysis.verdict import THRESHOLD
from fobos.report.figures import INK, VERBATIM, add_key, envelope, new_figure, t_plot
from fobos.report.text import one_line
from fobos.study import comparisons as q
from fobos.study.comparisons import Metric, ours
from fobos.study.published import published, published_heading
from fobos.study.running import Outcome, Results

CAPTIONS = {
    "t": f"Welch's t at order 1 in each sample. The dashed lines are at ±{THRESHOLD}. Each verdict "
    "is the core's, which also counts its other tests.",
    "throughput": "Speed against area. Each arrow leads from an unprotected core to its protected "
    "one, and gives the factor by which speed per LUT falls.",
    "area": "Area, with the factor by which protection raises it.",
    "power": "Mean power, with the factor by which protection raises it.",
    "energy": "Energy per bit, with the factor by which protection raises it.",
    "published": "Our figures against the published ones. Only the order can be compared.",
}

_COLOURS = {False: "#9aa5b1", True: INK}  # by whether the core is protected
_KINDS = {False: "unprotected", True: "protected"}
_VERDICT_COLOURS = {"leakage": "#b3261e", "no-leakage": "#1e6b34", "inconclusive": "#8a5a00"}
_GRID_COLUMNS = 4
_LINE = 0.024  # the height of a label, as a part of its chart's


def draw_charts(results: Results) -> dict[str, Figure]:
    """By name. One with nothing to show is left out."""
    with matplotlib.rc_context({"font.size": 9}):
        charts = {
            "t": _t_grid(results),
            "throughput": _speed_against_area(results),
            "area": _bars(results, q.LUTS),
            "power": _bars(results, q.MEAN_POWER),
            "energy": _bars(results, q.ENERGY),
            "published": _against_published(results),
        }
    return {name: chart for name, chart in charts.items() if chart}


def _t_grid(results: Results) -> Figure | None:
    tested = [one for one in results.outcomes if one.ttest and one.ttest.result]
    if not tested:
        return None
    columns = _GRID_COLUMNS if len(tested) > _GRID_COLUMNS else min(len(tested), 2)
    rows = -(-len(tested) // columns)
    figure = new_figure(0.3 + rows * (1.7 if columns == _GRID_COLUMNS else 2.4))
    for place, one in enumerate(tested, start=1):
        assert one.ttest and one.ttest.result
        axes, t = figure.add_subplot(rows, columns, place), one.ttest.result.t[0]
        top = 1.15 * np.abs(t[np.isfinite(t)]).max(initial=THRESHOLD)
        samples = envelope(t)
        axes.plot(samples, np.clip(t[samples], -top, top), color=_COLOURS[True], linewidth=0.5)
        for limit in THRESHOLD, -THRESHOLD:
            axes.axhline(limit, color=_VERDICT_COLOURS["leakage"], linestyle="--", linewidth=0.7)
        traces, verdict = one.ttest.traces, one.verdict
        title = f"{one_line(one.name)}\n{verdict}, {traces:,} traces"
        axes.set_title(title, fontsize=9, color=_VERDICT_COLOURS[verdict], **VERBATIM)
        axes.set_ylim(-1.05 * top, 1.05 * top)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.tick_params(labelsize=8)
        plot = t_plot(t, "t, order 1", one.ttest.runs[0].info, None)
        figure.plots = [*figure.plots, replace(plot, name=one.name)]
    figure.supxlabel("sample", fontsize=9)
    figure.supylabel("t", fontsize=9)
    return figure


def _speed_against_area(results: Results) -> Figure | None:
    # Without a frequency, speed is in bits a cycle, which is the same on any device.
    area, speed = (q.ECP5_LUTS, q.THROUGHPUT) if results.plan.placements else (q.LUTS, q.RATE)
    points = {
        one.name: (figures[area.key], figures[speed.key])
        for one in results.outcomes
        if speed.key in (figures := ours(one))
    }
    if not points:
        return None
    figure = new_figure(5.5)
    axes = figure.subplots()
    _scatter(axes, results.outcomes, points)
    labels = {name: name for name in points}
    for before, after in results.pairs:
        if before.name in points and after.name in points:
            start, end = points[before.name], points[after.name]
            style = {"arrowstyle": "->", "color": "#c3cad3", "shrinkA": 4, "shrinkB": 4}
            axes.annotate("", end, start, arrowprops=style, zorder=0)
            labels[after.name] = f"/{start[1] / start[0] * end[0] / end[1]:.1f}"
    axes.margins(x=0.18, y=0.08)
    _label(axes, [(points[name], label) for name, label in labels.items()], width=0.09)
    axes.set(xlabel=area.heading, ylabel=speed.heading)
    add_key(figure, 2)
    return figure


def _bars(results: Results, quantity: Metric) -> Figure | None:
    paired = {one.name for pair in results.pairs for one in pair}
    alone = [(one,) for one in results.outcomes if one.name not in paired]
    groups = [
        known
        for group in [*results.pairs, *alone]
        if (known := [one for one in group if quantity.key in ours(one)])
    ]
    if not groups:
        return None
    figure = new_figure(3.4)
    axes, width, keys = figure.subplots(), 0.38, {}
    for place, group in enumerate(groups):
        for index, one in enumerate(group):
            masked, x = one.job.core.is_masked, place + width * (index - (len(group) - 1) / 2)
            bar = axes.bar(x, ours(one)[quantity.key], width, color=_COLOURS[masked])
            keys[_KINDS[masked]] = bar[0]
            if index and (factor := quantity.factor(ours(group[0]), ours(one))):
                axes.bar_label(bar, [f"\N{MULTIPLICATION SIGN}{factor:.1f}"], fontsize=8)
    names = [group[-1].name.removesuffix("-masked" * (len(group) - 1)) for group in groups]
    axes.set_xticks(range(len(groups)), map(one_line, names), rotation=20, ha="right", **VERBATIM)
    axes.margins(y=0.1)
    axes.set(ylabel=quantity.heading, xlim=(-0.7, len(groups) - 0.3))
    figure.legend(keys.values(), keys, loc="outside upper center", ncols=2, frameon=False)
    return figure


def _against_published(results: Results) -> Figure | None:
    panels = {
        quantity: points
        for quantity in (q.LUTS, q.ENERGY)
        if (
            points := {
                one.name: (published(one)[quantity.key], ours(one)[quantity.key])
                for one in results.outcomes
                if quantity.key in published(one).keys() & ours(one).keys()
            }
        )
    }
    if not panels:
        return None
    figure = new_figure(5.5)
    for place, (quantity, points) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), place)
        _scatter(axes, results.outcomes, points)
        axes.margins(x=0.25, y=0.1)
        labels = [(point, name.removesuffix("-masked")) for name, point in points.items()]
        _label(axes, labels, width=0.18)
        axes.set(xlabel=published_heading(quantity), ylabel=quantity.heading)
    add_key(figure, 2, axes.get_legend_handles_labels()[0])
    return figure


def _label(axes: Axes, labels: Sequence[tuple[tuple[float, float], str]], width: float) -> None:
    """Each to the right of its point, and lower where that place is taken."""
    axes.autoscale_view()
    to_fraction = axes.transScale + axes.transLimits
    taken: list[tuple[float, float]] = []
    for point, text in sorted(labels, key=lambda label: -label[0][1]):
        x, y = to_fraction.transform(point)
        y = min([y, *(top - _LINE for left, top in taken if abs(left - x) < width)])
        taken.append((x, y))
        leader = {"arrowstyle": "-", "color": "#c3cad3", "linewidth": 0.5, "relpos": (0, 0.5)}
        place = x + 0.12 * width, y
        style: dict[str, Any] = {"va": "center", "fontsize": 8, **VERBATIM}
        axes.annotate(one_line(text), point, place, "data", "axes fraction", leader, **style)


def _scatter(
    axes: Axes, outcomes: Sequence[Outcome], points: dict[str, tuple[float, float]]
) -> None:
    """On logarithmic axes."""
    for masked, kind in _KINDS.items():
        names = [one.name for one in outcomes if one.job.core.is_masked == masked]
        if own := [points[name] for name in names if name in points]:
            axes.plot(*zip(*own, strict=True), "^", color=_COLOURS[masked], label=kind)
    axes.set(xscale="log", yscale="log")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axis.set_minor_formatter(NullFormatter())
