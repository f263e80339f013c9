"""Draws charts as figures for papers."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from acme_explore.report.page import style
from acme_explore.report.page.charts import Chart

_SMALL_MARKERS_FROM = 60  # Points on a line.


def learning(title: str, charts: Sequence[Chart], legend: style.Colours) -> Figure:
    """Returns a panel for each chart, with the lines of the legend's labels."""
    count = len(charts)
    figure, all_axes = style.panels(count, 2 if count == 4 else min(count, 3), title, legend)
    alpha = min(0.16, 0.5 / len(legend))  # Bands lie over one another.
    for axes, chart in zip(all_axes, charts, strict=True):
        for line in (line for line in chart.lines if line.label in legend):
            assert line.band
            steps, middle, low, high, present, measured, runs = line.band
            colour, drawn = legend[line.label], "steps-post" if chart.shape == "steps" else None
            axes.fill_between(steps, low, high, color=colour, alpha=alpha, linewidth=0)
            axes.plot(steps, middle, ":", color=colour, drawstyle=drawn)
            axes.plot(steps, np.where(present == runs, middle, np.nan), color=colour, ds=drawn)
            if chart.shape == "line":
                exact, size = measured == present, 4.5 if len(steps) < _SMALL_MARKERS_FROM else 2.5
                for dots, fill in (exact & (present == runs), 1), (exact & (present < runs), 0.45):
                    axes.plot(steps[dots], middle[dots], "o", c=colour, ms=size, alpha=fill, mew=0)
        axes.set_title(chart.title)
        axes.set_xlim(left=0)
        if chart.scale == "fraction":
            axes.set(ylim=(-0.03, 1.03), yticks=np.linspace(0, 1, 5))
        if chart.shape == "steps":
            axes.set_ylabel("fraction of runs")
    return figure


def health(charts: Sequence[Chart], colours: style.Colours) -> Figure:
    """Returns a panel for each chart, with a line for each run."""
    legend = colours if len(colours) <= style.MAX_LINES else {}
    figure, all_axes = style.panels(len(charts), 3, "Health of the system", legend)
    last_step = max(1, *(line.curve.steps[-1] for chart in charts for line in chart.lines))
    for axes, chart in zip(all_axes, charts, strict=True):
        axes.set(title=chart.title, xlim=(0, last_step))
        _draw_runs(axes, chart, colours)
    return figure


def _draw_runs(axes: Axes, chart: Chart, colours: style.Colours) -> None:
    if not chart.lines:
        axes.text(0.5, 0.5, "not measured", ha="center", transform=axes.transAxes)
        return
    curves = [tuple(line.curve) for line in chart.lines]
    if chart.shape == "steps":
        curves = [(steps.repeat(2)[1:], values.repeat(2)[:-1]) for steps, values in curves]
    lines, shades = list(map(np.column_stack, curves)), [colours[x.label] for x in chart.lines]
    axes.add_collection(LineCollection(lines, colors=shades, linewidths=1, alpha=0.7))
    values = np.concatenate([values for _, values in curves])
    # Warm-up runs many times as fast as training, and would flatten the rest.
    top = np.quantile(values, 0.9) * 1.5 if chart.title.endswith("second") else 1.15 * values.max()
    axes.set_ylim(min(values.min(), 0) - max(top, 1) / 30, max(top, 1))
