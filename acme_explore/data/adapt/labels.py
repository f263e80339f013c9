"""What users know of their data, as rewards and discounts, and as a classifier's examples.

The settings are `prior_labels`, `prior_successes` and `prior_success_rewards`. A label that is not
known is NaN.
"""

import dataclasses
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data.episode import (
    CUT_AT_GAP,
    GYM_HIL_SUCCESSES,
    Episode,
    is_numeric,
    is_success_flag,
)
from acme_explore.data.prior import Prior
from acme_explore.data.source import Source
from acme_explore.envs.task import Task
from acme_explore.errors import InputError

_CLASS_BYTES = 256 * 2**20


def settings_by_source(settings: PriorSettings, task: Task) -> list[PriorSettings]:
    """Returns the settings for each source, with its own labels alone."""
    kinds, count = settings.prior_labels, len(settings.sources)
    kinds = (kinds,) * count if isinstance(kinds, str) else kinds
    if len(kinds) != count or (settings.has_labels and not count):
        raise InputError(
            f"prior has {count} sources. Give prior_labels one value for all, or one for each."
        )
    if settings.has_labels and not settings.prior_rewards:
        raise InputError("prior_rewards=false drops every label. Remove it, or ask for no labels.")
    by_source = []
    for index, kind in enumerate(kinds):
        successes = None if index else settings.prior_successes
        needs_rewards = successes or kind not in ("none", "rewards")
        rewards = _success_rewards(settings, task) if needs_rewards else None
        by_source.append(
            dataclasses.replace(
                settings,
                prior_labels=kind,
                prior_successes=successes,
                prior_success_rewards=rewards,
            )
        )
    return by_source


def failure_reward(settings: PriorSettings, task: Task) -> float | None:
    """Returns a failure's reward after `reward_shift`, or None if some labels are rewards."""
    if "rewards" in np.atleast_1d(settings.prior_labels):
        return None
    return _success_rewards(settings, task)[0] + task.settings.reward_shift


def _success_rewards(settings: PriorSettings, task: Task) -> tuple[float, float]:
    if task.settings.reward_classifier:
        return 0.0, 1.0
    if settings.prior_success_rewards:
        return settings.prior_success_rewards
    has_stages = (task.task_info.min_reward or 0) < -1  # A failure then has several rewards.
    if task.min_reward is None or has_stages:
        raise InputError(
            f"To label successes, say what '{task.settings.env}' pays for a step that fails and "
            "for one that succeeds, as in 'prior_success_rewards=[0,1]'."
        )
    return task.min_reward, task.min_reward + 1


def with_known_labels(source: Source, settings: PriorSettings) -> Source:
    """Returns the source with the labels that one source's `settings` ask for, and no others."""
    listed = set(settings.prior_successes or ())

    def read(unused: Collection[str]) -> Iterator[Episode]:
        unused, index, any_known = [path for path in unused if not is_success_flag(path)], 0, False
        for episode in source.read(unused):
            labeled = _labeled(episode, settings, index in listed, source.name)
            any_known |= not np.isnan(labeled.columns["reward"]).all()
            yield labeled
            index += not episode.metadata.get(CUT_AT_GAP)  # The pieces of an episode count once.
        if beyond := sorted(listed - set(range(index))):
            raise InputError(
                f"prior_successes names episode {beyond[0]}, and {source.name} has the episodes 0 "
                f"to {index - 1}."
            )
        if not any_known:
            raise InputError(
                f"prior_labels={settings.prior_labels}, but all of those are empty in "
                f"{source.name}. Set it to none for this source."
            )

    return dataclasses.replace(source, read=read)


