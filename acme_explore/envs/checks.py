"""Tries an environment out, and refuses one that would give a new run wrong data.

A stored run's environment is not checked.
"""

import contextlib
import copy
import math
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import dm_env
import numpy as np

from acme_explore.config.settings import DEFAULT_TIME_LIMIT, TaskSettings
from acme_explore.envs import autoreset
from acme_explore.envs.environment import Environment
from acme_explore.envs.results import InterfaceError, checked_reset, checked_step
from acme_explore.envs.spaces import FOR_THE_ENCODER, state_sizes
from acme_explore.envs.wrappers import counted_limit, held_environments, is_a, own_attribute
from acme_explore.errors import InputError
from acme_explore.specs.task_spec import is_image, leaves
from acme_explore.utils.deadlines import Hung, call_within
from acme_explore.utils.seeds import own_global_generators

_EPISODES, _STEPS = 8, 25
_FEW_REWARDS = 4
_SECONDS = 5.0  # A slow simulator takes fewer episodes.
_STATISTIC = re.compile(r"(^|_)(mean|mu|var|variance|std|sigma|m2)(_|$)", re.IGNORECASE)
# A wrapper's running statistics, what they scale, and Stable-Baselines3's switch for that.
_STATISTICS = (
    ("obs_rms", "observations", "norm_obs"),
    ("ob_rms", "observations", "norm_obs"),
    ("return_rms", "rewards", "norm_reward"),
    ("ret_rms", "rewards", "norm_reward"),
)


class FirstEpisode(NamedTuple):
    """How an episode ended in which every action was the middle of the range.

    Attributes:
      has_ended: Whether the environment ended it, before the task's time limit did.
      has_final_observation: Whether the last info holds the observation on which it ended.
      ends_on_a_reset: Whether the last step called `reset`, and returned that observation.
    """

    steps: int
    has_ended: bool = False
    is_truncated: bool = False
    has_final_observation: bool = False
    ends_on_a_reset: bool = False


def check_interface(environment: Environment, seconds: float) -> list[Any] | None:
    """Raises `InterfaceError` if a reset or a step gives what the agent cannot read.

    Returns the observations and the reward of that seeded step, or None if it was not taken.
    """
    if environment.clock:  # A robot is never tried out.
        return None
    environment.needs_rewards = False  # Whether it must give them depends on the method.

    def take_a_step() -> list[Any]:
        environment.seed_next_reset(0)
        first = environment.reset()
        second = environment.step(np.zeros(environment.spec.action_size))
        return [first.observation.tobytes(), second.observation.tobytes(), second.reward]

    with _leaving_faults_to_the_run():
        return call_within(seconds, take_a_step)
    return None


def depends_on_statistics(environment: Environment, layer: Any, seconds: float) -> bool:
    """Whether a seeded step repeats only once the layer's statistics have been put back."""
    if not (before := _statistics_in(layer)):
        return False
    with _leaving_faults_to_the_run():
        check_interface(environment, seconds)
        if _statistics_in(layer) == before:
            return False
        own = vars(layer).items()  # A count belongs to the statistics too.
        kept = {k: v for k, v in own if isinstance(v, int | float) or _statistics_in({k: v})}
        kept = copy.deepcopy(kept)
        first, second = (check_interface(environment, seconds) for _ in range(2))
        vars(layer).update(kept)
        return first != second and first == check_interface(environment, seconds)
    return False


def _statistics_in(holder: Any, depth: int = 2) -> list[bytes]:
    """Returns the means and spreads among an object's attributes, and among theirs."""
    own, found = holder if isinstance(holder, dict) else getattr(holder, "__dict__", {}), []
    for key, value in list(own.items()):
        if isinstance(value, float | np.floating | np.ndarray):
            found += [np.asarray(value).tobytes()] if _STATISTIC.search(str(key)) else []
        elif depth and not (hasattr(type(value), "step") or isinstance(value, type)):
            found += _statistics_in(value, depth - 1)
    return found


