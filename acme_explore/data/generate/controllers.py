"""Small neural controllers that generate prior data for the ant mazes and the Adroit hand.

The `.npz` files in this folder hold their weights, which
`launch/experiments/distillation.py` trains.
"""

import dataclasses
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from acme_explore.envs.maze import Cell, Maze
from acme_explore.networks.numpy_mlp import Weights, forward

FOLDER = Path(__file__).parent
_CONTROLLER_BY_PREFIX = {
    "d4rl/antmaze-": "ant",
    "ogbench/antmaze-": "ant",
    "adroit/door": "door",
    "adroit/pen": "pen",
    "adroit/relocate": "relocate",
}
ANT_EPISODE_STEPS = 1000
_ACTION_NOISE = 0.2  # As in D4RL.
_TARGET_OFFSET = 1.0  # From a cell's centre. Further out, the ant's legs would touch a wall.
_ARRIVAL_RADIUS = 0.5
_STUCK_STEPS = 100  # An ant that stays so long in one cell has fallen or is caught on a wall.
_TARGET_CELL_STEPS = 30  # A limit, since the controller can circle a point without reaching it.
# From the ant's 27 values without its position, and a unit direction, to an action.
Walk = Callable[[np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Controller:
    """An MLP from standardized inputs to an action in [-1, 1]."""

    mean: np.ndarray
    std: np.ndarray
    layers: Weights

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        standardized = ((inputs - self.mean) / self.std).astype(np.float32)
        return forward(self.layers, standardized).clip(-1.0, 1.0)

    def save(self, path: Path) -> None:
        arrays = {
            f"{name}/{key}": array
            for name, layer in self.layers.items()
            for key, array in layer.items()
        }
        np.savez(path, mean=self.mean, std=self.std, **arrays)


def controller_for(env: str) -> str | None:
    """Returns the name of the controller that can act in a built-in task, if there is one."""
    prefixes = (prefix for prefix in _CONTROLLER_BY_PREFIX if env.startswith(prefix))
    return next(map(_CONTROLLER_BY_PREFIX.get, prefixes), None)


def load_controller(name: str, folder: Path = FOLDER) -> Controller:
    """Returns the controller `ant`, `door`, `pen` or `relocate`."""
    with np.load(folder / f"{name}.npz") as arrays:
        names = (key.removesuffix("/w") for key in arrays if key.endswith("/w"))
        layers = {layer: {key: arrays[f"{layer}/{key}"] for key in "wb"} for layer in names}
        return Controller(arrays["mean"], arrays["std"], layers)


def controller_digest(name: str) -> str:
    """Returns a hash of a controller's weights, so that new weights outdate cached data."""
    return hashlib.sha256((FOLDER / f"{name}.npz").read_bytes()).hexdigest()[:16]


def wander_ant(env: Any, walk: Walk, steps: int, seed: int) -> dict[str, np.ndarray]:
    """Returns [T + 1, 29] observations and [T, 8] actions, starting in a random cell.

    The ant walks from one random point to the next, as in D4RL's play data, and never reads the
    task's start or goal. T is `steps`, or less if it gets stuck.
    """
    env.np_random = rng = np.random.default_rng(seed)
    route = _Route(env.maze, rng)
    env.put_at(env.maze.centre(route.random_cell()))
    observations = [env.state()]
    actions: list[np.ndarray] = []
    while len(actions) < steps and route.steps_in_cell < _STUCK_STEPS:
        position, proprioception = observations[-1][:2], observations[-1][2:]
        offset = route.next_point(position) - position
        action = walk(np.concatenate([proprioception, offset / np.linalg.norm(offset)]))
        actions.append((action + rng.normal(0.0, _ACTION_NOISE, action.shape)).clip(-1.0, 1.0))
        env.move(actions[-1])
        observations.append(env.state())
    return {
        "observation": np.array(observations, np.float32),
        "action": np.array(actions, np.float32),
    }


class _Route:
    """Follows shortest paths, through the cells' centres, to one random point after another."""

    def __init__(self, maze: Maze, rng: np.random.Generator) -> None:
        self._maze, self._rng, self._cells = maze, rng, maze.open_cells
        self._cell: Cell | None = None
        self.steps_in_cell = 0
        self._choose_target()

    def random_cell(self) -> Cell:
        return self._cells[self._rng.integers(len(self._cells))]

    def next_point(self, position: np.ndarray) -> np.ndarray:
        cell = self._maze.cell_at(position)
        self.steps_in_cell = self.steps_in_cell + 1 if cell == self._cell else 0
        self._cell = cell
        self._steps_in_target_cell += cell == self._target_cell
        has_arrived = np.linalg.norm(position - self._target) < _ARRIVAL_RADIUS
        if has_arrived or self._steps_in_target_cell > _TARGET_CELL_STEPS:
            self._choose_target()
        next_cell = self._next_cells.get(cell, cell)
        return self._target if next_cell == self._target_cell else self._maze.centre(next_cell)

    def _choose_target(self) -> None:
        self._target_cell = self.random_cell()
        offset = self._rng.uniform(-_TARGET_OFFSET, _TARGET_OFFSET, 2)
        self._target = self._maze.centre(self._target_cell) + offset
        self._next_cells = self._maze.next_cells(self._target_cell)
        self._steps_in_target_cell = 0
