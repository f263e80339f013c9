"""The inverse dynamics network, which predicts the action between two observations."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import optax

from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.torsos import Torso
from acme_explore.replay.batch import Batch


def action_errors(*, outputs: jax.Array, action: jax.Array, is_discrete: bool) -> jax.Array:
    """Returns [...] cross-entropies for one-hot actions, or else mean squared errors."""
    assert outputs.shape == action.shape
    if is_discrete:
        return optax.softmax_cross_entropy_with_integer_labels(outputs, action.argmax(axis=-1))
    return ((outputs - action) ** 2).mean(axis=-1)


class InverseNetwork:
    """`body` reads a pair. Of vectors it gets the first and the change, which is often slight."""

    def __init__(
        self, body: Torso, hidden_dims: Sequence[int], action_size: int, is_discrete: bool = False
    ) -> None:
        self._body, self._is_discrete = body, is_discrete
        self._mlp = Mlp(body.size, hidden_dims, action_size)

    def init(self, key: jax.Array) -> Params:
        body_key, mlp_key = jax.random.split(key)
        return {"body": self._body.init(body_key), "mlp": self._mlp.init(mlp_key)}

    def errors(self, params: Params, rows: Batch) -> jax.Array:
        outputs, action = self._outputs(params, rows), rows.action.clip(-1, 1)
        return action_errors(outputs=outputs, action=action, is_discrete=self._is_discrete)

    def actions(self, params: Params, rows: Batch) -> jax.Array:
        """Never reads the rows' own."""
        outputs = self._outputs(params, rows)
        if self._is_discrete:
            return jax.nn.one_hot(outputs.argmax(axis=-1), outputs.shape[-1])
        return outputs.clip(-1, 1)

    def _outputs(self, params: Params, rows: Batch) -> jax.Array:
        now, following = rows.observation, rows.next_observation
        second = following if now.dtype == jnp.uint8 else following - now
        return self._mlp(params["mlp"], self._body(params["body"], now, second))
