"""Draws what one run did and believed: its visits to a maze, its labels, goals and routes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from acme_explore.envs.maze import Maze
from acme_explore.envs.task_info import Goal, TaskInfo
from acme_explore.report.metrics import readable
from acme_explore.report.page import figures
from acme_explore.report.page.records import Record

_BINS_PER_CELL = 4
_RUN_FRACTIONS = 0.125, 0.25, 0.5, 1.0  # Most of the exploration comes early in a run.
_COLUMNS = len(_RUN_FRACTIONS) + 1
_MIN_SPAN = 0.25  # The narrowest range of a reward's colour scale, so that noise looks flat.
_HEADING, _TITLE, _BAR, _FOOT = 0.45, 0.3, 0.3, 0.35  # Inches.
_PANELS = 8  # The most steps in a figure of goals, or of a search.
# By the name of the points: their label, colour and size.
_GOALS = {
    "achieved": ("achieved, from all of replay", "#9cc3e6", 4),
    "latest_achieved": ("achieved recently", "#1f6fb4", 2),
    "latest_pursued": ("pursued recently", "#f0531a", 14),
}
_UNSEARCHED, _SEARCHED, _REWARDED, _ROUTE = "#a8d5a2", "#3f86c6", "#f5c211", "#f0531a"
_STAR: dict[str, Any] = {"marker": "*", "markersize": 12, "color": "none", "mec": "black"}

Sample = Mapping[str, np.ndarray]


class _Map(NamedTuple):
    """An image of the maze. A map of rewards also has the lowest and the highest one it shows."""

    title: str
    image: np.ndarray
    limits: tuple[float, float] | None = None


def on_the_maze(title: str, run: Record) -> Figure | None:
    """Draws the prior data and the states visited up to four steps, above the prior's labels."""
    if not (run.env_steps and (task_info := run.task_info()).goal):
        return None
    maze, visits, samples = task_info.goal.maze, run.visits(), run.label_samples()
    labeled = {step: s for step, s in samples.items() if "reward" in s and step <= run.env_steps}
    column_steps = _column_steps(run.env_steps, [step for step in labeled if step])

    prior = next(iter(samples.values()))["position"] if samples else np.zeros((0, 2))
    heading = "Prior data" if samples else "No prior data recorded"
    cells = {(0, 0): _Map(heading, _density(maze, prior, "Greens"))}
    for column, step in enumerate(column_steps, start=1):
        image = _density(maze, visits.positions[visits.steps <= step], "Blues")
        cells[0, column] = _Map(f"Visited by step {step:,}", image)
    if labeled:
        last = labeled[max(labeled)]
        cells[1, 0] = _rewards(maze, "Predicted reward", max(labeled), last, last["reward"])
        for column, step in enumerate(column_steps, start=1):
            if step not in labeled:
                continue
            values = labeled[step]["reward"] + labeled[step]["bonus"]
            name = "Optimistic" if labeled[step]["bonus"].any() else "Predicted"
            cells[1, column] = _rewards(maze, f"{name} reward", step, labeled[step], values)
    return _lay_out(title, task_info, cells, rows=1 + bool(labeled))


