"""Draws rows and gives each a goal in hindsight (Andrychowicz et al., 2017), on the device."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.goals.config import GoalSettings, GoalSource, source_shares
from acme_explore.agents.goals.learned_reward import LearnedReward
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.agents.interfaces import OBSERVED
from acme_explore.networks.numpy_policy import normalized
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.extras import ExtrasLayout


def future_offsets(steps_left: jax.Array, uniform: jax.Array) -> jax.Array:
    """Rounding gives the first and the last half the others' weight, as MEGA's authors do."""
    return jnp.round(uniform * steps_left).astype(jnp.int32)


def shaping(*, before: jax.Array, after: jax.Array, goal: jax.Array, gamma: float) -> jax.Array:
    """Returns [...] progress towards [..., size] goals."""
    return jnp.linalg.norm(before - goal, axis=-1) - gamma * jnp.linalg.norm(after - goal, axis=-1)


@dataclasses.dataclass(frozen=True)
class HerSampler:
    """Gives [1, size] rows whose observations are the state and the goal, normalised.

    Stored rewards and terminals are never read. A prior row pursued no goal that we know of, so
    it takes a future one for its real one, and any row's goals are always an online row's.
    """

    settings: GoalSettings
    space: GoalSpace
    layout: ExtrasLayout
    size: int
    ends_at_goal: bool
    learned_reward: LearnedReward | None = None
    prior_layout: ExtrasLayout | None = None

    def __call__(self, rows: BufferView, step: jax.Array, key: jax.Array) -> Batch:
        settings, space, weights = self.settings, self.space, rows.context.weights
        draws = jax.random.uniform(key, (2, 1, self.size))
        slot_key, other_key = jax.random.split(jax.random.fold_in(key, 1))
        slots = self._slots(rows, slot_key)
        packed = rows.packed[slots]
        offsets = future_offsets((self.prior_layout or self.layout).steps_left(packed), draws[0])
        later = self.layout.plain.unpack(rows.packed[(slots + offsets) % len(rows.packed)])
        source = jnp.where(
            step < settings.future_warm_up, GoalSource.FUTURE, self._sources(draws[1])
        )
        goal = jnp.where(
            (source == GoalSource.FUTURE)[..., None],
            later.next_observation[..., space.achieved],
            self._online_goals(rows.context.online, slots, source, other_key),
        )

        batch = self.layout.plain.unpack(packed)
        now, following = batch.observation, batch.next_observation
        before, after = now[..., space.achieved], following[..., space.achieved]
        if self.learned_reward:
            reached = self.learned_reward.reached(weights[self.learned_reward.name], after, goal)
        else:
            reached = space.reached(after, goal)
        reward = reached.astype(jnp.float32) - 1
        mask = -reward if self.ends_at_goal else jnp.ones_like(reward)
        if settings.sparse_reward_shaping:
            progress = shaping(before=before, after=after, goal=goal, gamma=settings.gamma)
            reward += settings.sparse_reward_shaping * progress
        now, following = (
            normalized(
                weights[OBSERVED]["inputs"], jnp.concatenate([o[..., space.state], goal], -1)
            )
            for o in (now, following)
        )
        return Batch(now, batch.action, reward, mask, following)

    def _slots(self, rows: BufferView, key: jax.Array) -> jax.Array:
        favoured = rows.context.weights[OBSERVED].get("favoured_slots")
        if favoured is None or self.prior_layout:
            return jax.random.randint(key, (1, self.size), 0, rows.size)
        return favoured[jax.random.randint(key, (1, self.size), 0, len(favoured))]

    def _sources(self, uniform: jax.Array) -> jax.Array:
        bounds = np.cumsum(source_shares(self.settings.her), dtype=np.float64)[:-1]
        source = sum(uniform >= bound for bound in bounds.astype(np.float32))
        return jnp.maximum(source, GoalSource.FUTURE if self.prior_layout else GoalSource.REAL)

    def _online_goals(
        self, online: BufferView, slots: jax.Array, source: jax.Array, key: jax.Array
    ) -> jax.Array:
        anywhere = jax.random.randint(key, slots.shape, 0, online.size)
        packed = online.packed[jnp.where(source == GoalSource.REAL, slots, anywhere)]
        row, space, source = self.layout.plain.unpack(packed), self.space, source[..., None]
        return jnp.select(
            [source == GoalSource.ACTUAL, source == GoalSource.ACHIEVED],
            [row.observation[..., space.desired], row.next_observation[..., space.achieved]],
            self.layout.extras(packed)[..., : space.size],
        )
