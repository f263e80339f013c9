"""Novelty by random network distillation (Burda, Edwards, Storkey and Klimov, 2018)."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.labelers.row_network import row_network, with_random_crops
from acme_explore.networks.encoder import Encoder
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizing import Adam, Metrics, Trainable
from acme_explore.replay.batch import Batch
from acme_explore.replay.layouts import Layout
from acme_explore.replay.samplers import Newest, Sampler


class RndState(NamedTuple):
    predictor: Trainable
    frozen: Params


class Rnd:
    """Adds `coeff` times the predictor's error on (s, a), or on s for pixels, to a row's reward.

    The predictor takes one step on each new online row alone. More would shrink the bonus faster
    than the paper's schedule does.
    """

    name = "rnd"
    table = "fresh"

    def __init__(
        self,
        *,
        layout: Layout,
        hidden_dims: Sequence[int],
        features: int,
        coeff: float,
        learning_rate: float,
        start_step: int,
        encoder: Encoder | None = None,
    ) -> None:
        self.sampler: Sampler = Newest(layout)
        self.start_step = start_step
        self._mlp = row_network(layout, encoder, hidden_dims, features)
        self._encoder = encoder
        self._adam = Adam(learning_rate)
        self._coeff = coeff

    def init(self, key: jax.Array) -> RndState:
        predictor_key, frozen_key = jax.random.split(key)
        return RndState(self._adam.init(self._mlp.init(predictor_key)), self._mlp.init(frozen_key))

    def adopt(self, state: RndState, convolutions: Params) -> RndState:
        predictor, frozen = (
            {**params, "convolutions": convolutions}
            for params in (state.predictor.params, state.frozen)
        )
        return RndState(self._adam.init(predictor), frozen)

    def update(self, state: RndState, batch: Batch, key: jax.Array) -> tuple[RndState, Metrics]:
        batch = with_random_crops(batch, self._encoder, key)  # Both networks see the same crop.

        def loss(predictor: Params) -> tuple[jax.Array, Metrics]:
            error = self._error({"predictor": predictor, "frozen": state.frozen}, batch).mean()
            return error, {"rnd_loss": error}

        predictor, metrics = self._adam.step(state.predictor, loss)
        return state._replace(predictor=predictor), metrics

    def weights(self, state: RndState) -> Params:
        return {"predictor": state.predictor.params, "frozen": state.frozen}

    def label(self, weights: Params, batch: Batch) -> Batch:
        return batch._replace(reward=batch.reward + self._coeff * self._error(weights, batch))

    def _error(self, weights: Params, batch: Batch) -> jax.Array:
        predicted = self._mlp(weights["predictor"], batch.observation, batch.action)
        target = self._mlp(weights["frozen"], batch.observation, batch.action)
        return jnp.mean((predicted - target) ** 2, axis=-1)
