"""The reward model, and the scaling of any rewards to the range from -1 to 0."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.agents.core.standardizing import standardized_batch, unit_scales
from acme_explore.agents.explore.learning import RewardModel, RewardModelState
from acme_explore.agents.supe_counts.learning import REWARD_TOLERANCE
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Metrics
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.samplers import LatestSampler, Sampler

_LARGEST = 1e30  # Stands for infinity, which a checkpoint would refuse.


def empty_range() -> Params:
    """Returns the range of no rewards. `highest_ongoing` is over the non-terminal transitions."""
    bounds = {"lowest": _LARGEST, "highest": -_LARGEST, "highest_ongoing": -_LARGEST}
    return {name: jnp.float32(bound) for name, bound in bounds.items()}


def widened(bounds: Params, batch: Batch) -> Params:
    ongoing = jnp.where(batch.mask > 0, batch.reward, -_LARGEST)
    return {
        "lowest": jnp.minimum(bounds["lowest"], batch.reward.min()),
        "highest": jnp.maximum(bounds["highest"], batch.reward.max()),
        "highest_ongoing": jnp.maximum(bounds["highest_ongoing"], ongoing.max()),
    }


def _start_and_width(bounds: Params) -> tuple[jax.Array, jax.Array]:
    """Returns the lowest reward and the range's width, which is 0 until two rewards differ."""
    is_empty = bounds["lowest"] > bounds["highest"]
    lowest, highest = (jnp.where(is_empty, 0.0, bounds[name]) for name in ("lowest", "highest"))
    differ = highest - lowest > REWARD_TOLERANCE * (jnp.abs(lowest) + jnp.abs(highest))
    return lowest, differ * (highest - lowest)


def _position(bounds: Params, reward: jax.Array) -> jax.Array:
    """Returns 0 for the lowest reward seen and 1 for the highest, clipped to those."""
    lowest, width = _start_and_width(bounds)
    return jnp.where(width > 0, jnp.clip((reward - lowest) / width, 0, 1), 0.0)


def normalized_reward(bounds: Params, batch: Batch, future_weight: float) -> jax.Array:
    """Returns rewards from -1 to 0, plus the value of the time after a termination.

    A shift alone would make every termination look like a success. So the time after one is valued
    at what it is worth to the task, a reward of 0 for ever. If only terminations earn the highest
    rewards, those count for ever too. A reward that is paid once could not outweigh the bonus.
    `future_weight` is the sum of the discounts of all later steps.
    """
    lowest, width = _start_and_width(bounds)
    # With one reward seen, 0 is better than it, the same or worse.
    zero = jnp.where(width > 0, jnp.clip(-lowest / width, -1, 1), -jnp.sign(lowest))
    position, ends = _position(bounds, batch.reward), 1 - batch.mask
    usual = jnp.maximum(zero, _position(bounds, bounds["highest_ongoing"]))
    after_end = ends * (zero - 1) + jnp.clip(position - usual, 0, ends)
    return position - 1 + future_weight * after_end


class RewardNormalizer:
    """A labeler that applies `normalized_reward`, by the range of the online rewards so far."""

    name = "reward_range"
    table = "rewards"
    start_step = 0
    rescales_rewards = True

    def __init__(self, layout: TransitionLayout, future_weight: float) -> None:
        self.sampler: Sampler = LatestSampler(layout)
        self._future_weight = future_weight

    def init(self, key: jax.Array) -> Params:
        return empty_range()

    def update(self, state: Params, batch: Batch, key: jax.Array) -> tuple[Params, Metrics]:
        state = widened(state, batch)
        return state, {"reward_range": _start_and_width(state)[1]}

    def weights(self, state: Params) -> Params:
        return state

    def label(self, weights: Params, batch: Batch) -> Batch:
        return batch._replace(reward=normalized_reward(weights, batch, self._future_weight))


class ScaledState(NamedTuple):
    model: RewardModelState
    scales: Params


class BoundedState(NamedTuple):
    model: ScaledState
    bounds: Params


class NextStateRewardModel:
    """ExPLORe's reward `model`, which reads the standardized next observation.

    If it `is_bounded`, it trains on rewards scaled from 0 to 1, and predicts only rewards in the
    range seen. Its labels are in the task's units either way.
    """

    name, table = RewardModel.name, RewardModel.table

    def __init__(self, model: RewardModel, observation_size: int, *, is_bounded: bool) -> None:
        self.sampler, self.start_step = model.sampler, model.start_step
        self._model, self._size, self._is_bounded = model, observation_size, is_bounded

    def init(self, key: jax.Array) -> ScaledState | BoundedState:
        bounds = empty_range() if self._is_bounded else {}
        return _packed(self._model.init(key), unit_scales(self._size), bounds)

    def load_pretrained(
        self, state: ScaledState | BoundedState, weights: Params
    ) -> ScaledState | BoundedState:
        model, _, bounds = _unpacked(state)
        return _packed(model, weights["scales"], bounds)

    def update(
        self, state: ScaledState | BoundedState, batch: Batch, key: jax.Array
    ) -> tuple[ScaledState | BoundedState, Metrics]:
        model, scales, bounds = _unpacked(state)
        if self._is_bounded:
            bounds = widened(bounds, batch)
            batch = batch._replace(reward=_position(bounds, batch.reward))
        model, metrics = self._model.update(model, _at_next_state(scales, batch), key)
        return _packed(model, scales, bounds), metrics

    def weights(self, state: ScaledState | BoundedState) -> Params:
        model, scales, bounds = _unpacked(state)
        weights = {"model": self._model.weights(model), "scales": scales}
        return {**weights, "bounds": bounds} if self._is_bounded else weights

    def label(self, weights: Params, batch: Batch) -> Batch:
        labeled = self._model.label(weights["model"], _at_next_state(weights["scales"], batch))
        reward = labeled.reward
        if self._is_bounded:
            lowest, width = _start_and_width(weights["bounds"])
            reward = lowest + width * jnp.clip(reward, 0, 1)
        return batch._replace(reward=reward, mask=labeled.mask)


def _packed(model: RewardModelState, scales: Params, bounds: Params) -> ScaledState | BoundedState:
    """Returns the state, nested as checkpoints store it."""
    scaled = ScaledState(model, scales)
    return BoundedState(scaled, bounds) if bounds else scaled


def _unpacked(state: ScaledState | BoundedState) -> tuple[RewardModelState, Params, Params]:
    scaled, bounds = state if isinstance(state, BoundedState) else (state, {})
    return scaled.model, scaled.scales, bounds


def _at_next_state(scales: Params, batch: Batch) -> Batch:
    return batch._replace(observation=standardized_batch(scales, batch).next_observation)
