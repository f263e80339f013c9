"""The equations of DDPGBC (Nair et al., 2018), DEX and ViSkill (both Huang et al., 2023).

In shapes, B is the batch size and A the action size. The targets and the critic losses that other
families use too are in `core/losses.py`.
"""

import chex
import jax
import jax.numpy as jnp

from acme_explore.agents.core.losses import Scalar


def action_distance(first: jax.Array, second: jax.Array, p: float) -> jax.Array:
    """Returns [...] distances |first - second|_p^2 / A between [..., A] actions.

    A `p` of -1 selects the maximum norm.
    """
    chex.assert_equal_shape([first, second])
    gap = jnp.abs(first - second)
    squared = gap.max(axis=-1) ** 2 if p == -1 else ((gap**p).sum(axis=-1) + 1e-30) ** (2 / p)
    return squared / gap.shape[-1]


def estimate_expert_action(
    x: jax.Array, *, demo_x: jax.Array, demo_action: jax.Array, k: int
) -> jax.Array:
    """Returns DEX's [B, A] nearest-neighbour estimates of the expert's action at [B, size] inputs.

    Each is the mean action of the `k` nearest of D demonstration transitions, weighted by
    softmax(-sqrt(distance)). `demo_x` is [D, size], and `demo_action` is [D, A].
    """
    chex.assert_rank([x, demo_x, demo_action], 2)
    chex.assert_shape(demo_x, (len(demo_action), x.shape[1]))
    squared = (x**2).sum(axis=1)[:, None] + (demo_x**2).sum(axis=1) - 2 * x @ demo_x.T
    negated, nearest = jax.lax.top_k(-squared, k)
    weights = jax.nn.softmax(-(jnp.maximum(-negated, 0) ** 0.25))
    return (weights[..., None] * demo_action[nearest]).sum(axis=1)


def return_bounds(discount: float, max_cost: float) -> tuple[float, float]:
    """Returns the range of discounted returns, if each reward lies between -`max_cost` and 0."""
    return -max_cost / (1 - discount), 0


def skill_actor_loss(*, q: jax.Array, action: jax.Array, imitation: Scalar = 0.0) -> jax.Array:
    """Returns mean(imitation - Q) + mean(action^2), DDPG's actor loss with two penalties.

    `q` is [B], `action` is [B, A], and `imitation` is [B] or a scalar.
    """
    chex.assert_rank([q, action], [1, 2])
    chex.assert_equal_shape_prefix([q, action], 1)
    if jnp.ndim(imitation):
        chex.assert_equal_shape([q, imitation])
    return jnp.mean(imitation - q) + jnp.mean(action**2)


def weighted_cloning_loss(*, advantage: jax.Array, log_prob: jax.Array, lam: float) -> jax.Array:
    """Returns AWAC's actor loss -sum(w log pi), where w = B softmax(advantage / lam).

    Both arrays are [B]. The loss is a sum and not a mean, as in ViSkill, and w has no gradient.
    """
    chex.assert_rank(advantage, 1)
    chex.assert_equal_shape([advantage, log_prob])
    weights = len(advantage) * jax.nn.softmax(jax.lax.stop_gradient(advantage) / lam)
    return -(weights * log_prob).sum()
