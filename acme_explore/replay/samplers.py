"""Ways to draw from a ring, inside compiled code."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp

from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.layouts import Layout

MAX_STEPS = "max_steps"  # The name under which the run's budget lies among the weights.


class Sampler(Protocol):
    def __call__(self, rows: BufferView, step: jax.Array, key: jax.Array) -> Any:
        """Returns the batch for the update that online row number `step` earned."""


@runtime_checkable
class SkipsSteps(Protocol):
    def is_due(self, rows: BufferView, step: jax.Array) -> jax.Array:
        """Returns whether the labeler that uses this sampler is updated at `step`."""


class Buffers(NamedTuple):
    """Stands for the batch of a model that draws for itself: in epochs, or by subtask."""

    online: BufferView
    prior: BufferView
    weights: Mapping[str, Any]
    step: jax.Array


def all_buffers(rows: BufferView, step: jax.Array, key: jax.Array) -> Buffers:
    return Buffers(rows, rows.context.prior, rows.context.weights, step)


@dataclasses.dataclass(frozen=True)
class UniformSampler:
    """Draws [minibatches, size] rows, all equally likely."""

    layout: Layout
    minibatches: int
    size: int

    def __call__(self, rows: BufferView, step: jax.Array, key: jax.Array) -> Batch:
        slots = jax.random.randint(key, (self.minibatches, self.size), 0, rows.size)
        if rows.oldest is not None:
            slots = (slots + rows.oldest) % len(rows.packed)
        return self.layout.gather(rows, slots)


@dataclasses.dataclass(frozen=True)
class LatestSampler:
    """Gives the [1] row that earned this update, so each row is seen exactly once."""

    layout: Layout

    def __call__(self, rows: BufferView, step: jax.Array, key: jax.Array) -> Batch:
        return self.layout.gather(rows, step[None] % len(rows.packed))

    def is_due(self, rows: BufferView, step: jax.Array) -> jax.Array:
        """A run's last steps have no row if the budget ended in the middle of a skill."""
        return jnp.logical_or(rows.oldest is not None, step % len(rows.packed) < rows.size)


@dataclasses.dataclass(frozen=True)
class OncePerSkillSampler:
    """Samples as `sampler` does, but only at the first of the equal rows that store one skill."""

    sampler: Sampler

    def __call__(self, rows: BufferView, step: jax.Array, key: jax.Array) -> Any:
        return self.sampler(rows, step, key)

    def is_due(self, rows: BufferView, step: jax.Array) -> jax.Array:
        slot = step % len(rows.packed)
        return (slot < rows.size) & jnp.any(rows.packed[slot] != rows.packed[slot - 1])


@dataclasses.dataclass(frozen=True)
class HighRewardSampler:
    """As `uniform`, but each minibatch begins with `count` rows that are each the best of a draw.

    So a rare reward is met `draws` times as often, whatever its size.
    """

    uniform: UniformSampler
    count: int
    draws: int = 512

    def __call__(self, rows: BufferView, step: jax.Array, key: jax.Array) -> Batch:
        usual_key, rivals_key = jax.random.split(key)
        rivals = UniformSampler(self.uniform.layout, self.count, self.draws)(rows, step, rivals_key)
        winners = jnp.arange(self.count), rivals.reward.argmax(axis=1)
        return jax.tree.map(
            lambda usual, drawn: usual.at[:, : self.count].set(drawn[winners]),
            self.uniform(rows, step, usual_key),
            rivals,
        )
