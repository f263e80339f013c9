"""Splits the labels of prior data into reward, discount and bonus, for people to inspect."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np

from acme_explore.agents.core.spec import Labeler
from acme_explore.agents.core.steps import apply_labels
from acme_explore.networks.mlp import Params
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BLOCK_SIZE


class LabelBreakdown:
    """Applies a prior source's labelers, and reports the reward apart from the bonus.

    Labelers of actions come first. The next labeler gives `reward` and `discount`, and the
    remaining ones add the `bonus`, except for those that only rescale rewards.
    """

    def __init__(self, labelers: Sequence[Labeler]) -> None:
        bonus_start = 1 + sum(getattr(labeler, "labels_actions", False) for labeler in labelers)
        bonuses = [each for each in labelers[bonus_start:] if not hasattr(each, "rescales_rewards")]

        @jax.jit
        def label(weights: Mapping[str, Params], batch: Batch) -> dict[str, jax.Array]:
            learned = apply_labels(labelers[:bonus_start], weights, batch)
            without_reward = learned._replace(reward=0 * learned.reward)
            with_bonus = apply_labels(bonuses, weights, without_reward)
            return {
                "reward": learned.reward,
                "discount": with_bonus.mask,
                "bonus": with_bonus.reward,
            }

        self._label = label

    def __call__(self, weights: Mapping[str, Params], transitions: Batch) -> dict[str, np.ndarray]:
        """Returns the [N] `reward`, `discount` and `bonus` of N transitions."""
        count, blocks = len(transitions.action), []
        for start in range(0, count, BLOCK_SIZE):
            block = np.minimum(np.arange(start, start + BLOCK_SIZE), count - 1)
            blocks.append(self._label(weights, Batch(*(column[block] for column in transitions))))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *blocks)
