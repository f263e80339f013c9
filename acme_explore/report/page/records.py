"""Runs as the report reads them, grouped by task and by method."""

import collections
import dataclasses
import functools
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task_info import TaskInfo
from acme_explore.report.diagnosis import Curve, Diagnosis
from acme_explore.report.metrics import Row, SuccessFigures, success_figures
from acme_explore.report.verdicts import Verdict, find_verdicts

PRESET = "preset"  # The key, among a run's settings, of the preset that the run came from.
NO_SUMMARY = "running, or killed"  # The status of a run that has written no summary.
_TASK_KEYS = tuple(field.name for field in dataclasses.fields(TaskSettings))
# Runs that differ only in these are seeds of one experiment.
_BOOKKEEPING = (
    *("seed", "max_steps", "eval_every", "eval_episodes", "log_every", "checkpoint_every"),
    *("keep_checkpoints", "tensorboard", "wandb_project", "prior_download", "threads", "device"),
    *("labeler_device", "node_timeout", "stall_timeout", "max_restarts", "private_network"),
    *("eval_at_start", "save_embeddings", "keep_best", PRESET),
)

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


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """One run. The data that only some figures need is read on demand."""

    name: str
    status: str
    diagnosis: Diagnosis
    task_info: TaskInfo = dataclasses.field(default_factory=TaskInfo)
    failure: Failure | None = None
    visits: Callable[[], Visits] = lambda: Visits(np.zeros(0), np.zeros((0, 2)))
    label_samples: Callable[[], Samples] = dict
    embeddings: Callable[[], Samples] = dict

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


def by_task(runs: Sequence[Record], defaults: Mapping[str, Any]) -> dict[str, list[Group]]:
    """Returns the groups of runs by task, each named by the settings that set it apart."""
    # Presets can share a simulator and yet be different tasks, as AntMaze's datasets are.
    by_preset = [PRESET] if all(run.settings.get(PRESET) for run in runs) else []
    tasks = _group_by_name(runs, "env", [*_TASK_KEYS, *by_preset], defaults)
    keys = [key for key in all_keys(runs) if key not in _BOOKKEEPING]
    return {
        task: [
            group
            for label, same in _group_by_name(members, "method", keys, defaults).items()
            for group in _split_repeats(label, same)
        ]
        for task, members in tasks.items()
    }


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


def _group_by_name(
    runs: Sequence[Record], main_key: str, keys: Sequence[str], defaults: Mapping[str, Any]
) -> dict[str, list[Record]]:
    """Groups runs by name.

    A name is the value of `main_key`, then each setting that is not at its default and differs
    among the runs with that value.
    """
    families, named = collections.defaultdict(list), collections.defaultdict(list)
    for run in runs:
        families[shown(run.settings.get(main_key))].append(run)
    for family, members in families.items():
        varied = differing(members, keys)
        for run in sorted(members, key=lambda run: (run.settings["seed"], run.name)):
            values = {key: shown(run.settings.get(key)) for key in varied}
            words = (f"{k}={text}" for k, text in values.items() if text != shown(defaults.get(k)))
            named[" ".join([family, *words])].append(run)
    return {name: named[name] for name in sorted(named, key=_natural_sort_key)}


def _split_repeats(label: str, runs: Sequence[Record]) -> list[Group]:
    """Puts further runs of a seed into further groups, since they are not independent samples.

    The first group gets each seed's most complete run.
    """
    repeats, counts = collections.defaultdict(list), collections.Counter[int]()
    for run in sorted(runs, key=lambda r: (r.settings["seed"], not r.has_ended, -r.env_steps)):
        counts[run.settings["seed"]] += 1
        repeats[counts[run.settings["seed"]]].append(run)
    return [Group(f"{label} (repeat {n})" if n > 1 else label, repeats[n]) for n in sorted(repeats)]


def _natural_sort_key(name: str) -> str:
    return re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(12), name)
