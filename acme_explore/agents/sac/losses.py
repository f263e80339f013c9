"""SAC's critic and actor losses. Its target and temperature loss are in `core/losses.py`.

In shapes, E is the number of critics and B the batch size.
"""

import chex
import jax
import jax.numpy as jnp

from acme_explore.networks.optimizers import Metrics


def critic_loss(*, q: jax.Array, target: jax.Array) -> tuple[jax.Array, Metrics]:
    """Returns the mean squared error of [E, B] values against [B] targets."""
    chex.assert_rank(target, 1)
    chex.assert_shape(q, (None, *target.shape))
    loss = jnp.mean((q - target) ** 2)
    return loss, {"critic_loss": loss, "q": q.mean()}


def actor_loss(
    *, q: jax.Array, log_prob: jax.Array, temperature: jax.Array
) -> tuple[jax.Array, Metrics]:
    """Returns the mean of alpha log pi - Q, from [E, B] values and [B] log-probabilities.

    As in RLPD, Q is the mean of the whole ensemble, and not its minimum.
    """
    chex.assert_rank(log_prob, 1)
    chex.assert_shape(q, (None, *log_prob.shape))
    loss = jnp.mean(temperature * log_prob - q.mean(axis=0))
    return loss, {"actor_loss": loss, "entropy": -log_prob.mean()}
