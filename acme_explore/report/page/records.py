"""Runs as the report reads them, grouped by task and by method."""

import collections
import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task_info import TaskInfo
from acme_explore.report.metrics import Row
from acme_explore.report.success import SuccessFigures, success_figures

PRESET = "preset"  # The key, among a run's settings, of the preset that the run came from.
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


@dataclasses.dataclass(frozen=True)
class Record:
    """One run. The data that only some figures need is read on demand."""

    name: str
    settings: Mapping[str, Any]
    status: str
    rows: Sequence[Row]
    task_info: TaskInfo
    visits: Callable[[], Visits]
    label_samples: Callable[[], Samples]
    embeddings: Callable[[], Samples] = dict

    def curve(self, source: str, key: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns the steps and the values of one metric, in the order of the steps."""
        pairs = [(r["env_steps"], r[key]) for r in self.rows if r["source"] == source and key in r]
        steps, values = np.array(sorted(pairs), float).reshape(-1, 2).T
        return steps, values

    def last(self, source: str, key: str) -> float | None:
        values = self.curve(source, key)[1]
        return float(values[-1]) if len(values) else None

    @property
    def env_steps(self) -> int:
        return int(self.last("learner", "env_steps") or 0)

    @property
    def first_success_step(self) -> float | None:
        return self.last("learner", "first_success_step")

    @property
    def success(self) -> SuccessFigures:
        """The figures from the metrics, since live runs and older summaries lack them."""
        return success_figures(self.rows)


class Group(NamedTuple):
    """The seeds of one method, at one setting, on one task."""

    label: str
    runs: list[Record]


def by_task(runs: Sequence[Record], defaults: Mapping[str, Any]) -> dict[str, list[Group]]:
    """Returns the groups of runs by task, each named by the settings that set it apart."""
    # Presets can share a simulator and yet be different tasks, as AntMaze's datasets are.
    by_preset = [PRESET] if all(run.settings.get(PRESET) for run in runs) else []
    tasks = _group_by_name(runs, "env", [*_TASK_KEYS, *by_preset], defaults)
    keys = [key for key in all_keys(runs) if key not in _BOOKKEEPING]
    return {
        task: [Group(*pair) for pair in _group_by_name(members, "method", keys, defaults).items()]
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


def _natural_sort_key(name: str) -> str:
    return re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(12), name)
