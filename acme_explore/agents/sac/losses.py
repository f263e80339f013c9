"""SAC's maths. E counts ensemble members and B rows."""

import jax
import jax.numpy as jnp

from acme_explore.networks.optimizers import Metrics


def td_target(
    *,
    reward: jax.Array,
    mask: jax.Array,
    next_q: jax.Array,
    next_log_prob: jax.Array,
    discount: float,
    entropy_weight: jax.Array | float,
) -> jax.Array:
    """Returns [B] targets from [B] rewards, masks and log-probabilities, and [E, B] values."""
    assert reward.shape == mask.shape == next_log_prob.shape == next_q.shape[1:]
    next_value = next_q.min(axis=0) - entropy_weight * next_log_prob
    return jax.lax.stop_gradient(reward + discount * mask * next_value)


def critic_loss(*, q: jax.Array, target: jax.Array) -> tuple[jax.Array, Metrics]:
    """The mean squared error of [E, B] values against [B] targets."""
    assert q.shape[1:] == target.shape
    loss = jnp.mean((q - target) ** 2)
    return loss, {"critic_loss": loss, "q": q.mean()}


def actor_loss(
    *, q: jax.Array, log_prob: jax.Array, temperature: jax.Array
) -> tuple[jax.Array, Metrics]:
    """Climbs the whole ensemble's mean of [E, B] values, plus the weighted entropy."""
    assert q.shape[1:] == log_prob.shape
    loss = jnp.mean(temperature * log_prob - q.mean(axis=0))
    return loss, {"actor_loss": loss, "entropy": -log_prob.mean()}


def temperature_loss(
    *, log_temperature: jax.Array, entropy: jax.Array, target_entropy: float
) -> tuple[jax.Array, Metrics]:
    temperature = jnp.exp(log_temperature)
    return temperature * (entropy - target_entropy), {"temperature": temperature}
