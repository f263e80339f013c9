"""The ant's route follower."""

import numpy as np

from acme_explore.config.settings import TaskSettings
from acme_explore.data.generate.controllers import wander_ant
from acme_explore.envs.task import make_raw_env


def test_an_episode_ends_once_the_ant_is_stuck():
    env, _ = make_raw_env(TaskSettings("d4rl/antmaze-umaze"))
    episode = wander_ant(env, lambda inputs: np.zeros(8), steps=1000, seed=0)
    assert len(episode["action"]) == 101
