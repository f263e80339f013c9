"""Counts and checks a source in one pass, with only a sample of its episodes in memory."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data.checks import Checks
from acme_explore.data.comparison import range_warnings
from acme_explore.data.episode import Episode, describe, entries_of
from acme_explore.data.episode_adapter import EpisodeAdapter, flattened, state_vectors, vector_keys
from acme_explore.data.joining import STORED_SHAPES, StoredShapes, order_warnings
from acme_explore.data.limits import declared_bytes
from acme_explore.data.pipeline import selected
from acme_explore.data.ranges import (
    EvenSample,
    Ranges,
    TaskRanges,
    Values,
    action_bounds,
    actions_in,
    dimension_names,
    range_rows,
    states_in,
)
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
    episodes = selected(source.with_blank_cameras(), settings, adapt, on_progress)
    sample = _take(episodes, _SAMPLE_BYTES)
    reframed = settings.prior_frame is not None
    with np.errstate(all="ignore"):
        # This package marks every reset that it records, so a jump in its own data is real
        # dynamics, such as the Adroit door's latch.
        checks = Checks(sample, task, reframed=reframed, find_jumps=not adapt.is_own_recording)
        totals, points, stored = Totals(), EvenSample(_MAX_POINTS), _StoredRanges(sample[0])
        for group in sample, episodes:
            for episode in totals.counting(group):
                checks.add(episode)
                stored.add(episode)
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
        "ranges": stored.rows(),
        "warnings": [*checks.warnings(), *source.warnings],
    }
    if task:
        report |= {"env": task.settings.env, "fits": True, "misfit": None}
        try:
            data, warnings = adapted_ranges(source, settings, task, on_progress)
        except InputError as error:  # `train` would refuse the data with this message.
            report |= {"fits": False, "misfit": str(error)}
        else:
            measured = TaskRanges.measure(task)
            report["ranges"] = _side_by_side(data, measured)
            report["warnings"] = [*report["warnings"], *warnings, *range_warnings(data, measured)]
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


def adapted_ranges(
    source: Source, settings: PriorSettings, task: Task, on_progress: OnProgress
) -> tuple[Ranges, list[str]]:
    """Returns the ranges of the data as `train` reads it, and the warnings about its order.

    Raises `InputError` if the data does not fit the task.
    """
    data, spec = Ranges(), task.spec
    for episode in training_episodes(
        source, settings, task, labeled=False, on_progress=on_progress
    ):
        actions = actions_in(episode.columns["action"][:-1], spec)
        data.add_episode(states_in(episode.columns["observation"], spec), actions)
    shapes = StoredShapes.from_json(episode.metadata[STORED_SHAPES].item())
    return data, list(order_warnings(shapes, task))


def _side_by_side(data: Ranges, task: TaskRanges) -> list[dict[str, Any]]:
    seen, (low, high) = task.seen and task.seen.observation, action_bounds(task.task.spec)
    observations = range_rows(
        task.names,
        data=(data.observation.low, data.observation.high),
        bounds=(task.low, task.high),
        seen=(seen.low, seen.high) if seen else None,
    )
    names, actions = dimension_names("action", {"": len(low)}), (data.action.low, data.action.high)
    return observations + range_rows(names, data=actions, bounds=(low, high))


class _StoredRanges:
    """The ranges of the entries that hold numbers and are not images."""

    def __init__(self, first: Episode) -> None:
        self._sizes, self._values = {}, {}
        for field in "observation", "action":
            entries = entries_of(first.columns, field)
            if keys := vector_keys(entries):
                self._sizes[field] = {key: math.prod(entries[key].shape[1:]) for key in keys}
                self._values[field] = Values()

    def add(self, episode: Episode) -> None:
        for field, values in self._values.items():
            entries = entries_of(episode.columns, field)
            rows = flattened({key: entries[key] for key in self._sizes[field]})
            values.add(rows if field == "observation" else rows[: episode.rows])

    def rows(self) -> list[dict[str, Any]]:
        return [
            row
            for field, values in self._values.items()
            for row in range_rows(
                dimension_names(field, self._sizes[field]), data=(values.low, values.high)
            )
        ]
