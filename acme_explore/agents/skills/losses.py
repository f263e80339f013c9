"""The maths of DDPGBC (Nair et al., 2018), DEX and ViSkill (both Huang et al., 2023)."""

from typing import Any

import jax
import jax.numpy as jnp

_LOG_STD_LOW, _LOG_STD_HIGH = -5.0, 2.0


def action_distance(first: jax.Array, second: jax.Array, p: float) -> jax.Array:
    """Returns [...] squared p-norms of [..., A] differences, over A. -1 is the maximum norm."""
    gap = jnp.abs(first - second)
    squared = gap.max(axis=-1) ** 2 if p == -1 else ((gap**p).sum(axis=-1) + 1e-30) ** (2 / p)
    return squared / gap.shape[-1]


def neighbours_action(x: jax.Array, *, known: jax.Array, actions: jax.Array, k: int) -> jax.Array:
    """Estimates the expert's action at [B, size] inputs, from the nearest `k` of the `known`."""
    squared = (x**2).sum(axis=1)[:, None] + (known**2).sum(axis=1) - 2 * x @ known.T
    nearness, nearest = jax.lax.top_k(-squared, k)
    weights = jax.nn.softmax(-(jnp.maximum(-nearness, 0) ** 0.25))
    return (weights[..., None] * actions[nearest]).sum(axis=1)


def skill_target(
    *, reward: jax.Array, next_q: jax.Array, discount: float, penalty: Any = 0.0, depth: float = 1.0
) -> jax.Array:
    """It is never below the value of losing `depth` at every step."""
    return jnp.clip(reward + discount * next_q - penalty, -depth / (1 - discount), 0)


def skill_actor_loss(*, q: jax.Array, action: jax.Array, imitation: Any = 0.0) -> jax.Array:
    return jnp.mean(imitation - q) + jnp.mean(action**2)


def weighted_cloning_loss(*, advantage: jax.Array, log_prob: jax.Array, lam: float) -> jax.Array:
    weights = len(advantage) * jax.nn.softmax(jax.lax.stop_gradient(advantage) / lam)
    return -(weights * log_prob).sum()


def soft_value(*, q: jax.Array, log_prob: Any, temperature: Any) -> jax.Array:
    """Takes [critics, B] values."""
    return q.min(axis=0) - temperature * log_prob


def bounded_log_std(xp: Any, raw: Any) -> Any:
    """`xp` is NumPy or `jax.numpy`."""
    return _LOG_STD_LOW + (_LOG_STD_HIGH - _LOG_STD_LOW) * (xp.tanh(raw) + 1) / 2
