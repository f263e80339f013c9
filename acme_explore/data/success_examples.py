"""Divides labeled prior data into examples of success and of everything else."""

from typing import NamedTuple

import numpy as np

from acme_explore.data.prior import Prior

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
