"""The figures of an assessment."""

import io
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from fobos.analysis.arrays import Floats
from fobos.analysis.runs.ttest import CLASSES, Assessment
from fobos.analysis.ttest import TTestResult
from fobos.analysis.verdict import THRESHOLD
from fobos.report import places
from fobos.report.program_figure import draw_program, instruction_spans
from fobos.report.text import figure_names, one_line
from fobos.report.wording import terms_of
from fobos.report.zoom import thinning
from fobos.report.zoom.plots import Curve, Curves, Plot, Span
from fobos.store.info import CampaignInfo, Phase, RunInfo

_WIDTH_INCHES = 10
_BINS = 1500  # about one for each column of pixels
INK, LIMIT, SECOND = "#1f4e79", "#c0392b", "#d9822b"
ORDER_COLOURS = INK, SECOND, "#2e7d32"
_PHASE_COLOURS = "#d3e4f7", "#fdf0c2", "#d5ecd4", "#e9def2", "#f2b8b5", "#d9f0f0", "#eadfd3"
_MAX_NAMED_OPERATIONS = 8
_KEY_COLUMNS = 9
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For users' text in a figure, which is neither mathtext nor, whatever matplotlibrc says, TeX."""


def draw_figures(assessment: Assessment) -> dict[str, Figure]:
    """By file name; none if a class was too small to test."""
    result, info = assessment.result, assessment.runs[0].info
    if result is None:
        return {}
    curves = t_figures(result, assessment.growth, info, assessment.threshold)
    return curves | {"means": _means_figure(result, info)}


def t_figures(
    result: TTestResult, growth: Mapping[int, Floats], info: RunInfo, threshold: float | None
) -> dict[str, Figure]:
    """The curve of each order, and the growth of their peaks."""
    names = figure_names(len(result.t))
    return {
        names[index]: t_figure(t, f"t, order {index + 1}", info, threshold)
        for index, t in enumerate(result.t)
    } | {"growth": _growth_figure(growth)}


def export(figure: Figure, format: str, dpi: int = 160) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context({"path.simplify": False}):
        figure.savefig(buffer, format=format, dpi=dpi)
    return buffer.getvalue()


def envelope(values: Floats, bins: int = _BINS) -> NDArray[np.intp]:
    """The samples to draw: the lowest and the highest of each bin, so that no peak is lost."""
    return thinning.envelope(values, bins).samples


class ShownFigure(Figure):
    """Shows itself in a notebook, where a plain one needs pyplot."""

    plots: Sequence[Plot] = ()
    """What a report lets its reader zoom into. A single one takes the picture's place on a screen.
    Those with names stand under the picture, one at a time."""

    def _repr_png_(self) -> bytes:
        return export(self, "png", dpi=100)


def new_figure(height_inches: float) -> ShownFigure:
    return ShownFigure(figsize=(_WIDTH_INCHES, height_inches), layout="constrained")


def name_cycles(figure: ShownFigure, name: str, spans: Sequence[Span]) -> None:
    """Has the pointer also give what happens in each cycle, such as the "instruction".

    It is for a figure that draws this too, so its picture then stays on the screen.
    """
    figure.plots = [replace(plot, tracks={**plot.tracks, name: spans}) for plot in figure.plots]


def add_key(figure: Figure, columns: int, handles: Sequence[Artist] | None = None) -> None:
    """Below the axes, where it hides no data."""
    key = figure.legend(
        handles=handles, loc="outside lower center", ncols=columns, frameon=False, fontsize=9
    )
    for text in key.get_texts():  # a phase may have a user's name
        text.set(**VERBATIM)


def plot_samples(axes: Axes, values: Floats, colour: str, label: str | None = None) -> None:
    samples = envelope(values)
    marker = "." if len(values) < 50 else ""
    axes.plot(samples, values[samples], color=colour, linewidth=0.7, marker=marker, label=label)
    margin = max(0.5, 0.004 * len(values))  # keeps a peak at either end off the frame
    axes.set_xlim(-margin, len(values) - 1 + margin)


