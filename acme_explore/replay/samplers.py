"""Ways to draw from a ring, inside compiled code."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import jax

from acme_explore.replay.batch import Batch
from acme_explore.replay.layouts import Layout
from acme_explore.replay.ring import Rows

MAX_STEPS = "max_steps"  # The name under which the run's budget lies among the weights.


class Sampler(Protocol):
    def __call__(self, rows: Rows, step: jax.Array, key: jax.Array) -> Any:
        """Returns the batch for the update that online row number `step` earned."""


class Sources(NamedTuple):
    """Stands for the batch of a model that draws for itself: in epochs, or by subtask."""

    online: Rows
    prior: Rows
    weights: Mapping[str, Any]
    step: jax.Array


def all_sources(rows: Rows, step: jax.Array, key: jax.Array) -> Sources:
    return Sources(rows, rows.context.prior, rows.context.weights, step)


@dataclasses.dataclass(frozen=True)
class Uniform:
    """Draws [minibatches, size] rows, all equally likely."""

    layout: Layout
    minibatches: int
    size: int

    def __call__(self, rows: Rows, step: jax.Array, key: jax.Array) -> Batch:
        slots = jax.random.randint(key, (self.minibatches, self.size), 0, rows.size)
        if rows.oldest is not None:
            slots = (slots + rows.oldest) % len(rows.packed)
        return self.layout.gather(rows, slots)


@dataclasses.dataclass(frozen=True)
class Newest:
    """Gives the [1] row that earned this update, so each row is seen exactly once."""

    layout: Layout

    def __call__(self, rows: Rows, step: jax.Array, key: jax.Array) -> Batch:
        return self.layout.gather(rows, step[None] % len(rows.packed))
