"""The look that all figures share."""

import colorsys
import itertools
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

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
}
_TICK_STEPS = 1, 2, 5, 10
MAX_LINES = len(_METHOD_COLOURS)  # In one figure for papers.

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
