"""The equations of DEX and ViSkill, against worked examples."""

import functools

import jax
import numpy as np
from pytest import approx

from acme_explore.agents.core.losses import clipped_target, soft_value
from acme_explore.agents.skills import losses
from acme_explore.agents.skills.networks import bounded_log_std

close = functools.partial(approx, abs=1e-5)
array = functools.partial(np.array, dtype=np.float32)


def test_dexs_expert_action_and_target():
    demo_x, actions = array([[1], [4], [9], [20]]), array([[1, 0], [0, 1], [-1, 0], [5, 5]])
    expert = losses.estimate_expert_action(array([[0]]), demo_x=demo_x, demo_action=actions, k=3)
    assert expert[0].tolist() == close([0.575210, 0.244728])
    distance = losses.action_distance(expert[0], array([0.5, 0.5]), 2)

    def target(next_q, max_cost, penalty=0.0):
        return clipped_target(
            reward=array([-1]),
            discount=0.99,
            next_value=array([next_q]),
            bounds=losses.return_bounds(0.99, max_cost),
            penalty=penalty,
        ).item()

    assert distance == close(0.035410)
    assert target(next_q=-10, penalty=5 * distance, max_cost=5) == close(-11.077050)
    assert [target(next_q=-600, max_cost=cost) for cost in (5, 1)] == approx([-500, -100])
    distances = [losses.action_distance(array([3, -4]), array([0, 0]), p) for p in (1, -1)]
    assert distances == approx([24.5, 8])


def test_weighted_cloning_and_the_bounded_deviation():
    advantage, log_prob = array([1, 0, -1]), array([-1, -2, -3])
    loss = functools.partial(losses.weighted_cloning_loss, advantage=advantage, lam=1)
    assert loss(log_prob=log_prob) == close(4.274369)
    weights = -jax.grad(lambda each: loss(log_prob=each))(log_prob)
    assert weights.tolist() == close([1.995723, 0.734185, 0.270092])
    assert np.exp(bounded_log_std(np, 0.0)) == close(0.223130)


def test_the_soft_value_takes_the_lower_twin():
    twins = array([[0.8, 0.7, 0.7], [0.6, 0.9, 0.9]])
    value = soft_value(q=twins, log_prob=array([-2] * 3), temperature=array([0.1, 0.1, 0]))
    assert (0.99 * value).tolist() == close([0.792, 0.891, 0.693])
