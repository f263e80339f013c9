"""Takes a prior stream's labels apart, for people to look at."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np

from acme_explore.agents.steps import apply_labels
from acme_explore.labelers.labeler import Labeler
from acme_explore.networks.mlp import Params
from acme_explore.replay.batch import Batch
from acme_explore.replay.ring import BLOCK_ROWS


class LabelParts:
    """The first labeler gives `reward` and `discount`. What the others add is the `bonus`."""

    def __init__(self, labelers: Sequence[Labeler]) -> None:
        @jax.jit
        def label(weights: Mapping[str, Params], batch: Batch) -> dict[str, jax.Array]:
            learned = apply_labels(labelers[:1], weights, batch)
            rest = apply_labels(labelers[1:], weights, learned._replace(reward=0 * learned.reward))
            return {"reward": learned.reward, "discount": rest.mask, "bonus": rest.reward}

        self._label = label

    def __call__(self, weights: Mapping[str, Params], rows: Batch) -> dict[str, np.ndarray]:
        count, blocks = len(rows.action), []
        for start in range(0, count, BLOCK_ROWS):
            block = np.minimum(np.arange(start, start + BLOCK_ROWS), count - 1)
            blocks.append(self._label(weights, Batch(*(column[block] for column in rows))))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *blocks)
