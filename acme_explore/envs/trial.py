"""Tries an environment out before a run, to check it and to see its observations."""

import contextlib
import copy
import re
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from acme_explore.config.settings import DEFAULT_TIME_LIMIT
from acme_explore.envs import autoreset
from acme_explore.envs.environment import Environment
from acme_explore.envs.global_generators import own_global_generators
from acme_explore.envs.results import InterfaceError, checked_reset, checked_step
from acme_explore.utils.deadlines import Hung, call_within

_EPISODES, _STEPS = 8, 25
_SECONDS = 5.0  # A slow simulator takes fewer episodes.
_STATISTIC = re.compile(r"(^|_)(mean|mu|var|variance|std|sigma|m2)(_|$)", re.IGNORECASE)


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
                observation, _, terminated, truncated, info = checked_step(env, action)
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


@own_global_generators()
def random_episodes(environment: Environment) -> list[np.ndarray]:
    """Returns the [T + 1, size] observations of the beginnings of some random episodes.

    A robot, which has a clock, takes none.
    """
    if environment.clock:
        return []
    rng, deadline = np.random.default_rng(0), time.monotonic() + _SECONDS
    environment.needs_rewards = False
    episodes: list[np.ndarray] = []
    with _leaving_faults_to_the_run():
        while len(episodes) < _EPISODES and time.monotonic() < deadline:
            environment.seed_next_reset(len(episodes))
            timesteps = [environment.reset()]
            while len(timesteps) <= _STEPS and not timesteps[-1].last():
                timesteps.append(environment.step(rng.uniform(-1, 1, environment.spec.action_size)))
            episodes.append(np.array([timestep.observation for timestep in timesteps]))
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
