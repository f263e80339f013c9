"""Wrappers that add or change the `achieved_goal` and `desired_goal` of observations."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.maze import MIN_REWARD
from acme_explore.envs.task_info import task_info_of
from acme_explore.errors import InputError
from acme_explore.specs.task_spec import ACHIEVED, DESIRED, STATE
from acme_explore.utils.import_paths import import_user_function


def with_goal_settings(env: Any, settings: TaskSettings) -> Any:
    """Applies the wrappers for `show_goal`, `achieved_goal` and `goal_rollouts`, where set."""
    if settings.show_goal and task_info_of(env).goal:
        env = _VisibleGoal(env)
    if settings.achieved_goal:
        env = _CustomAchievedGoal(env, settings)
    if settings.goal_rollouts:
        env = _FixedGoal(env, settings)
    return env


class _ObservationWrapper:
    """Transforms observations. Gymnasium's wrappers would refuse a Gym environment."""

    def __init__(self, env: Any) -> None:
        self.env = env

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def reset(self, **arguments: Any) -> tuple[Any, dict]:
        observation, info = self.env.reset(**arguments)
        return self.observation(observation), info

    def step(self, action: Any) -> tuple:
        observation, *rest = self.env.step(action)
        return self.observation(observation), *rest

    def observation(self, observation: Any) -> dict[str, Any]:
        raise NotImplementedError


class _VisibleGoal(_ObservationWrapper):
    """A maze that shows its goal. The reward is 0 there and -1 elsewhere. It never terminates."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        position = gymnasium.spaces.Box(-np.inf, np.inf, (2,))
        self.observation_space = {
            STATE: env.observation_space,
            ACHIEVED: position,
            DESIRED: position,
        }
        self.task_info = dataclasses.replace(env.task_info, min_reward=MIN_REWARD, labels=None)

    def compute_reward(self, achieved: np.ndarray, goal: np.ndarray, info: Any) -> np.ndarray:
        return (np.linalg.norm(achieved - goal, axis=-1) <= self.task_info.goal.radius) + MIN_REWARD

    def step(self, action: Any) -> tuple:
        observation, _, _, truncated, info = super().step(action)
        return observation, info["success"] + MIN_REWARD, False, truncated, info

    def observation(self, observation: Any) -> dict[str, Any]:
        return {STATE: observation, ACHIEVED: observation[:2], DESIRED: self.env.goal_position}


class _CustomAchievedGoal(_ObservationWrapper):
    """Computes `achieved_goal` with the user's function."""

    def __init__(self, env: Any, settings: TaskSettings) -> None:
        super().__init__(env)
        _check_entries(env, settings, "achieved_goal")
        self._achieved = import_user_function(str(settings.achieved_goal), setting="achieved_goal")
        first = env.reset(seed=0)[0]
        try:
            shape = self.observation(first)[ACHIEVED].shape
        except Exception as error:
            raise InputError(
                f"achieved_goal={settings.achieved_goal} failed with {type(error).__name__}: "
                f"{error}. It must take the dict observation, and return numbers."
            ) from error
        achieved = gymnasium.spaces.Box(-np.inf, np.inf, shape)
        self.observation_space = {**env.observation_space, ACHIEVED: achieved}

    def observation(self, observation: Any) -> dict[str, Any]:
        return {**observation, ACHIEVED: np.ravel(self._achieved(observation)).astype(np.float32)}


class _FixedGoal(_ObservationWrapper):
    """Keeps the `desired_goal` of the reset for the whole episode."""

    def __init__(self, env: Any, settings: TaskSettings) -> None:
        super().__init__(env)
        _check_entries(env, settings, "goal_rollouts", DESIRED)

    def reset(self, **arguments: Any) -> tuple[Any, dict]:
        observation, info = self.env.reset(**arguments)
        self._goal = np.array(observation[DESIRED])
        return observation, info

    def observation(self, observation: Any) -> dict[str, Any]:
        return {**observation, DESIRED: self._goal}


def _check_entries(env: Any, settings: TaskSettings, setting: str, *keys: str) -> None:
    space = getattr(env, "observation_space", None)
    if not (isinstance(space, Mapping) and set(keys) <= set(space)):
        wanted = "".join(f" with `{key}`" for key in keys)
        raise InputError(
            f"{setting} needs dict observations{wanted}, and '{settings.env}' has none. Remove it."
        )
