"""Chunks: the pieces of RLDS episodes that travel between nodes."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acme_explore.replay.batch import Batch

STEP_FIELDS = ("observation", "action", "reward", "discount", "is_first", "is_last", "is_terminal")
NOT_REPORTED = -1
_COLUMNS = (*STEP_FIELDS, "success")
_OPTIONAL_COLUMNS = ("note", "frames", "intervened", "lateness")
_SCALARS = ("episode", "offset", "version", "length")
_HEADER = "header"
_FRAMES_RANK = 5  # Steps, cameras, height, width and channels. No other column has so many axes.


class Chunk(NamedTuple):
    """Consecutive RLDS steps: `length + 1` of them hold `length` transitions.

    Only the observation and flags of the final step count. Unless that step is the episode's last,
    the next chunk starts with it. Short prior episodes share a chunk, end to end, and `length`
    then also counts the last steps between them.

    Attributes:
      episode: The episode's number.
      offset: The index of the first step within its episode.
      version: For an online chunk, the step of the policy that acted. For a relabeled chunk, the
        number of online transitions that the labelers had consumed.
      success: Per step: 1 if the episode has succeeded by its end, 0 if not, or NOT_REPORTED.
      earlier: The frames before the first step's, if the agent sees a stack of frames. Each step
        then holds only its newest frame.
      note: The extras that the actor core stored with each step, if it stores any.
      intervened, lateness: Under `control_hz`, per step: whether its action is an operator's, and
        the seconds by which it started late. Such chunks do not travel through Reverb.
      frames: With `keep_frames`, per step: the cameras' small frames, which nothing trains on.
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
    earlier: np.ndarray | None = None
    note: np.ndarray | None = None
    intervened: np.ndarray | None = None
    lateness: np.ndarray | None = None
    frames: np.ndarray | None = None

    @property
    def length(self) -> int:
        return len(self.action) - 1

    @property
    def num_transitions(self) -> int:
        return self.length - int(self.is_last[:-1].sum())

    @property
    def ends_episode(self) -> bool:
        return bool(self.is_last[-1])

    def head(self, length: int) -> "Chunk":
        """Returns at most the first `length` transitions."""
        columns: dict[str, Any] = {
            name: getattr(self, name)[: length + 1] for name in self._columns
        }
        return self._replace(**columns)

    def stacked_observations(self) -> np.ndarray:
        """Returns what the agent sees at each step."""
        if self.earlier is None:
            return self.observation
        steps = len(self.earlier) + np.arange(self.length + 1)
        starts = np.maximum.accumulate(steps * self.is_first)
        return stacks(self._frames, steps, starts, len(self.earlier) + 1)

    def transitions(self, reward_shift: float = 0.0) -> Batch:
        """Returns the chunk's transitions. No transition starts at an episode's last step."""
        steps, observations = np.flatnonzero(~self.is_last[:-1]), self.stacked_observations()
        return Batch(
            observation=observations[steps],
            action=self.action[steps],
            reward=self.reward[steps] + np.float32(reward_shift),
            mask=self.discount[steps],
            next_observation=observations[steps + 1],
        )

    def to_item(self, padded_length: int = 0) -> dict[str, np.ndarray]:
        """Returns named arrays, which may be padded because a Reverb writer needs one shape."""
        item = {name: np.array(getattr(self, name), np.int64) for name in _SCALARS}
        for name in self._columns:
            column = self._frames if name == "observation" else getattr(self, name)
            if (padding := padded_length - self.length) > 0:
                item[name] = np.zeros((len(column) + padding, *column.shape[1:]), column.dtype)
                item[name][: len(column)] = column
            else:
                item[name] = np.ascontiguousarray(column)
        return item

    @classmethod
    def from_item(cls, item: Mapping[str, np.ndarray]) -> "Chunk":
        scalars = {name: item[name].item() for name in _SCALARS}
        steps = scalars.pop("length") + 1
        columns: dict[str, Any] = {name: item[name][:steps] for name in item.keys() - set(_SCALARS)}
        if depth := len(item["observation"]) - len(item["action"]):
            columns["earlier"], columns["observation"], _ = np.split(
                item["observation"], [depth, depth + steps]
            )
        return cls(**columns, **scalars)

    def to_reverb(self, padded_length: int) -> dict[str, np.ndarray]:
        """Returns the item with its scalars in one column, since Reverb's cost is per column."""
        item = self.to_item(padded_length)
        item[_HEADER] = np.array([item.pop(name) for name in _SCALARS])
        return item

    @classmethod
    def from_reverb(cls, columns: Sequence[np.ndarray]) -> "Chunk":
        """Reads an item's columns, which Reverb gives in the order of their names."""
        frames = ["frames"] * any(column.ndim == _FRAMES_RANK for column in columns)
        names = sorted((*_COLUMNS, _HEADER, *frames, "note")[: len(columns)])
        item = dict(zip(names, columns, strict=True))
        scalars = dict(zip(_SCALARS, item.pop(_HEADER), strict=True))
        return cls.from_item(item | scalars)

    @property
    def _columns(self) -> tuple[str, ...]:
        return *_COLUMNS, *(name for name in _OPTIONAL_COLUMNS if getattr(self, name) is not None)

    @property
    def _frames(self) -> np.ndarray:
        if self.earlier is None:
            return self.observation
        return np.concatenate([self.earlier, self.observation])


def stacks(frames: np.ndarray, steps: np.ndarray, starts: Any, size: int) -> np.ndarray:
    """Returns the stack of `size` frames that ends at each step, as [steps, size * frame].

    An episode's first frame, whose index is in `starts`, fills the places before it.
    """
    numbers = np.maximum(steps + np.arange(1 - size, 1)[:, None], starts).T
    return frames[numbers].reshape(len(steps), size * frames.shape[1])


def rebuild_episodes(chunks: Iterable[Chunk]) -> Iterator[dict[str, np.ndarray]]:
    """Joins chunks into RLDS columns and `success`, with one dict for each unbroken run of steps.

    Episodes may be interleaved, and each is yielded when it ends. A run that lacks its episode's
    start or end is yielded as a truncated episode.
    """
    unfinished: dict[tuple[int, int], list[Chunk]] = {}
    for chunk in chunks:
        run = unfinished.pop((chunk.episode, chunk.offset), [])
        run.append(chunk)
        if chunk.ends_episode:
            yield from _join(run)
        else:
            unfinished[chunk.episode, chunk.offset + chunk.length] = run
    for run in unfinished.values():
        yield from _join(run)


def _join(run: list[Chunk]) -> Iterator[dict[str, np.ndarray]]:
    steps = {}
    for name in _COLUMNS if run[0].frames is None else (*_COLUMNS, "frames"):
        without_last = (getattr(chunk, name)[:-1] for chunk in run)
        steps[name] = np.concatenate([*without_last, getattr(run[-1], name)[-1:]])
    steps["is_first"][0] = steps["is_last"][-1] = True
    for start, stop in itertools.pairwise([0, *np.flatnonzero(steps["is_last"]) + 1]):
        yield {name: column[start:stop] for name, column in steps.items()}
