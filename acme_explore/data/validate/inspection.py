"""Counts and checks a source, with only a sample of its episodes in memory."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data.adapt.episode_adapter import (
    EpisodeAdapter,
    flattened,
    state_vectors,
    vector_keys,
)
from acme_explore.data.adapt.filters import selected
from acme_explore.data.episode import Episode, describe, entries_of
from acme_explore.data.source import OnProgress, Source
from acme_explore.data.validate.checks import Checks
from acme_explore.data.validate.ranges import (
    EvenSample,
    Values,
    action_bounds,
    dimension_names,
    observation_bounds,
    span,
)
from acme_explore.data.validate.validator import Use, Validator
from acme_explore.data.validate.verdict import Trial, judge
from acme_explore.envs.spaces import state_sizes
from acme_explore.envs.task import Task
from acme_explore.errors import InputError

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
    episodes = selected(source.with_blank_cameras(), settings, adapt, adapt.unused, on_progress)
    checks = Checks(task, labels=True, values=True, reframed=settings.prior_frame is not None)
    totals, points, stored = Totals(), EvenSample(_MAX_POINTS), None
    with np.errstate(all="ignore"):
        for episode in totals.counting(episodes):
            states, stored = state_vectors(episode), stored or _StoredRanges(episode)
            checks.add(episode, None if adapt.is_own_recording else states)
            stored.add(episode)
            points.add(states[:, :2])
    assert stored

    lengths = np.array(totals.lengths)
    warnings, refusals = [*checks.warnings(), *source.warnings], list(source.damage)
    report = {
        "source": source.name,
        "format": source.format,
        **totals.figures(),
        "episode_lengths": {
            "min": int(lengths.min()),
            "median": float(np.median(lengths)),
            "max": int(lengths.max()),
        },
        "rate_hz": source.rate_hz,
        "shapes": {path: describe(column) for path, column in sorted(episode.columns.items())},
        "ranges": stored.rows(),
    }
    if task:
        validator, trial = Validator(source, settings, task, Use()), Trial(task)
        try:
            findings = validator.run(on_progress)
        except InputError as error:
            refusals.append(str(error))
        else:
            refusals, more = judge(findings, trial)
            found = {line.partition(": episode ")[0] for line in warnings}
            warnings += [line for line in more if line.partition(": episode ")[0] not in found]
            report["ranges"] = _side_by_side(validator, trial)
        report |= {"env": task.settings.env, "fits": not refusals}
        report["misfit"] = " ".join(refusals) or None
    warnings += [f"`train` refuses this: {line}" for line in source.damage]
    return Inspection(report | {"warnings": warnings}, lengths, points.all())


def describe_ranges(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Returns the lines of a table of the report's `ranges`."""
    titles = {"data": "data", "bounds": "environment's bounds", "seen": "in random steps"}
    used = [key for key in titles if any(key in row for row in rows)]
    table = [["", *(titles[key] for key in used)]]
    table += [[r["name"], *(span(*r[key]) if key in r else "" for key in used)] for r in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ("  " + "   ".join(map(str.ljust, cells, widths)).rstrip() for cells in table)
    return ["", *lines] if rows else []


def _side_by_side(validator: Validator, trial: Trial) -> list[dict[str, Any]]:
    task, seen = trial.task, trial.random_steps
    states, actions = validator.ranges.states.summary(), validator.ranges.actions
    rows = _range_rows(
        dimension_names("observation", state_sizes(task.spec)),
        data=(states.low, states.high),
        bounds=tuple(observation_bounds(task)),
        seen=(seen.low, seen.high) if seen else None,
    )
    low, high = action_bounds(task.spec)
    names = dimension_names("action", {"": len(low)})
    return rows + _range_rows(names, data=(actions.low, actions.high), bounds=(low, high))


def _range_rows(names: Sequence[str], **columns: tuple[Any, Any] | None) -> list[dict[str, Any]]:
    """Returns a dict for each dimension, with [low, high] from each column. Infinity is None."""

    def pair(column: tuple[Any, Any], index: int) -> list[float | None]:
        return [float(f"{end[index]:.6g}") if np.isfinite(end[index]) else None for end in column]

    return [
        {"name": name} | {key: pair(column, index) for key, column in columns.items() if column}
        for index, name in enumerate(names)
    ]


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
            for row in _range_rows(
                dimension_names(field, self._sizes[field]), data=(values.low, values.high)
            )
        ]
