import dataclasses

import numpy as np
import pytest
from pytest import approx

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError, NonFiniteError

LARGE = TaskSettings(env="PointMaze_Large-v3", goal=(7, 1), max_episode_steps=600)


def make(env, **settings):
    return load_task(TaskSettings(env=env, **settings)).make_environment()


def episode_length(environment):
    timestep, steps = environment.reset(), 0
    while not timestep.last():
        timestep, steps = environment.step(np.zeros(environment.spec.action_size)), steps + 1
    assert timestep.discount == 1
    return steps


@pytest.mark.parametrize("library", ["gym", "gymnasium"])
@pytest.mark.parametrize(
    ("terminated", "truncated", "last", "discount"),
    [
        (False, False, False, 1),
        (True, False, True, 0),
        (False, True, True, 1),
        (True, True, True, 0),
    ],
)
def test_truncation_is_not_termination(library, terminated, truncated, last, discount):
    flags = {"library": library, "terminated": terminated, "truncated": truncated}
    environment = make("toys:scripted", env_kwargs=flags)
    environment.reset()
    timestep = environment.step(np.zeros(1))
    assert (timestep.last(), timestep.discount, environment.success) == (last, discount, True)


@pytest.mark.parametrize("name", ["Pendulum-v1", "gym:Pendulum-v1", "gymnasium:Pendulum-v1"])
def test_ids_keep_their_time_limit_unless_one_is_set(name):
    assert episode_length(make(name)) == 200
    assert episode_length(make(name, max_episode_steps=250)) == 250


def test_an_endless_environment_gets_a_time_limit():
    assert episode_length(make("toys:Awkward")) == 1000


@pytest.mark.parametrize(
    ("keys", "expected"), [(None, [1, 2, 3, 3]), (("b", "a/x"), [3, 1]), (("a",), [1, 2, 3])]
)
def test_dict_observations_flatten_and_actions_rescale(keys, expected):
    environment = make("toys:Awkward", observation_keys=keys)
    environment.reset()
    observation = environment.step(np.array([0.5])).observation
    assert (observation.dtype, observation.tolist()) == (np.float32, expected)


def test_a_nan_reward_is_an_error():
    environment = make("toys:Corridor", env_kwargs={"trouble": "nan", "trouble_at": 1})
    environment.reset()
    with pytest.raises(NonFiniteError, match="reward is NaN"):
        environment.step(np.zeros(1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": "Pendulm-v1"}, "Did you mean 'Pendulum-v1'"),
        ({"env": "no_such_module:Env"}, "No module named 'no_such_module'"),
        ({"env": "toys:Missing"}, "Unknown environment"),
        ({"env": "builtins:dict"}, "no observation_space"),
        ({"env": "toys:Corridor", "goal_rollouts": True}, "needs dict observations with"),
        ({"env": "toys:Reach", "achieved_goal": "toys:with_unbounded_actions"}, "TypeError"),
        ({"env": "Pendulum-v1", "first_visit_done": True}, "needs `success`"),
        ({"env": "Pendulum-v1", "env_kwargs": {"gravity": 1}}, "gravity"),
        ({"env": "toys:with_unbounded_actions"}, "finite"),
        ({"env": "toys:Camera"}, "is an image.*observation_keys"),
        ({"env": "toys:Awkward", "observation_keys": ("a/xx",)}, "Did you mean 'a/x'"),
        ({"env": "Pendulum-v1", "observation_keys": ("x",)}, "plain array"),
        ({"env": "Pendulum-v1", "goal": (1, 1)}, "needs a point maze"),
        ({"env": "PointMaze_UMaze-v3", "goal": (2, 1)}, r"goal=\[2, 1\] is not an open cell"),
        ({"env": "PointMaze_UMaze-v3", "goal": (-2, 1)}, "not an open cell"),
        ({"env": "PointMaze_UMaze-v3", "goal": (1, 1)}, "different cells"),
    ],
)
def test_unusable_environments_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        load_task(TaskSettings(**settings))


def test_the_maze_hides_its_goal():
    firsts = []
    for goal in (7, 1), (7, 10):
        environment = load_task(dataclasses.replace(LARGE, goal=goal)).make_environment()
        environment.seed_next_reset(0)
        firsts.append(environment.reset().observation.tolist())
    assert firsts[0] == firsts[1] == approx([-4.5, 3, 0, 0], abs=0.25)
    assert episode_length(environment) == 600


def test_the_maze_pays_minus_one_until_the_goal_ends_the_episode():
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
