"""The look that all figures share."""

import itertools
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

WIDTH = 11.0  # Inches.
WALL, THIN_WALL = "#c9ced6", "#39414f"
RC: dict[Any, Any] = {
    "text.parse_math": False,  # Titles contain text that users wrote.
    "font.size": 10,
    "axes.titlesize": 10.5,
    "axes.titley": 1.0,  # Otherwise Matplotlib searches for a position at every draw.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "grid.color": "0.92",
    "legend.frameon": False,
}
_COLOURS = (
    *("#d1342f", "#1f6fb4", "#2a9d4b", "#f08c1a", "#8a56c2", "#17a9bd"),
    *("#8c564b", "#e06bb8", "#9aa019", "#222222", "#7f8fa6", "#0b4f3c"),
)
_TICK_STEPS = 1, 2, 5, 10
MAX_LINES = len(_COLOURS)  # In one figure.

Colours = Mapping[str, str]


def colours_for(labels: Iterable[str]) -> dict[str, str]:
    return dict(zip(labels, itertools.cycle(_COLOURS)))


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
