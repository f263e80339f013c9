"""What the `data` commands share: their settings, and their use of the terminal."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from acme_explore.config import sources, unused
from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.config.validation import make_groups
from acme_explore.data.source import OnProgress
from acme_explore.envs.task import Task, load_task
from acme_explore.envs.time_limit import describe_default_limit
from acme_explore.errors import InputError
from acme_explore.report.display import Display
from acme_explore.report.quiet import LibraryOutput
from acme_explore.runtime.ignored_settings import task_warnings
from acme_explore.runtime.storage.run_folder import RunFolder

# The prior settings that a command takes from a config. They say how to read data. The config's own
# source and subsets do not apply to the data that the command is given.
_READING_KEYS = (
    *("prior_reader", "prior_steps", "prior_seed", "prior_rename", "prior_observation_keys"),
    *("prior_action_keys", "prior_frame", "prior_action_range", "prior_columns"),
)
_TRAINING_ONLY = (
    "reward_shift noise_flag prior_labels prior_successes prior_success_rewards",
    True,
    "on a dataset, which holds the raw rewards",
)


def data_settings(
    env: str | Path | None, overrides: Mapping[str, Any] | None
) -> tuple[PriorSettings, Task | None]:
    """Returns a command's prior settings, and its task if one is set.

    `env` is an environment's name, or a preset, YAML file or run to take the task from.
    """
    changes = sources.plain(overrides or {})
    for key in {"prior", "prior_weights"} & changes.keys():
        raise InputError(f"{key}= is for `train`. This command takes one source, as an argument.")
    values = sources.overridden(_settings_of(str(env)) if env else {}, changes)
    task, prior = make_groups(values, (TaskSettings, PriorSettings))
    return prior, None if task == TaskSettings() else load_task(task)


def reading_warnings(
    source: str, settings: PriorSettings, overrides: Mapping[str, Any] | None
) -> list[str]:
    """Returns a line for each of a command's settings that has no effect on reading `source`."""
    rules = _TRAINING_ONLY, *unused.prior_rules(settings, [source])
    return [
        *unused.unused_warnings(rules, _changed(overrides)),
    ]


def recording_warnings(task: Task, overrides: Mapping[str, Any] | None) -> list[str]:
    """Returns a line for each way in which recorded episodes may not be what was meant."""
    given = _changed(overrides)
    return [
        *unused.unused_warnings([_TRAINING_ONLY], given),
        *task_warnings(task, given),
        *([] if task.states_time_limit else [describe_default_limit(task.settings.env)]),
    ]


def _changed(overrides: Mapping[str, Any] | None) -> set[str]:
    values = sources.overridden({}, overrides or {})
    return unused.changed_keys(values, values, unused.defaults_of(TaskSettings, PriorSettings))


def _settings_of(env: str) -> dict[str, Any]:
    path = os.path.expanduser(env)
    if is_run(path):
        values = RunFolder(path).read_config()
    elif env in sources.presets() or os.path.isfile(path) or env.endswith((".yaml", ".yml")):
        values = sources.read_source(env)
    else:
        return {"env": env}
    kept = (*(field.name for field in dataclasses.fields(TaskSettings)), *_READING_KEYS)
    return {key: value for key, value in values.items() if key in kept}


def is_run(path: str | Path) -> bool:
    return os.path.isfile(RunFolder(path).config)


@contextlib.contextmanager
def showing_progress() -> Iterator[OnProgress]:
    """Yields a function that shows progress, and hides the libraries' own output meanwhile."""
    with LibraryOutput() as output, Display(output.terminal) as display:
        yield display.show_activity
