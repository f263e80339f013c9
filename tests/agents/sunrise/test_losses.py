"""SUNRISE's losses and Bellman weights, against worked numbers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pytest import approx

from acme_explore.agents.core.losses import td_target
from acme_explore.agents.sunrise import losses
from acme_explore.agents.sunrise.config import SunriseSettings


def close(expected):
    return approx(expected, abs=1e-5)


@pytest.mark.parametrize("feedback_type", range(4))
def test_weights_fall_as_the_critics_disagree(feedback_type):
    weights = losses.bellman_weight(
        np.array([0, 0.05, 0.1, 1]), temperature=20, feedback_type=feedback_type
    )
    expected = [1, 0.768941, 0.619203, 0.5] if feedback_type < 2 else [1, 0.537883, 0.238406, 0]
    assert np.array(weights) == close(expected)
    q = jnp.array([[[1.0], [3.0]], [[2.0], [6.0]]])
    q_std = losses.q_std(q, pooled=SunriseSettings(feedback_type=feedback_type).pools_critics)
    assert np.array(q_std[:, 0]) == close([1.870829] * 2 if feedback_type % 2 else [1, 2])


def test_the_critics_loss_is_weighted_and_masked():
    weight = losses.bellman_weight(np.array([[0, 0.05, 0.1]]), temperature=20, feedback_type=1)

    def loss(q, masks):
        return losses.critic_losses(q=q, target=np.zeros((1, 3)), weight=weight, masks=masks)[0]

    one_critic_errs = jnp.array([[[1.0, 2, -3], [0, 0, 0]]])
    assert float(loss(one_critic_errs, np.array([[1, 0, 1]]))) == close(2.190942)
    value, gradient = jax.value_and_grad(loss)(one_critic_errs, np.zeros((1, 3)))
    assert value == 0 and not gradient.any()


def test_the_target_the_actors_loss_and_the_temperatures_gradient():
    target = td_target(
        reward=np.ones(2), mask=np.array([1, 0]), next_q=np.array([[4.0, 4], [5, 5]]),
        next_log_prob=np.full(2, -1.5), discount=0.99, entropy_weight=0.2,
    )  # fmt: skip
    assert np.array(target) == close([5.257, 1])
    shared = {"log_prob": np.array([[-1, 0.5]]), "masks": np.ones((1, 2))}
    q = np.array([[[2.0, 9], [9, 1]]])
    actor_losses = losses.actor_losses(q=q, alpha=np.array([0.2]), weight=1.0, **shared)
    assert actor_losses == close([-1.033333])

    def temperature_loss(log_alpha):
        return losses.temperature_losses(log_alpha=log_alpha, target_entropy=-2, **shared)[0]

    assert float(jax.grad(temperature_loss)(jnp.zeros(1))[0]) == close(1.5)
