"""The equations of PPO (Schulman et al., 2017) and of GAIL (Ho and Ermon, 2016).

In shapes, N is the number of transitions in a rollout and B the batch size.
"""

from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp

from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Metrics

_POWER_ITERATIONS = 12


def discounted_sums(terms: jax.Array, factors: jax.Array, reverse: bool = False) -> jax.Array:
    """Returns [N] sums x[t] = terms[t] + factors[t] * x[t - 1], or with x[t + 1] if `reverse`."""
    chex.assert_rank(terms, 1)
    chex.assert_equal_shape([terms, factors])

    def combine(earlier: tuple, later: tuple) -> tuple:
        return later[0] + later[1] * earlier[0], later[1] * earlier[1]

    return jax.lax.associative_scan(combine, (terms, factors), reverse)[0]


def advantages(
    *,
    reward: jax.Array,
    value: jax.Array,
    next_value: jax.Array,
    bootstraps: jax.Array,
    continues: jax.Array,
    gamma: float,
    gae_lambda: float,
) -> jax.Array:
    """Returns [N] generalised advantage estimates, A[t] = delta[t] + gamma lambda A[t + 1].

    delta is the TD error r + gamma V(s') - V(s), with V(s') only where `bootstraps` is true. All
    arrays are [N]. `continues` marks the transitions that are followed by the next step of the same
    episode.
    """
    chex.assert_equal_shape([reward, value, next_value, bootstraps, continues])
    td_error = reward + gamma * bootstraps * next_value - value
    return discounted_sums(td_error, gamma * gae_lambda * continues, reverse=True)


def clipped_losses(
    *,
    log_ratio: jax.Array,
    advantage: jax.Array,
    value: jax.Array,
    old_value: jax.Array,
    target: jax.Array,
    clip: float,
) -> Metrics:
    """Returns PPO's clipped surrogate loss as `actor_loss`, and its clipped `value_loss`.

    With rho = pi / pi_old, they are -mean min(rho A, clip(rho, 1 - clip, 1 + clip) A), and half the
    mean of the larger squared error of V and of V kept within `clip` of V_old. All arrays are [B],
    or [sequences, steps] for a recurrent policy.
    """
    chex.assert_equal_shape([log_ratio, advantage, value, old_value, target])
    ratio = jnp.exp(log_ratio)
    clipped_value = old_value + (value - old_value).clip(-clip, clip)
    surrogate = jnp.minimum(ratio * advantage, ratio.clip(1 - clip, 1 + clip) * advantage)
    error = jnp.maximum((value - target) ** 2, (clipped_value - target) ** 2)
    return {"actor_loss": -surrogate.mean(), "value_loss": error.mean() / 2}


def discriminator_loss(*, expert_logit: jax.Array, agent_logit: jax.Array) -> jax.Array:
    """Returns GAIL's cross-entropy, -mean log D(expert) - mean log(1 - D(agent)).

    D is the sigmoid of a logit. The two batches may differ in size.
    """
    chex.assert_rank([expert_logit, agent_logit], 1)
    return jax.nn.softplus(-expert_logit).mean() + jax.nn.softplus(agent_logit).mean()


def gradient_penalty(logits: Callable[[jax.Array], jax.Array], inputs: jax.Array) -> jax.Array:
    """Returns mean (|grad f(x)| - 1)^2 over [B, size] inputs x, where f is `logits`.

    The norm covers the whole input, the action included.
    """
    chex.assert_rank(inputs, 2)
    gradients = jax.grad(lambda x: logits(x).sum())(inputs)
    return ((jnp.sqrt((gradients**2).sum(axis=-1) + 1e-12) - 1) ** 2).mean()


def imitation_reward(logit: jax.Array, kind: str) -> jax.Array:
    """Returns log D for `gail`, -log(1 - D) for `gaifo`, and otherwise their sum, the logit.

    The softplus forms stay exact for large logits.
    """
    if kind == "gail":
        return -jax.nn.softplus(-logit)
    return jax.nn.softplus(logit) if kind == "gaifo" else logit


def spectrally_normalized(params: Params) -> Params:
    """Divides each matrix by its largest singular value (Miyato et al., 2018)."""

    def normalized(w: jax.Array) -> jax.Array:
        if w.ndim != 2:
            return w
        fixed = jax.lax.stop_gradient(w)

        def iterate(_: int, direction: jax.Array) -> jax.Array:
            direction = fixed @ direction @ fixed
            return direction / jnp.linalg.norm(direction)

        longest_row = fixed[(fixed**2).sum(axis=1).argmax()]
        singular_vector = jax.lax.fori_loop(0, _POWER_ITERATIONS, iterate, longest_row)
        return w / jnp.linalg.norm(w @ singular_vector)

    return jax.tree.map(normalized, params)
