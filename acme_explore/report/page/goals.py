"""Draws the goals that one run achieved and pursued, over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from acme_explore.envs.task_info import Goal
from acme_explore.report.page import style
from acme_explore.report.page.records import Record

_COLUMNS, _PANELS = 4, 8
# By the name of the points: their label, colour and size.
_KINDS = {
    "achieved": ("achieved, from all of replay", "#9cc3e6", 4),
    "latest_achieved": ("achieved recently", "#1f6fb4", 2),
    "latest_pursued": ("pursued recently", "#f0531a", 14),
}


def over_time(title: str, run: Record) -> Figure | None:
    """Draws the first two values of each goal, at steps that lie closer together early on."""
    samples = {step: each for step, each in run.embeddings().items() if step <= run.env_steps}
    if not samples:
        return None
    steps, goal = _panel_steps(list(samples)), run.task_info.goal
    rows = -(-len(steps) // _COLUMNS)
    figure = Figure((style.WIDTH, 0.8 + 2.8 * rows), layout="constrained")
    figure.suptitle(style.fitted(title, 110, 1), fontweight="bold")
    all_axes = figure.subplots(rows, _COLUMNS, sharex=True, sharey=True, squeeze=False).ravel()
    for axes in all_axes[len(steps) :]:
        axes.set_visible(False)
    for axes, step in zip(all_axes, steps, strict=False):
        axes.set_title(f"Step {step:,}")
        for name, (_, colour, size) in _KINDS.items():
            points = np.pad(samples[step][name], ((0, 0), (0, 1)))[:, :2]
            x, y = goal.maze.grid_coordinates(points).T[::-1] if goal else points.T
            axes.scatter(x, y, size, colour, linewidths=0, rasterized=True)
        if goal:
            _draw_maze(axes, goal)
    if not goal:
        all_axes[0].set(xlabel="first value of the goal", ylabel="second value of the goal")
    handles = [Line2D([], [], ls="", marker="o", color=c, label=n) for n, c, _ in _KINDS.values()]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure


def _panel_steps(steps: list[int]) -> list[int]:
    if len(steps) <= _PANELS:
        return steps
    spare = (len(steps) - _PANELS) * np.linspace(0, 1, _PANELS) ** 2
    return [steps[index] for index in np.arange(_PANELS) + spare.round().astype(int)]


def _draw_maze(axes: Axes, goal: Goal) -> None:
    maze, (rows, columns) = goal.maze, goal.maze.shape
    shades = ListedColormap(["white", style.WALL])
    axes.imshow(maze.walls, shades, extent=(0, columns, rows, 0), interpolation="none", zorder=0)
    walls = [np.array(ends)[:, ::-1] for ends in maze.thin_walls()]
    axes.add_collection(LineCollection(walls, colors=style.THIN_WALL, linewidths=1.2))
    row, column = maze.grid_coordinates(goal.usual_place)
    axes.plot(column, row, "*", markersize=12, color="none", markeredgecolor="black")
    axes.set(xlim=(0.8, columns - 0.8), ylim=(rows - 0.8, 0.8))
    axes.set_axis_off()
