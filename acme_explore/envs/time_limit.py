"""Finds the time limit that an environment brings with it, in a wrapper or as an attribute."""

import numbers
from typing import Any

from acme_explore.config.settings import DEFAULT_TIME_LIMIT, MAX_COUNT
from acme_explore.envs.layers import layers, own_attribute

# What environments that count their own steps call the limit: MiniGrid, robosuite, Meta-World, and
# HIL-SERL and Isaac Lab.
_USUAL_NAMES = "max_episode_steps", "max_steps", "horizon", "max_path_length", "max_episode_length"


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