def first_episode(environment: Environment, repeat: int, seconds: float) -> FirstEpisode | None:
    """Runs an episode, or returns None if the environment fails or takes too long for that.

    `repeat` is the setting `action_repeat`. The trial may take `seconds`, but only a few if the
    time limit is known without it.
    """
    env, spec, rng = environment.raw, environment.spec, np.random.default_rng(0)
    most_steps = min(environment.episode_steps * repeat, DEFAULT_TIME_LIMIT)
    deadline = time.monotonic() + (_SECONDS if environment.states_time_limit else seconds)

    def run(reach: float) -> FirstEpisode | None:
        observation, _ = checked_reset(env, seed=0)
        with autoreset.recording_resets(env) as resets:
            for steps in range(1, most_steps + 1):
                resets.clear()
                scaled = spec.to_env_action(rng.uniform(-reach, reach, spec.action_size))
                action: Any = int(scaled) if spec.choices else scaled.astype(spec.env_action_type)
                earlier = copy.deepcopy(observation)
                observation, _, terminated, truncated, info = checked_step(
                    env, spec.in_parts(action)
                )
                if terminated or truncated:
                    is_given = autoreset.has_final_observation(info)
                    is_reset = not is_given and autoreset.is_result_of_reset(observation, resets)
                    if is_reset and autoreset.are_equal(earlier, observation):
                        # Nothing has moved, so the true observation would look the same.
                        is_reset = bool(not reach and (moved := run(1)) and moved.ends_on_a_reset)
                    return FirstEpisode(steps, True, truncated, is_given, is_reset)
                if time.monotonic() > deadline:
                    return None
        return FirstEpisode(most_steps)

    with _leaving_faults_to_the_run():
        return call_within(seconds, lambda: run(0))
    return None


def random_episodes(environment: Environment) -> list[np.ndarray]:
    """Returns the [T + 1, size] observations of the beginnings of some random episodes."""
    return [np.array([step.observation for step in each]) for each in _random_steps(environment)]


def has_sparse_rewards(environment: Environment) -> bool:
    """Returns whether random steps earn one of a few rewards, and most earn nothing or a cost.

    A reward for each step of staying alive is constant too, but marks no success.
    """
    rewards = [float(step.reward) for each in _random_steps(environment) for step in each[1:]]
    return not rewards or bool(len(set(rewards)) <= _FEW_REWARDS and np.median(rewards) <= 0)


@own_global_generators()
def _random_steps(environment: Environment) -> list[list[dm_env.TimeStep]]:
    """Returns the beginnings of some random episodes. A robot, which has a clock, takes none."""
    if environment.clock:
        return []
    rng, deadline = np.random.default_rng(0), time.monotonic() + _SECONDS
    environment.needs_rewards = False
    episodes: list[list[dm_env.TimeStep]] = []
    with _leaving_faults_to_the_run():
        while len(episodes) < _EPISODES and time.monotonic() < deadline:
            environment.seed_next_reset(len(episodes))
            timesteps = [environment.reset()]
            while len(timesteps) <= _STEPS and not timesteps[-1].last():
                timesteps.append(environment.step(rng.uniform(-1, 1, environment.spec.action_size)))
            episodes.append(timesteps)
    return episodes


@contextlib.contextmanager
def _leaving_faults_to_the_run() -> Iterator[None]:
    """A run reports an environment's own error or hang with its node, and may restart it."""
    try:
        yield
    except InterfaceError:
        raise
    except (Exception, Hung):
        return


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
    for key in state_sizes(environment.spec):
        dtype, shape = spaces[key].dtype, spaces[key].shape
        is_grey = dtype == np.uint8 and len(shape) == 2 and min(shape) > 1
        if is_image(dtype, shape) or (is_grey and np.all(spaces[key].high == 255)):
            what = f"The observation '{key}' of '{settings.env}'".replace(" ''", "")
            raise InputError(
                f"{what} is an image of shape {shape}{FOR_THE_ENCODER} Set pixels=true to learn "
                f"from it. To read it as {math.prod(shape):,} separate values, flatten and scale "
                "it in a wrapper."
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
