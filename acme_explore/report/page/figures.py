"""The figures for papers: the look that all share, their files, and the charts drawn as figures."""

import colorsys
import io
import itertools
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from acme_explore.report.page.charts import Chart

WIDTH = 11.0  # Inches.
WALL, THIN_WALL = "#c9ced6", "#39414f"
RC: dict[Any, Any] = {
    "text.parse_math": False,  # Titles contain text that users wrote.
    "font.size": 10,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
    "axes.titlesize": 10.5,
    "axes.titley": 1.0,  # Otherwise Matplotlib searches for a position at every draw.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "grid.color": "0.92",
    "legend.frameon": False,
}
# Each is visible on white and on the dark page.
_METHOD_COLOURS = {
    "explore": "#d9453f",
    "supe": "#2f7fd0",
    "auto": "#2a9d4b",
    "naive": "#f08c1a",
    "oracle": "#9467d0",
    "online_rnd": "#17a9bd",
    "min_reward": "#a06a58",
    "jsrl": "#e06bb8",
    "naive_bc": "#9aa019",
    "online": "#7f8fa6",
    "explore_bco": "#d4b106",
    "sunrise": "#1f8a78",
    "scout": "#5b5fd6",
    "planner": "#c23f7c",
}
_TICK_STEPS = 1, 2, 5, 10
MAX_LINES = 12  # In one figure for papers.
_DOTS_PER_INCH = 150
_SMALL_MARKERS_FROM = 60  # Points on a line.

Colours = Mapping[str, str]


def colours_for(labels: Iterable[str]) -> dict[str, str]:
    """Gives each label a colour of its own. The usual methods have the same one in any report."""
    colours, free = dict.fromkeys(labels, ""), dict(_METHOD_COLOURS)
    # A method's plain name comes before its variants, such as `explore coeff=3`.
    for label in sorted(colours, key=lambda label: label not in _METHOD_COLOURS):
        colours[label] = free.pop(label.partition(" ")[0], "")
    spare = itertools.chain(free.values(), map(_further_colour, itertools.count()))
    return {label: colour or next(spare) for label, colour in colours.items()}


def _further_colour(number: int) -> str:
    """Steps round the hues by the golden angle, which keeps neighbours far apart."""
    return to_hex(colorsys.hls_to_rgb((0.7 + 0.381966 * number) % 1, 0.42 + number % 3 / 10, 0.6))


def fitted(text: str, width: int, lines: int = 2) -> str:
    """Wraps a name. A name that is too long keeps both its ends, since paths differ there."""
    room = lines * width - 8 * (lines - 1)
    short = text if len(text) <= room else f"{text[: room // 3]}…{text[2 - 2 * room // 3 :]}"
    return "\n".join(textwrap.wrap(short, width, break_on_hyphens=False))


def panels(count: int, columns: int, title: str, legend: Colours) -> tuple[Figure, Sequence[Axes]]:
    """Returns a figure with a legend at its foot, and axes that count steps."""
    rows, legend_rows = -(-count // columns), -(-len(legend) // 3)
    figure = Figure((WIDTH, 0.4 + 2.7 * rows + 0.33 * legend_rows), layout="constrained")
    figure.suptitle(fitted(title, 110), fontweight="bold")
    all_axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in all_axes:
        axes.set_xlabel("environment steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=_TICK_STEPS, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=_TICK_STEPS))
    if legend:
        handles = [Line2D([], [], color=colour, linewidth=3) for colour in legend.values()]
        labels = [fitted(label, 40) for label in legend]
        figure.legend(handles, labels, loc="outside lower center", ncols=3)
    return figure, all_axes


class Picture(NamedTuple):
    """A rendered figure. `name` is that of its files, without a suffix."""

    name: str
    title: str
    caption: str
    png: bytes


class Pictures:
    """The figures of one report. `files` holds each one's PNG and PDF, by file name."""

    def __init__(self, on_picture: Callable[[], None]) -> None:
        self.files: dict[str, bytes] = {}
        self._on_picture = on_picture

    def add(
        self, name: str, figure: Figure | None, title: str = "", caption: str = ""
    ) -> list[Picture]:
        """Renders a figure, and returns a list of its picture, which is empty for None."""
        if figure is None:
            return []
        slug = "-".join(re.findall(r"[a-z0-9]+(?:[._][a-z0-9]+)*", name.lower()))[:100]
        name = f"{len(self.files) // 2 + 1:02d}-{slug}"
        # Without a date in the PDF, the same runs give the same bytes.
        for kind, metadata in ("png", None), ("pdf", {"CreationDate": None}):
            content = io.BytesIO()
            figure.savefig(content, format=kind, dpi=_DOTS_PER_INCH, metadata=metadata)
            figure.set_layout_engine(None)  # The second format reuses the first one's layout.
            self.files[f"{name}.{kind}"] = content.getvalue()
        self._on_picture()
        return [Picture(name, title, caption, self.files[f"{name}.png"])]


def learning(title: str, charts: Sequence[Chart], legend: Colours) -> Figure:
    """Returns a panel for each chart, with the lines of the legend's labels."""
    count = len(charts)
    notes = {line.label: line.note for line in charts[0].lines}
    entries = {label + notes.get(label, ""): colour for label, colour in legend.items()}
    figure, all_axes = panels(count, 2 if count == 4 else min(count, 3), title, entries)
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


def health(charts: Sequence[Chart], colours: Colours) -> Figure:
    """Returns a panel for each chart, with a line for each run."""
    legend = colours if len(colours) <= MAX_LINES else {}
    figure, all_axes = panels(len(charts), 3, "Health of the system", legend)
    last_step = max(1, *(line.curve.steps[-1] for chart in charts for line in chart.lines))
    for axes, chart in zip(all_axes, charts, strict=True):
        axes.set(title=chart.title, xlim=(0, last_step))
        _draw_runs(axes, chart, colours)
    return figure


def _draw_runs(axes: Axes, chart: Chart, colours: Colours) -> None:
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
