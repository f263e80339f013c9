"""Runs as the report reads them, grouped by task and by method."""

import collections
import dataclasses
import functools
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acme_explore.agents.registry import METHODS
from acme_explore.config import keys as declared
from acme_explore.config import sources
from acme_explore.config.settings import AUTO, TaskSettings
from acme_explore.envs.task_info import TaskInfo
from acme_explore.report.diagnosis import Curve, Diagnosis
from acme_explore.report.metrics import Row, SuccessFigures, success_figures
from acme_explore.report.verdicts import Verdict, find_verdicts
from acme_explore.utils import given

PRESET = "preset"  # The key, among a run's settings, of the preset that the run came from.
NO_SUMMARY = "running, or killed"  # The status of a run that has written no summary.
_TASK_KEYS = tuple(field.name for field in dataclasses.fields(TaskSettings))
# Runs that differ only in these are seeds of one experiment.
_BOOKKEEPING = (
    "seed",
    "max_steps",
    PRESET,
    *declared.keys_where(lambda key: key.affects != "learning"),
)
_ENV_KEYS = "env", "env_kwargs"
_MOST_WORDS = 3  # A name with more settings keeps only those that it needs to be told apart.

Samples = dict[int, dict[str, np.ndarray]]  # By step.


class Visits(NamedTuple):
    """[N, 2] positions, and the step at which the learner got each."""

    steps: np.ndarray
    positions: np.ndarray


class Failure(NamedTuple):
    """Why a run failed. Of a run without a summary, only the end of a log is known."""

    node: str
    details: str
    log_end: str


class NextStep(NamedTuple):
    """How to go on with an unfinished run: some sentences, then a command or a line of Python."""

    advice: str
    command: str


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """One run. The data that only some figures need is read on demand.

    Attributes:
      chosen_because: Why `auto` chose the run's method, if it did.
      code: Digests of the user's code and classifier that define the task.
      data: A digest of the prior data, unless the settings decide it.
    """

    name: str
    status: str
    diagnosis: Diagnosis
    task_info: Callable[[], TaskInfo] = TaskInfo
    failure: Failure | None = None
    next_step: NextStep | None = None
    chosen_because: str | None = None
    code: tuple[str, ...] = ()
    data: str | None = None
    visits: Callable[[], Visits] = lambda: Visits(np.zeros(0), np.zeros((0, 2)))
    label_samples: Callable[[], Samples] = dict
    embeddings: Callable[[], Samples] = dict

    @property
    def method(self) -> str:
        name = self.settings["method"]
        return f"{AUTO} ({name})" if self.chosen_because else name

    @property
    def task_name(self) -> str | None:
        name = self.settings.get("task_name")
        return None if name is None else shown(name)  # It may have been typed into config.yaml.

    @property
    def task(self) -> str:
        return self.task_name or self.settings["env"].removeprefix(given.PREFIX)

    @property
    def has_object_env(self) -> bool:
        """Whether the environment was a Python object, of which the run holds only a name."""
        return given.is_given(self.settings["env"])

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.diagnosis.settings

    @property
    def rows(self) -> Sequence[Row]:
        return self.diagnosis.rows

    @property
    def has_ended(self) -> bool:
        """Whether training came to its end, so that the run's last values are final."""
        return self.status in ("finished", "stopped")

    def curve(self, source: str, key: str) -> Curve:
        return self.diagnosis.curve(source, key)

    def last(self, source: str, key: str) -> float | None:
        return self.curve(source, key).last

    def newest_labels(self) -> Mapping[str, np.ndarray]:
        samples = [each for step, each in self.label_samples().items() if step <= self.env_steps]
        return samples[-1] if samples else {}

    @functools.cached_property
    def verdicts(self) -> list[Verdict]:
        return find_verdicts(self.diagnosis)

    @property
    def env_steps(self) -> int:
        return int(self.last("learner", "env_steps") or 0)

    @property
    def first_success_step(self) -> float | None:
        return self.last("learner", "first_success_step")

    @functools.cached_property
    def success(self) -> SuccessFigures:
        """The figures from the metrics, since live runs and older summaries lack them."""
        return success_figures(self.rows)


class Group(NamedTuple):
    """The seeds of one method, at one setting, on one task. No two of its runs share a seed."""

    label: str
    runs: list[Record]
    is_repeat: bool = False


def by_task(runs: Sequence[Record]) -> dict[str, list[Group]]:
    """Returns the groups of runs by task, each named by the settings that set it apart.

    Runs with one `task_name` share a task. Others do only if their files show it to be the same.
    """
    objects = [run for run in runs if run.has_object_env and not run.task_name]
    tasks = _tasks_by_settings([run for run in runs if not (run.task_name or run.has_object_env)])
    for run in (run for run in runs if run.task_name):
        tasks.setdefault(run.task, []).append(run)
    # Two lambdas can make different tasks of one class, and nothing in their runs would show it.
    counts = collections.Counter(run.task for run in runs)
    for run in objects:
        tasks[run.task + f" (run {run.name})" * (counts[run.task] > 1)] = [run]
    return {task: _methods(tasks[task]) for task in sorted(tasks, key=_natural_sort_key)}


