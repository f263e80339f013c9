import dataclasses

import numpy as np
from env_helpers import episode_length
from pytest import approx

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import load_task

LARGE = TaskSettings(env="PointMaze_Large-v3", goal=(7, 1), max_episode_steps=600)


def test_the_maze_hides_its_goal():
    firsts = []
    for goal in (7, 1), (7, 10):
        environment = load_task(dataclasses.replace(LARGE, goal=goal)).make_environment()
        environment.seed_next_reset(0)
        firsts.append(environment.reset().observation.tolist())
    assert firsts[0] == firsts[1] == approx([-4.5, 3, 0, 0], abs=0.25)
    assert episode_length(environment) == 600


def test_the_maze_gives_minus_one_until_the_goal_ends_the_episode():
    task = load_task(LARGE)
    environment, route = task.make_environment(), task.maze.next_cells((7, 1))
    environment.seed_next_reset(0)
    timestep, rewards = environment.reset(), []
    while not timestep.last():
        position, velocity = np.split(timestep.observation, 2)
        target = task.maze.centre(route[task.maze.cell_at(position)])
        timestep = environment.step(10 * (target - position) - velocity)
        rewards.append(timestep.reward)
    assert rewards == [-1] * (len(rewards) - 1) + [0]
    assert (timestep.discount, environment.success) == (0, True)
    assert timestep.observation[:2] == approx([-4.5, -3], abs=0.7)
