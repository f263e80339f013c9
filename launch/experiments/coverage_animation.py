"""Draws a GIF of the places that runs in a maze have visited, side by side, as training goes on.

python launch/experiments/coverage_animation.py RUN [RUN ...] --out FILE.gif
"""

import argparse
import itertools
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.report.page import figures
from acme_explore.runtime.storage.chunk_log import read_chunks
from acme_explore.runtime.storage.restore import open_run
from acme_explore.runtime.storage.run_folder import RunFolder

_FRAMES_PER_SECOND = 5
_LAST_FRAME_REPEATS = 8
_EARLIER, _RECENT = "#8fb4d9", "#d1342f"


def animate(runs: Sequence[Path], out: Path, *, steps: int | None = None, frames: int = 30) -> None:
    """Writes the GIF. `steps` ends it early, and by default it ends with the longest run."""
    with matplotlib.rc_context(figures.RC):
        figure = Figure((3.4 * len(runs), 3.7), layout="constrained")
        panels = [
            _Panel(figure.add_subplot(1, len(runs), index + 1), run)
            for index, run in enumerate(runs)
        ]
        steps = steps or max(len(panel.positions) for panel in panels)
        ends = np.linspace(0, steps, frames + 1).astype(int)
        spans = list(itertools.pairwise(ends))
        writer = PillowWriter(fps=_FRAMES_PER_SECOND)
        with writer.saving(figure, out, dpi=80):
            for start, stop in spans + spans[-1:] * _LAST_FRAME_REPEATS:
                for panel in panels:
                    panel.show(start, stop)
                writer.grab_frame()
                figure.set_layout_engine("none")  # Otherwise the mazes would shift with the titles.


class _Panel:
    """One run's maze, with the newest positions in red and the earlier ones in blue."""

    def __init__(self, axes: "matplotlib.axes.Axes", run: Path) -> None:
        config, checkpoint = open_run(run)
        task = load_task(config.task)
        if not (task.maze and task.task_info.goal) or task.spec.pixels:
            raise InputError(f"{run} has no positions in a maze. Name another run.")
        chunks = read_chunks(RunFolder(run).path, checkpoint.log_position)
        self.positions = np.concatenate([chunk.observation[1:, :2] for chunk in chunks])
        self._axes, self._maze, self._method = axes, task.maze, config.run.method
        self._cells = task.maze.grid_coordinates(self.positions)[:, ::-1]

        rows, columns = task.maze.shape
        colours = ListedColormap(["white", figures.WALL])
        axes.imshow(task.maze.walls, cmap=colours, extent=(0, columns, rows, 0))
        (self._earlier,) = axes.plot([], [], ",", color=_EARLIER)
        (self._recent,) = axes.plot([], [], ",", color=_RECENT)
        goal = task.maze.grid_coordinates(task.task_info.goal.usual_place)[::-1]
        axes.plot(*goal, "*", color="#2a9d4b", markersize=13)
        axes.set_axis_off()

    def show(self, start: int, stop: int) -> None:
        stop = min(stop, len(self.positions))
        squares = set(self._maze.squares_at(self.positions[:stop])) - {None}
        coverage = len(squares) / self._maze.square_count
        self._earlier.set_data(*self._cells[:start].T)
        self._recent.set_data(*self._cells[start:stop].T)
        self._axes.set_title(f"{self._method}: {stop:,} steps, {coverage:.0%} covered")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True, help="the GIF file")
    parser.add_argument("--steps", type=int, help="by default those of the longest run")
    options = parser.parse_args()
    if options.out.suffix != ".gif" or not options.out.parent.is_dir():
        parser.error("--out must end in .gif, and lie in a folder that exists.")
    try:
        animate(options.runs, options.out, steps=options.steps)
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
