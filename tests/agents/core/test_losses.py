"""The shared targets and losses, against numbers worked by hand."""

import math

import jax
import jax.numpy as jnp
import pytest
from pytest import approx

from acme_explore.agents.core import losses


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


def test_temperature_falls_while_entropy_is_above_its_target():
    def loss(log_temperature):
        return losses.temperature_loss(
            log_temperature=log_temperature, entropy=jnp.array(2.0), target_entropy=-1.0
        )[0]

    assert jax.value_and_grad(loss)(math.log(0.5)) == approx((1.5, 1.5))


def test_a_clipped_target_stays_among_the_possible_returns():
    target = losses.clipped_target(
        reward=jnp.array([-1.0, -1.0, 0.0]),
        discount=0.5 * jnp.array([1.0, 1.0, 1.0]),
        next_value=jnp.array([-1.0, -9.0, 4.0]),
        bounds=(-2.0, 0.0),
        penalty=0.25,
    )
    assert target.tolist() == [-1.75, -2.0, 0.0]


def test_the_critics_losses_are_summed():
    q = jnp.array([[1.0, 2.0], [3.0, 4.0]])
    assert losses.summed_critic_loss(q=q, target=jnp.ones(2)) == (0 + 1) / 2 + (4 + 9) / 2


def test_a_column_of_rewards_is_refused_and_not_broadcast():
    batch, ensemble = jnp.zeros(3), jnp.zeros((2, 3))
    others = {"mask": batch, "next_q": ensemble, "next_log_prob": batch}
    with pytest.raises(AssertionError, match="different shapes"):
        losses.td_target(reward=batch[:, None], discount=0.99, entropy_weight=0.0, **others)
    with pytest.raises(AssertionError):
        losses.summed_critic_loss(q=ensemble, target=batch[:, None])
