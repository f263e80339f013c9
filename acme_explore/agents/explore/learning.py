"""Predicts reward and termination from online experience.

Novelty by random network distillation (Burda, Edwards, Storkey and Klimov, 2018).

Infers the action between two observations (Torabi, Warnell and Stone, 2018).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from acme_explore.agents.explore.networks import labeler_network, with_random_crops
from acme_explore.networks.encoder import Encoder
from acme_explore.networks.inverse_dynamics import InverseNetwork
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.replay.batch import Batch
from acme_explore.replay.layouts import Layout
from acme_explore.replay.samplers import LatestSampler, Sampler, UniformSampler


class RewardModelState(NamedTuple):
    networks: TrainState
    initial_params: Params
    steps: jax.Array


def reward_model_loss(
    *, predicted_reward: jax.Array, mask_logit: jax.Array, reward: jax.Array, mask: jax.Array
) -> tuple[jax.Array, Metrics]:
    """Squared error for [B] rewards plus binary cross-entropy for [B] masks."""
    reward_loss = jnp.mean((predicted_reward - reward) ** 2)
    mask_loss = jnp.mean(optax.sigmoid_binary_cross_entropy(mask_logit, mask))
    return reward_loss + mask_loss, {"reward_loss": reward_loss, "mask_loss": mask_loss}


class RewardModel:
    """Two separate networks on (s, a), or on s for pixels. Gives their reward and soft mask."""

    name = "reward_model"
    table = "online"

    def __init__(
        self,
        *,
        sampler: UniformSampler,
        hidden_dims: Sequence[int],
        learning_rate: float,
        start_step: int,
        reset_every: int | None,
        compute_dtype: str,
        encoder: Encoder | None = None,
    ) -> None:
        self.sampler: Sampler = sampler
        self.start_step = start_step
        self._mlp = labeler_network(
            sampler.layout, encoder, hidden_dims, 1, compute_dtype=compute_dtype
        )
        self._encoder = encoder
        self._adam = Adam(learning_rate)
        self._reset_every = reset_every

    def init(self, key: jax.Array) -> RewardModelState:
        reward_key, mask_key = jax.random.split(key)
        return self._state({"reward": self._mlp.init(reward_key), "mask": self._mlp.init(mask_key)})

    def load_pretrained(self, state: RewardModelState, convolutions: Params) -> RewardModelState:
        params = state.networks.params
        return self._state({**params, "reward": {**params["reward"], "convolutions": convolutions}})

    def update(
        self, state: RewardModelState, batch: Batch, key: jax.Array
    ) -> tuple[RewardModelState, Metrics]:
        """Takes one step on each of [minibatches, B] rows."""
        batch = with_random_crops(batch, self._encoder, key)
        networks = state.networks
        if self._reset_every:
            networks = jax.lax.cond(
                state.steps % self._reset_every == 0,
                lambda: self._adam.init(state.initial_params),
                lambda: state.networks,
            )
        networks, metrics = jax.lax.scan(self._step, networks, batch)
        state = state._replace(networks=networks, steps=state.steps + 1)
        return state, jax.tree.map(jnp.mean, metrics)

    def weights(self, state: RewardModelState) -> Params:
        return state.networks.params

    def label(self, weights: Params, batch: Batch) -> Batch:
        reward, mask_logit = self._predict(weights, batch)
        return batch._replace(reward=reward, mask=jax.nn.sigmoid(mask_logit))

    def _state(self, params: Params) -> RewardModelState:
        initial = params if self._reset_every else {}
        return RewardModelState(self._adam.init(params), initial, jnp.zeros((), jnp.int32))

    def _step(self, networks: TrainState, minibatch: Batch) -> tuple[TrainState, Metrics]:
        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            reward, mask_logit = self._predict(params, minibatch)
            return reward_model_loss(
                predicted_reward=reward,
                mask_logit=mask_logit,
                reward=minibatch.reward,
                mask=minibatch.mask,
            )

        return self._adam.step(networks, loss)

    def _predict(self, params: Params, batch: Batch) -> tuple[jax.Array, jax.Array]:
        reward = self._mlp(params["reward"], batch.observation, batch.action)
        mask_logit = self._mlp(params["mask"], batch.observation, batch.action)
        return reward[..., 0], mask_logit[..., 0]


class MinimumReward(RewardModel):
    """Labels every row with the task's lowest reward, and the predicted mask."""

    def __init__(self, reward: float, **reward_model_arguments: Any) -> None:
        super().__init__(**reward_model_arguments)
        self._reward = reward

    def label(self, weights: Params, batch: Batch) -> Batch:
        predicted = super().label(weights, batch)
        return predicted._replace(reward=jnp.full_like(predicted.reward, self._reward))


class RndState(NamedTuple):
    predictor: TrainState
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
        self.sampler: Sampler = LatestSampler(layout)
        self.start_step = start_step
        self._mlp = labeler_network(layout, encoder, hidden_dims, features)
        self._encoder = encoder
        self._adam = Adam(learning_rate)
        self._coeff = coeff

    def init(self, key: jax.Array) -> RndState:
        predictor_key, frozen_key = jax.random.split(key)
        return RndState(self._adam.init(self._mlp.init(predictor_key)), self._mlp.init(frozen_key))

    def load_pretrained(self, state: RndState, convolutions: Params) -> RndState:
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


class InverseModel:
    """A labeler that gives rows their actions, so it comes before those that read them."""

    name = "inverse_model"
    table = "pairs"

    def __init__(
        self, network: InverseNetwork, sampler: Sampler, learning_rate: float, start_step: int
    ) -> None:
        self.sampler, self.start_step = sampler, start_step
        self._network, self._adam = network, Adam(learning_rate)

    def init(self, key: jax.Array) -> TrainState:
        return self._adam.init(self._network.init(key))

    def update(self, state: TrainState, batch: Batch, key: jax.Array) -> tuple[TrainState, Metrics]:
        """Takes one step on each of [minibatches, B] rows."""
        state, metrics = jax.lax.scan(self._step, state, batch)
        return state, jax.tree.map(jnp.mean, metrics)

    def weights(self, state: TrainState) -> Params:
        return {name: part for name, part in state.params.items() if part}

    def label(self, weights: Params, batch: Batch) -> Batch:
        return batch._replace(action=self._network.actions({"body": {}, **weights}, batch))

    def _step(self, state: TrainState, rows: Batch) -> tuple[TrainState, Metrics]:
        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            value = self._network.errors(params, rows).mean()
            return value, {"inverse_loss": value}

        return self._adam.step(state, loss)
