"""The tanh-squashed Gaussian, against worked numbers."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from pytest import approx

from acme_explore.networks.distributions import TanhGaussian, log_tanh_slope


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
