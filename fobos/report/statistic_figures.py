"""The figures of every statistic but the t-test."""

from __future__ import annotations

from typing import TYPE_CHECKING

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from fobos.analysis.verdict import P_LIMIT, THRESHOLD
from fobos.report import figures, places
from fobos.report.figures import (
    INK,
    LIMIT,
    SECOND,
    VERBATIM,
    add_key,
    add_time_axis,
    by_operation,
    envelope,
    new_figure,
    plot_samples,
)
from fobos.report.text import MAP_ROWS, one_line
from fobos.report.zoom.plots import Curve, Curves, Map, Mark, Plot
from fobos.store.info import RunInfo

if TYPE_CHECKING:  # each is slow to load, and a figure needs only its own
    from fobos.analysis.runs.bivariate import BivariateJudgement
    from fobos.analysis.runs.chi_squared import ChiSquaredJudgement
    from fobos.analysis.runs.cpa import KeyRecovery
    from fobos.analysis.runs.snr import Signal
    from fobos.analysis.runs.specific import SpecificAssessment
    from fobos.nettest.result import NetFindings

_CELLS = 250  # along each side of the map of pairs, so that one cell can be seen
_PAIR_COLOURS = matplotlib.colors.LinearSegmentedColormap.from_list(
    "pairs", [(0, "white"), (0.25, "#f3f6fa"), (0.5, "#b4c6da"), (0.5, "#ff5a3c"), (1, "#5c0000")]
)
_SMALLEST_P = 1e-300
_NAMED_BYTES = 20

_OTHERS = "#c3c9d1"
_COLUMNS, _MOST_PANELS = 4, 32
_BINS = 1200  # across the page

_MAP_COLUMNS = 700  # a column is then at least a pixel wide
_MAX_LABEL, _MAX_MARKED = 48, 3
_QUIET = "#eef1f5"


def _palette(colours: Colormap, start: float, stop: float) -> list[str]:
    return [matplotlib.colors.to_hex(colours(one)) for one in np.linspace(start, stop, 64).tolist()]


def of_snr(signal: Signal) -> dict[str, Figure]:
    figure, snr = new_figure(4), signal.result.snr
    axes = figure.subplots()
    floor = float(signal.result.floor.max())
    top = 1.1 * snr[np.isfinite(snr)].max(initial=floor)
    curves = []
    for index, (peak, values) in enumerate(zip(signal.peaks, snr, strict=True)):
        colour = matplotlib.colors.to_hex(matplotlib.colormaps["tab20"](index % _NAMED_BYTES))
        name, colour = (f"SNR of byte {peak.byte}", colour) if len(snr) > 1 else ("SNR", INK)
        label = f"byte {peak.byte}" if 1 < len(snr) <= _NAMED_BYTES else None
        plot_samples(axes, np.minimum(values, top), colour, label)
        curves.append(Curve(name, values, colour, peak=peak.sample, key=label or ""))
    panel = Curves("SNR", curves, {floor: "noise alone"})
    figure.plots = [Plot("sample", [panel], signal.run.info)]
    if (infinite := np.flatnonzero(np.isinf(snr).any(axis=0))).size:
        axes.plot(infinite, [top] * len(infinite), "D", color=LIMIT, markersize=3, label="no noise")
    axes.axhline(floor, color="black", linestyle=":", linewidth=0.9, label="noise alone")
    axes.set(xlabel="sample", ylabel="SNR", ylim=(0, 1.12 * top))
    return {"snr": figures.add_time_and_key(figure, axes, signal.run.info, name_operations=True)}


