"""Takes a prior stream's labels apart, for people to look at."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np

from acme_explore.agents.explore.learning import InverseModel
from acme_explore.agents.interfaces import Labeler
from acme_explore.agents.steps import apply_labels
from acme_explore.networks.mlp import Params
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BLOCK_SIZE


class LabelBreakdown:
    """After any actions, one labeler gives `reward` and `discount`. The others add the `bonus`."""

    def __init__(self, labelers: Sequence[Labeler]) -> None:
        first = 1 + sum(isinstance(labeler, InverseModel) for labeler in labelers)

        @jax.jit
        def label(weights: Mapping[str, Params], batch: Batch) -> dict[str, jax.Array]:
            learned = apply_labels(labelers[:first], weights, batch)
            unpaid = learned._replace(reward=0 * learned.reward)
            rest = apply_labels(labelers[first:], weights, unpaid)
            return {"reward": learned.reward, "discount": rest.mask, "bonus": rest.reward}

        self._label = label

    def __call__(self, weights: Mapping[str, Params], rows: Batch) -> dict[str, np.ndarray]:
        count, blocks = len(rows.action), []
        for start in range(0, count, BLOCK_SIZE):
            block = np.minimum(np.arange(start, start + BLOCK_SIZE), count - 1)
            blocks.append(self._label(weights, Batch(*(column[block] for column in rows))))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *blocks)
