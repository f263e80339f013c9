"""The point-maze task: from a fixed start to a goal that the agent is never shown."""

import os
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from acme_explore.config.settings import Frame
from acme_explore.envs import registry
from acme_explore.envs.maze import MIN_REWARD, Cell, Maze
from acme_explore.envs.task_info import Goal, TaskInfo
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
    os.remove(env.unwrapped.tmp_xml_file_path)  # The library leaves this file behind.
    return env, time_limit, Maze.of(env.unwrapped.maze.maze_map)


class HiddenGoal(gymnasium.Wrapper):
    """Observes (x, y, vx, vy). The reward is -1, or 0 at the goal, where the episode ends."""

    def __init__(self, env: Any, maze: Maze, *, start: Cell, goal: Cell) -> None:
        super().__init__(env)
        maze.check_route(start=start, goal=goal)
        target = Goal(maze, goal, _GOAL_RADIUS, jitter=((-_GOAL_JITTER, _GOAL_JITTER),))
        self.task_info = TaskInfo.of_maze(start, target)
        self.observation_space = env.observation_space["observation"]
        self._cells = {"reset_cell": np.array(start), "goal_cell": np.array(goal)}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=self._cells)
        self.goal_position = observation["desired_goal"]
        return observation["observation"], info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        observation, _, _, truncated, info = self.env.step(action)
        reached = info["success"]
        return observation["observation"], 0.0 if reached else MIN_REWARD, reached, truncated, info


def maze2d_frame(maze: Maze) -> Frame:
    """Returns the transform from D4RL's maze2d frame, whose first axis runs along the rows."""
    rows, columns = maze.shape
    cell_origin = 0.7  # maze2d puts the corner of cell (0, 0) at (-0.7, -0.7).
    return Frame(
        observation_matrix=((0, 1, 0, 0), (-1, 0, 0, 0), (0, 0, 0, 1), (0, 0, -1, 0)),
        observation_offset=(cell_origin - columns / 2, rows / 2 - cell_origin, 0, 0),
        action_matrix=((0, 1), (-1, 0)),
    )
