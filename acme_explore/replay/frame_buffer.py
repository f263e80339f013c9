"""The replay buffer for images, which stores each frame once in device memory."""

import collections
import dataclasses
import hashlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BLOCK_SIZE, BufferView, CircularArray
from acme_explore.specs.pixels import PixelSpec

_TRANSITIONS_PER_SPARE_FRAME = 8  # An episode has one more frame than transitions.
_TRANSITIONS_PER_RECENT_FRAME = 32
_MAX_RECENT_FRAMES = 8192


@dataclasses.dataclass(frozen=True)
class FrameLayout:
    """Packs a transition into int32 values that point at its frames.

    The slots of its `stack + 1` frames come first, then the bits of its action, reward and mask.
    """

    pixels: PixelSpec
    action_size: int

    @property
    def width(self) -> int:
        return self.pixels.stack + self.action_size + 3

    @property
    def transition_bytes(self) -> int:
        frame_bytes = self.pixels.frame_bytes
        return 4 * self.width + frame_bytes + frame_bytes // _TRANSITIONS_PER_SPARE_FRAME

    @property
    def scattered_transition_bytes(self) -> int:
        """The size of a transition that shares no frame with another."""
        return 4 * self.width + (self.pixels.stack + 1) * self.pixels.frame_bytes

    def make_buffer(self, capacity: int, episodes: int | None = None) -> "FrameReplayBuffer":
        """Returns an empty buffer.

        `episodes` is the most unbroken runs that its transitions can form, if that is known.
        """
        return FrameReplayBuffer(self, capacity, episodes)

    def gather(self, view: BufferView, slots: jax.Array) -> Batch:
        assert view.frames is not None
        packed = view.packed[slots]
        return self.unpack(packed, view.frames[packed[..., : self.pixels.stack + 1]])

    def rewards(self, view: BufferView, slots: jax.Array) -> jax.Array:
        """Gathers the rewards alone."""
        return view.packed[slots, -2].view(np.float32)

    def unpack(self, packed: Any, frames: Any) -> Batch:
        """Joins [..., width] packed transitions and their [..., stack + 1, frame_bytes] frames."""
        values = packed[..., self.pixels.stack + 1 :].view(np.float32)
        shape = (*packed.shape[:-1], self.pixels.stack * self.pixels.frame_bytes)
        return Batch(
            observation=frames[..., :-1, :].reshape(shape),
            action=values[..., :-2],
            reward=values[..., -2],
            mask=values[..., -1],
            next_observation=frames[..., 1:, :].reshape(shape),
        )


class FrameReplayBuffer:
    """Takes transitions with whole frame stacks, and stores only the frames not seen recently.

    Frames are recognised by their hash, so transitions may come from many episodes in any order. If
    episodes are so short that the frame array fills first, the oldest transitions are evicted
    early.
    """

    def __init__(self, layout: FrameLayout, capacity: int, episodes: int | None = None) -> None:
        stack = layout.pixels.stack
        self.capacity, self.sizes = capacity, (capacity, episodes)
        self._layout = layout
        recent = min(capacity // _TRANSITIONS_PER_RECENT_FRAME, _MAX_RECENT_FRAMES)
        self._max_recent = max(stack + 1, recent)
        if episodes is None:
            spare = max(capacity // _TRANSITIONS_PER_SPARE_FRAME, 2 * self._max_recent)
        else:
            spare = episodes * (stack if episodes == capacity else 1) + 2 * self._max_recent
        self._table = CircularArray(capacity, layout.width, np.int32)
        self._frames = CircularArray(capacity + spare, layout.pixels.frame_bytes, np.uint8)
        # For each slot, a lower bound on the numbers of the frames that its transition uses.
        self._floors = np.zeros(capacity, np.int64)
        self._oldest = 0
        self._recent: collections.OrderedDict[bytes, int] = collections.OrderedDict()

    @property
    def added(self) -> int:
        return self._table.added

    @added.setter
    def added(self, count: int) -> None:
        """Jumps to another count, which evicts all the transitions held so far."""
        if count != self._table.added:
            self._table.added = self._oldest = count

    @property
    def view(self) -> BufferView:
        size, oldest = np.int32(self.added - self._oldest), np.int32(self._oldest % self.capacity)
        return BufferView(self._table.array, size, self._frames.array, oldest)

    def add(self, batch: Batch) -> None:
        pixels = self._layout.pixels
        new: list[np.ndarray] = []
        slots = np.zeros((len(batch.action), pixels.stack + 1), np.int32)
        for index, pair in enumerate(zip(batch.observation, batch.next_observation, strict=True)):
            floor = self._frames.added + len(new) - self._max_recent
            self._floors[(self.added + index) % self.capacity] = max(0, floor)
            frames = [*pair[0].reshape(pixels.stack, -1), pair[1][-pixels.frame_bytes :]]
            slots[index] = [self._number_of(frame, new) % self._frames.capacity for frame in frames]
        values = np.column_stack([batch.action, batch.reward, batch.mask]).astype(np.float32, "C")
        self._table.append(np.hstack([slots, values.view(np.int32)]))
        self._frames.append(np.array(new))

        self._oldest = max(self._oldest, self.added - self.capacity)
        overwritten = self._frames.added - self._frames.capacity
        while (
            self._floors[self._oldest % self.capacity] < overwritten and self._oldest < self.added
        ):
            self._oldest += 1

    def move_to(self, sharding: jax.sharding.Sharding) -> None:
        self._table.move_to(sharding)
        self._frames.move_to(sharding)

    def save(self) -> dict[str, Any]:
        return {
            "packed": np.array(self._table.array),
            "rows": np.int64(self.added),
            "frames": np.array(self._frames.array),
            "frames_added": np.int64(self._frames.added),
            "floors": self._floors.copy(),
            "oldest": np.int64(self._oldest),
        }

    def load(self, state: dict[str, Any]) -> None:
        frames, count = state["frames"], int(state["frames_added"])
        self._table.restore(state["packed"], int(state["rows"]))
        self._frames.restore(frames, count)
        self._floors, self._oldest = state["floors"].copy(), int(state["oldest"])
        recent = range(max(0, count - self._max_recent), count)
        self._recent = collections.OrderedDict(
            (_digest(frames[n % len(frames)]), n) for n in recent
        )

    def transitions_since(self, count: int) -> Iterator[tuple[int, Any]]:
        """Yields the transitions from number `count` on that are still held, for `write_at`."""
        for first in range(max(count, self._oldest), self.added, BLOCK_SIZE):
            packed = self._table.read(first + np.arange(BLOCK_SIZE))
            frames = self._frames.read(packed[:, : self._layout.pixels.stack + 1])
            held = slice(self.added - first)
            yield first, {"packed": packed[held], "frames": frames[held]}

    def write_at(self, first: int, packed: Any) -> None:
        self.added = first
        self.add(self._layout.unpack(**packed))

    def _number_of(self, frame: np.ndarray, new: list[np.ndarray]) -> int:
        """Returns a frame's number. A frame that was not seen recently is appended to `new`."""
        digest = _digest(frame)
        if digest not in self._recent:
            self._recent[digest] = self._frames.added + len(new)
            new.append(frame)
            if len(self._recent) > self._max_recent:
                self._recent.popitem(last=False)
        return self._recent[digest]


def _digest(frame: np.ndarray) -> bytes:
    return hashlib.sha256(frame.tobytes()).digest()
