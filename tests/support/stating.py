"""Environments that state their spaces and names, and data that states its own."""

import dataclasses

import gymnasium
import numpy as np
from gymnasium import spaces

from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data.formats.objects import name_sources
from acme_explore.data.loading import load_valid_prior
from acme_explore.envs.task import read_task
from acme_explore.utils import given

CALLS = []


def box(*shape):
    return spaces.Box(-100, 100, shape)


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


class Slider(gymnasium.Env):
    """Moves by a fiftieth of its action. It keeps to its bounds of 1 only if it `clips`."""

    def __init__(self, observations=None, actions=None, clips=True, **attributes):
        self.observation_space = observations or spaces.Box(-1, 1, (2,))
        self.action_space = actions or spaces.Box(-1, 1, (2,))
        self.limit = 1 if clips else np.inf
        vars(self).update(attributes)

    def reset(self, *, seed=None, options=None):
        CALLS.append("reset")
        self.place = np.zeros(2, np.float32)
        return self.place, {}

    def step(self, action):
        CALLS.append("step")
        self.place = np.float32(self.place + action / 50).clip(-self.limit, self.limit)
        return self.place, 0.0, False, False, {}


class GoalSlider(Slider):
    """Has the method for which a task would otherwise be reset, to test its goals."""

    def compute_reward(self, achieved, goal, info):
        return np.zeros(len(goal))


def flattened(**arguments):
    return gymnasium.wrappers.FlattenObservation(Slider(**arguments))


def task_of(env="Slider", settings=None, **arguments):
    task = read_task(TaskSettings(f"stating:{env}", arguments, **settings or {}))
    if arguments.keys() - {"clips"}:  # Spaces are no plain data, and these tasks take no steps.
        return dataclasses.replace(task, settings=dataclasses.replace(task.settings, env_kwargs={}))
    return task


def source_of(observations, actions=(0.0, 0.0), **stated):
    """Returns one episode in which the same observation and action are repeated."""
    episode = {"observations": [observations] * 3, "actions": [actions] * 2}
    return stating([episode], **stated)


def stating(episodes, **stated):
    (source,) = name_sources(episodes)[1].values()
    return dataclasses.replace(source, **stated)


def valid(task, *sources, labeled=False, resumed=False, step_seconds=None, **settings):
    """Returns the prior that a run on these sources gets."""
    named = {f"{given.PREFIX}{'abc'[index]}": source for index, source in enumerate(sources)}
    with given.providing(named):
        options = {"labeled": labeled, "resumed": resumed, "step_seconds": step_seconds}
        return load_valid_prior(PriorSettings(tuple(named), **settings), task, **options)
