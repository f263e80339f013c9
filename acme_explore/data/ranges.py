"""The range of each dimension of some observations and actions, in the data and in the task."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acme_explore.envs.spec import TaskSpec, flatten_observation, leaves
from acme_explore.envs.task import Task

MAX_DIMENSIONS = 256  # Later ones, which are mostly an image's, are not compared.
SAMPLED_STEPS = 20_000
_NO_BOUND = 1e30


class EvenSample:
    """Keeps every `stride`-th row, and doubles the stride whenever it holds over `max_rows`."""

    def __init__(self, max_rows: int) -> None:
        self._kept: list[np.ndarray] = []
        self._max_rows, self._seen, self._stride = max_rows, 0, 1

    def add(self, rows: np.ndarray) -> None:
        self._kept.append(rows[-self._seen % self._stride :: self._stride].copy())
        self._seen += len(rows)
        while self._seen > self._max_rows * self._stride:
            self._kept, self._stride = [self.all()[::2]], 2 * self._stride

    def all(self) -> np.ndarray:
        return np.concatenate(self._kept)


class Values:
    """The exact range of each dimension of the [N, size] arrays that are added, and a sample."""

    def __init__(self) -> None:
        self.low, self.high = np.array(np.inf), np.array(-np.inf)
        self._sample = EvenSample(SAMPLED_STEPS)

    def add(self, rows: np.ndarray) -> None:
        rows = rows[:, :MAX_DIMENSIONS]
        finite = np.isfinite(rows)
        self.low = np.minimum(self.low, rows.min(axis=0, initial=np.inf, where=finite))
        self.high = np.maximum(self.high, rows.max(axis=0, initial=-np.inf, where=finite))
        self._sample.add(rows)

    def sample(self) -> np.ndarray:
        return self._sample.all()


@dataclasses.dataclass(frozen=True)
class Ranges:
    """Observations, their changes in one step, and actions in the environment's units."""

    observation: Values = dataclasses.field(default_factory=Values)
    change: Values = dataclasses.field(default_factory=Values)
    action: Values = dataclasses.field(default_factory=Values)

    def add_episode(self, states: np.ndarray, actions: np.ndarray) -> None:
        self.observation.add(states)
        self.change.add(np.abs(np.diff(states[:, :MAX_DIMENSIONS], axis=0)))
        self.action.add(actions)


@dataclasses.dataclass(frozen=True)
class TaskRanges:
    """What a task declares and shows.

    Attributes:
      names: The name of each dimension of `states_in` an observation.
      low, high: The observation space's bounds, infinite where it has none.
      seen: Some random steps, or None if none could be taken.
    """

    task: Task
    names: list[str]
    low: np.ndarray
    high: np.ndarray
    seen: Ranges | None

    @classmethod
    def measure(cls, task: Task) -> "TaskRanges":
        from acme_explore.envs.trial import random_episodes

        spec, seen = task.spec, Ranges()
        with task.make_environment() as environment:
            space, episodes = environment.raw.observation_space, random_episodes(environment)
        for observations in episodes:
            seen.add_episode(states_in(observations, spec), np.zeros((0, 0)))
        spaces = leaves(space) if isinstance(space, Mapping) else {"": space}
        keys = [key for key, _ in spec.pixels.state] if spec.pixels else spec.observation_keys
        spaces = {key: spaces[key] for key in ([""] if keys is None else keys)}
        sizes = {key: int(np.prod(each.shape)) for key, each in spaces.items()}
        low, high = _bound(spaces, "low", -np.inf), _bound(spaces, "high", np.inf)
        names = dimension_names("observation", sizes)
        return cls(task, names, low, high, seen if episodes else None)


def states_in(observations: np.ndarray, spec: TaskSpec) -> np.ndarray:
    """Returns [N, size] flat observations. Of frames it returns the newest one's state."""
    if not spec.pixels:
        return observations
    return observations[:, observations.shape[1] - 4 * spec.pixels.state_size :].copy().view("f4")


def actions_in(actions: np.ndarray, spec: TaskSpec) -> np.ndarray:
    """Returns the agent's [N, size] actions in the environment's units, without clipping."""
    if spec.choices:
        return spec.to_env_action(actions)[:, None].astype(np.float32)
    low, high = np.array([spec.action_low, spec.action_high])
    return low + (actions + 1) * (high - low) / 2


def action_bounds(spec: TaskSpec) -> np.ndarray:
    """Returns the [2, size] lowest and highest actions."""
    if spec.choices:
        return np.array([spec.choices[:1], spec.choices[-1:]], float)
    return np.array([spec.action_low, spec.action_high])[:, :MAX_DIMENSIONS]


def dimension_names(field: str, sizes: Mapping[str, int]) -> list[str]:
    """Returns names such as `observation/hand[2]` for the entries of a field, joined in order."""
    paths = {f"{field}/{key}" if key else field: size for key, size in sizes.items()}
    names = [f"{p}[{i}]" for p, size in paths.items() for i in range(min(size, MAX_DIMENSIONS))]
    return names[:MAX_DIMENSIONS]


def range_rows(names: Sequence[str], **columns: tuple[Any, Any] | None) -> list[dict[str, Any]]:
    """Returns a dict for each dimension, with [low, high] from each column. Infinity is None."""

    def pair(column: tuple[Any, Any], index: int) -> list[float | None]:
        return [float(f"{end[index]:.6g}") if np.isfinite(end[index]) else None for end in column]

    return [
        {"name": name} | {key: pair(column, index) for key, column in columns.items() if column}
        for index, name in enumerate(names)
    ]


def describe_ranges(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Returns the lines of a table of `range_rows`."""
    titles = {"data": "data", "bounds": "environment's bounds", "seen": "in random steps"}
    used = [key for key in titles if any(key in row for row in rows)]
    table = [["", *(titles[key] for key in used)]]
    table += [[r["name"], *(span(*r[key]) if key in r else "" for key in used)] for r in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ("  " + "   ".join(map(str.ljust, cells, widths)).rstrip() for cells in table)
    return ["", *lines] if rows else []


def span(low: float | None, high: float | None) -> str:
    return f"{-np.inf if low is None else low:.3g} to {np.inf if high is None else high:.3g}"


def _bound(spaces: Mapping[str, Any], name: str, none: float) -> np.ndarray:
    """Returns one bound of the joined spaces, scaled as their observations are."""
    ends = {key: getattr(each, name, np.full(each.shape, none)) for key, each in spaces.items()}
    with np.errstate(over="ignore"):
        flat = flatten_observation(ends, list(ends)) if ends else np.zeros(0)
    return np.where(np.abs(flat) < _NO_BOUND, flat, none)[:MAX_DIMENSIONS]
