"""Reads one subtask's training data from a replay buffer of whole episodes, on the device.

Skills get transitions with hindsight goals (HER), and subgoal learners get one transition for each
whole subtask.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.agents.skills.config import SkillSettings
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.extras import ExtrasLayout


class SkillBatch(NamedTuple):
    """A skill's transitions. `x` is [state, goal], and `next_x` holds the same goal."""

    x: jax.Array
    action: jax.Array
    reward: jax.Array
    next_x: jax.Array
    next_action: jax.Array


class SubgoalTransitions(NamedTuple):
    """Transitions that each span one whole subtask.

    Attributes:
      state: The state at the subtask's start.
      subgoal: The positions that were chosen there, scaled to [-1, 1].
      next_state: The state at the subtask's end, where the next skill takes over.
      final_goal: The goal of the last subtask.
      outcome: 1 if the whole task succeeded, and otherwise 0.
    """

    state: jax.Array
    subgoal: jax.Array
    next_state: jax.Array
    final_goal: jax.Array
    outcome: jax.Array


class Episodes:
    """A view of the online buffer or of the demonstrations, by subtask.

    An episode's transitions lie in consecutive slots, and its earliest are overwritten first, so
    the rest of the episode is always stored after any transition. Only the online buffer has
    extras. In every method, `index` is the number of a subtask.
    """

    def __init__(self, buffer: BufferView, layout: ExtrasLayout, space: SkillSpace) -> None:
        self._buffer, self._layout, self._space = buffer, layout, space
        self._slots = jnp.arange(len(buffer.packed))

    def skill_mask(self, settings: SkillSettings, index: Any, in_chains: Any) -> jax.Array:
        """Returns [capacity] flags for the slots from which a skill may sample.

        Transitions from episodes of the whole task count only if `in_chains` is true.
        """
        space, packed = self._space, self._at(self._slots)
        is_filled = self._slots < self._buffer.size
        allowed = is_filled & (self._steps_left(index, packed) >= settings.needs_next_action)
        if space.count == 1:
            return allowed
        observation = space.layout.unpack(packed).observation
        is_wanted = in_chains | space.is_alone(observation)
        return allowed & (space.steps_into(index, observation) >= 0) & is_wanted

    def skill_batch(
        self, settings: SkillSettings, index: Any, slots: jax.Array, key: jax.Array
    ) -> SkillBatch:
        """Returns the transitions at `slots`, relabeled by HER's `future` strategy.

        With probability k / (k + 1), the goal becomes one that was achieved at a later step. The
        reward is 0 if the next state reaches the goal, and otherwise -1. Unlike standard HER, the
        later step lies in the same subtask, the same relabeling applies to demonstrations, and the
        batch also holds the next action, which DEX needs.
        """
        space, unpack = self._space, self._space.layout.unpack
        relabel_key, offset_key = jax.random.split(key)
        packed = self._at(slots)
        batch, steps_left = unpack(packed), self._steps_left(index, packed).astype(jnp.int32)
        later = self._at(slots + jax.random.randint(offset_key, slots.shape, 0, steps_left + 1))
        future = space.goal_of(index, space.achieved, unpack(later).next_observation)
        if self._layout.extras_size:
            pursued = self._layout.extras(packed)[..., : space.goal_size]
        else:
            pursued = space.goal_of(index, space.desired, batch.observation)
        probability = settings.sampler_k / (settings.sampler_k + 1)
        is_relabeled = jax.random.bernoulli(relabel_key, probability, (*slots.shape, 1))
        goal = jnp.where(is_relabeled, future, pursued)
        achieved = space.goal_of(index, space.achieved, batch.next_observation)
        x, next_x = (
            jnp.concatenate([observation[..., space.state], goal], axis=-1)
            for observation in (batch.observation, batch.next_observation)
        )
        reward = space.reached(index, achieved, goal).astype(jnp.float32) - 1
        return SkillBatch(x, batch.action, reward, next_x, unpack(self._at(slots + 1)).action)

    def subgoal_mask(self, index: int, successful: bool) -> jax.Array:
        """Returns [capacity] flags for the slots at which a complete subtask begins.

        In the online buffer, only episodes of the whole task count. With `successful`, the subtask
        must also end at its default subgoal.
        """
        space, packed, last = self._space, self._at(self._slots), self._space.lengths[index] - 1
        batch = space.layout.unpack(packed)
        is_start = space.steps_into(index, batch.observation) == 0
        allowed = is_start & (self._slots < self._buffer.size)
        allowed &= self._layout.steps_left(packed) >= last
        if self._layout.extras_size:
            allowed &= ~space.is_alone(batch.observation)
        return allowed & jnp.roll(self._succeeds(index, batch), -last) if successful else allowed

    def subgoal_transitions(self, index: int, slots: jax.Array) -> SubgoalTransitions:
        """Returns the subtasks that begin at `slots`.

        A demonstration counts as a task that succeeded with the default subgoal.
        """
        space, unpack, packed = self._space, self._space.layout.unpack, self._at(slots)
        assert space.chain
        start = unpack(packed).observation
        end = unpack(self._at(slots + space.lengths[index] - 1)).next_observation
        if self._layout.extras_size:
            subgoal = self._layout.extras(packed)[..., space.goal_size :]
            last = self._at(slots + self._layout.steps_left(packed).astype(jnp.int32))
            outcome = self._succeeds(-1, unpack(last)).astype(jnp.float32)
        else:
            default = start[..., space.desired[index, : space.subgoal_size]]
            subgoal, outcome = (default / space.chain.bound).clip(-1, 1), jnp.ones(slots.shape)
        final_goal = end[..., space.desired[-1]]
        return SubgoalTransitions(
            start[..., space.state], subgoal, end[..., space.state], final_goal, outcome
        )

    def _succeeds(self, index: int, batch: Batch) -> jax.Array:
        """Returns whether each transition ends at the subtask's default subgoal."""
        space, observation = self._space, batch.next_observation
        achieved = observation[..., space.achieved[index]]
        return space.reached(index, achieved, observation[..., space.desired[index]])

    def _steps_left(self, index: Any, packed: jax.Array) -> jax.Array:
        """Returns how many transitions follow within the subtask, or less than 0 after its end."""
        space, in_episode = self._space, self._layout.steps_left(packed)
        if space.count == 1:
            return in_episode
        elapsed = space.steps_into(index, space.layout.unpack(packed).observation)
        return jnp.minimum(in_episode, jnp.array(space.lengths)[index] - 1 - elapsed)

    def _at(self, slots: jax.Array) -> jax.Array:
        return self._buffer.packed[slots % len(self._buffer.packed)]


def sample_where(allowed: jax.Array, shape: tuple[int, ...], key: jax.Array) -> jax.Array:
    """Returns slots of the given shape, sampled uniformly from those where `allowed` is true."""
    totals = jnp.cumsum(allowed)
    return jnp.searchsorted(totals, jax.random.randint(key, shape, 0, totals[-1]), side="right")
