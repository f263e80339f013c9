"""ExPLORe's labelers: the reward model, the RND bonus, and an inverse model for missing actions.

Each learns from online transitions and fills in part of a prior batch. The RL update that trains
on those batches is in `sac/learning.py`. In shapes, B is the batch size.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax

from acme_explore.networks.encoder import Encoder, PixelMlp
from acme_explore.networks.inverse_dynamics import InverseNetwork
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.optimizers import (
    Adam,
    Metrics,
    OptimizerChoice,
    TrainState,
    make_optimizer,
)
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.layouts import Layout
from acme_explore.replay.samplers import LatestSampler, Sampler, TransitionSampler


def labeler_network(
    layout: Layout, encoder: Encoder | None, hidden_dims: Sequence[int], size: int, **options: Any
) -> Mlp | PixelMlp:
    """Returns a network with `size` outputs on (observation, action). Pixels ignore the action."""
    if encoder:
        return PixelMlp(encoder, hidden_dims, size, **options)
    assert isinstance(layout, TransitionLayout)
    return Mlp(layout.observation_size + layout.action_size, hidden_dims, size, **options)


def with_random_crops(batch: Batch, encoder: Encoder | None, key: jax.Array) -> Batch:
    """Crops the observations' images at random. Without an encoder the batch is unchanged."""
    return batch._replace(observation=encoder.cropped(batch.observation, key)) if encoder else batch


def reward_model_loss(
    *, predicted_reward: jax.Array, mask_logit: jax.Array, reward: jax.Array, mask: jax.Array
) -> tuple[jax.Array, Metrics]:
    """Returns the squared error of [B] rewards plus the binary cross-entropy of [B] masks."""
    chex.assert_rank(reward, 1)
    chex.assert_equal_shape([predicted_reward, mask_logit, reward, mask])
    reward_loss = jnp.mean((predicted_reward - reward) ** 2)
    mask_loss = jnp.mean(optax.sigmoid_binary_cross_entropy(mask_logit, mask))
    return reward_loss + mask_loss, {"reward_loss": reward_loss, "mask_loss": mask_loss}


def rnd_error(*, predicted: jax.Array, target: jax.Array) -> jax.Array:
    """Returns RND's loss and bonus: the mean squared error over the last axis of features."""
    chex.assert_equal_shape([predicted, target])
    return jnp.mean((predicted - target) ** 2, axis=-1)


class RewardModelState(NamedTuple):
    networks: TrainState
    initial_params: Params  # Kept only if the model is reset.
    steps: jax.Array


class RewardModel:
    """A labeler that predicts a transition's reward, and its mask as a probability.

    Two separate networks read (s, a), or s alone for pixels.

    Args:
      sampler: Samples the online minibatches of one update.
      start_step: The first environment step at which the model is updated.
      reset_every: The updates after which the model returns to its initial weights. The paper uses
        this against overfitting before the first success.
      fixed_reward: If set, every transition gets this reward, as in the paper's baseline MinR.
    """

    name = "reward_model"
    table = "online"

    def __init__(
        self,
        *,
        sampler: TransitionSampler,
        hidden_dims: Sequence[int],
        learning_rate: float,
        start_step: int,
        reset_every: int | None = None,
        compute_dtype: str = "float32",
        encoder: Encoder | None = None,
        optimizer: OptimizerChoice = None,
        fixed_reward: float | None = None,
    ) -> None:
        self.sampler: Sampler = sampler
        self.start_step = start_step
        self._network = labeler_network(
            sampler.layout, encoder, hidden_dims, 1, compute_dtype=compute_dtype
        )
        self._encoder = encoder
        self._optimizer = make_optimizer(optimizer, learning_rate)
        self._reset_every = reset_every
        self._fixed_reward = fixed_reward

    def init(self, key: jax.Array) -> RewardModelState:
        reward_key, mask_key = jax.random.split(key)
        init = self._network.init
        return self._initial_state({"reward": init(reward_key), "mask": init(mask_key)})

    def load_pretrained(self, state: RewardModelState, convolutions: Params) -> RewardModelState:
        """Starts the reward network, and not the mask network, from ICVF's convolutions."""
        params = state.networks.params
        reward = {**params["reward"], "convolutions": convolutions}
        return self._initial_state({**params, "reward": reward})

    def update(
        self, state: RewardModelState, batch: Batch, key: jax.Array
    ) -> tuple[RewardModelState, Metrics]:
        """Takes one gradient step on each minibatch of a [minibatches, B] batch."""
        batch = with_random_crops(batch, self._encoder, key)
        networks = state.networks
        if self._reset_every:
            networks = jax.lax.cond(
                state.steps % self._reset_every == 0,
                lambda: self._optimizer.init(state.initial_params),
                lambda: state.networks,
            )
        networks, metrics = self._optimizer.scan(networks, self._loss, batch)
        return state._replace(networks=networks, steps=state.steps + 1), metrics

    def weights(self, state: RewardModelState) -> Params:
        return state.networks.params

    def label(self, weights: Params, batch: Batch) -> Batch:
        reward, mask_logit = self._predict(weights, batch)
        if self._fixed_reward is not None:
            reward = jnp.full_like(reward, self._fixed_reward)
        return batch._replace(reward=reward, mask=jax.nn.sigmoid(mask_logit))

    def _initial_state(self, params: Params) -> RewardModelState:
        initial = params if self._reset_every else {}
        return RewardModelState(self._optimizer.init(params), initial, jnp.zeros((), jnp.int32))

    def _loss(self, params: Params, minibatch: Batch) -> tuple[jax.Array, Metrics]:
        reward, mask_logit = self._predict(params, minibatch)
        return reward_model_loss(
            predicted_reward=reward,
            mask_logit=mask_logit,
            reward=minibatch.reward,
            mask=minibatch.mask,
        )

    def _predict(self, params: Params, batch: Batch) -> tuple[jax.Array, jax.Array]:
        reward = self._network(params["reward"], batch.observation, batch.action)
        mask_logit = self._network(params["mask"], batch.observation, batch.action)
        return reward[..., 0], mask_logit[..., 0]


