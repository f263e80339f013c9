"""Ways to draw from a ring, inside compiled code."""

import dataclasses
from typing import Protocol

import jax

from acme_explore.replay.batch import Batch
from acme_explore.replay.ring import RowLayout, Rows


class Sampler(Protocol):
    def __call__(self, rows: Rows, step: jax.Array, key: jax.Array) -> Batch:
        """Returns the batch for the update that online row number `step` earned."""


@dataclasses.dataclass(frozen=True)
class Uniform:
    """Draws [minibatches, size] rows, all equally likely."""

    layout: RowLayout
    minibatches: int
    size: int

    def __call__(self, rows: Rows, step: jax.Array, key: jax.Array) -> Batch:
        slots = jax.random.randint(key, (self.minibatches, self.size), 0, rows.size)
        return self.layout.unpack(rows.packed[slots])


@dataclasses.dataclass(frozen=True)
class Newest:
    """Gives the [1] row that earned this update, so each row is seen exactly once."""

    layout: RowLayout

    def __call__(self, rows: Rows, step: jax.Array, key: jax.Array) -> Batch:
        return self.layout.unpack(rows.packed[step % len(rows.packed)][None])
