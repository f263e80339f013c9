"""The tanh-squashed Gaussian, against numbers worked by hand."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from pytest import approx

from acme_explore.networks import numpy_policy
from acme_explore.networks.distributions import TanhGaussian, log_tanh_slope
from acme_explore.networks.policy import Policy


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
