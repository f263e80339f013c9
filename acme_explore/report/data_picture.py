"""Draws a dataset's episode lengths and state coverage."""

import io
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from acme_explore.data.validate.inspection import Inspection
from acme_explore.envs.maze import Maze

_BAR_COLOUR = "#3b6ea8"
_LENGTH_BINS = 40
_CREATOR = "acme-explore data inspect"
_MAX_BYTES = 50 * 2**20


def draw(inspection: Inspection, title: str, maze: Maze | None, format: str) -> bytes:
    """Returns the picture as the bytes of a file in `format`."""
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    lengths, coverage = figure.subplots(1, 2, width_ratios=(2, 3))
    report = inspection.report
    counts = f"{report['episodes']:,} episodes, {report['transitions']:,} transitions"
    figure.suptitle(f"{title}: {counts}", parse_math=False)
    _draw_lengths(lengths, inspection.lengths)
    _draw_coverage(coverage, inspection.points[np.isfinite(inspection.points).all(axis=1)], maze)
    content = io.BytesIO()
    figure.savefig(content, format=format, dpi=120, metadata={"Creator": _CREATOR})
    return content.getvalue()


def is_ours(path: Path) -> bool:
    """Returns whether a file is a picture that `draw` made, which a new one may replace."""
    try:
        with path.open("rb") as file:
            return _CREATOR.encode() in file.read(_MAX_BYTES)
    except OSError:
        return False


def _draw_lengths(axes: Axes, lengths: np.ndarray) -> None:
    width = lengths.max() // _LENGTH_BINS + 1
    edges = np.arange(0, lengths.max() + 2 * width + 1, width) - 0.5
    axes.hist(lengths, edges.tolist(), color=_BAR_COLOUR, rwidth=0.9)
    axes.set(title="Episode lengths", xlabel="transitions", ylabel="episodes")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator("auto", integer=True))


def _draw_coverage(axes: Axes, points: np.ndarray, maze: Maze | None) -> None:
    axes.set_title("State coverage")
    if not points.size:
        axes.text(0.5, 0.5, "no state vector to draw", ha="center", transform=axes.transAxes)
        axes.set_axis_off()
    elif points.shape[1] == 1:
        axes.hist(points[:, 0].astype(float), 60, color=_BAR_COLOUR)
        axes.set(xlabel="observation[0]", ylabel="steps")
    else:
        bins = int(np.clip(np.sqrt(len(points)), 30, 120))
        x, y = points.astype(float).T
        mesh = axes.hist2d(x, y, bins, norm=LogNorm(vmin=1, vmax=None), cmin=1)[-1]
        axes.figure.colorbar(mesh, ax=axes, label="steps sampled")
        axes.set(xlabel="observation[0]", ylabel="observation[1]")
        if maze:
            _draw_walls(axes, maze)


def _draw_walls(axes: Axes, maze: Maze) -> None:
    for row, column in np.argwhere(maze.walls):
        x, y = maze.centre((row, column)) - maze.cell_size / 2
        axes.add_patch(
            Rectangle((x, y), maze.cell_size, maze.cell_size, color="0.82", linewidth=0, zorder=0)
        )
    axes.set_aspect("equal")
    axes.autoscale(tight=True)
