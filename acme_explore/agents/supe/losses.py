"""The loss of SUPE's variational auto-encoder."""

import chex
import jax
import jax.numpy as jnp

from acme_explore.networks.distributions import Gaussian
from acme_explore.networks.optimizers import Metrics


def skill_loss(
    *,
    decoded: Gaussian,
    posterior: Gaussian,
    prior: Gaussian,
    action: jax.Array,
    is_whole: jax.Array,
    kl_coef: float,
) -> tuple[jax.Array, Metrics]:
    """Returns the actions' mean negative log-likelihood plus `kl_coef` KL(posterior || prior).

    `decoded` and `action` are [B, H, action_size], and `posterior` and `prior` [B, skill_size].
    Only the windows for which the [B] `is_whole` is true are averaged.
    """
    chex.assert_rank([action, posterior.mean, is_whole], [3, 2, 1])
    chex.assert_equal_shape([action, *decoded])
    chex.assert_equal_shape([*posterior, *prior])
    chex.assert_equal_shape_prefix([action, posterior.mean, is_whole], 1)
    weights = is_whole / jnp.maximum(is_whole.sum(), 1)
    action_loss = -weights @ decoded.log_prob(action).mean(axis=1)
    kl = weights @ posterior.kl_divergence(prior)
    return action_loss + kl_coef * kl, {"action_loss": action_loss, "kl": kl}
