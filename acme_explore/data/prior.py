"""Prior data as the agent sees it. It lies in the cache, and nodes map it into memory."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from acme_explore.data.episode import Episode
from acme_explore.data.fitting import ACTION_LIMIT
from acme_explore.replay.batch import Batch, concatenate

_STEPS = "steps.float32"
_LENGTHS = "lengths.npy"
_INFO = "info.json"


@dataclasses.dataclass(frozen=True)
class Part:
    """One source's steps, with episodes end to end. Missing labels are NaN, and so stop a run.

    Attributes:
      clipped: The number of action values that lay outside the environment's bounds.
      fingerprint: Identifies the content, so that a resumed run can tell that its data changed.
    """

    folder: Path
    observation_size: int
    action_size: int
    episodes: int
    transitions: int
    clipped: int
    fingerprint: str

    def __reduce__(self) -> tuple[Any, ...]:
        return read_part, (self.folder,)

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        """Each episode's number of steps."""
        return np.load(self.folder / _LENGTHS)

    @functools.cached_property
    def _last_steps(self) -> np.ndarray:
        return np.cumsum(self.lengths) - 1

    @functools.cached_property
    def _rows_until(self) -> np.ndarray:
        return np.cumsum(self.lengths - 1)

    @functools.cached_property
    def _steps(self) -> np.ndarray:
        shape = self.transitions + self.episodes, self.observation_size + self.action_size + 2
        return np.asarray(np.memmap(self.folder / _STEPS, np.float32, "r", shape=shape))

    def rows(self, numbers: np.ndarray) -> Batch:
        """Returns transitions by number. Each earlier episode's last step lies between them."""
        steps = numbers + np.searchsorted(self._rows_until, numbers, side="right")
        successors = self._steps[steps + 1, : self.observation_size]
        observation, action, reward, discount = self._columns(self._steps[steps]).values()
        return Batch(observation, action, reward, discount, successors)

    def rows_around(self, number: int, at_most: int) -> np.ndarray:
        """Returns the numbers of the rows in the same episode as this one."""
        episode = np.searchsorted(self._rows_until, number, side="right")
        stop = self._rows_until[episode]
        start = stop - (self.lengths[episode] - 1)
        start = max(start, min(number - at_most // 2, stop - at_most))
        return np.arange(start, min(stop, start + at_most))

    def rlds_steps(self, start: int, stop: int) -> dict[str, np.ndarray]:
        """Returns a stretch of steps, under RLDS's names."""
        ends, steps = self._last_steps, np.arange(start - 1, stop)
        is_last = ends[np.searchsorted(ends, steps)] == steps
        columns = self._columns(np.array(self._steps[start:stop]))
        before = self._steps[steps[:-1], -1]
        flags = {"is_first": is_last[:-1] | (steps[1:] == 0), "is_last": is_last[1:]}
        return columns | flags | {"is_terminal": is_last[1:] & (before == 0)}

    def _columns(self, steps: np.ndarray) -> dict[str, np.ndarray]:
        observation, action = np.split(steps[:, :-2], [self.observation_size], axis=1)
        labels = {"reward": steps[:, -2], "discount": steps[:, -1]}
        return {"observation": observation, "action": action, **labels}


@dataclasses.dataclass(frozen=True)
class Prior:
    """`weights` set how often each part is drawn from. Without them all rows are equally likely."""

    parts: tuple[Part, ...]
    weights: tuple[float, ...] | None = None

    @property
    def transitions(self) -> int:
        return sum(part.transitions for part in self.parts)

    @property
    def shares(self) -> np.ndarray:
        weights = np.array(self.weights or [part.transitions for part in self.parts], float)
        return weights / weights.sum()

    def fingerprint(self) -> str:
        return "+".join(part.fingerprint for part in self.parts)

    def draw(self, count: int, rng: np.random.Generator) -> Batch:
        """Returns `count` independently drawn transitions, in the order of the disk."""
        return concatenate([part.rows(numbers) for part, numbers in self.draw_numbers(count, rng)])

    def draw_numbers(self, count: int, rng: np.random.Generator) -> list[tuple[Part, np.ndarray]]:
        pairs = zip(self.parts, rng.multinomial(count, self.shares), strict=True)
        return [(part, np.sort(rng.integers(part.transitions, size=n))) for part, n in pairs]


def write_part(folder: Path, episodes: Iterable[Episode]) -> None:
    """Fills an empty folder from fitted episodes, one at a time."""
    digest, lengths, clipped = hashlib.sha256(), [], 0
    with (folder / _STEPS).open("wb") as file:
        for episode in episodes:
            observation, action = episode.columns["observation"], episode.columns["action"][:-1]
            size = observation.shape[1]
            steps = np.zeros((episode.steps, size + action.shape[1] + 2), np.float32)
            steps[:, :size] = observation
            steps[:-1, size:-2] = action.clip(-ACTION_LIMIT, ACTION_LIMIT)
            for place, label in (-2, "reward"), (-1, "discount"):
                steps[:-1, place] = (
                    episode.columns[label][:-1] if label in episode.columns else np.nan
                )
            clipped += int((np.abs(action) > 2 - ACTION_LIMIT).sum())
            lengths.append(episode.steps)
            digest.update(steps.data)
            file.write(steps.data)
    np.save(folder / _LENGTHS, lengths)
    digest.update(np.array(lengths).data)
    counts = size, action.shape[1], len(lengths), sum(lengths) - len(lengths), clipped
    (folder / _INFO).write_text(json.dumps([*counts, digest.hexdigest()[:16]]), "utf-8")


def read_part(folder: Path) -> Part:
    return Part(folder, *json.loads((folder / _INFO).read_bytes()))


def is_whole(folder: Path) -> bool:
    """Whether a folder holds a part, with nothing lost to a crash or to a cleaner of old files."""
    try:
        part = read_part(folder)
        return part.lengths.sum() == len(part._steps)
    except (OSError, ValueError, TypeError, EOFError):
        return False
