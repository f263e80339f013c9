"""SUNRISE's maths. N counts members, B rows, and each member has 2 critics."""

import jax
import jax.numpy as jnp


def q_std(q: jax.Array, *, together: bool) -> jax.Array:
    """Returns [N, B] population deviations of [N, 2, B] values: of each pair, or of them all."""
    if together:
        return jnp.broadcast_to(q.std(axis=(0, 1)), q[:, 0].shape)
    return q.std(axis=1)


def bellman_weight(q_std: jax.Array, *, temperature: float, feedback_type: int) -> jax.Array:
    """Is 1 without doubt, and falls towards 0.5, or for types 2 and 3 towards 0."""
    half = jax.nn.sigmoid(-q_std * temperature)
    return half + 0.5 if feedback_type < 2 else 2 * half


def masked_mean(values: jax.Array, masks: jax.Array) -> jax.Array:
    """Averages over the last axis. The extra 1 keeps an empty mask finite."""
    return (masks * values).sum(axis=-1) / (masks.sum(axis=-1) + 1)


def critic_losses(
    *, q: jax.Array, target: jax.Array, weight: jax.Array | float, masks: jax.Array
) -> jax.Array:
    """Returns [N] losses for [N, 2, B] values. The other arguments are [N, B]."""
    return masked_mean(weight * ((q - target[:, None]) ** 2).sum(axis=1), masks)


def actor_losses(
    *,
    q: jax.Array,
    log_prob: jax.Array,
    alpha: jax.Array,
    weight: jax.Array | float,
    masks: jax.Array,
) -> jax.Array:
    """Returns [N] losses for [N, 2, B] values and [N] entropy weights."""
    return masked_mean(weight * (alpha[:, None] * log_prob - q.min(axis=1)), masks)


def temperature_losses(
    *, log_alpha: jax.Array, log_prob: jax.Array, target_entropy: float, masks: jax.Array
) -> jax.Array:
    return -log_alpha * masked_mean(log_prob + target_entropy, masks)
