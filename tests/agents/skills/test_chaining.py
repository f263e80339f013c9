"""The subgoal learners' targets, and the delay of their actors."""

import functools

import jax
import numpy as np
import pytest
from helpers import CHAIN, same_bits
from pytest import approx
from skill_helpers import constant
from workbench import experiment_of

from acme_explore.agents.skills.her import SubgoalTransitions
from acme_explore.agents.skills.networks import member

close = functools.partial(approx, abs=1e-5)
array = functools.partial(np.array, dtype=np.float32)
KEY = jax.random.key(0)
THREE_SUBTASKS = {"env": "surrol/bipeg-board", "hidden_dims": [2], "prior_steps": 100}


@pytest.mark.slow
def test_a_subgoals_target_is_the_next_subtasks_value():
    def targets(subtask, **overrides):
        experiment = experiment_of(CHAIN, **THREE_SUBTASKS, sc_agent="sac_sil", **overrides)
        rule = experiment.agent_spec.rule
        state = jax.tree.map(np.array, jax.jit(rule.init)(KEY))
        twins = [
            constant(c, [[9], [q]])
            for c, q in zip(state.choosers.target_critics, (0.8, 0.6), strict=True)
        ]
        skills = state.skills.skills
        critic = skills.critic._replace(params=constant(skills.critic.params, [[9], [9], [-3]]))
        skills = state.skills._replace(skills=skills._replace(critic=critic))
        transitions = SubgoalTransitions(
            np.zeros((2, 14)), None, np.zeros((2, 14)), np.zeros((2, 8)), array([1, 0])
        )
        learners = jax.device_put(state.choosers._replace(target_critics=twins))
        return rule.subgoal_batch(learners, skills, subtask, transitions, KEY).target.tolist()

    assert targets(1) == close([0.99, 0]) and targets(0) == close([0.594] * 2)
    assert targets(1, raw_env_reward=False) == close([-2.97] * 2)


@pytest.mark.slow
@pytest.mark.parametrize(("delay", "moved"), [(3, [0, 0, 1, 0, 0, 1]), (None, [0] * 6)])
def test_the_policy_delay_counts_across_cycles(delay, moved):
    experiment = experiment_of(CHAIN, sc_agent="sac_sil", policy_delay=delay, hidden_dims=[4])
    rule = experiment.agent_spec.rule
    state = jax.jit(rule.init)(KEY)
    transitions = SubgoalTransitions(np.ones((2, 3)), np.ones((2, 2)), None, None, array([1, 0]))
    batch = rule.subgoal_batch(state.choosers, None, 0, transitions, KEY)
    first = member(state.choosers, 0)
    learn = jax.jit(lambda i: rule._learner.learn(first._replace(iterations=i), batch, KEY)[0])
    assert [not same_bits(learn(count).actor, first.actor) for count in range(6)] == moved
