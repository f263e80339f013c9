"""The learned reward of `reward_module=intrinsic`, and the success classifier of `goaldisc`."""

from typing import Any

import chex
import jax
import jax.numpy as jnp
import optax

from acme_explore.agents.core.spec import OBSERVED
from acme_explore.agents.goals.algorithms import make_mlp
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView, TransitionLayout
from acme_explore.replay.samplers import Inputs, Sampler, UniformSampler

_BATCH_SIZE, _WIDTH = 1000, 256
_EVERY = 5  # Policy updates for each update of the reward.
_NEAR, _FAR = 0.99, 0.01  # The targets for consecutive goals, and for unrelated goals.


class LearnedReward:
    """Counts a goal as reached if it appears to be at most one step from the achieved goal.

    It trains an embedding phi in which exp(-|phi(a) - phi(b)|) is the probability that the goals a
    and b were achieved in consecutive steps.
    """

    name = "learned_reward"

    def __init__(self, settings: GoalSettings, space: GoalSpace, layout: TransitionLayout) -> None:
        self.sampler: Sampler = UniformSampler(layout, 1, _BATCH_SIZE)
        self.every = _EVERY * settings.optimize_every
        self._columns = space.achieved
        self._embed = Mlp(space.size, (_WIDTH, _WIDTH), _WIDTH, activation="gelu")
        self._adam = Adam(settings.critic_lr)

    def init(self, key: jax.Array) -> TrainState:
        return self._adam.init(self._embed.init(key))

    def update(self, state: TrainState, batch: Batch, key: jax.Array) -> tuple[TrainState, Metrics]:
        pair = batch.next_observation[0][:, self._columns], batch.observation[0][:, self._columns]
        swapped = (jnp.arange(_BATCH_SIZE) < _BATCH_SIZE // 2)[:, None]
        first, second = jnp.where(swapped, *pair), jnp.where(swapped, *pair[::-1])

        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            left, right = self._embed(params, first), self._embed(params, second)
            value = nearness_loss(_distance(left, right), _NEAR)
            value += nearness_loss(_distance(left, jnp.roll(right, 1, axis=0)), _FAR)
            return value, {"reward_loss": value}

        return self._adam.step(state, loss)

    def weights(self, state: TrainState) -> Params:
        return state.params

    def reached(self, weights: Params, achieved: jax.Array, goal: jax.Array) -> jax.Array:
        """Returns [...] flags for [..., size] achieved goals and goals."""
        embedded = self._embed(weights, achieved), self._embed(weights, goal)
        return jnp.exp(-_distance(*embedded)) >= 0.5


def nearness_loss(distance: jax.Array, target: float) -> jax.Array:
    """Returns the mean cross-entropy of the probabilities exp(-distance) against `target`."""
    chex.assert_rank([distance, target], [{0, 1}, 0])
    return jnp.mean(target * distance - (1 - target) * jnp.log(-jnp.expm1(-distance)))


def _distance(first: jax.Array, second: jax.Array) -> jax.Array:
    return jnp.sqrt(jnp.sum((first - second) ** 2, axis=-1) + 1e-8)  # Has a gradient at 0 too.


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