def t_plot(t: Floats, label: str, info: RunInfo, threshold: float | None) -> Plot:
    """Returns a t-curve with its limits. `label` is that of the vertical axis."""
    limits = dict.fromkeys([THRESHOLD, -THRESHOLD], f"±{THRESHOLD}")
    if threshold:
        limits |= dict.fromkeys([threshold, -threshold], f"chosen threshold, ±{threshold:g}")
    curve = Curve("t", t, INK, peak=int(np.abs(t).argmax()))
    return Plot("sample", [Curves(label, [curve], limits)], info)


def t_figure(t: Floats, label: str, info: RunInfo, threshold: float | None) -> Figure:
    execution = info.campaign.execution if info.campaign and info.samples_per_cycle else None
    figure = new_figure(6.6 if execution and execution.lines else 3.6)
    figure.plots = [t_plot(t, label, info, threshold)]
    if execution and execution.lines:
        axes, below = figure.subplots(2, sharex=True)
        high = np.flatnonzero(np.abs(t) > (threshold or THRESHOLD))
        for name in draw_program(below, info, execution, high, (INK, LIMIT)):
            name.set(**VERBATIM)
        name_cycles(figure, "instruction", instruction_spans(execution))
    else:
        axes = figure.subplots()
        axes.set(xlabel="sample")
    top = 1.2 * np.abs(t[np.isfinite(t)]).max(initial=max(THRESHOLD, threshold or 0))
    drawn = np.clip(t, -top, top)
    plot_samples(axes, drawn, INK)
    for sign in 1, -1:
        entry = f"±{THRESHOLD}" if sign > 0 else None
        axes.axhline(sign * THRESHOLD, color=LIMIT, linestyle="--", linewidth=0.9, label=entry)
        if threshold:
            entry = f"chosen threshold, ±{threshold:g}" if sign > 0 else None
            axes.axhline(sign * threshold, color="black", linestyle=":", linewidth=0.9, label=entry)
    if infinite := [sample for sample in envelope(drawn) if np.isinf(t[sample])]:
        axes.plot(infinite, drawn[infinite], "D", color=LIMIT, markersize=3, label="infinite t")
    peak = int(np.abs(t).argmax())
    entry = f"peak: {t[peak]:.2f} at {places.as_label(info, peak)}"
    axes.plot(peak, drawn[peak], "o", color="black", fillstyle="none", label=entry)
    axes.set(ylabel=label, ylim=(-1.06 * top, 1.25 * top))
    return add_time_and_key(figure, axes, info, name_operations=True)


def mark_time(axes: Axes, info: RunInfo, name_operations: bool) -> None:
    """Clock cycles along the top, and the interface's phases behind the curve."""
    add_time_axis(axes, info)
    if not (rate := info.samples_per_cycle):
        return

    def edge(cycle: int) -> float:
        return (cycle - info.first_cycle) * rate - 0.5

    left, right = axes.get_xlim()
    phases = info.campaign.phases if info.campaign else []
    phases = [phase for phase in phases if edge(phase.stop) > left and edge(phase.start) < right]
    colours = phase_colours(info.campaign)
    for phase in phases:
        colour = colours[phase.name]
        axes.axvspan(edge(phase.start), edge(phase.stop), color=colour, linewidth=0, zorder=0)
    operations = by_operation(phases)
    for index, own in enumerate(operations):
        if index:
            axes.axvline(edge(own[0].start), color="grey", linewidth=0.6, zorder=1)
        if name_operations and len(operations) <= _MAX_NAMED_OPERATIONS:
            axes.text(
                (max(edge(own[0].start), left) + min(edge(own[-1].stop), right)) / 2,
                0.97,
                own[0].operation_name,
                transform=axes.get_xaxis_transform(),
                ha="center",
                va="top",
                fontsize=8,
                **VERBATIM,
            )


def by_operation(phases: Sequence[Phase]) -> list[list[Phase]]:
    return [list(group) for _, group in itertools.groupby(phases, lambda one: one.operation)]


def add_time_and_key(figure: Figure, axes: Axes, info: RunInfo, name_operations: bool) -> Figure:
    """The key has the curves of these axes, and the phases."""
    mark_time(axes, info, name_operations)
    add_key(figure, _KEY_COLUMNS, axes.get_legend_handles_labels()[0] + phase_key(info.campaign))
    return figure


class TimeAxis(NamedTuple):
    """A second measure of a run's samples."""

    label: str
    first: float
    """At sample 0."""
    samples_per_unit: float


