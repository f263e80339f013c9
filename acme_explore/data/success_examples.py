"""Divides labeled prior data into examples of success and of everything else."""

from typing import NamedTuple

import numpy as np

from acme_explore.data.prior import Prior, PriorShard

_CLASS_BYTES = 256 * 2**20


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

    Unlabeled steps count as others, since few of them are successes. The exception is the second
    half of an episode that holds a success, where the task may be done already.
    """
    classes: tuple[list[Examples], list[Examples]] = [], []
    first_episode, most = 0, max(1, _CLASS_BYTES // row_bytes // len(prior.shards))
    for shard in prior.shards:
        episodes = np.repeat(np.arange(shard.episodes), shard.lengths - 1)
        for found, is_example in zip(
            classes, _classes(shard, episodes, success_reward), strict=True
        ):
            numbers = np.sort(rng.permutation(np.flatnonzero(is_example))[:most])
            observations = shard.transitions_at(numbers).next_observation
            found.append(Examples(observations, first_episode + episodes[numbers]))
        first_episode += shard.episodes
    successes, others = (
        Examples(*map(np.concatenate, zip(*each, strict=True))) for each in classes
    )
    return successes, others


def _classes(shard: PriorShard, episodes: np.ndarray, success_reward: float) -> tuple:
    rewards, lengths = shard.rewards, shard.lengths - 1
    is_success = rewards >= success_reward
    position = np.arange(len(episodes)) - (np.cumsum(lengths) - lengths)[episodes]
    is_late = position >= lengths[episodes] // 2
    may_be_done = np.isnan(rewards) & is_late & np.isin(episodes, episodes[is_success])
    return is_success, ~is_success & ~may_be_done
