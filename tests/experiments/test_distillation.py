"""The distillation of the controllers that generate prior data."""

import distillation
from helpers import shared_file

from acme_explore.config.settings import TaskSettings
from acme_explore.data.generate.controllers import load_controller
from acme_explore.envs.task import make_raw_env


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