def of_chi_squared(test: ChiSquaredJudgement) -> dict[str, Figure]:
    curve, info = new_figure(3.6), test.first_order.runs[0].info
    axes, log_p = curve.subplots(), -np.log10(np.maximum(test.result.p, _SMALLEST_P))
    plot_samples(axes, log_p, INK)
    limit = -np.log10(P_LIMIT)
    axes.axhline(limit, color=LIMIT, linestyle="--", linewidth=0.9, label=f"p = {P_LIMIT}")
    label = f"lowest p, at {places.as_label(info, test.sample)}"
    axes.plot(test.sample, log_p[test.sample], "o", color="black", fillstyle="none", label=label)
    axes.set(xlabel="sample", ylabel="-log10 p", ylim=(0, 1.25 * log_p.max(initial=limit)))
    figures.add_time_and_key(curve, axes, info, name_operations=True)
    p = Curve("p", test.result.p, INK, peak=test.sample, interest=log_p)
    panel = Curves("-log10 p", [p], {P_LIMIT: f"p = {P_LIMIT}"}, "-log10")
    curve.plots = [Plot("sample", [panel], info)]
    return {"p": curve, "histogram": _histogram(test, info)}


def _histogram(test: ChiSquaredJudgement, info: RunInfo) -> Figure:
    figure, (edges, counts) = new_figure(3), test.histogram
    axes, used = figure.subplots(), counts.any(axis=0)
    curves = [
        Curve(name, own[used] / own.sum(), colour, x=edges[used])
        for name, colour, own in zip(("fixed", "random"), (INK, SECOND), counts, strict=True)
    ]
    for one in curves:
        axes.plot(edges[used], one.values, ".-", color=one.colour, linewidth=0.7, label=one.name)
    label = f"{figures.unit_of(info)} at sample {places.as_label(info, test.sample)}"
    axes.set(xlabel=label, ylabel="share of the class", ylim=(0, None))
    add_key(figure, 2)
    figure.plots = [Plot(figures.unit_of(info), [Curves("share of the class", curves, height=260)])]
    return figure


