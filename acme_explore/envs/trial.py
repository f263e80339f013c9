"""Takes a few steps in an environment before a run, to check it and to see its observations."""

import contextlib
import time
from collections.abc import Iterator

import numpy as np

from acme_explore.deadlines import Hung, call_within
from acme_explore.envs.environment import Environment
from acme_explore.envs.results import InterfaceError

_EPISODES, _STEPS = 8, 25
_SECONDS = 5.0  # A slow simulator takes fewer episodes.


def check_interface(environment: Environment, seconds: float) -> None:
    """Raises `InterfaceError` if a reset or a step gives what the agent cannot read."""
    environment.needs_rewards = False  # Whether it must give them depends on the method.

    def take_a_step() -> None:
        environment.seed_next_reset(0)
        environment.reset()
        environment.step(np.zeros(environment.spec.action_size))

    with _leaving_faults_to_the_run():
        call_within(seconds, take_a_step)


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
