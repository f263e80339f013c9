"""What replay can store beside a transition: the actor's extras, and its place in an episode."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np

from acme_explore.replay.batch import Batch, concatenate
from acme_explore.replay.buffer import ReplayBuffer, TransitionLayout
from acme_explore.replay.chunks import Chunk

ROLLOUT_INFO = "rollout_info"  # The key of the `RolloutInfo` among an update rule's weights.


class BatchWithExtras(NamedTuple):
    """N consecutive transitions and their [N, extras_size] extras."""

    batch: Batch
    extras: np.ndarray


@dataclasses.dataclass(frozen=True)
class ExtrasLayout:
    """Packs a transition as `plain` does, followed by its extras.

    Samplers for the `plain` layout can therefore read it too. If `episodic`, the buffer holds whole
    episodes, and each vector ends with the number of transitions that follow it in its episode.
    """

    plain: TransitionLayout
    extras_size: int = 0
    episodic: bool = False

    @property
    def width(self) -> int:
        return self.plain.width + self.extras_size + self.episodic

    @property
    def transition_bytes(self) -> int:
        return 4 * self.width

    def make_buffer(self, capacity: int, episodes: int | None = None) -> ReplayBuffer:
        return ReplayBuffer(self, capacity)

    def pack(self, batch: Batch, extras: Any = 0.0, steps_left: Any = 0) -> np.ndarray:
        packed = np.zeros((len(batch.action), self.width), np.float32)
        packed[:, : self.plain.width] = self.plain.pack(batch)
        self.extras(packed)[:] = extras
        if self.episodic:
            packed[:, -1] = steps_left
        return packed

    def extras(self, packed: Any) -> Any:
        return packed[..., self.plain.width : self.plain.width + self.extras_size]

    def steps_left(self, packed: jax.Array) -> jax.Array:
        return packed[..., -1]


class EpisodeJoiner:
    """Collects the chunks of interleaved episodes, and returns each episode when it ends."""

    def __init__(self) -> None:
        self._unfinished: dict[tuple[int, int], list[BatchWithExtras]] = {}

    def add(self, chunk: Chunk, batch: BatchWithExtras) -> BatchWithExtras | None:
        """Takes a chunk and its transitions. Returns the whole episode if the chunk ends it."""
        run = self._unfinished.pop((chunk.episode, chunk.offset), [])
        run.append(batch)
        if not chunk.ends_episode:
            self._unfinished[chunk.episode, chunk.offset + chunk.length] = run
            return None
        batches, extras = zip(*run, strict=True)
        return BatchWithExtras(concatenate(batches), np.concatenate(extras))


class RolloutInfo(NamedTuple):
    """What on-policy learning needs to know about each slot of the replay buffer.

    The transitions of a chunk are in consecutive slots.

    Attributes:
      episode: The [capacity] episode numbers.
      starts_chunk: Whether a slot holds the first transition of a chunk.
      ends_episode: Whether a slot holds the last transition of an episode.
      extras: The [capacity, extras_size] values that the actor stored with each action.
    """

    episode: Any
    starts_chunk: Any
    ends_episode: Any
    extras: Any

    @classmethod
    def zeros(cls, capacity: int, extras_size: int) -> "RolloutInfo":
        episode, flags = np.zeros(capacity, np.int32), np.zeros(capacity, bool)
        return cls(episode, flags, flags.copy(), np.zeros((capacity, extras_size), np.float32))

    def add(self, chunk: Chunk, first_step: int) -> None:
        steps = np.arange(chunk.length)
        slots = (first_step + steps) % len(self.episode)
        self.episode[slots] = chunk.episode % (2**31 - 1)
        self.starts_chunk[slots] = steps == 0
        self.ends_episode[slots] = chunk.is_last[1:]
        if self.extras.size and chunk.note is not None:
            self.extras[slots] = chunk.note[:-1]
