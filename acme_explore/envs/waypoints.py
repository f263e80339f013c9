"""Wanders a point maze with a noisy controller that knows nothing of any task."""

from typing import Any

import numpy as np

from acme_explore.envs.maze import Cell, Maze

EPISODE_STEPS = 200
_POSITION_GAIN = 10.0
_ACTION_NOISE = 0.5


def wander(env: Any, maze: Maze, steps: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns [steps + 1, 4] observations and [steps, 2] actions, from a random cell onwards."""
    rng = np.random.default_rng(seed)
    cells = maze.open_cells

    def random_cell() -> Cell:
        return cells[rng.integers(len(cells))]

    first, _ = env.reset(seed=seed, options={"reset_cell": np.array(random_cell())})
    point = env.unwrapped.point_env  # The physics alone: no goal, no reward.
    observations, actions = [first["observation"]], []
    route: dict[Cell, Cell] = {}
    for _ in range(steps):
        position, velocity = observations[-1][:2], observations[-1][2:]
        cell = maze.cell_at(position)
        if route.get(cell, cell) == cell:  # Arrived, or no way there.
            route = maze.next_cells(random_cell())
        offset = maze.centre(route.get(cell, cell)) - position
        steer = np.clip(_POSITION_GAIN * offset - velocity, -1.0, 1.0)
        actions.append(np.clip(steer + rng.normal(0.0, _ACTION_NOISE, size=2), -1.0, 1.0))
        observations.append(point.step(actions[-1])[0])
    return np.array(observations, np.float32), np.array(actions, np.float32)
