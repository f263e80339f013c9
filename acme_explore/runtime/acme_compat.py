"""The parts of Acme that the runtime uses. No other module of the runtime imports Acme.

Acme imports Launchpad, so the core cannot have it. There, classes with Acme's names and methods
stand in, and an object that was written for Acme fits them.
"""

import abc
import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import dm_env
import numpy as np

from acme_explore.runtime.system.native import load_libpython
from acme_explore.utils.installation import HAS_LAUNCHPAD

if TYPE_CHECKING or HAS_LAUNCHPAD:
    load_libpython()  # Acme imports Launchpad and Reverb, which need it.

    from acme import Actor, EnvironmentLoop, Learner, Saveable, VariableSource
    from acme.adders import Adder
    from acme.utils.loggers import Logger, NoOpLogger
else:

    class Actor(abc.ABC):
        @abc.abstractmethod
        def select_action(self, observation: Any) -> Any: ...

        @abc.abstractmethod
        def observe_first(self, timestep: dm_env.TimeStep) -> None: ...

        @abc.abstractmethod
        def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None: ...

        @abc.abstractmethod
        def update(self, wait: bool = False) -> None: ...

    class Adder(abc.ABC):
        @abc.abstractmethod
        def add_first(self, timestep: dm_env.TimeStep) -> None: ...

        @abc.abstractmethod
        def add(self, action: Any, next_timestep: dm_env.TimeStep, extras: Any = ()) -> None: ...

        @abc.abstractmethod
        def reset(self) -> None: ...

    class VariableSource(abc.ABC):
        @abc.abstractmethod
        def get_variables(self, names: Sequence[str]) -> list[Any]: ...

    class Saveable(abc.ABC):
        @abc.abstractmethod
        def save(self) -> Any: ...

        @abc.abstractmethod
        def restore(self, state: Any) -> None: ...

    class Learner(VariableSource, Saveable):
        @abc.abstractmethod
        def step(self) -> None: ...

        def run(self, num_steps: int | None = None) -> None:
            for _ in itertools.islice(itertools.count(), num_steps):
                self.step()

    class Logger(abc.ABC):
        @abc.abstractmethod
        def write(self, data: Mapping[str, Any]) -> None: ...

        @abc.abstractmethod
        def close(self) -> None: ...

    class NoOpLogger(Logger):
        def write(self, data: Mapping[str, Any]) -> None:
            pass

        def close(self) -> None:
            pass

    class EnvironmentLoop:
        """Runs an actor in an environment whose reward is one number."""

        def __init__(self, environment: dm_env.Environment, actor: Actor, logger: Logger) -> None:
            """`logger` is unused, as it is by Acme's `run_episode`."""
            self._environment, self._actor = environment, actor

        def run_episode(self) -> dict[str, Any]:
            # The sum has the reward's own precision, so that both loops give the same return.
            length, total = 0, np.zeros((), self._environment.reward_spec().dtype)
            timestep = self._environment.reset()
            self._actor.observe_first(timestep)
            while not timestep.last():
                action = self._actor.select_action(timestep.observation)
                timestep = self._environment.step(action)
                self._actor.observe(action, next_timestep=timestep)
                self._actor.update()
                length += 1
                total += timestep.reward
            return {"episode_length": length, "episode_return": total}


__all__ = [
    "Actor",
    "Adder",
    "EnvironmentLoop",
    "Learner",
    "Logger",
    "NoOpLogger",
    "Saveable",
    "VariableSource",
]
