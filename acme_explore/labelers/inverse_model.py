"""Infers the action between two observations (Torabi, Warnell and Stone, 2018)."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import optax

from acme_explore.networks.bodies import Body
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.optimizing import Adam, Metrics, Trainable
from acme_explore.replay.batch import Batch
from acme_explore.replay.samplers import Sampler


def action_errors(*, outputs: jax.Array, action: jax.Array, is_discrete: bool) -> jax.Array:
    """Returns [...] cross-entropies for one-hot actions, or else mean squared errors."""
    assert outputs.shape == action.shape
    if is_discrete:
        return optax.softmax_cross_entropy_with_integer_labels(outputs, action.argmax(axis=-1))
    return ((outputs - action) ** 2).mean(axis=-1)


class InverseNetwork:
    """`body` reads a pair. Of vectors it gets the first and the change, which is often slight."""

    def __init__(
        self, body: Body, hidden_dims: Sequence[int], action_size: int, is_discrete: bool = False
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


class InverseModel:
    """A labeler that gives rows their actions, so it comes before those that read them."""

    name = "inverse_model"
    table = "pairs"

    def __init__(
        self, network: InverseNetwork, sampler: Sampler, learning_rate: float, start_step: int
    ) -> None:
        self.sampler, self.start_step = sampler, start_step
        self._network, self._adam = network, Adam(learning_rate)

    def init(self, key: jax.Array) -> Trainable:
        return self._adam.init(self._network.init(key))

    def update(self, state: Trainable, batch: Batch, key: jax.Array) -> tuple[Trainable, Metrics]:
        """Takes one step on each of [minibatches, B] rows."""
        state, metrics = jax.lax.scan(self._step, state, batch)
        return state, jax.tree.map(jnp.mean, metrics)

    def weights(self, state: Trainable) -> Params:
        return {name: part for name, part in state.params.items() if part}

    def label(self, weights: Params, batch: Batch) -> Batch:
        return batch._replace(action=self._network.actions({"body": {}, **weights}, batch))

    def _step(self, state: Trainable, rows: Batch) -> tuple[Trainable, Metrics]:
        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            value = self._network.errors(params, rows).mean()
            return value, {"inverse_loss": value}

        return self._adam.step(state, loss)
