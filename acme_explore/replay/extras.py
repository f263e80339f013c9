"""Rows that carry more than a transition: the actor's note, and their place in an episode."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np

from acme_explore.replay.batch import Batch, concatenate
from acme_explore.replay.buffer import ReplayBuffer, TransitionLayout
from acme_explore.replay.chunks import Chunk


class BatchWithExtras(NamedTuple):
    """Transitions in their order, and their [N, note_size] notes."""

    batch: Batch
    extras: np.ndarray


@dataclasses.dataclass(frozen=True)
class ExtrasLayout:
    """A row is a `plain` one, whose samplers still read it, and then its note.

    If `episodic`, rows lie in whole episodes, and each ends with the number that follow it.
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
    """Holds back the chunks of interleaved episodes until each has ended."""

    def __init__(self) -> None:
        self._unfinished: dict[tuple[int, int], list[BatchWithExtras]] = {}

    def add(self, chunk: Chunk, rows: BatchWithExtras) -> BatchWithExtras | None:
        """Returns the episode that the chunk ends, if it does."""
        run = self._unfinished.pop((chunk.episode, chunk.offset), [])
        run.append(rows)
        if not chunk.ends_episode:
            self._unfinished[chunk.episode, chunk.offset + chunk.length] = run
            return None
        batches, extras = zip(*run, strict=True)
        return BatchWithExtras(concatenate(batches), np.concatenate(extras))


ROLLOUT_INFO = "rollout_info"  # The name under which a rule finds them among the weights.


class RolloutInfo(NamedTuple):
    """For each slot of the ring, what a transition does not say. A chunk's rows lie in order."""

    episode: Any
    starts_chunk: Any
    ends_episode: Any
    extras: Any

    @classmethod
    def zeros(cls, capacity: int, extras_size: int) -> "RolloutInfo":
        episode, flags = np.zeros(capacity, np.int32), np.zeros(capacity, bool)
        return cls(episode, flags, flags.copy(), np.zeros((capacity, extras_size), np.float32))

    def add(self, chunk: Chunk, first_row: int) -> None:
        steps = np.arange(chunk.length)
        slots = (first_row + steps) % len(self.episode)
        self.episode[slots] = chunk.episode % (2**31 - 1)
        self.starts_chunk[slots] = steps == 0
        self.ends_episode[slots] = chunk.is_last[1:]
        if self.extras.size and chunk.note is not None:
            self.extras[slots] = chunk.note[:-1]
