import numpy as np
import pytest
from env_helpers import episode_length, make_task, reset_env

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError, NonFiniteError


def make(env, **settings):
    return load_task(TaskSettings(env=env, **settings)).make_environment()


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


def test_repeated_actions_add_up_rewards_and_stop_at_the_episodes_end():
    environment = make_task(
        "toys:Corridor", action_repeat=3, max_episode_steps=7
    ).make_environment()
    for action, expected in (1, [(-3, 1), (0, 0)]), (-1, [(-3, 1), (-3, 1), (-1, 1)]):
        environment.reset()
        steps = [environment.step(np.array([action])) for _ in expected]
        assert [(step.reward, step.discount) for step in steps] == expected
        assert steps[-1].last() and environment.success == (action == 1)
    assert make_task("maze/car-medium", action_repeat=3).min_reward == -3


def test_first_visit_done_ends_the_episode_at_the_goal():
    environment, first = reset_env("toys:Reach", first_visit_done=True)
    timesteps = [environment.step(first[2:4])]
    while not timesteps[-1].last():
        timesteps.append(environment.step(first[2:4]))
    assert len(timesteps) <= 4 and timesteps[-1].discount == 0 and environment.success
