"""Samplers, which read batches from a replay buffer inside compiled code."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

import jax
import jax.numpy as jnp

from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.layouts import Layout

MAX_STEPS = "max_steps"  # The key of the run's `max_steps` among the weights.


class Inputs(NamedTuple):
    """What a compiled step reads.

    Attributes:
      weights: By name, those of the observer and of labelers in other nodes. The learner's
        samplers also find its own labelers' and auxiliary models'.
      labeled: The prior transitions whose labels the user knows, if there are any.
    """

    online: BufferView | None = None
    prior: BufferView | None = None
    weights: Mapping[str, Any] = {}
    labeled: BufferView | None = None


class Sampler(Protocol):
    def __call__(self, view: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs, /) -> Any:
        """Returns `view`'s batch for the update that follows online transition number `step`."""


class TransitionSampler(Sampler, Protocol):
    """A sampler that returns a `Batch` of the transitions that `layout` describes."""

    @property
    def layout(self) -> Layout: ...


@runtime_checkable
class SkipsSteps(Protocol):
    """A sampler that has a batch only at some steps."""

    def is_due(self, view: BufferView, step: jax.Array) -> jax.Array:
        """Returns whether the labeler that uses this sampler is updated at `step`."""


class Buffers(NamedTuple):
    """The input of a model that does its own sampling, for example in epochs or by subtask."""

    online: BufferView
    prior: BufferView
    weights: Mapping[str, Any]
    step: jax.Array


def all_buffers(view: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs) -> Buffers:
    """A sampler that passes on both buffers whole, in place of a batch."""
    return Buffers(view, cast(BufferView, inputs.prior), inputs.weights, step)


def uniform_slots(view: BufferView, key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    slots = jax.random.randint(key, shape, 0, view.size)
    return slots if view.oldest is None else (slots + view.oldest) % len(view.packed)


@dataclasses.dataclass(frozen=True)
class UniformSampler:
    """Samples [minibatches, size] transitions uniformly, with replacement."""

    layout: Layout
    minibatches: int
    size: int

    def __call__(self, view: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs) -> Batch:
        return self.layout.gather(view, uniform_slots(view, key, (self.minibatches, self.size)))


@dataclasses.dataclass(frozen=True)
class LatestSampler:
    """Returns transition number `step` as a batch of one, so that each is seen exactly once."""

    layout: Layout

    def __call__(self, view: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs) -> Batch:
        return self.layout.gather(view, step[None] % len(view.packed))

    def is_due(self, view: BufferView, step: jax.Array) -> jax.Array:
        """A run's last steps have no transition if it ended in the middle of a skill."""
        return jnp.logical_or(view.oldest is not None, step % len(view.packed) < view.size)


@dataclasses.dataclass(frozen=True)
class OncePerSkillSampler:
    """Samples as `sampler` does, but is due only at the first step of each skill.

    Replay stores a skill as equal transitions, one for each of its steps.
    """

    sampler: TransitionSampler

    @property
    def layout(self) -> Layout:
        return self.sampler.layout

    def __call__(self, view: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs) -> Any:
        return self.sampler(view, step, key, inputs)

    def is_due(self, view: BufferView, step: jax.Array) -> jax.Array:
        slot = step % len(view.packed)
        return (slot < view.size) & jnp.any(view.packed[slot] != view.packed[slot - 1])


@dataclasses.dataclass(frozen=True)
class HighRewardSampler:
    """Samples as `uniform` does, but starts each minibatch with `count` high-reward transitions.

    Each of these has the highest reward among `candidates` uniform samples. A rare reward is
    therefore seen `candidates` times as often, whatever its size.
    """

    uniform: UniformSampler
    count: int
    candidates: int = 512

    @property
    def layout(self) -> Layout:
        return self.uniform.layout

    def __call__(self, view: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs) -> Batch:
        uniform_key, candidates_key = jax.random.split(key)
        layout, shape = self.layout, (self.uniform.minibatches, self.uniform.size)
        candidates = uniform_slots(view, candidates_key, (self.count, self.candidates))
        best = candidates[jnp.arange(self.count), layout.rewards(view, candidates).argmax(axis=1)]
        slots = uniform_slots(view, uniform_key, shape)
        return layout.gather(view, slots.at[:, : self.count].set(best))
