"""The success classifier of `goaldisc`, which selects goals of intermediate difficulty."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from acme_explore.agents.core.interfaces import OBSERVED
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.networks import make_mlp
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.samplers import Inputs, Sampler


class SuccessModel:
    """Predicts whether an episode reaches its goal, from the raw first state and the goal.

    It trains on the recent episodes that `GoalObserver` keeps, once there are more than a batch of
    them.
    """

    name = "success"

    def __init__(self, settings: GoalSettings, space: GoalSpace) -> None:
        self.sampler: Sampler = self._sample
        self.every = settings.succ_oe * settings.optimize_every
        self._batch_size, self._adam = settings.succ_bs, Adam(1e-3)
        self._mlp = make_mlp(settings, len(space.inputs), 1)

    def init(self, key: jax.Array) -> TrainState:
        return self._adam.init(self._mlp.init(key))

    def update(self, state: TrainState, batch: Any, key: jax.Array) -> tuple[TrainState, Metrics]:
        attempts, is_ready = batch

        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            logits = self._mlp(params, attempts[:, :-1])[:, 0]
            value = optax.sigmoid_binary_cross_entropy(logits, attempts[:, -1]).mean()
            return value, {"success_loss": value}

        stepped, metrics = self._adam.step(state, loss)
        return jax.tree.map(lambda *both: jnp.where(is_ready, *both), stepped, state), metrics

    def weights(self, state: TrainState) -> Params:
        return self._mlp.inference_params(state.params)

    def _sample(self, buffer: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs) -> Any:
        """Returns [B, inputs + 1] labeled episodes, and whether there are enough to train on."""
        observed = inputs.weights[OBSERVED]
        attempts, count = observed["attempts"], observed["attempt_count"]
        indices = jax.random.randint(key, (self._batch_size,), 0, count)
        return attempts[indices], count > self._batch_size
