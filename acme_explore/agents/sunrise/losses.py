"""SUNRISE's losses, and the weights of its Bellman backup.

In shapes, N is the number of members, each with 2 critics, and B the batch size. `masks` are the
[N, B] bootstrap masks, and `weight` is [N, B] or a scalar.
"""

import chex
import jax
import jax.numpy as jnp


def q_std(q: jax.Array, *, pooled: bool) -> jax.Array:
    """Returns [N, B] population standard deviations of [N, 2, B] values.

    They are over all 2N critics if `pooled`, and otherwise over each member's two.
    """
    chex.assert_shape(q, (None, 2, None))
    if pooled:
        return jnp.broadcast_to(q.std(axis=(0, 1)), q[:, 0].shape)
    return q.std(axis=1)


def bellman_weight(q_std: jax.Array, *, temperature: float, feedback_type: int) -> jax.Array:
    """Returns the paper's confidence weight, sigmoid(-std T) + 0.5.

    It is 1 where the critics agree, and falls towards 0.5. Feedback types 2 and 3 use 2
    sigmoid(-std T), which falls towards 0.
    """
    half = jax.nn.sigmoid(-q_std * temperature)
    return half + 0.5 if feedback_type < 2 else 2 * half


def masked_mean(values: jax.Array, masks: jax.Array) -> jax.Array:
    """Averages over the last axis. Adding 1 to the count keeps an empty mask's mean finite."""
    return (masks * values).sum(axis=-1) / (masks.sum(axis=-1) + 1)


def critic_losses(
    *, q: jax.Array, target: jax.Array, weight: jax.Array | float, masks: jax.Array
) -> jax.Array:
    """Returns the [N] weighted Bellman errors of [N, 2, B] values against [N, B] targets."""
    _assert_member_shapes(q, weight, target, masks)
    return masked_mean(weight * ((q - target[:, None]) ** 2).sum(axis=1), masks)


def actor_losses(
    *,
    q: jax.Array,
    log_prob: jax.Array,
    alpha: jax.Array,
    weight: jax.Array | float,
    masks: jax.Array,
) -> jax.Array:
    """Returns [N] weighted means of alpha log pi - min Q. `q` is [N, 2, B] and `alpha` [N]."""
    _assert_member_shapes(q, weight, log_prob, masks)
    chex.assert_shape(alpha, (len(q),))
    return masked_mean(weight * (alpha[:, None] * log_prob - q.min(axis=1)), masks)


def temperature_losses(
    *, log_alpha: jax.Array, log_prob: jax.Array, target_entropy: float, masks: jax.Array
) -> jax.Array:
    """Returns [N] means of -log alpha (log pi + target entropy), from [N, B] `log_prob`."""
    chex.assert_equal_shape([log_prob, masks])
    chex.assert_shape(log_prob, (*log_alpha.shape, None))
    return -log_alpha * masked_mean(log_prob + target_entropy, masks)


def _assert_member_shapes(q: jax.Array, weight: jax.Array | float, *arrays: jax.Array) -> None:
    """Checks that `q` is [N, 2, B], `weight` a scalar or [N, B], and the other arrays [N, B]."""
    chex.assert_shape(q, (None, 2, None))
    members, _, batch_size = q.shape
    for array in arrays:
        chex.assert_shape(array, (members, batch_size))
    if jnp.ndim(weight):
        chex.assert_shape(weight, (members, batch_size))
