"""Walks through an environment's wrappers, of Gym, of Gymnasium or of a user's own making.

A time limit may lie in any of them, and a vector environment of one counts as one more.
"""

import numbers
from typing import Any

import numpy as np

from acme_explore.config.settings import DEFAULT_TIME_LIMIT, MAX_COUNT
from acme_explore.errors import InputError

_MAX_LAYERS = 100
# What environments that count their own steps call the limit: MiniGrid, robosuite, Meta-World, and
# HIL-SERL and Isaac Lab.
_USUAL_NAMES = "max_episode_steps", "max_steps", "horizon", "max_path_length", "max_episode_length"


def layers(env: Any) -> list[Any]:
    """Returns the environment's wrappers from the outside in, and then the environment itself.

    A vector environment of one counts as a wrapper of that one.
    """
    found = [env]
    while len(found) < _MAX_LAYERS and (inner := _within(found[-1])) is not None:
        if inner is found[-1]:
            break
        found.append(inner)
    return found


def held_environments(env: Any) -> list[Any]:
    """Returns the layers, and each environment that one of them holds under any name."""
    found = layers(env)
    for holder in found:  # It grows meanwhile.
        for value in getattr(holder, "__dict__", {}).values():
            for each in value[:_MAX_LAYERS] if isinstance(value, list | tuple) else [value]:
                is_environment = hasattr(type(each), "step") and hasattr(type(each), "reset")
                if is_environment and not any(each is known for known in found):
                    found.append(each)
    return found


def own_attribute(layer: Any, name: str) -> Any:
    """Returns a layer's attribute, or None. What it only forwards from within does not count."""
    try:
        return object.__getattribute__(layer, name)
    except AttributeError:
        return None


def is_a(value: Any, *kinds: str) -> bool:
    """Tests a class by its name, since Gym's and Gymnasium's are alike but share no base class."""
    return any(base.__name__ in kinds for base in type(value).__mro__)


def _within(layer: Any) -> Any:
    for name in "env", "venv":  # The second is Stable-Baselines3's.
        if (inner := own_attribute(layer, name)) is not None:
            return inner
    members = own_attribute(layer, "envs") if is_a(layer, "VectorEnv", "VecEnv") else None
    return members[0] if isinstance(members, list) and len(members) == 1 else None


def enforced_limit(env: Any) -> int | None:
    """Returns the step at which a `TimeLimit` wrapper truncates, whatever the settings say."""
    # The wrapper has no public name for its limit, unless the environment is registered.
    return min(_limits(env, "_max_episode_steps"), default=None)


def counted_limit(env: Any) -> tuple[str, int] | None:
    """Returns the name and value of the longest limit that the environment's attributes state."""
    found = ((name, steps) for name in _USUAL_NAMES for steps in _limits(env, name))
    return max(found, key=lambda each: each[1], default=None)


def longer_than_default(env: Any) -> int | None:
    """Returns a limit that the environment's attributes state, if the default would cut it short.

    The names are only a convention, so they never shorten an episode.
    """
    _, longest = counted_limit(env) or ("", 0)
    return longest if longest > DEFAULT_TIME_LIMIT else None


def describe_default_limit(name: str) -> str:
    return (
        f"{name} states no time limit, so an episode lasts at most {DEFAULT_TIME_LIMIT:,} steps. "
        "max_episode_steps changes that."
    )


def _limits(env: Any, name: str) -> list[int]:
    values = (own_attribute(layer, name) for layer in layers(env))
    numeric = (float(value) for value in values if isinstance(value, numbers.Real))
    return [int(value) for value in numeric if 1 <= value <= MAX_COUNT]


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
