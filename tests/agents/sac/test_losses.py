"""The maths, against numbers worked by hand."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pytest import approx

from acme_explore.agents.explore.learning import reward_model_loss
from acme_explore.agents.sac import losses
from acme_explore.networks import numpy_policy
from acme_explore.networks.distributions import TanhGaussian, log_tanh_slope
from acme_explore.networks.policy import Policy


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    ("mask", "entropy_weight", "expected"), [(1, 0, -12.88), (0, 0, -1), (1, 0.5, -11.89)]
)
def test_td_target(transform, mask, entropy_weight, expected):
    target = transform(losses.td_target)(
        reward=jnp.array([-1.0]),
        mask=jnp.array([mask]),
        next_q=jnp.array([[-10.0], [-12.0]]),
        next_log_prob=jnp.array([-2.0]),
        discount=0.99,
        entropy_weight=entropy_weight,
    )
    assert target.tolist() == approx([expected])


def test_critic_loss_averages_members_and_rows():
    loss, _ = losses.critic_loss(
        q=jnp.array([[1.0, 2.0], [3.0, 4.0]]), target=jnp.array([1.0, 1.0])
    )
    assert loss == approx((0 + 1 + 4 + 9) / 4)


def test_actor_loss_takes_the_ensembles_mean():
    loss, metrics = losses.actor_loss(
        q=jnp.array([[2.0], [6.0]]), log_prob=jnp.array([-2.0]), temperature=0.5
    )
    assert (loss, metrics["entropy"]) == approx((-5.0, 2.0))


def test_temperature_falls_while_entropy_is_above_its_target():
    def loss(log_temperature):
        return losses.temperature_loss(
            log_temperature=log_temperature, entropy=2.0, target_entropy=-1.0
        )[0]

    assert jax.value_and_grad(loss)(math.log(0.5)) == approx((1.5, 1.5))


def test_reward_model_loss():
    _, metrics = reward_model_loss(
        predicted_reward=jnp.array([0.0, -3.0]),
        mask_logit=jnp.array([0.0, math.log(3)]),
        reward=jnp.array([-1.0, 0.0]),
        mask=jnp.array([0.0, 1.0]),
    )
    assert metrics["reward_loss"] == approx(5.0)
    assert metrics["mask_loss"] == approx((math.log(2) + math.log(4 / 3)) / 2)


def test_tanh_correction_does_not_overflow():
    assert log_tanh_slope(jnp.array([10.0, -10.0, 0.0])).tolist() == approx(
        [-18.6137, -18.6137, 0], abs=1e-4
    )


def test_log_probability():
    policy = TanhGaussian(mean=jnp.zeros(1), log_std=jnp.log(jnp.array([2.0])))
    expected = -0.125 - math.log(2) - 0.5 * math.log(2 * math.pi) - math.log(1 - math.tanh(1) ** 2)
    assert policy.log_prob(jnp.tanh(jnp.ones(1))) == approx(expected, abs=1e-5)
    action, log_prob = policy.sample(jax.random.key(0))
    assert log_prob == approx(float(policy.log_prob(action)), abs=1e-2)


def test_actions_at_the_bounds_have_finite_gradients():
    def loss(mean):
        return TanhGaussian(mean, jnp.zeros(2)).log_prob(jnp.array([1.0, -1.0]))

    value, gradient = jax.value_and_grad(loss)(jnp.zeros(2))
    assert np.isfinite([value, *gradient]).all()


def test_the_numpy_policy_is_the_haiku_policy():
    policy = Policy(3, [8, 8], 2)
    params = jax.tree.map(lambda leaf: np.asarray(leaf) + 0.05, policy.init(jax.random.key(0)))
    observation = np.array([0.3, -1.0, 2.0], np.float32)
    mean, log_std = policy(params, observation)
    noise = np.random.default_rng(0).standard_normal(2, np.float32)
    sampled = numpy_policy.sample_action(params, observation, np.random.default_rng(0))
    assert numpy_policy.mean_action(params, observation) == approx(np.tanh(mean), abs=1e-6)
    assert sampled == approx(np.tanh(mean + np.exp(log_std) * noise), abs=1e-5)
