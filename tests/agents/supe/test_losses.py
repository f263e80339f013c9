"""The auto-encoder's loss, against worked numbers."""

import math

import jax.numpy as jnp
from pytest import approx

from acme_explore.agents.supe.losses import skill_loss
from acme_explore.networks.distributions import Gaussian


def test_the_skill_loss_leaves_out_windows_that_cross_an_episodes_end():
    zeros = jnp.zeros((2, 1))
    loss, _ = skill_loss(
        decoded=Gaussian(jnp.zeros((2, 2, 1)), jnp.zeros((2, 2, 1))),
        posterior=Gaussian(zeros + 2, zeros),
        prior=Gaussian(zeros, zeros + math.log(2)),
        action=jnp.array([[[1.0], [3.0]], [[99.0], [99.0]]]),
        is_whole=jnp.array([True, False]),
        kl_coef=0.1,
    )
    likelihood, divergence = (1 + 9) / 4 + math.log(2 * math.pi) / 2, math.log(2) + 5 / 8 - 1 / 2
    assert loss == approx(likelihood + 0.1 * divergence)
