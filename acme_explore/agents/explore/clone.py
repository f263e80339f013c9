"""Behaviour cloning, which gives jump-start RL its guide."""

import jax
import jax.numpy as jnp

from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizing import Adam, Metrics, Trainable
from acme_explore.networks.policy import Policy
from acme_explore.replay.batch import Batch


class Clone:
    """Fits a policy to the data's actions by maximum likelihood."""

    name = "clone"

    def __init__(self, policy: Policy, learning_rate: float) -> None:
        self._policy = policy
        self._adam = Adam(learning_rate)

    def init(self, key: jax.Array) -> Trainable:
        return self._adam.init(self._policy.init(key))

    def adopt(self, state: Trainable, convolutions: Params) -> Trainable:
        return self._adam.init({**state.params, "convolutions": convolutions})

    def update(self, state: Trainable, batch: Batch, key: jax.Array) -> tuple[Trainable, Metrics]:
        """Takes one step on each of [minibatches, B] rows."""
        state, metrics = jax.lax.scan(self._step, state, batch)
        return state, jax.tree.map(jnp.mean, metrics)

    def weights(self, state: Trainable) -> Params:
        return self._policy.portable(state.params)

    def _step(self, state: Trainable, rows: Batch) -> tuple[Trainable, Metrics]:
        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            value = -self._policy(params, rows.observation).log_prob(rows.action).mean()
            return value, {"clone_loss": value}

        return self._adam.step(state, loss)
