"""A noisy controller that visits random cells of a maze, for task-agnostic prior data."""

from typing import Any

import numpy as np

from acme_explore.envs.maze import Cell, Maze

EPISODE_STEPS = 200
_POSITION_GAIN = 10.0
_ACTION_NOISE = 0.5


class Route:
    """Follows shortest paths to one random cell after another."""

    def __init__(self, maze: Maze, rng: np.random.Generator) -> None:
        self._maze, self._rng, self._cells = maze, rng, maze.open_cells
        self._next_cells: dict[Cell, Cell] = {}

    def random_cell(self) -> Cell:
        return self._cells[self._rng.integers(len(self._cells))]

    def next_point(self, position: np.ndarray) -> np.ndarray:
        """Returns the centre of the next cell on the path. On arrival it picks a new target."""
        cell = self._maze.cell_at(position)
        if self._next_cells.get(cell, cell) == cell:  # Arrived, or no way there.
            self._next_cells = self._maze.next_cells(self.random_cell())
        return self._maze.centre(self._next_cells.get(cell, cell))

    def noisy(self, action: np.ndarray) -> np.ndarray:
        return _bounded(action + self._rng.normal(0.0, _ACTION_NOISE, size=2))


def wander(env: Any, maze: Maze, steps: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns a point's [steps + 1, 4] observations and [steps, 2] actions, from a random cell."""
    route = Route(maze, np.random.default_rng(seed))
    first, _ = env.reset(seed=seed, options={"reset_cell": np.array(route.random_cell())})
    point = env.unwrapped.point_env  # The physics alone: no goal, no reward.
    observations, actions = [first["observation"]], []
    for _ in range(steps):
        position, velocity = observations[-1][:2], observations[-1][2:]
        offset = route.next_point(position) - position
        actions.append(route.noisy(_bounded(_POSITION_GAIN * offset - velocity)))
        observations.append(point.step(actions[-1])[0])
    return np.array(observations, np.float32), np.array(actions, np.float32)


def _bounded(action: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(action, -1.0), 1.0)  # `clip` takes three times as long.
