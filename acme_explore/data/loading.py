"""Loads the sources that `prior=` names, converting each only if it is not in the cache."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import PurePath

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data.episode import Episode
from acme_explore.data.known_labels import settings_by_source, with_known_labels
from acme_explore.data.locating import Location, absolute_source, locate
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.data.shard_cache import cached_shard
from acme_explore.data.source import OnProgress, Source, no_progress
from acme_explore.data.task_adapter import training_episodes
from acme_explore.envs.task import Task
from acme_explore.errors import InputError


def load_prior(
    settings: PriorSettings,
    task: Task,
    *,
    labeled: bool,
    unread: tuple[str, ...] = (),
    actions: bool = True,
    recorded: Sequence[Source] = (),
    on_progress: OnProgress = no_progress,
) -> Prior:
    """Returns the prior data, with one shard for each source.

    Args:
      labeled: Whether to load every reward and terminal. Otherwise only those that `prior_labels`
        and `prior_successes` ask for are loaded.
      unread: Entries of the observations to replace with zeros.
      actions: Whether to load actions.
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
        def episodes() -> Iterable[Episode]:
            source = location.open(source_settings.prior_split)
            found = training_episodes(
                with_known_labels(source, source_settings)
                if source_settings.has_labels
                else source,
                source_settings,
                task,
                labeled=labeled,
                unread=unread,
                actions=actions,
                on_progress=on_progress,
            )
            return map(_with_zero_rewards, found) if zero_rewards else found

        task_key = task.spec, task.maze, task.settings if labeled else None
        kind = [source_settings, task_key, labeled, *unread, *([] if actions else [actions])]
        if zero_rewards:  # Appended only if set, so that other sources' cache keys stay valid.
            kind.append("unpaid")
        frame_stack = task.spec.frame_stack if task.spec.pixels else None
        return cached_shard(kind, location.signature, episodes, on_progress, frame_stack)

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
