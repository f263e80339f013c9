"""Draws a subtask's rows from rings of whole episodes, on the device."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.agents.skills.config import SkillSettings
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.extras import ExtrasLayout


class SkillBatch(NamedTuple):
    """`x` is the state and the goal."""

    x: jax.Array
    action: jax.Array
    reward: jax.Array
    next_x: jax.Array
    next_action: jax.Array


class SubgoalTransitions(NamedTuple):
    """What the chain saw and chose for a subtask, where that led, and the task's outcome."""

    state: jax.Array
    choice: jax.Array
    next_state: jax.Array
    final_goal: jax.Array
    outcome: jax.Array


def sample_where(allowed: jax.Array, shape: tuple[int, ...], key: jax.Array) -> jax.Array:
    """Returns slots, each allowed one equally likely."""
    totals = jnp.cumsum(allowed)
    return jnp.searchsorted(totals, jax.random.randint(key, shape, 0, totals[-1]), side="right")


class Episodes:
    """One ring. Its rows lie in order, and an episode's earlier rows are the first to go."""

    def __init__(self, rows: BufferView, layout: ExtrasLayout, space: SkillSpace) -> None:
        self._rows, self._layout, self._space = rows, layout, space
        self._slots = jnp.arange(len(rows.packed))

    def has_rows(self, settings: SkillSettings, index: Any, in_chains: Any) -> jax.Array:
        """Returns the slots that a skill may draw. Those `in_chains` are from whole tasks."""
        space, packed = self._space, self._at(self._slots)
        allowed = (self._slots < self._rows.size) & (
            self._left(index, packed) >= settings.draws_next_action
        )
        if space.count == 1:
            return allowed
        observation = space.row.unpack(packed).observation
        is_wanted = in_chains | space.is_alone(observation)
        return allowed & (space.steps_into(index, observation) >= 0) & is_wanted

    def skill_rows(
        self, settings: SkillSettings, index: Any, slots: jax.Array, key: jax.Array
    ) -> SkillBatch:
        """Most get a later state of the same subtask as their goal."""
        space, (choice_key, offset_key) = self._space, jax.random.split(key)
        packed = self._at(slots)
        rows, left = space.row.unpack(packed), self._left(index, packed).astype(jnp.int32)
        later = self._at(slots + jax.random.randint(offset_key, slots.shape, 0, left + 1))
        future = space.goal_of(index, space.achieved, space.row.unpack(later).next_observation)
        if self._layout.extras_size:
            real = self._layout.extras(packed)[..., : space.goal_size]
        else:
            real = space.goal_of(index, space.desired, rows.observation)
        share = settings.sampler_k / (settings.sampler_k + 1)
        goal = jnp.where(jax.random.bernoulli(choice_key, share, (*slots.shape, 1)), future, real)
        after = space.goal_of(index, space.achieved, rows.next_observation)
        x, next_x = (
            jnp.concatenate([each[..., space.state], goal], axis=-1)
            for each in (rows.observation, rows.next_observation)
        )
        reward = space.reached(index, after, goal).astype(jnp.float32) - 1
        return SkillBatch(
            x, rows.action, reward, next_x, space.row.unpack(self._at(slots + 1)).action
        )

    def has_records(self, index: int, successful: bool) -> jax.Array:
        """Returns the slots at which a whole subtask begins. Online, only in whole tasks."""
        space, packed, last = self._space, self._at(self._slots), self._space.lengths[index] - 1
        rows = space.row.unpack(packed)
        allowed = (space.steps_into(index, rows.observation) == 0) & (self._slots < self._rows.size)
        allowed &= self._layout.steps_left(packed) >= last
        if self._layout.extras_size:
            allowed &= ~space.is_alone(rows.observation)
        return allowed & jnp.roll(self._succeeds(index, rows), -last) if successful else allowed

    def records(self, index: int, slots: jax.Array) -> SubgoalTransitions:
        """A demonstration stands for a task that succeeded with the default subgoal."""
        space, packed = self._space, self._at(slots)
        assert space.chain
        first = space.row.unpack(packed).observation
        handed = space.row.unpack(self._at(slots + space.lengths[index] - 1)).next_observation
        if self._layout.extras_size:
            choice = self._layout.extras(packed)[..., space.goal_size :]
            last = self._at(slots + self._layout.steps_left(packed).astype(jnp.int32))
            outcome = self._succeeds(-1, space.row.unpack(last)).astype(jnp.float32)
        else:
            default = first[..., space.desired[index, : space.choice_size]]
            choice, outcome = (default / space.chain.bound).clip(-1, 1), jnp.ones(slots.shape)
        final_goal = handed[..., space.desired[-1]]
        return SubgoalTransitions(
            first[..., space.state], choice, handed[..., space.state], final_goal, outcome
        )

    def _succeeds(self, index: int, rows: Any) -> jax.Array:
        space, seen = self._space, rows.next_observation
        return space.reached(
            index, seen[..., space.achieved[index]], seen[..., space.desired[index]]
        )

    def _left(self, index: Any, packed: jax.Array) -> jax.Array:
        """Returns the rows that follow within the subtask; below 0 once it is over."""
        space, left = self._space, self._layout.steps_left(packed)
        if space.count == 1:
            return left
        done = space.steps_into(index, space.row.unpack(packed).observation)
        return jnp.minimum(left, jnp.array(space.lengths)[index] - 1 - done)

    def _at(self, slots: jax.Array) -> jax.Array:
        return self._rows.packed[slots % len(self._rows.packed)]
