"""An ensemble of Q-networks, evaluated as one."""

from collections.abc import Sequence

import jax

from acme_explore.networks.mlp import Mlp, Params


class CriticEnsemble:
    """Critics with LayerNorm. Each parameter has a leading axis over the members."""

    def __init__(self, input_size: int, hidden_dims: Sequence[int], members: int) -> None:
        self._mlp = Mlp(input_size, hidden_dims, 1, layer_norm=True)
        self._members = members

    def init(self, key: jax.Array) -> Params:
        return jax.vmap(self._mlp.init)(jax.random.split(key, self._members))

    def __call__(self, params: Params, observation: jax.Array, action: jax.Array) -> jax.Array:
        """Returns [E, B] values for the E members in `params`."""
        return jax.vmap(lambda member: self._mlp(member, observation, action)[..., 0])(params)
