"""An ensemble of Q-networks, evaluated as one."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from acme_explore.networks.cpu_ensemble import ensemble_values
from acme_explore.networks.mlp import Mlp, Params


class CriticEnsemble:
    """E critics with LayerNorm, as in RLPD.

    Every parameter has a leading axis of members, and weights are [E, outputs, inputs].
    """

    def __init__(
        self,
        input_size: int,
        hidden_dims: Sequence[int],
        members: int,
        compute_dtype: str = "float32",
        *,
        residual: bool = False,
        dropout: float = 0.0,
    ) -> None:
        self._mlp = Mlp(
            input_size,
            hidden_dims,
            1,
            layer_norm=True,
            compute_dtype=compute_dtype,
            residual=residual,
            dropout=dropout,
        )
        self._has_cpu_version = compute_dtype == "float32" and not (residual or dropout)
        self._members = members

    def init(self, key: jax.Array) -> Params:
        return _transposed(jax.vmap(self._mlp.init)(jax.random.split(key, self._members)))

    def __call__(
        self, params: Params, observation: jax.Array, action: jax.Array, key: Any = None
    ) -> jax.Array:
        """Returns [E, B] values for the E members in `params`. Dropout needs `key`."""
        if self._has_cpu_version and jax.default_backend() == "cpu":
            return ensemble_values(params, jnp.concatenate([observation, action], axis=-1))
        return self.plain(params, observation, action, key)

    def plain(
        self, params: Params, observation: jax.Array, action: jax.Array, key: Any = None
    ) -> jax.Array:
        """Returns the same values without `cpu_ensemble`. Accelerators use this version."""
        keys = None if key is None else jax.random.split(key, len(params["layer_0"]["b"]))
        members = jax.vmap(lambda member, key: self._mlp(member, observation, action, key=key))
        return members(_transposed(params), keys)[..., 0]


def _transposed(params: Params) -> Params:
    return jax.tree.map(lambda array: array.mT if array.ndim == 3 else array, params)
