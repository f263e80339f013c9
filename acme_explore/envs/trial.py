"""Tries an environment out before a run, to check it and to see its observations."""

import contextlib
import copy
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from acme_explore.config.settings import DEFAULT_TIME_LIMIT
from acme_explore.deadlines import Hung, call_within
from acme_explore.envs import autoreset
from acme_explore.envs.environment import Environment
from acme_explore.envs.global_generators import own_global_generators
from acme_explore.envs.results import InterfaceError, checked_reset, checked_step

_EPISODES, _STEPS = 8, 25
_SECONDS = 5.0  # A slow simulator takes fewer episodes.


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


def check_interface(environment: Environment, seconds: float) -> None:
    """Raises `InterfaceError` if a reset or a step gives what the agent cannot read."""
    if environment.clock:  # A robot is never tried out.
        return
    environment.needs_rewards = False  # Whether it must give them depends on the method.

    def take_a_step() -> None:
        environment.seed_next_reset(0)
        environment.reset()
        environment.step(np.zeros(environment.spec.action_size))

    with _leaving_faults_to_the_run():
        call_within(seconds, take_a_step)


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
                action = int(scaled) if spec.choices else scaled.astype(spec.env_action_type)
                earlier = copy.deepcopy(observation)
                observation, _, terminated, truncated, info = checked_step(env, action)
                if terminated or truncated:
                    is_given = any(key in info for key in autoreset.FINAL_OBSERVATION_KEYS)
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
