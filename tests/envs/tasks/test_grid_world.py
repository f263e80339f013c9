"""MiniGrid's encodings, compass actions and goal distance."""

import functools

import numpy as np
from pytest import approx

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import load_task

close = functools.partial(approx, abs=1e-5)


def grid(name="MiniGrid-Empty-5x5-v0", **overrides):
    return load_task(TaskSettings(name, **overrides)).make_environment()


def test_minigrids_encodings():
    compass = grid(gw_mode="img", gw_card_dirs=True)
    observation = compass.reset().observation.reshape(5, 5, 4)
    assert (
        observation.sum(axis=(0, 1)).tolist() == [7, 16, 1, 1]
        and observation[1, 1, 3] == observation[3, 3, 2] == 1
    )
    directions = []
    while not compass.success:
        directions.append(compass.raw.scripted_action())
        observation = compass.step(np.eye(4)[directions[-1]]).observation.reshape(5, 5, 4)
        assert len(directions) > 1 or observation[2, 1, 3] == 1
    assert directions == [0, 0, 1, 1]
    flat = grid(gw_goal_info=True)
    observation = flat.reset().observation
    assert (observation.shape, observation[-1], flat.spec.action_size) == (
        (148,),
        close(2.828427),
        7,
    )
    assert observation[:-1].max() == 8


def test_the_distance_is_to_each_episodes_own_goal():
    environment = grid("MiniGrid-FourRooms-v0", gw_goal_info=True)
    world = environment.raw.unwrapped
    for seed in range(3):
        environment.seed_next_reset(seed)
        distance = environment.reset().observation[-1]
        (goal,) = (cell.cur_pos for cell in world.grid.grid if cell and cell.type == "goal")
        assert distance == close(np.linalg.norm(np.subtract(goal, world.agent_pos)))