def along_an_episode(
    title: str, runs: Mapping[str, Record], colours: figures.Colours
) -> Figure | None:
    """Draws the newest labels of each run that has any."""
    newest = {label: run.newest_labels() for label, run in runs.items()}
    found = {label: sample for label, sample in newest.items() if "episode_reward" in sample}
    if not found:
        return None
    columns = min(len(found), 4)
    figure, all_axes = figures.panels(len(found), columns, title, {})
    for axes, (label, sample) in zip(all_axes, found.items(), strict=True):
        reward, bonus = sample["episode_reward"], sample["episode_bonus"]
        axes.set_xlim(-0.5, max(len(reward), 2))
        line: dict[str, Any] = {"marker": "." if len(reward) < 5 else "", "color": colours[label]}
        if bonus.any():
            axes.plot(reward + bonus, alpha=0.4, linewidth=1, **line)
        axes.plot(reward, **line)
        axes.set(title=figures.fitted(label, 112 // columns), xlabel="step of the prior episode")
    handles = [Line2D([], [], color="0.2"), Line2D([], [], color="0.2", alpha=0.4, linewidth=1)]
    names = ["predicted reward", "with the novelty bonus"]
    figure.legend(handles, names, loc="outside lower center", ncols=2)
    return figure


def _column_steps(steps: int, labeled: list[int]) -> list[int]:
    """Returns a step for each column, preferring the steps at which labels were saved."""
    wanted = [round(share * steps) for share in _RUN_FRACTIONS]
    if len(labeled) <= len(wanted):
        unlabeled = [step for step in wanted if step not in labeled]
        return sorted(labeled + unlabeled[: len(wanted) - len(labeled)])
    chosen: list[int] = []
    for step in reversed(wanted):
        chosen.append(min(set(labeled) - set(chosen), key=lambda other: abs(other - step)))
    return sorted(chosen)


def _binned(maze: Maze, positions: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    rows, columns = maze.grid_coordinates(positions).T
    edges: Any = [np.linspace(0, side, side * _BINS_PER_CELL + 1) for side in maze.shape]
    return np.histogram2d(rows, columns, edges, weights=weights)[0]


def _density(maze: Maze, positions: np.ndarray, colours: str) -> np.ndarray:
    counts = _binned(maze, positions)
    shades = 0.3 + 0.7 * np.log1p(counts) / np.log1p(max(counts.max(), 1))
    return _painted(maze, counts > 0, shades, colours)


def _rewards(maze: Maze, name: str, step: int, sample: Sample, values: np.ndarray) -> _Map:
    """Returns a map of the mean reward at each place.

    Each map has its own scale, since the bonus shrinks many times over during a run.
    """
    counts = _binned(maze, sample["position"])
    means = _binned(maze, sample["position"], values) / counts.clip(1)
    known = means[counts > 0] if counts.any() else np.zeros(1)
    limits = float(known.min()), float(known.max())
    image = _painted(maze, counts > 0, _shades(means, *limits), "plasma")
    return _Map(f"{name}, {step:,}", image, limits)


def _shades(rewards: np.ndarray, low: float, high: float) -> np.ndarray:
    return (rewards - low) / max(high - low, _MIN_SPAN)


def _painted(maze: Maze, is_known: np.ndarray, shades: np.ndarray, colours: str) -> np.ndarray:
    walls = np.kron(maze.walls, np.ones((_BINS_PER_CELL, _BINS_PER_CELL), bool))
    background = np.where(walls[..., None], to_rgb(figures.WALL), 1.0)
    known = matplotlib.colormaps[colours](shades.clip(0, 1))[..., :3]
    return np.where(is_known[..., None], known, background)


def _lay_out(
    title: str, task_info: TaskInfo, cells: Mapping[tuple[int, int], _Map], rows: int
) -> Figure:
    """Returns a figure of all the maze images, on one set of axes that is measured in inches."""
    assert task_info.goal and task_info.start
    maze, pitch = task_info.goal.maze, figures.WIDTH / _COLUMNS
    cell_size = 0.95 * pitch / maze.shape[1]
    row_height = _TITLE + cell_size * maze.shape[0]
    height = _HEADING + rows * row_height + (rows - 1) * _BAR + _FOOT
    figure = Figure((figures.WIDTH, height))
    axes: Axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    heading = figures.fitted(title, 110, 1)
    axes.text(figures.WIDTH / 2, 0.3, heading, ha="center", size=12, weight="bold")
    start_and_goal = np.array([maze.centre(task_info.start), task_info.goal.usual_place])
    places = maze.grid_coordinates(start_and_goal)
    for (row, column), (name, image, limits) in cells.items():
        left, top = (column + 0.025) * pitch, _HEADING + row * row_height + _TITLE
        extent = left, left + cell_size * maze.shape[1], top + cell_size * maze.shape[0], top
        axes.imshow(image, extent=extent, interpolation="none", aspect="auto")
        walls = [np.array(ends)[:, ::-1] * cell_size + (left, top) for ends in maze.thin_walls()]
        axes.add_collection(LineCollection(walls, colors=figures.THIN_WALL, linewidths=1.2))
        axes.text((column + 0.5) * pitch, top - 0.04, name, ha="center", va="bottom", size=9.5)
        if limits:
            _draw_bar(axes, limits, *extent[:3])
        for (down, right), marker, size in zip(places, "o*", (6, 11), strict=True):
            place = left + right * cell_size, top + down * cell_size
            # Hollow over rewards, since what lies under the goal matters most.
            fill, edge = ("none", "#19e68c") if row else ("white", "black")
            axes.plot(*place, marker, markersize=size, color=fill, markeredgecolor=edge)
    key = "○ start   ☆ goal   Darker green or blue means more steps."
    key += "   Each bar runs from its map's lowest reward to its highest." * (rows > 1)
    axes.text(figures.WIDTH / 2, height - 0.12, key, ha="center", color="0.25")
    axes.set(xlim=(0, figures.WIDTH), ylim=(height, 0))
    return figure


def _draw_bar(
    axes: Axes, limits: tuple[float, float], left: float, right: float, top: float
) -> None:
    """Draws the colours that a map uses, between its lowest and its highest reward."""
    shades = _shades(np.linspace(*limits, 64), *limits)
    extent = left, right, top + 0.11, top + 0.04
    axes.imshow(shades[None], "plasma", vmin=0, vmax=1, extent=extent, aspect="auto")
    for place, side, value in zip((left, right), ("left", "right"), limits, strict=True):
        text = readable(value).replace("-", "\N{MINUS SIGN}")
        axes.text(place, top + 0.14, text, ha=side, va="top", size=8.5)


def goals_over_time(title: str, run: Record) -> Figure | None:
    """Draws the first two values of each goal."""
    if not (samples := _embeddings(run, "achieved")):
        return None
    goal = run.task_info().goal
    figure, panels = _over_time(title, list(samples), goal)
    for step, axes in panels.items():
        for name, (_, colour, size) in _GOALS.items():
            x, y = _on_the_axes(samples[step][name], goal)
            axes.scatter(x, y, size, colour, linewidths=0, rasterized=True)
    handles = [_dot(label, colour) for label, colour, _ in _GOALS.values()]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure


def search_over_time(title: str, run: Record) -> Figure | None:
    """Draws a planner's states, those of them that it has searched, and its route."""
    if not (samples := _embeddings(run, "route")):
        return None
    goal = run.task_info().goal
    figure, panels = _over_time(title, list(samples), goal)
    for step, axes in panels.items():
        sample = samples[step]
        is_searched = sample["visits"] > 0
        axes.set_title(f"Step {step:,}: {is_searched.mean():.0%} searched")
        x, y = _on_the_axes(sample["states"], goal)
        size = np.clip(6000 / max(len(x), 1), 1.5, 12)
        for where, colour in (~is_searched, _UNSEARCHED), (is_searched, _SEARCHED):
            axes.scatter(x[where], y[where], size, colour, linewidths=0, rasterized=True)
        if "reward" in sample:
            found = sample["reward"] > 0
            axes.scatter(x[found], y[found], 6 * size, _REWARDED, linewidths=0)
        x, y = _on_the_axes(sample["route"], goal)
        axes.plot(x, y, color=_ROUTE, linewidth=2, solid_capstyle="round")
        axes.plot(x[:1], y[:1], "o", markersize=6, color="white", markeredgecolor="black")
        axes.plot(x[-1:], y[-1:], "o", markersize=5, color=_ROUTE)
    handles = [_dot("not yet searched", _UNSEARCHED), _dot("searched", _SEARCHED)]
    handles.append(_dot("reward found", _REWARDED))
    handles.append(Line2D([], [], color=_ROUTE, linewidth=2, label="the planned route"))
    if goal:
        handles.append(Line2D([], [], ls="", label="the hidden goal", **_STAR))
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure


def _embeddings(run: Record, key: str) -> dict[int, Sample]:
    found = run.embeddings().items()
    return {step: sample for step, sample in found if key in sample and step <= run.env_steps}


def _over_time(title: str, steps: list[int], goal: Goal | None) -> tuple[Figure, dict[int, Axes]]:
    """Returns axes for some of the steps, which lie closer together early on."""
    if len(steps) > _PANELS:
        spare = (len(steps) - _PANELS) * np.linspace(0, 1, _PANELS) ** 2
        steps = [steps[index] for index in np.arange(_PANELS) + spare.round().astype(int)]
    columns = 3 if len(steps) in (1, 2, 3, 5, 6) else 4
    rows = -(-len(steps) // columns)
    aspect = (goal.maze.shape[0] - 1.6) / (goal.maze.shape[1] - 1.6) if goal else 0.9
    row_height = 0.35 + min(aspect, 1.5) * (figures.WIDTH / columns - 0.15)
    figure = Figure((figures.WIDTH, 0.8 + row_height * rows), layout="constrained")
    figure.suptitle(figures.fitted(title, 110, 1), fontweight="bold")
    all_axes = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes in all_axes[len(steps) :]:
        axes.set_visible(False)
    panels = dict(zip(steps, all_axes, strict=False))
    for step, axes in panels.items():
        axes.set_title(f"Step {step:,}")
        if goal:
            _draw_maze(axes, goal)
    if not goal:
        all_axes[0].set(xlabel="first value", ylabel="second value")
    return figure, panels


def _on_the_axes(points: np.ndarray, goal: Goal | None) -> np.ndarray:
    """Returns x and y: the first two values, or in a maze the column and the row."""
    points = np.pad(points, ((0, 0), (0, 1)))[:, :2]
    return goal.maze.grid_coordinates(points).T[::-1] if goal else points.T


def _dot(label: str, colour: str) -> Line2D:
    return Line2D([], [], ls="", marker="o", color=colour, label=label)


def _draw_maze(axes: Axes, goal: Goal) -> None:
    maze, (rows, columns) = goal.maze, goal.maze.shape
    shades = ListedColormap(["white", figures.WALL])
    axes.imshow(maze.walls, shades, extent=(0, columns, rows, 0), interpolation="none", zorder=0)
    walls = [np.array(ends)[:, ::-1] for ends in maze.thin_walls()]
    axes.add_collection(LineCollection(walls, colors=figures.THIN_WALL, linewidths=1.2))
    row, column = maze.grid_coordinates(goal.usual_place)
    axes.plot(column, row, zorder=3, **_STAR)
    axes.set(xlim=(0.8, columns - 0.8), ylim=(rows - 0.8, 0.8))
    axes.set_axis_off()
