"""The point-maze task: from a fixed start to a goal that the agent is never shown."""

import os
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from acme_explore.config.settings import Frame
from acme_explore.envs import registry
from acme_explore.envs.maze import MIN_REWARD, Cell, Maze
from acme_explore.errors import InputError

# Gymnasium-Robotics' own values: it moves the goal within its cell at every reset.
_GOAL_RADIUS = 0.45
_GOAL_JITTER = 0.25


def open_point_maze(
    name: str, kwargs: Mapping[str, Any], needed_by: str = "goal="
) -> tuple[Any, int | None, Maze]:
    """Returns a point-maze environment that never ends by itself, its time limit and its maze."""
    env, time_limit = registry.make_env(name, kwargs)
    if not hasattr(getattr(env, "unwrapped", None), "point_env"):
        raise InputError(
            f"{needed_by} needs a point maze such as PointMaze_Large-v3, not '{name}'. For other "
            "environments set goal=null, and use other data."
        )
    os.remove(env.unwrapped.tmp_xml_file_path)  # The library leaves one behind per environment.
    rows = env.unwrapped.maze.maze_map
    return env, time_limit, Maze(tuple(tuple(cell == 1 for cell in row) for row in rows))


class HiddenGoal(gymnasium.Wrapper):
    """Observes (x, y, vx, vy), and pays -1 a step until the goal, which pays 0 and ends."""

    def __init__(self, env: Any, maze: Maze, *, start: Cell, goal: Cell) -> None:
        super().__init__(env)
        for key, cell in ("start", start), ("goal", goal):
            if cell not in maze.open_cells:
                picture = "\n".join("".join(".#"[wall] for wall in row) for row in maze.walls)
                raise InputError(
                    f"{key}={list(cell)} is not an open cell. Rows and columns count from 0 at "
                    f"the top left, and # is a wall:\n{picture}"
                )
        if start == goal:
            raise InputError(f"start and goal are both {list(goal)}. Choose different cells.")
        self.observation_space = env.observation_space["observation"]
        self._cells = {"reset_cell": np.array(start), "goal_cell": np.array(goal)}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=self._cells)
        return observation["observation"], info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        observation, _, _, truncated, info = self.env.step(action)
        reached = info["success"]
        return observation["observation"], 0.0 if reached else MIN_REWARD, reached, truncated, info


def true_labels(
    maze: Maze, goal: Cell, next_observations: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rewards and discounts that the task would give to one episode's steps."""
    position = maze.centre(goal) + rng.uniform(-_GOAL_JITTER, _GOAL_JITTER, size=2)
    missed = np.linalg.norm(next_observations[:, :2] - position, axis=-1) > _GOAL_RADIUS
    return np.where(missed, MIN_REWARD, 0.0), missed.astype(float)


def maze2d_frame(maze: Maze) -> Frame:
    """Returns the change from D4RL's maze2d frame, whose first axis runs along the rows."""
    rows, columns = maze.shape
    cell_origin = 0.7  # maze2d puts the corner of cell (0, 0) at (-0.7, -0.7).
    return Frame(
        observation_matrix=((0, 1, 0, 0), (-1, 0, 0, 0), (0, 0, 0, 1), (0, 0, -1, 0)),
        observation_offset=(cell_origin - columns / 2, rows / 2 - cell_origin, 0, 0),
        action_matrix=((0, 1), (-1, 0)),
    )
