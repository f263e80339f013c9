"""The maths of PPO (Schulman et al., 2017) and of GAIL (Ho and Ermon, 2016)."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Metrics

_POWER_ITERATIONS = 12


def discounted(terms: jax.Array, factors: jax.Array, reverse: bool = False) -> jax.Array:
    """Returns [N] sums x[t] = terms[t] + factors[t] * x[t - 1], or x[t + 1] in reverse."""

    def join(earlier: tuple, later: tuple) -> tuple:
        return later[0] + later[1] * earlier[0], later[1] * earlier[1]

    return jax.lax.associative_scan(join, (terms, factors), reverse)[0]


def advantages(
    *,
    reward: jax.Array,
    value: jax.Array,
    next_value: jax.Array,
    ends_episode: jax.Array,
    is_followed: jax.Array,
    is_void: jax.Array,
    gamma: float,
    gae_lambda: float,
) -> jax.Array:
    """Takes [N] rows. `is_followed`: by the episode's next step. `is_void`: at an episode's end."""
    error = reward + gamma * ~ends_episode * next_value - value
    return discounted(error * ~is_void, gamma * gae_lambda * is_followed, reverse=True)


def clipped_losses(
    *,
    log_ratio: jax.Array,
    advantage: jax.Array,
    value: jax.Array,
    old_value: jax.Array,
    target: jax.Array,
    clip: float,
) -> Metrics:
    ratio, near = jnp.exp(log_ratio), old_value + (value - old_value).clip(-clip, clip)
    gain = jnp.minimum(ratio * advantage, ratio.clip(1 - clip, 1 + clip) * advantage)
    error = jnp.maximum((value - target) ** 2, (near - target) ** 2)
    return {"actor_loss": -gain.mean(), "value_loss": error.mean() / 2}


def discriminator_loss(*, expert_logit: jax.Array, agent_logit: jax.Array) -> jax.Array:
    return jax.nn.softplus(-expert_logit).mean() + jax.nn.softplus(agent_logit).mean()


def gradient_penalty(logits: Callable[[jax.Array], jax.Array], inputs: jax.Array) -> jax.Array:
    """The norm is over all of each of the [B, size] inputs, the action included."""
    slopes = jax.grad(lambda x: logits(x).sum())(inputs)
    return ((jnp.sqrt((slopes**2).sum(axis=-1) + 1e-12) - 1) ** 2).mean()


def imitation_reward(logit: jax.Array, kind: str) -> jax.Array:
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
        return w / jnp.linalg.norm(
            w @ jax.lax.fori_loop(0, _POWER_ITERATIONS, iterate, longest_row)
        )

    return jax.tree.map(normalized, params)
