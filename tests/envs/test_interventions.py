"""An operator's actions, and the built-in arm's scripted operator."""

import enum
import types

import numpy as np
import pytest

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.results import InterfaceError, checked_step, intervention_in, success_in
from acme_explore.envs.task import load_task
from acme_explore.specs.task_spec import TaskSpec

SPEC = TaskSpec(1, None, (2,), (0.0, -2.0), (4.0, 2.0))
DISCRETE = TaskSpec(1, None, (), (-1.0,) * 3, (1.0,) * 3, choices=(1, 2, 3))


@pytest.mark.parametrize(
    ("spec", "given", "stored"),
    [(SPEC, [3, -1], [0.5, -0.5]), (SPEC, np.array([[9, 0]]), [1, 0]), (DISCRETE, 2, [0, 1, 0])],
)
def test_an_intervention_is_scaled_and_clipped_as_the_agents_actions_are(spec, given, stored):
    assert intervention_in({"intervene_action": given}, spec).tolist() == stored


def test_no_key_and_none_mean_no_intervention():
    assert intervention_in({}, SPEC) is intervention_in({"intervene_action": None}, SPEC) is None


@pytest.mark.parametrize(
    ("spec", "given"),
    [(SPEC, [1]), (SPEC, [np.nan, 0]), (SPEC, "left"), (SPEC, False), (DISCRETE, 0)],
)
def test_what_is_no_action_is_refused(spec, given):
    with pytest.raises(InterfaceError, match="intervene_action"):
        intervention_in({"intervene_action": given}, spec)


@pytest.mark.parametrize("key", ["teleop_action", "action_intervention", "intervene_action"])
def test_gym_hils_action_counts_only_where_its_flag_is_true(key):
    taken = intervention_in({key: [3, -1], "is_intervention": np.array([True])}, SPEC)
    assert taken.tolist() == [0.5, -0.5]
    assert intervention_in({key: [3, -1], "is_intervention": False}, SPEC) is None


@pytest.mark.parametrize("has_succeeded", [False, True])
def test_lerobots_events_are_read_as_gym_hils_keys_are(has_succeeded):
    events = enum.Enum("TeleopEvents", {"SUCCESS": "success", "IS_INTERVENTION": "is_intervention"})
    given = {events.SUCCESS: has_succeeded, events.IS_INTERVENTION: True, "teleop_action": [3, -1]}
    env = types.SimpleNamespace(step=lambda action: (0, 0.0, True, False, given))
    *_, terminated, truncated, info = checked_step(env, 0)
    assert success_in(info) is terminated is has_succeeded and truncated is not has_succeeded
    assert intervention_in(info, SPEC).tolist() == [0.5, -0.5]


def test_an_intervention_without_its_action_is_refused():
    with pytest.raises(InterfaceError, match=r"is_intervention.*teleop_action"):
        intervention_in({"is_intervention": True}, SPEC)


@pytest.mark.parametrize(
    ("info", "success", "is_terminal"),
    [
        ({"succeed": 1}, True, True),
        ({"succeed": True, "next.success": False}, True, True),  # The task's own test.
        ({"succeed": False, "next.success": True}, True, True),  # The operator's button.
        ({"succeed": False}, False, False),  # HIL-SERL's time limit, or an abort.
        ({"succeed": False, "next.success": False}, False, False),
        ({"success": False}, False, True),
        ({}, None, True),
    ],
)
def test_only_a_success_terminates_a_task_of_hil_serl_or_gym_hil(info, success, is_terminal):
    env = types.SimpleNamespace(step=lambda action: (np.zeros(1), 0, 1, False, info))
    assert checked_step(env, 0)[2:4] == (is_terminal, not is_terminal)
    assert success_in(info) is success


def test_the_arms_operator_helps_an_idle_policy_and_leaves_a_good_one_alone():
    settings = TaskSettings("fetch/pick-and-place", {"operator": True}, max_episode_steps=100)
    with load_task(settings).make_environment() as environment:
        for is_idle in True, False:
            environment.seed_next_reset(0)
            timestep = environment.reset()
            while not timestep.last():
                timestep = environment.step(environment.raw.scripted_action() * (not is_idle))
            assert environment.was_helped == is_idle
        assert environment.success and timestep.discount == 0
