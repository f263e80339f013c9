"""The replay buffer for vector observations, which lives in device memory."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.replay.batch import Batch

BLOCK_SIZE = 256  # Every write has this shape, so that it compiles once.


class BufferView(NamedTuple):
    """A replay buffer as compiled code sees it.

    Attributes:
      packed: The [capacity, width] array that has one transition in each slot.
      size: The number of transitions that can be sampled.
      frames: The images that the transitions point at, if the observations are images.
      oldest: The slot of the oldest transition that can be sampled, if it may be other than 0.
      remaining: For each slot, the number of transitions that follow it in its episode. It is set
        only if the buffer holds episodes in order.
    """

    packed: jax.Array
    size: Any
    frames: jax.Array | None = None
    oldest: Any = None
    remaining: jax.Array | None = None


class Packing(Protocol):
    """Turns N transitions into an [N, width] float32 array."""

    @property
    def width(self) -> int: ...

    def pack(self, batch: Batch) -> np.ndarray: ...


class TransitionLayout(NamedTuple):
    """Packs a transition into one vector, so that sampling a batch is a single gather."""

    observation_size: int
    action_size: int

    @property
    def width(self) -> int:
        return 2 * self.observation_size + self.action_size + 2

    @property
    def transition_bytes(self) -> int:
        return 4 * self.width

    @property
    def scattered_transition_bytes(self) -> int:
        return self.transition_bytes

    def make_buffer(self, capacity: int, episodes: int | None = None) -> "ReplayBuffer":
        return ReplayBuffer(self, capacity)

    def pack(self, batch: Batch) -> np.ndarray:
        return np.column_stack(batch).astype(np.float32, copy=False)

    def unpack(self, packed: Any) -> Batch:
        """Splits [..., width] packed transitions into their fields."""
        reward = self.observation_size + self.action_size
        return Batch(
            observation=packed[..., : self.observation_size],
            action=packed[..., self.observation_size : reward],
            reward=packed[..., reward],
            mask=packed[..., reward + 1],
            next_observation=packed[..., reward + 2 : self.width],
        )

    def gather(self, view: BufferView, slots: jax.Array) -> Batch:
        return self.unpack(view.packed[slots])

    def rewards(self, view: BufferView, slots: jax.Array) -> jax.Array:
        """Gathers the rewards alone."""
        return view.packed[slots, self.observation_size + self.action_size]


class CircularArray:
    """A [capacity, width] device array that keeps the newest vectors appended to it.

    Vector number n, counted from the first ever added, is in slot `n % capacity`.
    """

    def __init__(self, capacity: int, width: int, dtype: type) -> None:
        self.capacity = capacity
        self.added = 0
        self._sharding: jax.sharding.Sharding | None = None
        self._empty: np.ndarray = np.zeros((0, width), dtype)
        self.array = jax.device_put(np.zeros((capacity, width), dtype))
        self._write(self._empty)  # Compiles the write before the run starts.

    def append(self, packed: np.ndarray) -> None:
        block = min(BLOCK_SIZE, self.capacity)
        for start in range(0, len(packed), block):
            self._write(packed[start : start + block])

    def read(self, numbers: np.ndarray) -> np.ndarray:
        """Copies the vectors with these numbers to the host."""
        return np.array(_gather(self.array, (numbers % self.capacity).astype(np.int32)))

    def restore(self, packed: np.ndarray, added: int) -> None:
        self.array, self.added = jax.device_put(jnp.array(packed), self._sharding), added

    def move_to(self, sharding: jax.sharding.Sharding) -> None:
        self.array, self._sharding = jax.device_put(self.array, sharding), sharding
        self._write(self._empty)

    def _write(self, packed: np.ndarray) -> None:
        block = np.zeros((BLOCK_SIZE, self._empty.shape[1]), self._empty.dtype)
        block[: len(packed)] = packed
        slots = np.full(BLOCK_SIZE, self.capacity, np.int32)  # Out of range, so dropped.
        slots[: len(packed)] = (self.added + np.arange(len(packed))) % self.capacity
        self.array = _scatter(self.array, slots, block)
        self.added += len(packed)


class ReplayBuffer(CircularArray):
    """Holds the newest transitions between float32 observations.

    `sizes` holds the arguments with which the layout's `make_buffer` makes an equal buffer.
    """

    def __init__(self, layout: Packing, capacity: int) -> None:
        super().__init__(capacity, layout.width, np.float32)
        self.sizes: tuple[int | None, ...] = (capacity,)
        self._layout = layout

    @property
    def view(self) -> BufferView:
        return BufferView(self.array, np.int32(min(self.added, self.capacity)))

    def add(self, batch: Batch) -> None:
        self.append(self._layout.pack(batch))

    def save(self) -> dict[str, Any]:
        return {"packed": np.array(self.array), "rows": np.int64(self.added)}

    def load(self, state: dict[str, Any]) -> None:
        self.restore(state["packed"], int(state["rows"]))

    def transitions_since(self, count: int) -> Iterator[tuple[int, Any]]:
        """Yields the transitions from number `count` on that are still held, for `write_at`."""
        for first in range(max(count, self.added - self.capacity), self.added, BLOCK_SIZE):
            yield first, self.read(first + np.arange(BLOCK_SIZE))[: self.added - first]

    def write_at(self, first: int, packed: Any) -> None:
        """Writes a block from another buffer's `transitions_since`, to keep a copy of it."""
        self.added = first
        self.append(packed)


@functools.partial(jax.jit, donate_argnums=0)
def _scatter(packed: jax.Array, slots: jax.Array, block: jax.Array) -> jax.Array:
    return packed.at[slots].set(block, mode="drop")


@jax.jit
def _gather(packed: jax.Array, slots: jax.Array) -> jax.Array:
    return packed[slots]