def time_axis(info: RunInfo) -> TimeAxis | None:
    """Returns clock cycles if they are known, or else the recorded samples of a window."""
    if info.samples_per_cycle:
        return TimeAxis("clock cycle", info.first_cycle, info.samples_per_cycle)
    if (done := info.preprocessing) and places.is_renumbered(info):
        return TimeAxis("recorded sample", done.first_sample, 1 / done.stride)
    return None


def add_time_axis(axes: Axes, info: RunInfo, font_size: float | None = None) -> None:
    """Along the top, if the run has one."""
    if not (axis := time_axis(info)):
        return
    label, first, samples_per_unit = axis
    there_and_back = (
        lambda x: np.divide(x, samples_per_unit) + first,
        lambda x: np.subtract(x, first) * samples_per_unit,
    )
    top = axes.secondary_xaxis("top", functions=there_and_back)
    top.set_xlabel(label, fontsize=font_size)
    top.tick_params(labelsize=font_size)
    top.ticklabel_format(axis="x", style="plain", useOffset=False)


def unit_of(info: RunInfo) -> str:
    return "toggles" if info.simulation else "stored value"


def phase_colours(campaign: CampaignInfo | None) -> dict[str, str]:
    """Returns a colour for each phase of the campaign: its interface's own, or the next in turn."""
    if campaign is None:
        return {}
    own = terms_of(campaign.interface).phase_colours
    present = dict.fromkeys(phase.name for phase in campaign.phases)
    others = zip((name for name in present if name not in own), itertools.cycle(_PHASE_COLOURS))
    return {name: colour for name, colour in own.items() if name in present} | dict(others)


def phase_key(campaign: CampaignInfo | None) -> list[Patch]:
    """Returns the entries of a figure's key for those colours."""
    colours = phase_colours(campaign)
    return [Patch(color=colour, label=one_line(name)) for name, colour in colours.items()]


def _growth_figure(growth: Mapping[int, Floats]) -> Figure:
    figure = new_figure(3)
    axes = figure.subplots()
    counts, peaks = np.array(list(growth)), np.array(list(growth.values()))
    top = 1.15 * peaks[np.isfinite(peaks)].max(initial=THRESHOLD)
    for index, abs_t in enumerate(peaks.T):
        colour = ORDER_COLOURS[index]
        axes.plot(counts, np.minimum(abs_t, top), ".-", color=colour, label=f"order {index + 1}")
    if (infinite := counts[np.isinf(peaks).any(axis=1)]).size:
        axes.plot(infinite, np.full(len(infinite), top), "D", color=LIMIT, label="infinite t")
    axes.axhline(THRESHOLD, color=LIMIT, linestyle="--", linewidth=0.9, label=str(THRESHOLD))
    axes.set(xscale="log", xlabel="traces", ylabel="highest |t|", ylim=(0, 1.05 * top))
    add_key(figure, 5)
    curves = [
        Curve(f"highest |t| at order {index + 1}", abs_t, ORDER_COLOURS[index], x=counts)
        for index, abs_t in enumerate(peaks.T)
    ]
    panel = Curves("highest |t|", curves, {THRESHOLD: str(THRESHOLD)}, height=260)
    figure.plots = [Plot("traces", [panel], x_scale="log")]
    return figure


def _means_figure(result: TTestResult, info: RunInfo) -> Figure:
    figure = new_figure(4.6)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    leaking = np.abs(result.t).max(axis=0)
    means = [
        Curve(name, mean, colour, interest=leaking)
        for name, mean, colour in zip(CLASSES, result.means, (INK, SECOND), strict=True)
    ]
    difference = Curve(
        "fixed - random", result.means[0] - result.means[1], "black", interest=leaking
    )
    for curve in means:
        plot_samples(upper, curve.values, curve.colour, curve.name)
    plot_samples(lower, difference.values, difference.colour)
    upper.set(ylabel=f"mean, {unit_of(info)}")
    lower.set(xlabel="sample", ylabel=difference.name)
    panels = (
        Curves(upper.get_ylabel(), means, height=280),
        Curves(difference.name, [difference], height=170),
    )
    figure.plots = [Plot("sample", panels, info)]
    return add_time_and_key(figure, upper, info, name_operations=False)
