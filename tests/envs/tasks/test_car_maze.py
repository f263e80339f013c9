import numpy as np
from pytest import approx

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import make_raw_env


def test_the_car_turns_only_as_it_rolls_and_stops_at_a_wall():
    car, _ = make_raw_env(TaskSettings("maze/car-medium"))
    start, _ = car.reset(seed=0)
    assert car.step(np.array([0.0, 1.0]))[0][:5] == approx(start[:5])
    states = np.array([car.step(np.array([1.0, 0.0]))[0] for _ in range(60)])
    assert states[:, 4].max() > 0.4 and states[-1, 4] == 0
    assert car.maze.is_open(states[:, :2]).all()
