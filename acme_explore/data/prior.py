"""`Prior`: converted prior data, which lies in the cache and which nodes map into memory."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from acme_explore.data.adapt.task_adapter import ACTION_LIMIT
from acme_explore.data.episode import Episode
from acme_explore.replay.batch import Batch, concatenate
from acme_explore.replay.chunks import stacks

_STEPS = "steps.float32"
_FRAMES = "frames.uint8"
_LENGTHS = "lengths.npy"
_INFO = "info.json"
FINDINGS = "findings.json"


@dataclasses.dataclass(frozen=True)
class PriorShard:
    """One converted source: its episodes' steps end to end, in memory-mapped files.

    Missing labels are NaN, so that a run which reads them stops with an error.

    Attributes:
      clipped: The number of action values that lay outside the environment's bounds.
      fingerprint: Identifies the content, so that a resumed run can tell that its data changed.
      frame_stack: For pixels, the number of frames in an observation. `observation_size` is then
        the number of bytes in one frame.
      convert: Changes the actions as they are read, given their observations.
    """

    folder: Path
    observation_size: int
    action_size: int
    episodes: int
    transitions: int
    clipped: int
    fingerprint: str
    frame_stack: int | None = None
    convert: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None

    def with_actions(self, convert: Callable, key: str) -> "PriorShard":
        """Returns the shard with other actions, for this process. `key` identifies `convert`."""
        return dataclasses.replace(self, convert=convert, fingerprint=f"{self.fingerprint}-{key}")

    def __reduce__(self) -> tuple[Any, ...]:
        assert not self.convert
        return read_shard, (self.folder,)

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        """Each episode's number of steps."""
        return np.load(self.folder / _LENGTHS)

    @property
    def findings(self) -> str:
        """What the validator found during conversion, as JSON. It is null if none ran."""
        return (self.folder / FINDINGS).read_text("utf-8")

    @property
    def actions(self) -> np.ndarray:
        """Each transition's action, in [-1, 1]."""
        return np.delete(self._actions_and_labels(slice(None))["action"], self._last_steps, axis=0)

    @property
    def rewards(self) -> np.ndarray:
        """Each transition's reward, which is NaN where it is not known."""
        return np.delete(self._steps[:, -2], self._last_steps)

    @functools.cached_property
    def _last_steps(self) -> np.ndarray:
        return np.cumsum(self.lengths) - 1

    @functools.cached_property
    def _transitions_until(self) -> np.ndarray:
        return np.cumsum(self.lengths - 1)

    @functools.cached_property
    def _steps(self) -> np.ndarray:
        """Each step's action, reward and discount, after its observation unless that is a frame."""
        floats = 0 if self.frame_stack else self.observation_size
        return self._mapped(_STEPS, np.float32, floats + self.action_size + 2)

    @functools.cached_property
    def _observations(self) -> np.ndarray:
        if self.frame_stack:
            return self._mapped(_FRAMES, np.uint8, self.observation_size)
        return self._steps[:, : self.observation_size]

    def transitions_at(self, numbers: np.ndarray) -> Batch:
        """Returns the transitions with these numbers.

        An episode has one more step than transitions, so a transition's step is its number plus the
        number of earlier episodes.
        """
        episodes = np.searchsorted(self._transitions_until, numbers, side="right")
        steps, starts = numbers + episodes, self._last_steps[episodes] + 1 - self.lengths[episodes]
        observation, successor = (
            stacks(self._observations, each, starts, self.frame_stack or 1)
            for each in (steps, steps + 1)
        )
        action, reward, discount = self._actions_and_labels(steps).values()
        return Batch(observation, action, reward, discount, successor)

    def frames_before(self, step: int) -> np.ndarray | None:
        """Returns the frames stacked before a step, for `Chunk.earlier`, or None if none are."""
        if not self.frame_stack or self.frame_stack == 1:
            return None
        episode = np.searchsorted(self._last_steps, step)
        start = self._last_steps[episode] + 1 - self.lengths[episode]
        return self._observations[np.maximum(step + np.arange(1 - self.frame_stack, 0), start)]

    def numbers_around(self, number: int, at_most: int) -> np.ndarray:
        """Returns the numbers of up to `at_most` transitions around this one, in its episode."""
        episode = np.searchsorted(self._transitions_until, number, side="right")
        stop = self._transitions_until[episode]
        start = stop - (self.lengths[episode] - 1)
        start = max(start, min(number - at_most // 2, stop - at_most))
        return np.arange(start, min(stop, start + at_most))

    def rlds_steps(self, start: int, stop: int) -> dict[str, np.ndarray]:
        """Returns the steps from `start` up to `stop`, under RLDS's field names."""
        ends, steps = self._last_steps, np.arange(start - 1, stop)
        is_last = ends[np.searchsorted(ends, steps)] == steps
        columns = {
            "observation": self._observations[steps[1:]],
            **self._actions_and_labels(steps[1:]),
        }
        before = self._steps[steps[:-1], -1]
        flags = {"is_first": is_last[:-1] | (steps[1:] == 0), "is_last": is_last[1:]}
        return columns | flags | {"is_terminal": is_last[1:] & (before == 0)}

    def _actions_and_labels(self, steps: np.ndarray | slice) -> dict[str, np.ndarray]:
        values = self._steps[steps, -2 - self.action_size :]
        action = values[:, :-2]
        action = self.convert(action, self._observations[steps]) if self.convert else action
        return {"action": action, "reward": values[:, -2], "discount": values[:, -1]}

    def _mapped(self, name: str, dtype: type, width: int) -> np.ndarray:
        shape = self.transitions + self.episodes, width
        return np.asarray(np.memmap(self.folder / name, dtype, "r", shape=shape))


@dataclasses.dataclass(frozen=True)
class Prior:
    """All the prior data of a run.

    `weights` set how often each shard is sampled. Without them, all transitions are equally likely.
    `warnings` are the validator's, for the user to see at every start.
    """

    shards: tuple[PriorShard, ...]
    weights: tuple[float, ...] | None = None
    warnings: tuple[str, ...] = dataclasses.field(default=(), compare=False)

    @property
    def transitions(self) -> int:
        return sum(shard.transitions for shard in self.shards)

    @property
    def shares(self) -> np.ndarray:
        """The probability of sampling from each shard."""
        weights = np.array(self.weights or [shard.transitions for shard in self.shards], float)
        return weights / weights.sum()

    @property
    def longest_episode(self) -> int:
        """The most transitions that some episode of every source has."""
        return min(int(shard.lengths.max()) - 1 for shard in self.shards)

    def fingerprint(self) -> str:
        return "+".join(shard.fingerprint for shard in self.shards)

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        """Returns `count` independently sampled transitions, in their order on disk."""
        return concatenate(
            [shard.transitions_at(numbers) for shard, numbers in self.sample_numbers(count, rng)]
        )

    def sample_numbers(
        self, count: int, rng: np.random.Generator
    ) -> list[tuple[PriorShard, np.ndarray]]:
        """Returns each shard with the sorted numbers of the transitions sampled from it."""
        pairs = zip(self.shards, rng.multinomial(count, self.shares), strict=True)
        return [(shard, np.sort(rng.integers(shard.transitions, size=n))) for shard, n in pairs]


class Features(NamedTuple):
    """Keeps cameras' features out of a fingerprint, so that a run resumes on another processor.

    Attributes:
      state_columns: The other values of an observation.
      digest: Returns what stands for the features, once all episodes are written.
    """

    state_columns: np.ndarray
    digest: Callable[[], bytes]


def write_shard(
    folder: Path,
    episodes: Iterable[Episode],
    frame_stack: int | None = None,
    features: Features | None = None,
) -> None:
    """Writes a shard to an empty folder, one converted episode at a time."""
    digest, lengths, clipped = hashlib.sha256(), [], 0
    with (folder / _STEPS).open("wb") as steps_file, (folder / _FRAMES).open("wb") as frames_file:
        for episode in episodes:
            observation, action = episode.columns["observation"], episode.columns["action"][:-1]
            floats = 0 if frame_stack else observation.shape[1]
            steps = np.zeros((episode.steps, floats + action.shape[1] + 2), np.float32)
            steps[:, :floats] = observation[:, :floats]
            steps[:-1, floats:-2] = action.clip(-ACTION_LIMIT, ACTION_LIMIT)
            for column, label in (-2, "reward"), (-1, "discount"):
                values = episode.columns.get(label)
                steps[:-1, column] = np.nan if values is None else values[:-1]
            clipped += int((np.abs(action) > 2 - ACTION_LIMIT).sum())
            lengths.append(episode.steps)
            steps_file.write(content := steps.tobytes())
            frames_file.write(frames := observation[:, floats:].tobytes())
            if features:
                content = steps[:, features.state_columns].tobytes() + steps[:, floats:].tobytes()
            digest.update(content)
            digest.update(frames)
    digest.update(features.digest() if features else b"")
    np.save(folder / _LENGTHS, lengths)
    digest.update(np.array(lengths).data)
    sizes = observation.shape[1], action.shape[1]
    counts = len(lengths), sum(lengths) - len(lengths), clipped
    info = [*sizes, *counts, digest.hexdigest()[:16], frame_stack]
    (folder / _INFO).write_text(json.dumps(info), "utf-8")


def read_shard(folder: Path) -> PriorShard:
    return PriorShard(folder, *json.loads((folder / _INFO).read_bytes()))


def is_complete(folder: Path) -> bool:
    """Returns whether a folder holds a shard with nothing lost to a crash or a file cleaner."""
    try:
        shard = read_shard(folder)
        json.loads(shard.findings)
        return shard.lengths.sum() == len(shard._steps) == len(shard._observations)
    except (OSError, ValueError, TypeError, EOFError):
        return False