def may_share_a_task(runs: Sequence[Record]) -> bool:
    """Returns whether `by_task` keeps any runs apart only because it cannot tell their tasks."""
    for same in _grouped(runs, lambda run: run.task).values():
        unnamed = [run for run in same if not run.task_name]
        has_objects = len(same) > 1 and any(run.has_object_env for run in unnamed)
        if has_objects or len({run.code for run in unnamed}) > 1:
            return True
    return False


def is_benchmark(runs: Sequence[Record]) -> bool:
    """Returns whether the runs' tasks are all presets' own, at most with other goals in a maze."""
    keys = [key for key in _TASK_KEYS if key not in ("goal", "start")]
    by_preset = _grouped(runs, lambda run: run.settings.get(PRESET))
    return not (
        None in by_preset
        or any(run.has_object_env or run.task_name for run in runs)
        or any(differing(same, keys) for same in by_preset.values())
    )


@functools.cache
def defaults_of(method: str) -> Mapping[str, Any]:
    """A user's own method is never imported, so it gets only the keys that all methods share."""
    return sources.plain(declared.defaults_of(method if method in METHODS else AUTO))


def all_keys(runs: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(key for run in runs for key in run.settings))


def differing(runs: Sequence[Record], keys: Iterable[str]) -> list[str]:
    """Returns the keys whose values are not the same in all the runs."""
    return [key for key in keys if len({shown(run.settings.get(key)) for run in runs}) > 1]


def shown(value: Any) -> str:
    """Returns a setting's value as a user would type it."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True, default=str)


def _tasks_by_settings(runs: Sequence[Record]) -> dict[str, list[Record]]:
    tasks: dict[str, list[Record]] = {}
    for env, same in _grouped(runs, lambda run: run.task).items():
        keys = list(_TASK_KEYS)
        # Presets can share a simulator and yet be different tasks, as AntMaze's datasets are.
        if all(run.settings.get(PRESET) for run in same) and differing(same, ["prior"]):
            keys.append(PRESET)
        for name, members in _named(env, same, keys, defaults_of(AUTO)).items():
            tasks |= _numbered(name, members, "version", lambda run: run.code)
    return tasks


def _methods(runs: Sequence[Record]) -> list[Group]:
    keys = [key for key in all_keys(runs) if key not in _BOOKKEEPING]
    kinds = _grouped(runs, lambda run: run.has_object_env).values()
    if not any(differing(kind, _ENV_KEYS) for kind in kinds):  # An object and an id of one task.
        keys = [key for key in keys if key not in _ENV_KEYS]
    named: dict[str, list[Record]] = {}
    for method, same in _grouped(runs, lambda run: run.method).items():
        defaults = defaults_of(same[0].settings["method"])
        for name, members in _named(method, same, keys, defaults).items():
            named |= _numbered(name, members, "data", lambda run: run.data)
    labels = sorted(named, key=_natural_sort_key)
    return [group for label in labels for group in _split_repeats(label, named[label])]


def _grouped(runs: Iterable[Record], key: Callable[[Record], Any]) -> dict[Any, list[Record]]:
    groups = collections.defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups


def _named(
    stem: str, runs: Sequence[Record], keys: Sequence[str], defaults: Mapping[str, Any]
) -> dict[str, list[Record]]:
    """Groups runs by name: `stem`, then each setting that differs and is not at its default."""
    varied = differing(runs, keys)
    values = {run: {key: shown(run.settings.get(key)) for key in varied} for run in runs}

    def groups(keys: Sequence[str]) -> int:
        return len({tuple(each[key] for key in keys) for each in values.values()})

    needed = varied if len(varied) <= _MOST_WORDS else []
    while groups(needed) < groups(varied):
        needed.append(max(varied, key=lambda key: groups([*needed, key])))

    def name(run: Record) -> str:
        changed = [key for key, text in values[run].items() if text != shown(defaults.get(key))]
        words = [_as_typed(key, run.settings.get(key)) for key in changed if key in needed]
        more = len(changed) - len(words)
        return " ".join([stem, *words]) + f" (+{more} setting{'s' * (more > 1)})" * bool(more)

    return _grouped(runs, name)


def _as_typed(key: str, value: Any) -> str:
    if isinstance(value, dict) and value:
        return " ".join(f"{key}.{name}={shown(value[name])}" for name in sorted(value))
    return f"{key}={shown(value)}"


def _numbered(
    name: str, runs: Sequence[Record], word: str, digest: Callable[[Record], Any]
) -> dict[str, list[Record]]:
    """Groups runs of the same settings by a digest. If those differ, each name gets a number."""
    groups = list(_grouped(runs, digest).values())
    return {name + f" ({word} {n})" * (len(groups) > 1): g for n, g in enumerate(groups, start=1)}


def _split_repeats(label: str, runs: Sequence[Record]) -> list[Group]:
    """Puts further runs of a seed into further groups, since they are not independent samples.

    The first group gets each seed's most complete run.
    """
    repeats, counts = collections.defaultdict(list), collections.Counter[int]()
    for run in sorted(runs, key=lambda r: (r.settings["seed"], not r.has_ended, -r.env_steps)):
        counts[run.settings["seed"]] += 1
        repeats[counts[run.settings["seed"]]].append(run)
    return [Group(label + f" (repeat {n})" * (n > 1), repeats[n], n > 1) for n in sorted(repeats)]


def _natural_sort_key(name: str) -> str:
    return re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(12), name)
