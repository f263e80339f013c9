"""Adroit's pen, door and relocate (Rajeswaran et al., 2018), with the binary reward of AWAC."""

import functools
from typing import Any

import gymnasium
import numpy as np

from acme_explore.envs.registry import make_env
from acme_explore.envs.task_info import TaskInfo


class BinaryAdroit(gymnasium.Wrapper):
    """Gives a reward of 0 for a step that ends in success, and -1 otherwise. Never terminates."""

    def __init__(self, task: str, episode_steps: int, **kwargs: Any) -> None:
        super().__init__(make_env(f"gymnasium:AdroitHand{task}-v1", kwargs)[0])
        self.task_info = TaskInfo(-1.0, episode_steps, functools.partial(_labels, task))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        observation, _, _, truncated, info = self.env.step(action)
        return observation, float(info["success"]) - 1.0, False, truncated, info


def _labels(task: str, next_observations: np.ndarray, rng: np.random.Generator) -> tuple:
    """Returns binary rewards from the observations, since most published data has dense ones."""
    state = next_observations
    if task == "Door":
        success = state[:, 28] >= 1.35  # The hinge's angle.
    elif task == "Relocate":
        success = np.linalg.norm(state[:, 36:39], axis=1) < 0.1  # From the ball to its target.
    else:
        is_in_place = np.linalg.norm(state[:, 39:42], axis=1) < 0.075
        success = is_in_place & ((state[:, 33:36] * state[:, 36:39]).sum(axis=1) > 0.95)
    return success - 1.0, np.ones(len(state))