def of_pairs(test: BivariateJudgement) -> dict[str, Figure]:
    t, figure, info = test.result.t, new_figure(7), test.first_order.runs[0].info
    axes = figure.subplots()
    # A cell shows the highest of its pairs, so that no peak is lost.
    size = -(-len(t) // _CELLS)
    starts = np.arange(0, len(t), size)
    cells = np.maximum.reduceat(np.maximum.reduceat(np.abs(t), starts), starts, axis=1)
    top = cells[np.isfinite(cells)].max(initial=2 * THRESHOLD)
    ends = -0.5, len(starts) * size - 0.5
    picture = axes.imshow(
        np.minimum(cells, top),
        cmap=_PAIR_COLOURS,
        norm=matplotlib.colors.TwoSlopeNorm(THRESHOLD, 0, top),
        origin="lower",
        extent=(*ends, *ends),
        interpolation="none",
    )
    bar = figure.colorbar(picture, label=f"|t|; red is beyond {THRESHOLD}")
    bar.set_ticks([0, THRESHOLD, top], labels=["0", str(THRESHOLD), f"{top:.1f}"])
    label = f"peak: {test.max_t:.2f} at {places.as_label(info, *test.pair)}"
    axes.plot(*test.pair, "o", color="black", fillstyle="none", markersize=14, label=label)
    shown = -0.5, len(t) - 0.5
    axes.set(xlabel="sample", ylabel="sample", xlim=shown, ylim=shown, anchor="E")
    figures.add_time_axis(axes, info)
    add_key(figure, 1)
    colours = _palette(_PAIR_COLOURS, 0, 0.49), _palette(_PAIR_COLOURS, 0.51, 1)
    panel = Map("t", t, THRESHOLD, *colours, marks=[Mark(*test.pair)])
    figure.plots = [Plot("sample", [panel], info)]

    label = f"t, paired with sample {test.pair[0]}"
    row = figures.t_figure(t[test.pair[0]], label, info, test.first_order.threshold)
    return {"pairs": figure, "peak": row}


def of_specific(test: SpecificAssessment) -> dict[str, Figure]:
    if test.result is None:
        return {}
    return figures.t_figures(test.result, test.growth, test.runs[0].info, test.threshold)


def of_cpa(found: KeyRecovery) -> dict[str, Figure]:
    return {"correlation": _correlation(found)} | ({"ranks": _ranks(found)} if found.ranks else {})


def _correlation(found: KeyRecovery) -> Figure:
    guesses = found.guesses[:_MOST_PANELS]
    columns = min(_COLUMNS, len(guesses))
    rows, bins = -(-len(guesses) // columns), _BINS // columns
    figure = new_figure(1.6 + 1.3 * rows)
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, one, best, rival in zip(
        panels, guesses, found.result.best_r, found.result.rival_r, strict=False
    ):
        drawn = envelope(rival, bins)
        axes.fill_between(drawn, -rival[drawn], rival[drawn], color=_OTHERS, linewidth=0.4)
        tied = one.byte in found.tied
        wrong = one.rank not in (None, 1) and not tied
        colour, drawn = LIMIT if wrong else INK, envelope(best, bins)
        axes.plot(drawn, best[drawn], color=colour, linewidth=0.5)
        axes.plot(one.sample, one.r, "o", color="black", fillstyle="none", markersize=5)
        remark = "" if one.significant else ", not significant"
        if tied:
            remark = (
                ", right but tied" if one.guess == one.right else f", tied with {one.right:02x}"
            )
        remark = ", wrong" if wrong else remark
        axes.set_title(f"byte {one.byte}: {one.guess:02x}{remark}", fontsize=9)
        axes.tick_params(labelsize=8)
    for axes in panels[:columns]:
        add_time_axis(axes, found.run.info, font_size=8)
    for axes in panels[len(guesses) :]:
        axes.set_visible(False)
    figure.supxlabel("sample", fontsize=10)
    figure.supylabel("r", fontsize=10)
    figure.plots = [_correlation_plot(found, index) for index in range(len(guesses))]
    return figure


def _correlation_plot(found: KeyRecovery, index: int) -> Plot:
    one, best = found.guesses[index], found.result.best_r[index].copy()
    best[one.sample] = one.r  # as in --json: it is computed apart, and its last digit may differ
    curves = [
        Curve(
            "highest |r| of the others", found.result.rival_r[index], _OTHERS, interest=abs(best)
        ),
        Curve(f"r of {one.guess:02x}", best, INK, peak=one.sample),
    ]
    return Plot("sample", [Curves("r", curves)], found.run.info, name=f"byte {one.byte}")


def _ranks(found: KeyRecovery) -> Figure:
    figure = new_figure(3.4)
    axes = figure.subplots()
    counts, ranks = list(found.ranks), np.array(list(found.ranks.values()))
    axes.plot(counts, ranks, color=_OTHERS, linewidth=0.8)[0].set_label("each byte")
    axes.plot(counts, ranks.max(axis=1), ".-", color=INK, label="the worst")
    if needed := found.traces_to_disclosure:
        label = f"disclosed at {needed:,} traces"
        axes.axvline(needed, color=LIMIT, linestyle="--", linewidth=0.9, label=label)
    axes.set(xscale="log", yscale="log", xlabel="traces", ylabel="rank", ylim=(0.85, 300))
    ticks = [1, 4, 16, 64, 256]
    axes.set_yticks(ticks, [str(tick) for tick in ticks])
    axes.yaxis.set_minor_locator(NullLocator())
    add_key(figure, 3)
    curves = [
        Curve(f"rank of byte {one.byte}", own, _OTHERS, x=np.array(counts), key="each byte")
        for one, own in zip(found.guesses, ranks.T, strict=True)
    ]
    curves.append(Curve("the worst rank", ranks.max(axis=1), INK, x=np.array(counts)))
    figure.plots = [Plot("traces", [Curves("rank", curves, scale="log")], x_scale="log")]
    return figure


def of_nets(findings: NetFindings) -> dict[str, Figure]:
    names, cycles = findings.instances, findings.peaks.shape[1]
    marked = {
        rank: leak
        for rank, leak in enumerate(findings.leaks[:_MAX_MARKED], start=1)
        if leak.scenarios[:1] in ([], [findings.campaign.recipe.get("name")])
    }
    causes = {leak.module for leak in marked.values()}
    by_interest = sorted(
        range(len(names)), key=lambda row: (names[row] not in causes, -findings.peaks[row].max())
    )
    rows = sorted(by_interest[:MAP_ROWS])
    # A column shows the highest of its cycles, so that no leak is lost.
    step = -(-cycles // _MAP_COLUMNS)
    peaks = np.maximum.reduceat(findings.peaks[rows], np.arange(0, cycles, step), axis=1)

    figure = new_figure(1.7 + 0.2 * max(len(rows), 6))
    axes = figure.subplots()
    reds = _palette(matplotlib.colormaps["YlOrRd"], 0.3, 1)
    image = axes.imshow(
        np.ma.masked_less_equal(peaks, findings.threshold),
        cmap=ListedColormap(reds).with_extremes(bad=_QUIET),
        norm=LogNorm(findings.threshold, max(2 * findings.threshold, float(peaks.max()))),
        extent=(-0.5, peaks.shape[1] * step - 0.5, len(rows) - 0.5, -0.5),
        aspect="auto",
        interpolation="none",
    )
    bar = figure.colorbar(image, label="highest score of a net", pad=0.015)
    ticks = np.geomspace(*image.get_clim(), 4)
    bar.set_ticks(ticks.tolist(), labels=[f"{tick:.1f}" for tick in ticks])
    bar.minorticks_off()
    labels = [
        name if len(name) <= _MAX_LABEL else "…" + name[-_MAX_LABEL:]
        for name in (one_line(names[row]) for row in rows)
    ]
    axes.set_yticks(range(len(rows)), labels, fontsize=8, **VERBATIM)
    axes.hlines(np.arange(len(rows)) - 0.5, -0.5, cycles, color="white", linewidth=1)
    marks = {
        rank: Mark(leak.strongest_cycle, rows.index(names.index(leak.module)), str(rank))
        for rank, leak in marked.items()
    }
    panel = Map(
        "score",
        findings.peaks[rows].astype(np.float64),
        findings.threshold,
        [_QUIET],
        reds,
        labels,
        list(marks.values()),
    )
    figure.plots = [Plot("cycle", [panel], findings.campaign)]
    for rank, mark in reversed(marks.items()):
        axes.annotate(
            mark.text,
            (mark.column, mark.row),
            xytext=(12 * rank + 4, 0),
            textcoords="offset points",
            va="center",
            fontsize=7,
            bbox={"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0.7},
            arrowprops={"arrowstyle": "->", "linewidth": 0.7, "shrinkB": 0},
        )
    axes.set(xlabel="clock cycle", xlim=(-0.5, cycles - 0.5), ylim=(len(rows) - 0.5, -1.5))
    _mark_phases(axes, findings)
    add_key(
        figure,
        6,
        [*figures.phase_key(findings.campaign), Patch(color=_QUIET, label="no net leaks")],
    )
    return {"map": figure}


def _mark_phases(axes: Axes, findings: NetFindings) -> None:
    """In a row of their own, above the instances."""
    phases, colours = findings.campaign.phases, figures.phase_colours(findings.campaign)
    for phase in phases:
        span = phase.start - 0.5, phase.stop - phase.start
        axes.broken_barh([span], (-1.5, 1), color=colours[phase.name], linewidth=0)
    operations = by_operation(phases)
    for own in operations[1:]:
        axes.axvline(own[0].start - 0.5, color="grey", linewidth=0.6)
    top = axes.secondary_xaxis("top")
    middles = [(own[0].start + own[-1].stop) / 2 for own in operations]
    top.set_xticks(middles, [own[0].operation_name for own in operations], fontsize=8, **VERBATIM)
    top.tick_params(length=0)
