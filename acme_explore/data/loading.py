"""Loads the sources that `prior=` names, converting each only if it is not in the cache."""

import dataclasses
import functools
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import PurePath

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data.adapt.labels import settings_by_source
from acme_explore.data.cache import cached_shard
from acme_explore.data.episode import Episode
from acme_explore.data.generate.generation import is_built_in
from acme_explore.data.locating import Location, absolute_source, locate
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.data.source import OnProgress, Source, no_progress
from acme_explore.data.validate.validator import Findings, Validator, refuse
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
      labeled, unread, actions, stops_early: As for `Validator`.
      recorded: More sources. They already fit the task, so no setting applies to them.
    """
    names, weights = settings.sources, settings.prior_weights
    if weights and len(weights) != len(names) + len(recorded):
        runs = f", and from_run has {len(recorded)}" if recorded else ""
        raise InputError(
            f"prior_weights has {len(weights)} values, and prior has {len(names)} sources{runs}. "
            "Give one weight for each."
        )

    def convert(
        location: Location, source_settings: PriorSettings, zero_rewards: bool = False
    ) -> PriorShard:
        @functools.cache
        def validator() -> Validator:
            return Validator(
                location.open(source_settings.prior_split),
                source_settings,
                task,
                labeled=labeled,
                unread=unread,
                actions=actions,
                stops_early=stops_early,
            )

        def episodes() -> Iterable[Episode]:
            found = validator().episodes(on_progress)
            return map(_with_zero_rewards, found) if zero_rewards else found

        def findings() -> str:
            return json.dumps(validator().findings(), default=np.ndarray.tolist)

        spec, own = task.spec, task.settings
        # Findings name the environment, and the order of the values depends on what it declares.
        is_chosen = bool(own.observation_keys or own.goal_rollouts)
        layout = own.env, task.declared, spec.entry_shapes, spec.entry_dtypes, is_chosen
        task_key = spec, task.maze, own if labeled else None, layout
        kind = [source_settings, task_key, labeled, unread, actions, zero_rewards]
        frame_stack = spec.frame_stack if spec.pixels else None
        return cached_shard(kind, location.signature, episodes, on_progress, frame_stack, findings)

    def load_named(name: str, own_settings: PriorSettings) -> PriorShard:
        source_settings = dataclasses.replace(
            own_settings, prior=absolute_source(name), prior_weights=None, prior_download=False
        )
        pattern = task.task_info.zero_reward_files
        zero_rewards = bool(labeled and pattern and PurePath(name).match(pattern))
        return convert(locate(name, settings, task, on_progress), source_settings, zero_rewards)

    def load_recorded(source: Source) -> PriorShard:
        return convert(Location(None, lambda split: source), PriorSettings(source.name))

    named = map(load_named, names, settings_by_source(settings, task))
    shards = *named, *map(load_recorded, recorded)
    return Prior(shards, weights if len(shards) > 1 else None)


def _with_zero_rewards(episode: Episode) -> Episode:
    return episode.replacing("reward", {"": np.zeros_like(episode.columns["reward"])})
