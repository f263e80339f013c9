"""An ensemble of Q-networks, evaluated as one."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from acme_explore.networks.cpu_ensemble import ensemble_values
from acme_explore.networks.mlp import Mlp, Params


class CriticEnsemble:
    """Critics with LayerNorm. Parameters lead with members: weights are [E, outputs, inputs]."""

    def __init__(
        self,
        input_size: int,
        hidden_dims: Sequence[int],
        members: int,
        compute_dtype: str = "float32",
    ) -> None:
        self._mlp = Mlp(input_size, hidden_dims, 1, layer_norm=True, compute_dtype=compute_dtype)
        self._is_float32 = compute_dtype == "float32"
        self._members = members

    def init(self, key: jax.Array) -> Params:
        return _transposed(jax.vmap(self._mlp.init)(jax.random.split(key, self._members)))

    def __call__(self, params: Params, observation: jax.Array, action: jax.Array) -> jax.Array:
        """Returns [E, B] values for the E members in `params`."""
        if self._is_float32 and jax.default_backend() == "cpu":
            return ensemble_values(params, jnp.concatenate([observation, action], axis=-1))
        return self.plain(params, observation, action)

    def plain(self, params: Params, observation: jax.Array, action: jax.Array) -> jax.Array:
        """The definition, which an accelerator's compiler is left to arrange."""
        members = jax.vmap(lambda member: self._mlp(member, observation, action)[..., 0])
        return members(_transposed(params))


def _transposed(params: Params) -> Params:
    return jax.tree.map(lambda array: array.mT if array.ndim == 3 else array, params)
