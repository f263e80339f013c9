"""Tasks that are a sequence of subtasks: the latch, SurRoL's, and a user's own."""

import functools
import sys

import numpy as np
import pytest
from pytest import approx

from acme_explore import Chained, Subtask
from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import load_task
from acme_explore.envs.tasks import catalog
from acme_explore.envs.tasks.latch import Latch
from acme_explore.errors import InputError

close = functools.partial(approx, abs=1e-5)
array = functools.partial(np.array, dtype=np.float32)


def scripted_episode(env, **reset):
    observation, steps, ended = env.reset(**reset)[0], 0, False
    while not ended:
        *_, ended, info = env.step(env.scripted_action())
        steps += 1
    return observation, steps, info


def test_the_latch_shuts_on_most_default_subgoals():
    env = Chained(Latch())
    outcomes = np.array(
        [[*scripted_episode(env, seed=s)[2]["outcomes"].values()] for s in range(300)]
    )
    assert outcomes.mean(axis=0) == approx([1, 1 / 3], abs=0.07)
    for chained, options, clock in (
        (env, {"subtask": 1}, 15),
        (Chained(Latch(), ["enter"]), None, 0),
    ):
        observation, steps, info = scripted_episode(chained, seed=0, options=options)
        assert (steps, info["success"], observation["progress"][0]) == (10, True, clock)
        assert observation["observation"][0] == close(0) and observation["observation"][1] > 0.2


@pytest.mark.parametrize(
    ("name", "steps"), [*zip([*catalog.CHAINS][1:], (40, 100, 100, 150), strict=True)]
)
def test_each_script_does_its_task_whole_and_in_parts(name, steps):
    with load_task(TaskSettings(name)).make_environment() as environment:
        _, taken, info = scripted_episode(environment.raw, seed=0)
        assert taken == steps == environment.episode_steps and all(info["outcomes"].values())
        assert scripted_episode(environment.raw, options={"subtask": 2})[2]["success"]


def test_a_goal_needs_its_flags_and_only_its_tested_positions():
    subtask, goal = Subtask("hold", 2, 0.5, flags=(1,), tested=(1,)), array([0, 0, 1])
    assert subtask.reached(array([[9, 0.5, 1], [0, 0.6, 1], [0, 0, 0]]), goal).tolist() == [1, 0, 0]


def test_a_missing_simulator_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "surrol.gym", None)
    with pytest.raises(InputError, match="not on PyPI"):
        load_task(TaskSettings("surrol/match-board"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"subtasks": [("a", 2)]}, "acme_explore.Subtask"),
        ({"subtasks": [Subtask("a", 2, 1)] * 2}, "name of its own"),
        ({"subtasks": [Subtask("<b>", 2, 1)]}, "name of its own"),
        ({"subtasks": [Subtask("a", 1, 1)]}, "at least 2 steps"),
        ({"subtasks": [Subtask("a", 2, 1, flags=(1,))]}, r"sizes \(2, 1, 2\)"),
        ({"subtasks": [Subtask("a", 2, 1, fixed=(2,))]}, "indices below 2"),
        ({"can_begin": lambda self, index: False}, "did not reach the start of enter in 100"),
    ],
)
def test_a_simulator_that_does_not_fit_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Chained(type("Mine", (Latch,), changes)()).reset(options={"subtask": 1})
