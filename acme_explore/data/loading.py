"""`prior=`: converts each source once, and again whenever it or its settings change."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import PurePath

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data.episode import Episode
from acme_explore.data.fitting import fitted
from acme_explore.data.locating import Location, absolute_source, locate
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.data.shard_cache import cached_shard, writing_cache
from acme_explore.data.source import OnProgress, Source, no_progress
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
    """Without `labeled` the result holds no reward and no terminal, and without `actions` none.

    `unread` entries of the observations are zeros. `recorded` are more sources, which already fit
    the task, so that no setting applies to them.
    """
    names, weights = settings.sources, settings.prior_weights
    if weights and len(weights) != len(names) + len(recorded):
        runs = f", and from_run has {len(recorded)}" if recorded else ""
        raise InputError(
            f"prior_weights has {len(weights)} values, and prior has {len(names)} sources{runs}. "
            "Give one weight for each."
        )

    def converted(location: Location, own: PriorSettings, unpaid: bool = False) -> PriorShard:
        def episodes() -> Iterable[Episode]:
            found = fitted(
                location.open(own.prior_split),
                own,
                task,
                labeled=labeled,
                unread=unread,
                actions=actions,
                on_progress=on_progress,
            )
            return map(_with_zero_rewards, found) if unpaid else found

        seen_of_task = task.spec, task.maze, task.settings if labeled else None
        kind = [own, seen_of_task, labeled, *unread, *([] if actions else [actions])]
        if unpaid:  # Only then, so that all other sources keep their keys in the cache.
            kind.append("unpaid")
        frame_stack = task.spec.frame_stack if task.spec.pixels else None
        return cached_shard(kind, location.signature, episodes, on_progress, frame_stack)

    def named(name: str) -> PriorShard:
        own = dataclasses.replace(
            settings, prior=absolute_source(name), prior_weights=None, prior_download=False
        )
        pattern = task.task_info.zero_reward_files
        unpaid = bool(labeled and pattern and PurePath(name).match(pattern))
        return converted(locate(name, settings, task, on_progress), own, unpaid)

    def given(source: Source) -> PriorShard:
        return converted(Location(None, lambda split: source), PriorSettings(source.name))

    with writing_cache():
        parts = *map(named, names), *map(given, recorded)
    return Prior(parts, weights if len(parts) > 1 else None)


def _with_zero_rewards(episode: Episode) -> Episode:
    return episode.replacing("reward", {"": np.zeros_like(episode.columns["reward"])})
