"""Counts and checks a source in one pass, with only a sample of its episodes in memory."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data.checks import Checks
from acme_explore.data.episode import Episode, describe
from acme_explore.data.episode_adapter import EpisodeAdapter, state_vectors
from acme_explore.data.limits import declared_bytes
from acme_explore.data.pipeline import selected
from acme_explore.data.source import OnProgress, Source
from acme_explore.data.task_adapter import training_episodes
from acme_explore.envs.task import Task
from acme_explore.errors import InputError

_SAMPLE_BYTES = 64 * 2**20
_MAX_POINTS = 500_000


@dataclasses.dataclass(frozen=True)
class Inspection:
    """The result of `inspect`.

    Attributes:
      report: What `data inspect --json` prints.
      lengths: Each episode's number of transitions.
      points: The first two observation values of an evenly spaced sample of steps.
    """

    report: dict[str, Any]
    lengths: np.ndarray
    points: np.ndarray


class Totals:
    """Counts the episodes, transitions, terminals and rewards that pass through `counting`."""

    def __init__(self) -> None:
        self.lengths: list[int] = []
        self._rows = self._terminals = 0
        self._reward_sum: float | None = None

    def counting(self, episodes: Iterable[Episode]) -> Iterator[Episode]:
        for episode in episodes:
            self.lengths.append(episode.transitions)
            self._rows += episode.rows
            self._terminals += episode.terminated
            if "reward" in episode.columns:
                rewards = episode.columns["reward"][: episode.rows]
                finite = rewards[np.isfinite(rewards)]  # JSON has no NaN. `Checks` reports them.
                self._reward_sum = (self._reward_sum or 0.0) + float(finite.sum(dtype=np.float64))
            yield episode

    def figures(self) -> dict[str, Any]:
        return {
            "episodes": len(self.lengths),
            "transitions": sum(self.lengths),
            "rows": self._rows,
            "terminals": self._terminals,
            "reward_sum": self._reward_sum,
        }


def inspect(
    source: Source, settings: PriorSettings, task: Task | None, on_progress: OnProgress
) -> Inspection:
    adapt = EpisodeAdapter(source, settings, task, for_training=False)
    episodes = selected(source, settings, adapt, on_progress)
    sample = _take(episodes, _SAMPLE_BYTES)
    reframed = settings.prior_frame is not None
    with np.errstate(all="ignore"):
        # This package marks every reset that it records, so a jump in its own data is real
        # dynamics, such as the Adroit door's latch.
        checks = Checks(sample, task, reframed=reframed, find_jumps=not adapt.is_own_recording)
        totals, points = Totals(), _Points()
        for group in sample, episodes:
            for episode in totals.counting(group):
                checks.add(episode)
                points.add(state_vectors(episode)[:, :2])

    lengths = np.array(totals.lengths)
    report = {
        "source": source.name,
        "format": source.format,
        **totals.figures(),
        "episode_lengths": {
            "min": int(lengths.min()),
            "median": float(np.median(lengths)),
            "max": int(lengths.max()),
        },
        "shapes": {path: describe(column) for path, column in sorted(sample[0].columns.items())},
        "warnings": [*checks.warnings(), *source.warnings],
    }
    if task:
        problem = _incompatibility(source, settings, task, on_progress)
        report |= {"env": task.settings.env, "fits": problem is None, "misfit": problem}
    return Inspection(report, lengths, points.all())


def _take(episodes: Iterator[Episode], size_bytes: int) -> list[Episode]:
    """Returns the next episodes, up to and including the one that exceeds `size_bytes`."""
    taken = []
    for episode in episodes:
        taken.append(episode)
        size_bytes -= declared_bytes(episode.columns.values())
        if size_bytes < 0:
            break
    return taken


def _incompatibility(
    source: Source, settings: PriorSettings, task: Task, progress: OnProgress
) -> str | None:
    """Returns the message with which `train` would refuse the data, or None."""
    try:
        for _ in training_episodes(source, settings, task, labeled=False, on_progress=progress):
            pass
    except InputError as error:
        return str(error)
    return None


class _Points:
    """Keeps every `stride`-th point, and doubles the stride whenever it holds too many."""

    def __init__(self) -> None:
        self._kept: list[np.ndarray] = []
        self._seen, self._stride = 0, 1

    def add(self, points: np.ndarray) -> None:
        self._kept.append(points[-self._seen % self._stride :: self._stride].copy())
        self._seen += len(points)
        while self._seen > _MAX_POINTS * self._stride:
            self._kept, self._stride = [self.all()[::2]], 2 * self._stride

    def all(self) -> np.ndarray:
        return np.concatenate(self._kept)
