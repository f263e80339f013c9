"""Refuses an environment that would give a new run wrong data. A stored run is not checked."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_explore.config.settings import DEFAULT_TIME_LIMIT, TaskSettings
from acme_explore.envs import autoreset
from acme_explore.envs.environment import Environment
from acme_explore.envs.layers import held_environments, is_a, own_attribute
from acme_explore.envs.spec import is_image, leaves
from acme_explore.envs.time_limit import counted_limit
from acme_explore.envs.trial import (
    FirstEpisode,
    check_interface,
    depends_on_statistics,
    first_episode,
)
from acme_explore.errors import InputError

# A wrapper's running statistics, what they scale, and Stable-Baselines3's switch for that.
_STATISTICS = (
    ("obs_rms", "observations", "norm_obs"),
    ("ob_rms", "observations", "norm_obs"),
    ("return_rms", "rewards", "norm_reward"),
    ("ret_rms", "rewards", "norm_reward"),
)


def check_new_run(environment: Environment, settings: TaskSettings, seconds: float) -> None:
    """Makes all checks. Each trial may take `seconds`. A robot is neither reset nor stepped."""
    env, name = environment.raw, settings.env
    check_hidden_state(env, name)
    _check_images(environment, settings)
    _check_is_no_bare_lerobot(env, name)
    _check_own_normalizers(environment, name, seconds)
    if environment.clock:
        if not (environment.states_time_limit or counted_limit(env)):
            raise _no_time_limit(name, "states no time limit")
        return
    check_interface(environment, seconds)
    # A registered environment says so if it resets itself. The user's own may not.
    is_tried = ":" in name or autoreset.declares_autoreset(env) or not environment.states_time_limit
    if is_tried and (episode := first_episode(environment, settings.action_repeat, seconds)):
        _check_final_observation(env, episode, name)
        if not environment.states_time_limit:
            _check_ends_by_itself(env, episode, name)


def check_hidden_state(env: Any, name: str) -> None:
    """Refuses state that changes what the environment gives, and that no run or dataset keeps."""
    for layer in held_environments(env):
        if is_a(layer, "AsyncVectorEnv", "SubprocVecEnv"):
            raise InputError(
                f"'{name}' is a vector environment in another process ({type(layer).__name__}), "
                "whose wrappers and random generators are out of reach. Give the environment "
                "itself."
            )
        for attribute, what, switch in () if _is_frozen(layer) else _STATISTICS:
            statistics = own_attribute(layer, attribute)
            is_running = isinstance(statistics, Mapping) or hasattr(statistics, "update")
            if is_running and own_attribute(layer, switch) is not False:
                raise _running_statistics(layer, name, what)


def _check_own_normalizers(environment: Environment, name: str, seconds: float) -> None:
    """Finds a normaliser under any name. A robot cannot be tried, so there its class must tell."""
    for layer in held_environments(environment.raw):
        if environment.clock:
            values = list(getattr(layer, "__dict__", {}).values())
            is_running = any(is_a(value, "RunningMeanStd") for value in values)
            is_running &= not (_is_frozen(layer) or is_a(layer, "VecNormalize"))
        else:
            is_running = depends_on_statistics(environment, layer, seconds)
        if is_running:
            raise _running_statistics(layer, name, "what it gives")


def _is_frozen(layer: Any) -> bool:
    return any(own_attribute(layer, each) is False for each in ("update_running_mean", "training"))


def _running_statistics(layer: Any, name: str, what: str) -> InputError:
    frozen = "training" if is_a(layer, "VecNormalize") else "update_running_mean"
    return InputError(
        f"{type(layer).__name__} in '{name}' scales {what} by running statistics. Each copy of the "
        "environment would learn its own, and none would reach a checkpoint, an evaluation or an "
        "exported policy. Remove the wrapper: method=auto and PPO standardise for themselves. Or "
        f"load fixed statistics into it, and set its {frozen} to False."
    )


def _check_images(environment: Environment, settings: TaskSettings) -> None:
    """An image that `observation_keys` names, or that `gw_mode` makes, is meant to be flat."""
    if settings.pixels or settings.observation_keys or settings.gw_mode == "img":
        return
    space = environment.raw.observation_space
    spaces = leaves(space) if isinstance(space, Mapping) else {"": space}
    for key in environment.spec.observation_keys or [""]:
        dtype, shape = spaces[key].dtype, spaces[key].shape
        is_grey = dtype == np.uint8 and len(shape) == 2 and min(shape) > 1
        if is_image(dtype, shape) or (is_grey and np.all(spaces[key].high == 255)):
            what = f"The observation '{key}' of '{settings.env}'".replace(" ''", "")
            raise InputError(
                f"{what} is an image of shape {shape}. Set pixels=true to learn from it. To read "
                f"it as {math.prod(shape):,} separate values, flatten and scale it in a wrapper."
            )


def _check_is_no_bare_lerobot(env: Any, name: str) -> None:
    if is_a(env, "RobotEnv") and type(env).__module__.startswith("lerobot."):
        raise InputError(
            f"'{name}' is LeRobot's RobotEnv, whose rewards, ends and interventions come from "
            "processors outside it. Give an environment whose step() calls LeRobot's "
            "step_env_and_process_transition, as docs/robots.md describes."
        )


def _check_final_observation(env: Any, episode: FirstEpisode, name: str) -> None:
    is_reset = episode.ends_on_a_reset or autoreset.is_declared_at(env, episode.steps)
    if episode.has_ended and is_reset and not episode.has_final_observation:
        raise InputError(autoreset.describe_lost_observation(env, name))


def _check_ends_by_itself(env: Any, episode: FirstEpisode, name: str) -> None:
    counted = counted_limit(env)
    if counted and not (
        episode.is_truncated or (episode.has_ended and episode.steps == counted[1])
    ):
        attribute, steps = counted
        raise _no_time_limit(
            name, f"has {attribute}={steps}, but its first episode did not end there", steps
        )
    if not episode.has_ended:
        raise _no_time_limit(
            name, f"states no time limit, and did not end within {DEFAULT_TIME_LIMIT:,} steps"
        )


def _no_time_limit(name: str, finding: str, steps: int | None = None) -> InputError:
    example = f", such as max_episode_steps={steps}" if steps else ""
    return InputError(
        f"'{name}' {finding}. Set max_episode_steps to the most steps that an episode may take"
        f"{example}."
    )
