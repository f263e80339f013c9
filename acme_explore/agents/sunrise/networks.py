"""The policies and critics of SUNRISE's N members, with its authors' initialisation."""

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

_HIDDEN_BIAS, _CRITIC_HEAD_BOUND, _POLICY_HEAD_BOUND = 0.1, 3e-3, 1e-3


class EnsembleNetworks:
    """Runs all members at once. Policies' parameters lead with [N], and critics' with [N, 2].

    Observations are [N, B, size] if each member has its own, or [B, size] if they are shared.
    """

    def __init__(self, settings: SunriseSettings, layout: TransitionLayout) -> None:
        observation, action = layout
        self._count, hidden_dims = settings.num_ensemble, settings.hidden_dims
        self._policy = Policy(observation, hidden_dims, action, inits=_inits(_POLICY_HEAD_BOUND))
        self._critic = Mlp(
            observation + action,
            hidden_dims,
            1,
            layer_norm=settings.critic_layer_norm,
            inits=_inits(_CRITIC_HEAD_BOUND),
        )

    def init_policies(self, key: jax.Array) -> Params:
        return jax.vmap(self._policy.init)(jax.random.split(key, self._count))

    def init_critics(self, key: jax.Array) -> Params:
        return jax.vmap(jax.vmap(self._critic.init))(jax.random.split(key, (self._count, 2)))

    def policies(self, params: Params, observation: jax.Array) -> TanhGaussian:
        """Returns the members' [N, B, A] action distributions."""
        return jax.vmap(self._policy, (0, _member_axis(observation)))(params, observation)

    def q(self, params: Params, observation: jax.Array, actions: jax.Array) -> jax.Array:
        """Returns [N, 2, B] values of each member's own [N, B, A] actions."""
        pair = jax.vmap(self._critic, (0, None, None))
        ensemble = jax.vmap(pair, (0, _member_axis(observation), 0))
        return ensemble(params, observation, actions)[..., 0]

    def inference_params(self, params: Params) -> Params:
        """Gives biases and scales a batch axis, so that `numpy_mlp` runs all members at once."""
        return {
            name: {key: a if key == "w" else jnp.expand_dims(a, -2) for key, a in layer.items()}
            for name, layer in params.items()
        }


def _uniform_by_width(shape: Sequence[int], dtype: Any) -> jax.Array:
    bound = 1 / math.sqrt(shape[-1])
    return hk.initializers.RandomUniform(-bound, bound)(shape, dtype)


def _inits(head_bound: float) -> Initializers:
    head = hk.initializers.RandomUniform(-head_bound, head_bound)
    return Initializers(_uniform_by_width, hk.initializers.Constant(_HIDDEN_BIAS), head, head)


def _member_axis(observation: jax.Array) -> int | None:
    return 0 if observation.ndim == 3 else None
