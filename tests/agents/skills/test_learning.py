"""The skill learners' updates."""

import functools

import jax
import numpy as np
import pytest
from helpers import CHAIN
from pytest import approx
from skill_helpers import constant
from workbench import experiment_of

from acme_explore.agents.skills.her import SkillBatch

close = functools.partial(approx, abs=1e-5)
array = functools.partial(np.array, dtype=np.float32)
KEY = jax.random.key(0)


@pytest.mark.parametrize(("slope", "expected"), [(1, 3.5), (-1, 2.25)])
def test_ddpgbcs_filter_uses_the_target_critic(monkeypatch, slope, expected):
    experiment = experiment_of(CHAIN, method="ddpgbc", hidden_dims=[1], critic_lr=1e-12)
    agent = experiment.agent_spec.rule.agent
    state = agent.init(KEY)
    target_critic = constant(state.target_critic, 0)
    target_critic["layer_0"]["w"][-2], target_critic["layer_1"]["w"][0] = 1, slope
    actor = constant(state.actor.params, np.arctanh([0.5, -0.5]))
    critic = constant(target_critic, -2)
    state = agent._new_state(actor, critic, state.moments)._replace(target_critic=target_critic)
    steps, step = [], agent._step
    monkeypatch.setattr(agent, "_step", lambda _, *a: steps.append(step(state, *a)) or steps[-1])
    batch = SkillBatch(np.zeros((1, 5)), array([[1, 0]]), array([-1]), np.zeros((1, 5)), None)
    agent.iterate(state, batch, batch)
    assert [metrics["actor_loss"] for _, metrics in steps] == close([2.25, expected])
