"""Hindsight experience replay (HER: Andrychowicz et al., 2017), inside the compiled update."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.core.spec import OBSERVED
from acme_explore.agents.goals.classifiers import LearnedReward
from acme_explore.agents.goals.config import GoalSettings, GoalSource, relabel_probabilities
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.networks.numpy_policy import normalized
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.replay.samplers import Inputs


@dataclasses.dataclass(frozen=True)
class HerSampler:
    """Samples [1, size] transitions, relabels their goals, and recomputes rewards and masks.

    Each observation in the batch is a state followed by its goal, normalised. Stored rewards and
    terminals are never read.

    Standard HER keeps a transition's goal or takes one from the same episode. This sampler follows
    MEGA's `rfaab`, which also takes desired, achieved and pursued goals from anywhere in online
    replay (see `GoalSource`). Goals are relabeled at sampling time, and never stored.

    Attributes:
      layout: The layout of online transitions, whose extras begin with the pursued goal.
      ends_at_goal: Whether reaching the goal ends the return.
      learned_reward: Decides whether a goal is reached, in place of the task.
      prior_layout: Set if the sampler reads prior data. The goal that a prior transition pursued is
        unknown, so a future goal takes the place of the real one.
    """

    settings: GoalSettings
    space: GoalSpace
    layout: ExtrasLayout
    size: int
    ends_at_goal: bool
    learned_reward: LearnedReward | None = None
    prior_layout: ExtrasLayout | None = None

    def __call__(
        self, buffer: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs
    ) -> Batch:
        settings, space, weights = self.settings, self.space, inputs.weights
        assert inputs.online
        uniform = jax.random.uniform(key, (2, 1, self.size))
        slot_key, other_key = jax.random.split(jax.random.fold_in(key, 1))
        slots = self._sample_slots(buffer, weights[OBSERVED].get("favoured_slots"), slot_key)
        packed = buffer.packed[slots]
        steps_left = (self.prior_layout or self.layout).steps_left(packed)
        offsets = future_offsets(steps_left, uniform[0])
        later = self.layout.plain.unpack(buffer.packed[(slots + offsets) % len(buffer.packed)])
        source = jnp.where(
            step < settings.future_warm_up, GoalSource.FUTURE, self._sample_sources(uniform[1])
        )
        goal = jnp.where(
            (source == GoalSource.FUTURE)[..., None],
            later.next_observation[..., space.achieved],
            self._online_goals(inputs.online, slots, source, other_key),
        )

        batch = self.layout.plain.unpack(packed)
        before = batch.observation[..., space.achieved]
        after = batch.next_observation[..., space.achieved]
        if self.learned_reward:
            reached = self.learned_reward.reached(weights[self.learned_reward.name], after, goal)
        else:
            reached = space.reached(after, goal)
        reward = reached.astype(jnp.float32) - 1
        mask = -reward if self.ends_at_goal else jnp.ones_like(reward)
        if settings.sparse_reward_shaping:
            progress = shaping(before=before, after=after, goal=goal, gamma=settings.gamma)
            reward += settings.sparse_reward_shaping * progress

        def network_input(observation: jax.Array) -> jax.Array:
            x = jnp.concatenate([observation[..., space.state], goal], -1)
            return normalized(weights[OBSERVED]["inputs"], x)

        x, next_x = network_input(batch.observation), network_input(batch.next_observation)
        return Batch(x, batch.action, reward, mask, next_x)

    def _sample_slots(self, buffer: BufferView, prioritized: Any, key: jax.Array) -> jax.Array:
        """Returns uniform slots, or a sample of the slots that MEP has prioritised."""
        if prioritized is None or self.prior_layout:
            return jax.random.randint(key, (1, self.size), 0, buffer.size)
        return prioritized[jax.random.randint(key, (1, self.size), 0, len(prioritized))]

    def _sample_sources(self, uniform: jax.Array) -> jax.Array:
        bounds = np.cumsum(relabel_probabilities(self.settings.her), dtype=np.float64)[:-1]
        source = sum(uniform >= bound for bound in bounds.astype(np.float32))
        return jnp.maximum(source, GoalSource.FUTURE if self.prior_layout else GoalSource.REAL)

    def _online_goals(
        self, online: BufferView, slots: jax.Array, source: jax.Array, key: jax.Array
    ) -> jax.Array:
        """Returns the goals for every source but `FUTURE`. They all come from online replay."""
        random_slots = jax.random.randint(key, slots.shape, 0, online.size)
        packed = online.packed[jnp.where(source == GoalSource.REAL, slots, random_slots)]
        batch, space, source = self.layout.plain.unpack(packed), self.space, source[..., None]
        return jnp.select(
            [source == GoalSource.ACTUAL, source == GoalSource.ACHIEVED],
            [batch.observation[..., space.desired], batch.next_observation[..., space.achieved]],
            self.layout.extras(packed)[..., : space.size],
        )


def future_offsets(steps_left: jax.Array, uniform: jax.Array) -> jax.Array:
    """Returns offsets from 0 to `steps_left`, from uniform numbers in [0, 1).

    As in MEGA's code, rounding makes the first and the last offset half as likely as the others.
    """
    return jnp.round(uniform * steps_left).astype(jnp.int32)


def shaping(*, before: jax.Array, after: jax.Array, goal: jax.Array, gamma: float) -> jax.Array:
    """Returns the [...] potential-based progress of a step towards [..., size] goals."""
    return jnp.linalg.norm(before - goal, axis=-1) - gamma * jnp.linalg.norm(after - goal, axis=-1)
