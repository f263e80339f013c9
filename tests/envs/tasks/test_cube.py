"""OGBench's cube: its labels, its seeding and its play data."""

import numpy as np
import pytest

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import make_raw_env
from acme_explore.errors import InputError

CUBE_HEIGHT = 21  # In an observation, in decimetres.


def make_cube(**kwargs):
    return make_raw_env(TaskSettings("ogbench/cube-single", env_kwargs=kwargs))[0]


@pytest.fixture
def cube():
    return make_cube()


@pytest.mark.parametrize(("x", "reward"), [(0.5, 0), (0.465, 0), (0.455, -1), (0.35, -1)])
def test_labels_from_observations_agree_with_the_simulator(cube, x, reward):
    assert cube.reset(seed=0)[1] == {}
    cube.unwrapped.data.joint("object_joint_0").qpos[:2] = x, 0
    observation, paid, terminated, _, info = cube.step(np.zeros(5))
    assert (paid, terminated, info) == (reward, reward == 0, {"success": reward == 0})
    labels = cube.task_info.labels(observation[None], np.random.default_rng(0))
    assert np.array_equal(labels, [[reward], [-reward]])


def test_a_seed_repeats_an_episode(cube):
    def episode(seed):
        return [cube.reset(seed=seed)[0], *(cube.step(np.full(5, 0.3))[0] for _ in range(3))]

    assert np.array_equal(episode(1), episode(1))
    assert not np.array_equal(episode(1), episode(2))


def test_play_lifts_the_cube_and_does_not_depend_on_the_task(cube):
    before = np.random.get_state()[1].copy()
    cube.wander(5, seed=2)
    play, other = cube.wander(100, seed=1), make_cube(task=4).wander(100, seed=1)
    assert play["observation"][:, CUBE_HEIGHT].max() > 1
    assert all(np.array_equal(play[name], other[name]) for name in ("observation", "action"))
    assert np.array_equal(np.random.get_state()[1], before)


def test_a_task_that_the_cube_lacks_is_refused():
    with pytest.raises(InputError, match="tasks 1 to 5, and no task 6"):
        make_cube(task=6)
