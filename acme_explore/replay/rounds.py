"""Rounds: rows that all come from one policy, and together earn one update."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from acme_explore.replay.chunks import Chunk

MARKS = "marks"  # The name under which a rule finds them among the weights.
MAX_ROUND_CHUNK = 4096


class Marks(NamedTuple):
    """For each slot of the ring, what a transition does not say. A chunk's rows lie in order."""

    episode: Any
    starts_chunk: Any
    ends_episode: Any
    note: Any

    def add(self, chunk: Chunk, first_row: int) -> None:
        steps = np.arange(chunk.length)
        slots = (first_row + steps) % len(self.episode)
        self.episode[slots] = chunk.episode % (2**31 - 1)
        self.starts_chunk[slots] = steps == 0
        self.ends_episode[slots] = chunk.is_last[1:]
        if self.note.size and chunk.note is not None:
            self.note[slots] = chunk.note[:-1]


@dataclasses.dataclass(frozen=True)
class Rounds:
    """Each of `environments` takes `first_steps` in the first round, and `steps` in the others."""

    environments: int
    first_steps: int
    steps: int
    note_size: int = 0

    @property
    def first_rows(self) -> int:
        return self.environments * self.first_steps

    @property
    def rows(self) -> int:
        return self.environments * self.steps

    @property
    def capacity(self) -> int:
        return max(self.first_rows, self.rows)

    def around(self, row: int) -> range:
        """Returns the rows of the round that this one belongs to."""
        if row < self.first_rows:
            return range(self.first_rows)
        start = row - (row - self.first_rows) % self.rows
        return range(start, start + self.rows)

    def count_within(self, env_steps: Any) -> Any:
        return 1 + (env_steps - self.first_rows) // self.rows

    def blank_marks(self) -> Marks:
        flags = (np.zeros(self.capacity, kind) for kind in (np.int32, bool, bool))
        return Marks._make([*flags, np.zeros((self.capacity, self.note_size), np.float32)])
