"""Adapts a vector environment of one, of Gymnasium, Gym or Stable-Baselines3."""

from typing import Any

import numpy as np

from acme_explore.envs.layers import is_a
from acme_explore.errors import InputError


def as_single(env: Any, name: str) -> Any:
    """Returns an environment that is no vector environment unchanged."""
    if not is_a(env, "VectorEnv", "VecEnv"):
        return env
    if env.num_envs != 1:
        raise InputError(
            f"'{name}' is a vector environment of {env.num_envs}. Give a single one. The settings "
            "actors and envs_per_actor run several."
        )
    return _VecEnvOfOne(env) if is_a(env, "VecEnv") else _VectorOfOne(env)


class _VectorOfOne:
    """Gymnasium's or Gym's. Arrays keep their axis of one, so an exported policy fits it."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self._is_discrete = is_a(getattr(env, "single_action_space", None), "Discrete")
        self.action_space = env.single_action_space if self._is_discrete else env.action_space

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def step(self, action: Any) -> tuple:
        return self.env.step(np.array([action]) if self._is_discrete else action)

    def render(self) -> Any:
        frames = self.env.render()
        return frames[0] if isinstance(frames, tuple | list) else frames


class _VecEnvOfOne:
    """Stable-Baselines3's, which states the spaces of one environment and has Gym's older calls."""

    def __init__(self, env: Any) -> None:
        self.env = env

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        if seed is not None:
            self.env.seed(seed)
        if options:
            self.env.set_options(options)
        return _first(self.env.reset()), {}

    def step(self, action: Any) -> tuple:
        observations, (reward,), (done,), (info,) = self.env.step(np.array([action]))
        truncated = bool(done and info.get("TimeLimit.truncated"))
        return _first(observations), reward, done and not truncated, truncated, info


def _first(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {key: _first(value) for key, value in batch.items()}
    return batch[0]
