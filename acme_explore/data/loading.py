"""Loads the sources that `prior=` names.

Each is located, opened by its format's reader, converted by the validator, and kept in the cache
with the validator's findings. Those are judged at every start.
"""

import dataclasses
import functools
import json
import os
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data.adapt.labels import settings_by_source
from acme_explore.data.cache import cache_entry
from acme_explore.data.encoding import FrameEncoder
from acme_explore.data.generate.generation import is_built_in
from acme_explore.data.locating import Location, absolute_source, locate
from acme_explore.data.prior import Features, Prior, PriorShard
from acme_explore.data.source import OnProgress, Source, no_progress
from acme_explore.data.validate.validator import Findings, Use, Validator, refuse
from acme_explore.data.validate.verdict import Trial, judge, judge_mixture
from acme_explore.envs.task import Task
from acme_explore.errors import InputError, printable


def load_valid_prior(
    settings: PriorSettings,
    task: Task,
    *,
    labeled: bool,
    unread: tuple[str, ...] = (),
    actions: bool = True,
    recorded: Sequence[Source] = (),
    resumed: bool = False,
    step_seconds: float | None = None,
    on_progress: OnProgress = no_progress,
) -> Prior:
    """Returns what `load_prior` does, with the validator's warnings, or raises its refusals.

    Args:
      resumed: Whether a run has already trained on the data. It may go on, so refusals, which an
        earlier release may not have had, are then warnings.
      step_seconds: The time limit for trying the environment out, from a caller that will train in
        it. Without it, only a known simulator is stepped.
    """
    for name in () if resumed else settings.sources:
        check_unambiguous(name)
    prior = load_prior(
        settings,
        task,
        labeled=labeled,
        unread=unread,
        actions=actions,
        recorded=recorded,
        stops_early=not resumed,
        on_progress=on_progress,
    )
    named = zip(settings.sources, prior.shards, strict=False)  # Earlier runs come last.
    checked = {name: found for name, s in named if (found := Findings.from_json(s.findings))}
    if checked:
        on_progress("comparing the data with the environment", 0, None)
    trial = Trial(task, step_seconds)
    verdicts = {name: judge(findings, trial, unread) for name, findings in checked.items()}
    warnings = []
    for name, verdict in (*verdicts.items(), ("prior", judge_mixture(checked))):
        if not resumed:
            refuse(name, verdict.refusals)
        warnings += [f"{name}: A new run would be refused. {line}" for line in verdict.refusals]
        warnings += [f"{name}: {line}" for line in verdict.warnings]
    return dataclasses.replace(prior, warnings=tuple(map(printable, warnings)))


def check_unambiguous(name: str) -> None:
    """Refuses the name of a generated set, if the working directory has data of that name."""
    if not (is_built_in(name) and os.path.exists(name)):
        return
    try:
        locate(os.path.abspath(name), PriorSettings(), None)
    except InputError:  # A folder with no dataset, such as a run.
        return
    raise InputError(
        f"'{name}' is both a generated set and {os.path.abspath(name)}. Write ./{name} to read "
        "that, or rename it to generate the set."
    )


def load_prior(
    settings: PriorSettings,
    task: Task,
    *,
    labeled: bool,
    unread: tuple[str, ...] = (),
    actions: bool = True,
    recorded: Sequence[Source] = (),
    stops_early: bool = False,
    on_progress: OnProgress = no_progress,
) -> Prior:
    """Returns the prior data, with one shard for each source.

    Args:
      labeled, unread, actions: As in `Use`.
      stops_early: As for `Validator`.
      recorded: More sources. They already fit the task, so no setting applies to them.
    """
    names, weights = settings.sources, settings.prior_weights
    if weights and len(weights) != len(names) + len(recorded):
        runs = f", and from_run has {len(recorded)}" if recorded else ""
        raise InputError(
            f"prior_weights has {len(weights)} values, and prior has {len(names)} sources{runs}. "
            "Give one weight for each."
        )

    use, shards = Use(labeled, unread, actions), []
    for name, own in zip(names, settings_by_source(settings, task), strict=True):
        location = locate(name, settings, task, on_progress)
        own = dataclasses.replace(
            own, prior=absolute_source(name), prior_weights=None, prior_download=False
        )
        pattern = task.task_info.zero_reward_files
        zero_rewards = bool(labeled and pattern and PurePath(name).match(pattern))
        own_use = use._replace(zero_rewards=zero_rewards)
        shards.append(_shard(location, own, task, own_use, stops_early, on_progress))
    for source in recorded:
        own = PriorSettings(source.name)
        shards.append(_shard(Location.of(source), own, task, use, stops_early, on_progress))
    return Prior(tuple(shards), weights if len(shards) > 1 else None)


def _shard(
    location: Location,
    settings: PriorSettings,
    task: Task,
    use: Use,
    stops_early: bool,
    on_progress: OnProgress,
) -> PriorShard:
    """Returns one source from the cache. If it is not there, it is first converted and checked."""
    kind = [settings, _task_key(task, use.labeled), *use]
    with cache_entry(kind, location.signature, on_progress) as entry:
        if entry.is_missing:
            source = location.open(settings.prior_split)
            validate = functools.partial(
                Validator, source, settings, task, use, stops_early=stops_early
            )
            validator = validate()
            if task.spec.cameras:
                encode = FrameEncoder(task, validate().count_steps(on_progress), on_progress)
                features = Features(task.spec.state_columns, encode.digest)
                entry.write(validator.episodes(encode=encode), features=features)
            else:
                frame_stack = task.spec.frame_stack if task.spec.pixels else None
                entry.write(validator.episodes(on_progress), frame_stack)
            entry.findings = json.dumps(validator.findings(), default=np.ndarray.tolist)
    return entry.shard


def _task_key(task: Task, labeled: bool) -> tuple:
    """Returns all of a task that conversion depends on."""
    spec, own = task.spec, task.settings
    # Findings name the environment, and the order of the values depends on what it declares.
    is_chosen = bool(own.observation_keys or own.goal_rollouts)
    layout = own.env, task.declared, spec.entry_shapes, spec.entry_dtypes, is_chosen
    rate = own.control_hz and (own.control_hz, own.action_repeat)
    reduction = spec.cameras and task.image_features().reduction.digest
    return spec, task.maze, own if labeled else None, layout, *filter(None, [rate, reduction])