def _labeled(episode: Episode, settings: PriorSettings, is_listed: bool, name: str) -> Episode:
    reward, discount = np.full((2, episode.steps), np.nan, np.float32)
    rows, kind = episode.rows, settings.prior_labels
    if kind == "rewards":
        if "reward" not in episode.columns:
            raise InputError(f"prior_labels=rewards, but {name} has none. Choose another value.")
        reward[:rows] = episode.columns["reward"][:rows]
        discount[:rows] = np.nan_to_num(episode.columns.get("discount", discount)[:rows], nan=1)
    if rows and settings.prior_success_rewards:
        success = _successes(episode, "ends_in_success" if is_listed else kind, name)
        known = np.flatnonzero(~np.isnan(success))
        reward[known] = np.take(settings.prior_success_rewards, success[known].astype(int))
        discount[known] = 1
        # As in SERL, a success that ends the episode is terminal.
        if success[-1] == 1 and not episode.metadata.get(CUT_AT_GAP):
            discount[rows - 1] = 0
    discount[np.isnan(reward)] = np.nan
    return episode.with_columns({**episode.columns, "reward": reward, "discount": discount})


def _successes(episode: Episode, kind: object, name: str) -> np.ndarray:
    """Returns for each action 1 if it led to success, 0 if it did not, and NaN if nobody knows.

    If an episode ends in success, its other steps count as failures, as in SERL. A reward model
    that saw only successes would predict one wherever the agent has not been.
    """
    success = np.full(episode.rows, np.nan)
    if kind == "flags":
        flags = _stored_flags(episode, name)
        values = set(flags[~np.isnan(flags)].tolist())
        if len(values) > 1:
            return flags
        kind = {0: "failures", 1: "ends_in_success"}[values.pop()] if values else "none"
    if kind in ("successes", "failures"):
        success[:] = kind == "successes"
    elif kind == "ends_in_success":
        success[:-1], success[-1] = 0, not episode.metadata.get(CUT_AT_GAP)
    return success


def _stored_flags(episode: Episode, name: str) -> np.ndarray:
    """Returns the episode's own flag, or else one for each action: 0, 1 or NaN."""
    for stored in episode.metadata, episode.columns:
        for path in sorted(filter(is_success_flag, stored), key=len):
            flags, size = stored[path], 1 if stored is episode.metadata else episode.steps
            if not is_numeric(flags) or flags.size != size:
                raise InputError(
                    f"{name}: `{path}` must be true or false, once for each episode or each step."
                )
            flags = flags.astype(float).ravel()
            for name_beside, other in stored.items():
                is_gym_hils = name_beside.rpartition("/")[2] in GYM_HIL_SUCCESSES
                if is_gym_hils and is_numeric(other) and other.size == size:
                    flags = np.fmax(flags, other.ravel())
            flags, last = np.split(flags, [episode.rows])
            # A step with no action can only be flagged for the state that the last action reached.
            if (last >= 1).any():
                flags[-1] = 1
            return np.where(np.isnan(flags), np.nan, flags >= 1)
    raise InputError(
        f"prior_labels=flags, but {name} has no `success` or `is_success`. `acme-explore data "
        "inspect` shows what it has. To list the successful episodes, use prior_successes."
    )


class Examples(NamedTuple):
    """[N, size] observations, and the number of the episode that each comes from."""

    observations: np.ndarray
    episodes: np.ndarray

    def where(self, kept: np.ndarray) -> np.ndarray:
        return self.observations[kept]


def success_examples(
    prior: Prior, success_reward: float, row_bytes: int, rng: np.random.Generator
) -> tuple[Examples, Examples]:
    """Returns the observations that follow a success, and others. Each is a sample if too large.

    Unlabeled steps count as others, since few of them are successes.
    """
    classes: tuple[list[Examples], list[Examples]] = [], []
    first_episode, most = 0, max(1, _CLASS_BYTES // row_bytes // len(prior.shards))
    for shard in prior.shards:
        episodes = first_episode + np.repeat(np.arange(shard.episodes), shard.lengths - 1)
        is_success = shard.rewards >= success_reward
        for found, is_example in zip(classes, (is_success, ~is_success), strict=True):
            numbers = np.sort(rng.permutation(np.flatnonzero(is_example))[:most])
            found.append(
                Examples(shard.transitions_at(numbers).next_observation, episodes[numbers])
            )
        first_episode += shard.episodes
    return _joined(classes[0]), _joined(classes[1])


def _joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))
