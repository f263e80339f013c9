"""The targets and losses that several algorithms share.

In shapes, E is the number of critics and B the batch size.
"""

from collections.abc import Callable, Sequence

import chex
import jax
import jax.numpy as jnp

from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Metrics

Scalar = jax.Array | float


def soft_value(*, q: jax.Array, log_prob: jax.Array, temperature: Scalar) -> jax.Array:
    """Returns min Q - alpha log pi, from [E, B] values and [B] log-probabilities."""
    chex.assert_shape(q, (None, *log_prob.shape))
    return q.min(axis=0) - temperature * log_prob


def td_target(
    *,
    reward: jax.Array,
    mask: jax.Array,
    next_q: jax.Array,
    next_log_prob: jax.Array,
    discount: float,
    entropy_weight: Scalar,
) -> jax.Array:
    """Returns SAC's [B] targets, r + gamma mask V(s'). `next_q` is [E, B], and the rest [B]."""
    chex.assert_equal_shape([reward, mask, next_log_prob])
    next_value = soft_value(q=next_q, log_prob=next_log_prob, temperature=entropy_weight)
    return jax.lax.stop_gradient(reward + discount * mask * next_value)


def clipped_target(
    *,
    reward: jax.Array,
    discount: Scalar,
    next_value: jax.Array,
    bounds: tuple[float, float],
    penalty: Scalar = 0.0,
) -> jax.Array:
    """Returns [B] one-step targets less `penalty`, clipped to the returns that are possible.

    `discount` is gamma, or gamma times the [B] masks.
    """
    chex.assert_equal_shape([reward, next_value])
    for scalar_or_batch in discount, penalty:
        chex.assert_shape(jnp.asarray(scalar_or_batch), reward.shape[: jnp.ndim(scalar_or_batch)])
    return jnp.clip(reward + discount * next_value - penalty, *bounds)


def stacked_q(
    critic: Callable[..., jax.Array], critics: Sequence[Params], x: jax.Array, action: jax.Array
) -> jax.Array:
    """Returns [E, B] values from a list of E critics' parameters."""
    return jnp.stack([critic(params, x, action)[..., 0] for params in critics])


def summed_critic_loss(*, q: jax.Array, target: jax.Array) -> jax.Array:
    """Returns the sum over critics of the mean squared error of [E, B] values to [B] targets."""
    chex.assert_rank([q, target], [2, 1])
    chex.assert_shape(q, (None, *target.shape))
    return ((q - target) ** 2).mean(axis=1).sum()


def temperature_loss(
    *, log_temperature: jax.Array, entropy: jax.Array, target_entropy: float
) -> tuple[jax.Array, Metrics]:
    """Returns alpha (entropy - target), which lowers alpha while the entropy is too high."""
    chex.assert_rank([log_temperature, entropy], 0)
    temperature = jnp.exp(log_temperature)
    return temperature * (entropy - target_entropy), {"temperature": temperature}