class RndState(NamedTuple):
    predictor: TrainState
    frozen: Params


class Rnd:
    """A labeler that adds a novelty bonus by random network distillation (Burda et al., 2018).

    A predictor learns to match a frozen random network on (s, a), or on s alone for pixels. The
    bonus is `coeff` times its error. The predictor takes one step on each new online transition,
    since more steps would shrink the bonus faster than in the paper. A `sampler` can choose others.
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
        optimizer: OptimizerChoice = None,
        sampler: Sampler | None = None,
    ) -> None:
        self.sampler = sampler or LatestSampler(layout)
        self.start_step = start_step
        self._network = labeler_network(layout, encoder, hidden_dims, features)
        self._encoder = encoder
        self._optimizer = make_optimizer(optimizer, learning_rate)
        self._coeff = coeff

    def init(self, key: jax.Array) -> RndState:
        predictor, frozen = map(self._network.init, jax.random.split(key))
        return RndState(self._optimizer.init(predictor), frozen)

    def load_pretrained(self, state: RndState, convolutions: Params) -> RndState:
        """Starts both networks from ICVF's convolutions."""
        predictor, frozen = (
            {**params, "convolutions": convolutions}
            for params in (state.predictor.params, state.frozen)
        )
        return RndState(self._optimizer.init(predictor), frozen)

    def update(self, state: RndState, batch: Batch, key: jax.Array) -> tuple[RndState, Metrics]:
        batch = with_random_crops(batch, self._encoder, key)  # Both networks see the same crop.

        def loss(predictor: Params) -> tuple[jax.Array, Metrics]:
            error = self._error({"predictor": predictor, "frozen": state.frozen}, batch).mean()
            return error, {"rnd_loss": error}

        predictor, metrics = self._optimizer.step(state.predictor, loss)
        return state._replace(predictor=predictor), metrics

    def weights(self, state: RndState) -> Params:
        return {"predictor": state.predictor.params, "frozen": state.frozen}

    def label(self, weights: Params, batch: Batch) -> Batch:
        """Returns the batch with the optimistic reward, UCB = r + coeff * error."""
        return batch._replace(reward=batch.reward + self._coeff * self._error(weights, batch))

    def _error(self, weights: Params, batch: Batch) -> jax.Array:
        return rnd_error(
            predicted=self._network(weights["predictor"], batch.observation, batch.action),
            target=self._network(weights["frozen"], batch.observation, batch.action),
        )


class InverseModel:
    """A labeler that infers the action between two observations, as BCO does (Torabi et al., 2018).

    It must come before the labelers that read actions.
    """

    name = "inverse_model"
    table = "pairs"
    labels_actions = True

    def __init__(
        self, network: InverseNetwork, sampler: Sampler, learning_rate: float, start_step: int
    ) -> None:
        self.sampler, self.start_step = sampler, start_step
        self._network, self._optimizer = network, Adam(learning_rate)

    def init(self, key: jax.Array) -> TrainState:
        return self._optimizer.init(self._network.init(key))

    def update(self, state: TrainState, batch: Batch, key: jax.Array) -> tuple[TrainState, Metrics]:
        """Takes one gradient step on each minibatch of a [minibatches, B] batch."""
        return self._optimizer.scan(state, self._loss, batch)

    def weights(self, state: TrainState) -> Params:
        """Leaves out a torso without parameters, since an empty dict is lost between nodes."""
        return {name: params for name, params in state.params.items() if params}

    def label(self, weights: Params, batch: Batch) -> Batch:
        return batch._replace(action=self._network.actions({"body": {}, **weights}, batch))

    def _loss(self, params: Params, minibatch: Batch) -> tuple[jax.Array, Metrics]:
        value = self._network.errors(params, minibatch).mean()
        return value, {"inverse_loss": value}
