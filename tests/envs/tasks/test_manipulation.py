"""OGBench's arm: its labels, its seeding and its play data."""

import numpy as np
import pytest

from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data.adapt.labels import failure_reward
from acme_explore.envs.task import Task, make_raw_env
from acme_explore.errors import InputError

CUBE_HEIGHT = 21  # In an observation, in decimetres.


def make_cube(**kwargs):
    return make_raw_env(TaskSettings("ogbench/cube-single", env_kwargs=kwargs))[0]


@pytest.fixture(scope="module")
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


@pytest.mark.parametrize(("name", "objects"), [("cube-double", 2), ("scene", 5)])
def test_other_tasks_label_as_the_simulator_pays_and_have_play(name, objects):
    env = make_raw_env(TaskSettings(f"ogbench/{name}"))[0]
    simulator, paid = env.unwrapped, []
    env.reset(seed=0)

    def settle():
        observation, reward, terminated, *_ = [env.step(np.zeros(5)) for _ in range(2)][-1]
        labels = env.task_info.labels(observation[None])
        assert np.array_equal(labels, [[reward], [not terminated]])
        paid.append(reward)

    settle()
    if name == "scene":
        simulator._cur_button_states[:] = 1
        simulator._apply_button_states()
        settle()
        for slide in "drawer_slide", "window_slide":
            simulator.data.joint(slide).qpos[0] = 0
        settle()
        assert paid == [-2, -4, -2]
    else:
        for index, place in enumerate(simulator.cur_task_info["goal_xyzs"]):
            simulator.data.joint(f"object_joint_{index}").qpos[:3] = place
            settle()
        assert paid == [-2, -1, 0]
    assert env.task_info.min_reward == -objects
    with pytest.raises(InputError, match="prior_success_rewards"):
        task = Task(TaskSettings(), None, task_info=env.task_info)
        failure_reward(PriorSettings(prior_labels="flags"), task)
    assert np.ptp(env.wander(90, seed=1)["observation"][:, 19:], axis=0).max() > 0.9


def test_a_task_that_the_cube_lacks_is_refused():
    with pytest.raises(InputError, match="tasks 1 to 5, and no task 6"):
        make_cube(task=6)
