"""The members' policies and critics. Parameters lead with [N], and the critics' with [N, 2]."""

import math
from collections.abc import Sequence
from typing import Any

import haiku as hk
import jax
import jax.numpy as jnp

from acme_explore.agents.sunrise.config import SunriseSettings
from acme_explore.networks.distributions import TanhGaussian
from acme_explore.networks.mlp import Initializers, Mlp, Params
from acme_explore.networks.policy import Policy
from acme_explore.replay.buffer import TransitionLayout

_HIDDEN_BIAS, _CRITIC_HEAD, _POLICY_HEAD = 0.1, 3e-3, 1e-3


def _by_width(shape: Sequence[int], dtype: Any) -> jax.Array:
    bound = 1 / math.sqrt(shape[-1])
    return hk.initializers.RandomUniform(-bound, bound)(shape, dtype)


def _inits(head_bound: float) -> Initializers:
    head = hk.initializers.RandomUniform(-head_bound, head_bound)
    return Initializers(_by_width, hk.initializers.Constant(_HIDDEN_BIAS), head, head)


def _own_axis(rows: jax.Array) -> int | None:
    return 0 if rows.ndim == 3 else None


class EnsembleNetworks:
    def __init__(self, settings: SunriseSettings, layout: TransitionLayout) -> None:
        observation, action = layout
        self._count, hidden_dims = settings.num_ensemble, settings.hidden_dims
        self._policy = Policy(observation, hidden_dims, action, inits=_inits(_POLICY_HEAD))
        self._critic = Mlp(
            observation + action,
            hidden_dims,
            1,
            layer_norm=settings.critic_layer_norm,
            inits=_inits(_CRITIC_HEAD),
        )

    def init_policies(self, key: jax.Array) -> Params:
        return jax.vmap(self._policy.init)(jax.random.split(key, self._count))

    def init_critics(self, key: jax.Array) -> Params:
        return jax.vmap(jax.vmap(self._critic.init))(jax.random.split(key, (self._count, 2)))

    def policies(self, params: Params, observation: jax.Array) -> TanhGaussian:
        """Returns [N, B, A] distributions, for each member's [N, B, size] rows or shared ones."""
        return jax.vmap(self._policy, (0, _own_axis(observation)))(params, observation)

    def q(self, params: Params, observation: jax.Array, actions: jax.Array) -> jax.Array:
        """Returns [N, 2, B] values of each member's own [N, B, A] actions."""
        pair = jax.vmap(self._critic, (0, None, None))
        return jax.vmap(pair, (0, _own_axis(observation), 0))(params, observation, actions)[..., 0]

    def inference_params(self, params: Params) -> Params:
        """Gives vectors an axis for rows, so that `numpy_mlp` runs all members at once."""
        return {
            name: {key: a if key == "w" else jnp.expand_dims(a, -2) for key, a in layer.items()}
            for name, layer in params.items()
        }
