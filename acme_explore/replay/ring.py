"""Replay in device memory."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.replay.batch import Batch

_BLOCK_ROWS = 256  # Every write has this shape, so that it compiles once.


class Rows(NamedTuple):
    """A ring as compiled code sees it: [capacity, width] rows, of which `size` are filled."""

    packed: jax.Array
    size: jax.Array


class RowLayout(NamedTuple):
    """Packs a transition into one row, so that a batch is a single gather."""

    observation_size: int
    action_size: int

    @property
    def width(self) -> int:
        return 2 * self.observation_size + self.action_size + 2

    @property
    def row_bytes(self) -> int:
        return 4 * self.width

    def pack(self, batch: Batch) -> np.ndarray:
        return np.column_stack(batch).astype(np.float32, copy=False)

    def unpack(self, rows: jax.Array) -> Batch:
        reward = self.observation_size + self.action_size
        return Batch(
            observation=rows[..., : self.observation_size],
            action=rows[..., self.observation_size : reward],
            reward=rows[..., reward],
            mask=rows[..., reward + 1],
            next_observation=rows[..., reward + 2 :],
        )


class Ring:
    """Holds the newest `capacity` rows. The n-th row ever added lies at n % capacity."""

    def __init__(self, layout: RowLayout, capacity: int) -> None:
        self.capacity = capacity
        self.added = 0
        self._layout = layout
        self._sharding: jax.sharding.Sharding | None = None
        self._packed = jax.device_put(np.zeros((capacity, layout.width), np.float32))
        self._write(np.zeros((0, layout.width), np.float32))  # Compiles now rather than mid-run.

    @property
    def rows(self) -> Rows:
        return Rows(self._packed, np.int32(min(self.added, self.capacity)))  # type: ignore[arg-type]

    def add(self, batch: Batch) -> None:
        packed = self._layout.pack(batch)
        block = min(_BLOCK_ROWS, self.capacity)
        for start in range(0, len(packed), block):
            self._write(packed[start : start + block])

    def restore(self, packed: np.ndarray, added: int) -> None:
        self._packed, self.added = jax.device_put(jnp.array(packed), self._sharding), added

    def move_to(self, sharding: jax.sharding.Sharding) -> None:
        self._packed, self._sharding = jax.device_put(self._packed, sharding), sharding
        self._write(np.zeros((0, self._layout.width), np.float32))

    def rows_since(self, count: int) -> Iterator[tuple[int, np.ndarray]]:
        """Yields blocks for `write_at`: what is left of the rows after the first `count`."""
        for first in range(max(count, self.added - self.capacity), self.added, _BLOCK_ROWS):
            slots = ((first + np.arange(_BLOCK_ROWS)) % self.capacity).astype(np.int32)
            yield first, np.array(_gather(self._packed, slots))[: self.added - first]

    def write_at(self, first: int, packed: np.ndarray) -> None:
        self.added = first
        self._write(packed)

    def _write(self, rows: np.ndarray) -> None:
        block = np.zeros((_BLOCK_ROWS, self._layout.width), np.float32)
        block[: len(rows)] = rows
        slots = np.full(_BLOCK_ROWS, self.capacity, np.int32)  # Out of range, so dropped.
        slots[: len(rows)] = (self.added + np.arange(len(rows))) % self.capacity
        self._packed = _scatter(self._packed, slots, block)
        self.added += len(rows)


@functools.partial(jax.jit, donate_argnums=0)
def _scatter(packed: jax.Array, slots: jax.Array, block: jax.Array) -> jax.Array:
    return packed.at[slots].set(block, mode="drop")


@jax.jit
def _gather(packed: jax.Array, slots: jax.Array) -> jax.Array:
    return packed[slots]
