"""OGBench's arm with one cube (Park et al., 2025), and play data from OGBench's oracle."""

import functools
from typing import Any

import gymnasium
import numpy as np
from ogbench.manipspace.envs.cube_env import CubeEnv
from ogbench.manipspace.oracles.plan.cube_plan import CubePlanOracle

from acme_explore.envs.global_generators import own_global_generators
from acme_explore.envs.task_info import TaskInfo
from acme_explore.errors import InputError

_GOAL_RADIUS = 0.04  # In metres.
# An observation holds the cube's position in decimetres, from the middle of the table.
_CUBE, _TABLE_MIDDLE, _UNITS_PER_METRE = slice(19, 22), np.array([0.425, 0.0, 0.0]), 10.0


class Cube(gymnasium.Wrapper):
    """The reward is -1, or 0 for a step that ends with the cube at its goal. That ends the episode.

    `task` is one of OGBench's five, and 2 is its default for single-task RL.
    """

    def __init__(self, cubes: str, episode_steps: int, *, task: int = 2) -> None:
        super().__init__(env := CubeEnv(cubes, reward_task_id=task))
        self._cubes, tasks = cubes, env.task_infos
        if task not in range(1, len(tasks) + 1):
            raise InputError(f"The cube has tasks 1 to {len(tasks)}, and no task {task!r}.")
        (self._goal,) = tasks[task - 1]["goal_xyzs"]
        self.task_info = TaskInfo(-1.0, labels=functools.partial(_labels, self._goal))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        return self.env.reset(seed=seed)[0], {}  # OGBench's info would show the goal.

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, float(reward), terminated, truncated, {"success": info["success"]}

    def wander(self, steps: int, seed: int) -> dict[str, np.ndarray]:
        """Returns an episode that moves the cube to random places. The goal affects only labels."""
        observation, info = self._playground.reset(seed=seed)
        oracle = CubePlanOracle(self._playground)
        observations, actions = [observation], []
        with own_global_generators(seed):  # The oracle takes no other.
            oracle.reset(observation, info)
            for _ in range(steps):
                actions.append(np.clip(oracle.select_action(observation, info), -1, 1))
                observation, *_, info = self._playground.step(actions[-1])
                observations.append(observation)
                if oracle.done:
                    oracle.reset(*self._playground.set_new_target())
        reward, discount = _labels(self._goal, np.array(observations[1:]))
        columns = {"observation": observations, "action": actions}
        columns |= {"reward": reward, "discount": discount}
        return {name: np.array(column, np.float32) for name, column in columns.items()}

    @functools.cached_property
    def _playground(self) -> CubeEnv:
        return CubeEnv(self._cubes, mode="data_collection", terminate_at_goal=False)


def _labels(goal: np.ndarray, next_observations: np.ndarray, rng: Any = None) -> tuple:
    position = _TABLE_MIDDLE + next_observations[:, _CUBE] / _UNITS_PER_METRE
    missed = np.linalg.norm(position - goal, axis=1) > _GOAL_RADIUS
    return 0.0 - missed, missed.astype(float)
