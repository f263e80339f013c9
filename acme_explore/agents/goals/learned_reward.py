"""The sparse reward of `reward_module=intrinsic`, which is learned from replay."""

import chex
import jax
import jax.numpy as jnp

from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.optimizers import Adam, Metrics, TrainState
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.samplers import Sampler, UniformSampler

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
