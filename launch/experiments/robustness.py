"""Mazes and data that are harder to learn from, for the study auto-robustness.

Run it as `python launch/experiments/robustness.py DIR` to write the data into DIR.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import scipy.sparse.csgraph
from gymnasium.spaces import Box

from acme_explore.config import sources
from acme_explore.data.loading import load_prior
from acme_explore.envs.task import load_task
from acme_explore.envs.tasks.point_maze import HiddenGoal, open_point_maze
from acme_explore.runtime.configure import resolve

Episode = tuple[np.ndarray, np.ndarray]  # T + 1 observations, and T actions.
_STEPS, _SHORT_EPISODE, _CELLS = 600, 50, 8


def readings(sensor: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns an episode's values of a `clock` or a `drift`, which the agent cannot change."""
    if sensor == "clock":
        return np.arange(count) / 10
    return rng.normal() + np.cumsum(rng.normal(0, 0.02, count))


class MazeWithSensor(gymnasium.Wrapper):
    """The large point maze, with one more value in its observation."""

    def __init__(self, sensor: str) -> None:
        env, _, maze = open_point_maze("PointMaze_Large-v3", {})
        super().__init__(HiddenGoal(env, maze, start=(1, 1), goal=(7, 10)))
        self.observation_space, self._sensor = Box(-np.inf, np.inf, (5,), np.float64), sensor

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed)
        self._readings = iter(readings(self._sensor, _STEPS + 1, np.random.default_rng(seed)))
        return np.append(observation, next(self._readings)), info

    def step(self, action: Any) -> tuple:
        observation, *rest = self.env.step(action)
        return np.append(observation, next(self._readings)), *rest


class ThinWalls(gymnasium.Env):
    """A point with momentum, among walls of no thickness. The goal is the cell furthest from it."""

    observation_space, action_space = Box(-np.inf, np.inf, (4,)), Box(-1, 1, (2,))

    def __init__(self) -> None:
        cells = np.argwhere(np.ones((_CELLS, _CELLS)))
        is_beside = np.abs(cells[:, None] - cells).sum(axis=2) == 1
        costs = is_beside * np.random.default_rng(0).uniform(1, 2, is_beside.shape)
        doors = scipy.sparse.csgraph.minimum_spanning_tree(costs)
        self.centres = cells + 0.5
        self.distances = scipy.sparse.csgraph.shortest_path(doors, directed=False, unweighted=True)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        start = self.centres[(options or {}).get("cell", 0)] + self.np_random.uniform(-0.2, 0.2, 2)
        self.state = np.array([*start, 0, 0], np.float32)
        return self.state.copy(), {}

    def step(self, action: Any) -> tuple:
        place, velocity = self.state[:2], self.state[2:]
        velocity += 0.3 * (0.12 * np.clip(action, -1, 1) - velocity)
        for move in np.diag(velocity):
            is_inside = (place + move).min() >= 0 and (place + move).max() < _CELLS
            if is_inside and self.distances[self.cell(place), self.cell(place + move)] <= 1:
                place += move
            else:
                velocity -= move
        success = bool(np.linalg.norm(place - self.centres[self.distances[0].argmax()]) < 0.4)
        return self.state.copy(), float(success), success, False, {"success": success}

    def cell(self, place: np.ndarray) -> int:
        return int(place[0]) * _CELLS + int(place[1])


def _wanderings(rng: np.random.Generator, episodes: int = 250) -> Iterator[Episode]:
    """Yields walks between random cells, which stray enough to slide along the walls."""
    env = ThinWalls()
    for seed in range(episodes):
        start, target = rng.integers(_CELLS**2, size=2)
        observations, actions = [env.reset(seed=seed, options={"cell": start})[0]], []
        sway = np.zeros(2)
        for _ in range(400):
            if (cell := env.cell(observations[-1])) == target:
                target = rng.integers(_CELLS**2)
            ahead = np.where(env.distances[cell] <= 1, env.distances[target], np.inf).argmin()
            sway += rng.normal(0, 0.3, 2) - 0.1 * sway
            actions.append(np.clip(1.5 * (env.centres[ahead] - observations[-1][:2]) + sway, -1, 1))
            observations.append(env.step(actions[-1])[0])
        yield np.array(observations), np.array(actions)


def _waypoints() -> Iterator[Episode]:
    config = resolve(sources.read_source("pointmaze-large"), {})
    (shard,) = load_prior(config.prior, load_task(config.task), labeled=False).shards
    stops = np.cumsum(shard.lengths)
    for start, stop in zip(stops - shard.lengths, stops, strict=True):
        steps = shard.rlds_steps(start, stop)
        yield steps["observation"], steps["action"][:-1]


def write_data(folder: Path) -> None:
    rng, walks = np.random.default_rng(0), list(_waypoints())
    pieces = [
        (states[at : at + _SHORT_EPISODE + 1], actions[at : at + _SHORT_EPISODE])
        for states, actions in walks
        for at in range(0, len(actions), _SHORT_EPISODE)
    ]
    # Shuffled, so that the file's order does not join the pieces.
    datasets = {"short": [pieces[index] for index in rng.permutation(len(pieces))]}
    datasets["thin-walls"] = list(_wanderings(rng))
    for sensor in "clock", "drift":
        datasets[sensor] = [
            (np.column_stack([states, readings(sensor, len(states), rng)]), actions)
            for states, actions in walks
        ]
    folder.mkdir(parents=True, exist_ok=True)
    for name, episodes in datasets.items():
        write_episodes(folder / f"{name}.npz", episodes)


def write_episodes(path: str | Path, episodes: list[Episode]) -> None:
    rows = [(o[:-1], a, o[1:], np.arange(len(a)) == len(a) - 1) for o, a in episodes]
    names = "observations", "actions", "next_observations", "timeouts"
    np.savez(path, **dict(zip(names, map(np.concatenate, zip(*rows, strict=True)), strict=True)))


if __name__ == "__main__":
    write_data(Path(sys.argv[1]))
