"""The inverse dynamics network, which predicts the action between two observations."""

from collections.abc import Sequence
from typing import Protocol

import chex
import jax
import jax.numpy as jnp
import optax

from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.torsos import Torso


class Transitions(Protocol):
    """The fields of a replay `Batch` that the network reads."""

    @property
    def observation(self) -> jax.Array: ...

    @property
    def action(self) -> jax.Array: ...

    @property
    def next_observation(self) -> jax.Array: ...


def action_errors(*, outputs: jax.Array, action: jax.Array, is_discrete: bool) -> jax.Array:
    """Returns [...] cross-entropies for one-hot actions, or else mean squared errors."""
    chex.assert_equal_shape([outputs, action])
    if is_discrete:
        return optax.softmax_cross_entropy_with_integer_labels(outputs, action.argmax(axis=-1))
    return ((outputs - action) ** 2).mean(axis=-1)


class InverseNetwork:
    """An MLP on a `torso` that reads two observations.

    For images the torso gets both observations. For vectors it gets the first and the difference,
    since the two are often nearly equal.
    """

    def __init__(
        self, torso: Torso, hidden_dims: Sequence[int], action_size: int, is_discrete: bool = False
    ) -> None:
        self._torso, self._is_discrete = torso, is_discrete
        self._mlp = Mlp(torso.size, hidden_dims, action_size)

    def init(self, key: jax.Array) -> Params:
        torso_key, mlp_key = jax.random.split(key)
        return {"body": self._torso.init(torso_key), "mlp": self._mlp.init(mlp_key)}

    def errors(self, params: Params, batch: Transitions) -> jax.Array:
        """Returns the [...] errors of the predictions against the batch's actions."""
        outputs, action = self._outputs(params, batch), batch.action.clip(-1, 1)
        return action_errors(outputs=outputs, action=action, is_discrete=self._is_discrete)

    def actions(self, params: Params, batch: Transitions) -> jax.Array:
        """Returns the [..., size] predicted actions. The batch's own actions are never read."""
        outputs = self._outputs(params, batch)
        if self._is_discrete:
            return jax.nn.one_hot(outputs.argmax(axis=-1), outputs.shape[-1])
        return outputs.clip(-1, 1)

    def _outputs(self, params: Params, batch: Transitions) -> jax.Array:
        first, second = batch.observation, batch.next_observation
        if first.dtype != jnp.uint8:
            second = second - first
        return self._mlp(params["mlp"], self._torso(params["body"], first, second))
