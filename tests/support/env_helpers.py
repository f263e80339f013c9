"""Makes tasks, environments and prior data for the tests of `envs`."""

import numpy as np
from data_helpers import all_rows

from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data.loading import load_prior
from acme_explore.envs.task import load_task


def make_task(env, **settings):
    return load_task(TaskSettings(env, **settings))


def reset_env(env, **settings):
    """Returns an environment that has been reset with seed 0, and its first observation."""
    environment = make_task(env, **settings).make_environment()
    environment.seed_next_reset(0)
    return environment, environment.reset().observation


def prior_transitions(task, path, labeled=True, **settings):
    """Returns all of a prior's transitions as one batch."""
    return all_rows(load_prior(PriorSettings(prior=str(path), **settings), task, labeled=labeled))


def episode_length(environment):
    """Runs an episode of zero actions, which must end by truncation, and returns its length."""
    timestep, steps = environment.reset(), 0
    while not timestep.last():
        timestep, steps = environment.step(np.zeros(environment.spec.action_size)), steps + 1
    assert timestep.discount == 1
    return steps
