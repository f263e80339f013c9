"""Tells the user of each setting of theirs that a run drops, or does not use.

A preset's own settings are left out, since a preset serves several methods and launch types.
A setting that was typed on the command line is refused: see `config.unused`.
"""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from acme_explore.agents import unused_settings
from acme_explore.agents.registry import find_method
from acme_explore.config import sources, unused
from acme_explore.config.settings import Config, PriorSettings, RunSettings, TaskSettings
from acme_explore.config.unused import Rule
from acme_explore.envs.task import Task
from acme_explore.envs.tasks.catalog import TASKS
from acme_explore.runtime import configure

if TYPE_CHECKING:
    from acme_explore.runtime.experiment import Experiment


def setting_warnings(
    experiment: "Experiment",
    asked: Config,
    values: Mapping[str, Any],
    overrides: Mapping[str, Any],
    launch: str,
    earlier: Mapping[str, Any] = {},
) -> list[str]:
    """Returns the warnings for the `values` of a user's file and for `overrides`.

    `asked` is the config before the launch type changed it. The `earlier` overrides of a resumed
    run are never refused, so that the command which began a run also resumes it.
    """
    keys = [*overrides, *([] if "origin" in values else map(str, values))]
    flat = asked.flat()
    given = unused.changed_keys(keys, flat, _defaults(asked.run.method))
    given |= {"actors"} & overrides.keys()
    given -= {"actors"} if asked.run.actors == 1 else set()
    own_rules = unused_settings.rules(asked, experiment.agent_spec)
    rules = itertools.chain(_run_rules(experiment, launch), own_rules)
    new = {key.partition(".")[0] for key in overrides if earlier.get(key, ...) != overrides[key]}
    with unused.refusing(unused.typed_keys() & new):
        return [
            *_dropped(values, overrides, asked),
            *unused.unused_warnings(rules, given),
            *task_warnings(experiment.task, given),
        ]


def check_typed(config: Config) -> None:
    """Refuses the typed settings that have no effect on any task, before a cluster is started."""
    given = unused.changed_keys(unused.typed_keys(), config.flat(), _defaults(config.run.method))
    unused.unused_warnings([*_config_rules(config), *unused_settings.rules(config, None)], given)


def task_warnings(task: Task, given: set[str]) -> Iterator[str]:
    """Yields a line for each of the task's settings that does not hold."""
    settings, enforced = task.settings, task.enforced_limit
    is_maze = settings.goal or (settings.env in TASKS and TASKS[settings.env].goal)
    yield from unused.unused_warnings([("start", not is_maze, "outside a maze with a goal")], given)
    limit, argument = settings.max_episode_steps, settings.env_kwargs.get("max_episode_steps")
    if limit and enforced and enforced < limit:
        yield unused.warning_for(
            "max_episode_steps",
            f"max_episode_steps={limit} has no effect, since a TimeLimit within {settings.env} "
            f"ends each episode after {enforced:,} steps. Raise that limit.",
        )
    elif limit and argument and argument != limit:
        yield f"max_episode_steps={limit} and env_kwargs.max_episode_steps={argument} differ."


def _dropped(
    values: Mapping[str, Any], overrides: Mapping[str, Any], config: Config
) -> Iterator[str]:
    """Yields a line for the values of a file that the method or an override has put aside."""
    name, now = config.run.method, sources.plain(config.flat())
    file_method = str(values.get("method", RunSettings.method))
    if switches := configure.dropped_keys(values, name) - overrides.keys():
        stated = sources.plain({key: value for key, value in values.items() if key in switches})
        chosen = unused.changed_keys(stated, stated, _defaults(file_method))
        if lost := {k: v for k, v in stated.items() if k in chosen and now.get(k) != v}:
            yield (
                f"method={name} drops {' '.join(sources.to_words(lost))}, which the file sets for "
                f"method={file_method}. To keep a setting that both have, give it as an override "
                "or under by_method."
            )
    steps = find_method(name).steps(config.agent)
    if steps and "origin" not in values and values.get("max_steps", steps) != steps:
        yield f"The file's max_steps has no effect: method={name} takes {steps:,} steps here."
    for key, value in overrides.items():
        if not (isinstance(value, dict) and isinstance(before := values.get(key), dict)):
            continue
        if entries := [str(entry) for entry in before if entry not in value]:
            line = (
                f"{key}= replaces the file's whole mapping, and so drops {', '.join(entries)}. "
                f"To change one entry, write {key}.NAME=VALUE."
            )
            # Entries are dropped on purpose by `{}`, or along with what they describe.
            is_meant = not value or key.partition("_")[0] in overrides
            yield line if is_meant else unused.warning_for(key, line)


def _config_rules(config: Config) -> Iterator[Rule]:
    yield (
        "actors envs_per_actor private_network labeler_device",
        config.task.control_hz,
        "with control_hz, which runs one environment",
    )
    for_robots = "max_action_change has_operator robot_name"
    yield for_robots, not config.task.control_hz, "without control_hz"
    yield "eval_at_start", not config.run.eval_episodes, "with eval_episodes=0"
    yield "prior_success_rewards", config.task.reward_classifier, "with reward_classifier"
    yield "classifier_threshold", not config.task.reward_classifier, "without reward_classifier"


def _run_rules(experiment: "Experiment", launch: str) -> Iterator[Rule]:
    config, agent_spec = experiment.config, experiment.agent_spec
    method = f"method={config.run.method}"
    yield from _config_rules(config)
    yield (
        "actors envs_per_actor max_restarts private_network labeler_device",
        launch == "single" and not config.task.control_hz,
        "with --launch single",
    )
    yield "labeler_device max_label_lag", not experiment.labeler_nodes, "without labeler nodes"
    if agent_spec.reads_prior:
        yield from unused.prior_rules(config.prior, config.prior.sources)
    else:
        # If there is a source, the run says that it is not read, which covers its settings.
        keys = [field.name for field in dataclasses.fields(PriorSettings)]
        keys = [key for key in keys if not config.prior.sources or key in unused.typed_keys()]
        is_robots = config.task.control_hz and config.prior.sources  # Its limits come from them.
        yield " ".join(keys), not is_robots, f"in {method}, which uses no prior data"
        yield "from_run", True, f"in {method}, which uses no prior data"


def _defaults(name: str) -> dict[str, Any]:
    method = find_method(name)
    defaults = unused.defaults_of(TaskSettings, PriorSettings, RunSettings, method.settings)
    return defaults | sources.plain({**method.options, **method.fixed})
