"""SAC's losses, against numbers worked by hand."""

import jax.numpy as jnp
from pytest import approx

from acme_explore.agents.sac import losses


def test_critic_loss_averages_members_and_transitions():
    loss, _ = losses.critic_loss(
        q=jnp.array([[1.0, 2.0], [3.0, 4.0]]), target=jnp.array([1.0, 1.0])
    )
    assert loss == approx((0 + 1 + 4 + 9) / 4)


def test_actor_loss_takes_the_ensembles_mean():
    loss, metrics = losses.actor_loss(
        q=jnp.array([[2.0], [6.0]]), log_prob=jnp.array([-2.0]), temperature=0.5
    )
    assert (loss, metrics["entropy"]) == approx((-5.0, 2.0))
