"""The ant's route follower, and the distillation of controllers."""

import numpy as np
from helpers import shared_file

from acme_explore.config.settings import TaskSettings
from acme_explore.data.controllers import ant, distillation
from acme_explore.data.controllers.network import load_controller
from acme_explore.envs.task import make_raw_env


def test_an_episode_ends_once_the_ant_is_stuck():
    env, _ = make_raw_env(TaskSettings("d4rl/antmaze-umaze"))
    episode = ant.wander(env, lambda inputs: np.zeros(8), steps=1000, seed=0)
    assert len(episode["action"]) == 101


def test_distillation_makes_a_controller_that_opens_the_door(tmp_path):
    experts = shared_file("../experts/door.npz").parent
    budget = distillation.Budget(iterations=2, steps=1500, updates=2000)
    distillation.distill("door", experts, budget).save(tmp_path / "door.npz")
    controller = load_controller("door", tmp_path)
    env, steps = make_raw_env(TaskSettings("adroit/door"))
    observation, _ = env.reset(seed=0)
    for _ in range(steps):
        observation, reward, *_ = env.step(controller(observation))
    assert reward == 0
