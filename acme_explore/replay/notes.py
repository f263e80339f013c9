"""Rows that carry more than a transition: the actor's note, and their place in an episode."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np

from acme_explore.replay.batch import Batch, concatenate
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.ring import Ring, RowLayout


class NotedRows(NamedTuple):
    """Transitions in their order, and their [N, note_size] notes."""

    batch: Batch
    notes: np.ndarray


@dataclasses.dataclass(frozen=True)
class NotedLayout:
    """A row is a `plain` one, whose samplers still read it, and then its note.

    If `episodic`, rows lie in whole episodes, and each ends with the number that follow it.
    """

    plain: RowLayout
    note_size: int = 0
    episodic: bool = False

    @property
    def width(self) -> int:
        return self.plain.width + self.note_size + self.episodic

    @property
    def row_bytes(self) -> int:
        return 4 * self.width

    def make_ring(self, capacity: int, episodes: int | None = None) -> Ring:
        return Ring(self, capacity)

    def pack(self, batch: Batch, notes: Any = 0.0, rows_left: Any = 0) -> np.ndarray:
        packed = np.zeros((len(batch.action), self.width), np.float32)
        packed[:, : self.plain.width] = self.plain.pack(batch)
        self.notes(packed)[:] = notes
        if self.episodic:
            packed[:, -1] = rows_left
        return packed

    def notes(self, packed: Any) -> Any:
        return packed[..., self.plain.width : self.plain.width + self.note_size]

    def rows_left(self, packed: jax.Array) -> jax.Array:
        return packed[..., -1]


class EpisodeJoiner:
    """Holds back the chunks of interleaved episodes until each has ended."""

    def __init__(self) -> None:
        self._unfinished: dict[tuple[int, int], list[NotedRows]] = {}

    def add(self, chunk: Chunk, rows: NotedRows) -> NotedRows | None:
        """Returns the episode that the chunk ends, if it does."""
        run = self._unfinished.pop((chunk.episode, chunk.offset), [])
        run.append(rows)
        if not chunk.ends_episode:
            self._unfinished[chunk.episode, chunk.offset + chunk.length] = run
            return None
        batches, notes = zip(*run, strict=True)
        return NotedRows(concatenate(batches), np.concatenate(notes))
