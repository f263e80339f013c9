"""Environments that reuse buffers, nest their info, count their own steps or have odd spaces."""

import functools

import gymnasium
import numpy as np
import pytest
import toys
from env_helpers import episode_length, make_task
from gymnasium import spaces

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.checks import check_interface
from acme_explore.envs.goal_criterion import probe
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError


def tried(env, **env_kwargs):
    check = functools.partial(check_interface, seconds=60)
    return load_task(TaskSettings(f"unusual:{env}", env_kwargs), check)


@pytest.mark.parametrize(
    ("info", "success"),
    [
        ({"is_success": {"task": False}}, False),
        ({"is_success": {"task": True, "grasp": False}}, True),
        ({"success": {"grasp": True, "place": {"left": True, "right": False}}}, False),
        ({"success": {"grasp": np.float32(1), "place": [True]}}, True),
        ({"success": [False]}, False),
        ({"success": np.array([True, False])}, False),
        ({"success": 0.4}, False),
        ({"success": np.nan}, False),
        ({"success": None, "is_success": 1}, True),
        ({"success": {}}, None),
        (None, None),
    ],
)
def test_success_is_read_from_any_shape_of_info(info, success):
    environment = tried("Still", info=info).make_environment()
    environment.reset()
    environment.step(np.zeros(2))
    assert environment.success is success


def test_reused_buffers_are_read_before_they_change():
    task = make_task("unusual:Thrifty", action_repeat=2)
    first, second = task.make_environment(), task.make_environment()
    for environment in first, second:
        environment.reset()
    outcome = first.simulate(first.own_action(np.array([0.25, 0])))
    second.step(np.array([-0.5, 0]))
    timestep = first.interpret(outcome)
    assert (timestep.reward, first.success, timestep.last()) == (1 + 2, True, False)
    assert timestep.observation.tolist() == [0.5] * 3


@pytest.mark.parametrize(
    ("env", "env_kwargs", "setting", "expected"),
    [
        ("unusual:limited", {"steps": 1600}, None, 1600),
        ("unusual:limited", {"steps": 30}, None, 30),
        ("unusual:limited", {"steps": 30}, 50, 30),
        ("unusual:limited", {"steps": 1600}, 7, 7),
        ("unusual:Counting", {"horizon": 1200}, None, 1200),
        ("Pendulum-v1", {"max_episode_steps": 5}, None, 5),
    ],
)
def test_an_environment_keeps_its_own_time_limit(env, env_kwargs, setting, expected):
    task = make_task(env, env_kwargs=env_kwargs, max_episode_steps=setting)
    assert episode_length(task.make_environment()) == task.episode_steps == expected
    assert task.states_time_limit


def test_a_time_limit_that_is_no_number_is_refused():
    with pytest.raises(InputError, match=r"max_episode_steps .* 'long'"):
        make_task("Pendulum-v1", env_kwargs={"max_episode_steps": "long"})


@pytest.mark.parametrize(
    ("env", "env_kwargs", "message"),
    [
        ("Seedless", {}, r"reset\(\) must take `seed`.*compatibility\.EnvCompatibility.*seed\(\)"),
        ("Infoless", {}, r"reset\(\) must return 2 values"),
        ("FourValues", {}, r"step\(\) must return 5 values"),
        ("wrapped_four_values", {}, r"step\(\) must return 5 values"),
        ("Misdeclared", {}, "gave 5 observation values"),
        ("Still", {"reward": [1.0, 2.0]}, "`reward` must be one number"),
        ("Still", {"info": {"success": "False"}}, "true or false"),
        ("Still", {"info": [{}]}, "must be a dict"),
        ("Still", {"actions": spaces.Box(-3.4e38, 3.4e38, (2,))}, "stands for no bound"),
        ("Still", {"actions": spaces.Box(0, 1e10, (2,), np.float64)}, "stands for no bound"),
        ("Still", {"actions": spaces.Box(0, 65504, (2,), np.float16)}, "stands for no bound"),
    ],
)
def test_what_the_agent_cannot_read_is_refused_before_a_run(env, env_kwargs, message):
    with pytest.raises(InputError, match=message):
        tried(env, **env_kwargs)


def test_the_advice_names_a_wrapper_that_exists():
    assert pytest.importorskip("gym.wrappers.compatibility").EnvCompatibility


def test_an_environments_own_error_is_left_for_the_run_to_report():
    environment = tried("Broken").make_environment()
    environment.reset()
    with pytest.raises(ValueError, match="a fault of its own") as raised:
        environment.step(np.zeros(2))
    assert not isinstance(raised.value, InputError)


class Changed(gymnasium.ObservationWrapper):
    def __init__(self, change, *keys):
        super().__init__(gymnasium.wrappers.TimeLimit(toys.Reach(), 10))
        self.change, self.keys = change, keys or ("achieved_goal", "desired_goal")

    def observation(self, observation):
        return observation | {key: self.change(observation[key]) for key in self.keys}


class Rescaled(Changed):
    def compute_reward(self, achieved, goal, info):
        return self.unwrapped.compute_reward(achieved / 10, goal / 10, info)


def test_goals_in_other_units_need_a_compute_reward_of_their_own():
    radius = probe(toys.Reach()).radius
    assert "a wrapper changes its goals" in probe(Changed(lambda goal: 10 * goal)).problem
    assert probe(Rescaled(lambda goal: 10 * goal)).radius == pytest.approx(10 * radius)
    assert probe(Changed(np.float32)).radius == pytest.approx(radius)
    assert probe(Changed(lambda goal: goal / 2, "desired_goal")).radius == pytest.approx(radius)
