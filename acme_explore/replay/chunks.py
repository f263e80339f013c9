"""Chunks: the pieces of RLDS episodes that travel between nodes."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from acme_explore.replay.batch import Batch

STEP_FIELDS = ("observation", "action", "reward", "discount", "is_first", "is_last", "is_terminal")
NOT_REPORTED = -1


class Chunk(NamedTuple):
    """`length` transitions as `length + 1` RLDS steps.

    Only the observation and flags of the final step count. Unless it is the episode's last, the
    next chunk starts with it.

    Attributes:
      episode: The episode's number.
      offset: The index of the first step within its episode.
      version: Online, the step of the policy that acted. Relabeled, the online rows that the
        labelers had consumed.
      success: Per step: 1 if the episode has succeeded by its end, 0 if not, or NOT_REPORTED.
    """

    observation: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    discount: np.ndarray
    is_first: np.ndarray
    is_last: np.ndarray
    is_terminal: np.ndarray
    success: np.ndarray
    episode: int
    offset: int
    version: int

    @property
    def length(self) -> int:
        return len(self.action) - 1

    @property
    def ends_episode(self) -> bool:
        return bool(self.is_last[-1])

    def head(self, length: int) -> "Chunk":
        """Returns at most the first `length` transitions."""
        columns: dict[str, Any] = {name: getattr(self, name)[: length + 1] for name in _COLUMNS}
        return self._replace(**columns)

    def transitions(self, reward_shift: float = 0.0) -> Batch:
        return Batch(
            observation=self.observation[:-1],
            action=self.action[:-1],
            reward=self.reward[:-1] + np.float32(reward_shift),
            mask=self.discount[:-1],
            next_observation=self.observation[1:],
        )

    def to_item(self, padded_length: int = 0) -> dict[str, np.ndarray]:
        """Returns arrays under ITEM_FIELDS. Reverb's writers need one shape, hence the padding."""
        item = {name: np.array(getattr(self, name), np.int64) for name in _SCALARS}
        for name in _COLUMNS:
            column = getattr(self, name)
            steps = max(padded_length, self.length) + 1
            item[name] = np.zeros((steps, *column.shape[1:]), column.dtype)
            item[name][: len(column)] = column
        return item

    @classmethod
    def from_item(cls, item: Mapping[str, np.ndarray]) -> "Chunk":
        scalars = {name: item[name].item() for name in _SCALARS}
        steps = scalars.pop("length") + 1
        columns: dict[str, Any] = {name: item[name][:steps] for name in _COLUMNS}
        return cls(**columns, **scalars)


_COLUMNS = (*STEP_FIELDS, "success")
_SCALARS = ("episode", "offset", "version", "length")
ITEM_FIELDS = tuple(sorted(_COLUMNS + _SCALARS))


def cut_chunk(steps: Mapping[str, np.ndarray], episode: int, offset: int, length: int) -> Chunk:
    """Cuts a chunk from an episode's RLDS columns.

    Missing labels become NaN, so that training on one by mistake stops the run.
    """
    columns = {name: column[offset : offset + length + 1] for name, column in steps.items()}
    size = len(columns["action"])
    missing = np.full(size, np.nan, np.float32)
    return Chunk(
        **{"reward": missing, "discount": missing, **columns},
        success=np.full(size, NOT_REPORTED, np.int8),
        episode=episode,
        offset=offset,
        version=0,
    )


def rebuild_episodes(chunks: Iterable[Chunk]) -> list[dict[str, np.ndarray]]:
    """Joins chunks, in any order, into RLDS columns: one dict for each unbroken run of steps.

    A run that lacks its episode's start or end stands as an episode cut off by time.
    """
    runs: list[list[Chunk]] = []
    follows = None
    for chunk in sorted(chunks, key=lambda chunk: (chunk.episode, chunk.offset)):
        if (chunk.episode, chunk.offset) != follows:
            runs.append([])
        runs[-1].append(chunk)
        follows = chunk.episode, chunk.offset + chunk.length
    return [_join(run) for run in runs]


def _join(run: list[Chunk]) -> dict[str, np.ndarray]:
    steps = {}
    for name in STEP_FIELDS:
        bodies = (getattr(chunk, name)[:-1] for chunk in run)
        steps[name] = np.concatenate(list(itertools.chain(bodies, [getattr(run[-1], name)[-1:]])))
    steps["is_first"][0] = steps["is_last"][-1] = True
    return steps
