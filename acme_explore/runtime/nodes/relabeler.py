"""The relabeler: streams prior chunks through the labelers' newest weights."""

import itertools
from collections.abc import Iterator

import jax
import numpy as np

from acme_explore.agents.steps import apply_labels
from acme_explore.data.episode import pad_last_step
from acme_explore.data.prior import Prior
from acme_explore.replay.chunks import Chunk, cut_chunk
from acme_explore.runtime.nodes.prior_rows import RelabelSchedule
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.checkpoints import read_checkpoint
from acme_explore.runtime.transport.interface import RELABELED
from acme_explore.runtime.transport.link import Link
from acme_explore.seeds import derive_seed

_MAX_CHUNK_LENGTH = 256
_MAX_CHUNKS_PER_STEP = 32


class RelabelerNode:
    """Keeps pace with the labelers, so a label is made just before the learner needs it."""

    def __init__(self, plan: Plan, prior: Prior, link: Link) -> None:
        assert plan.recipe.prior is not None
        labelers = plan.recipe.prior.labelers
        self._link = link
        self._names = [labeler.name for labeler in labelers]
        self._schedule = RelabelSchedule.of(plan)
        self._length = min(_MAX_CHUNK_LENGTH, max(e.transitions for e in prior.episodes))
        self._label = jax.jit(lambda weights, batch: apply_labels(labelers, weights, batch))
        window = read_checkpoint(plan.checkpoint).window if plan.checkpoint else {}
        self._rows_sent = int(window.get("rows", 0))
        self._chunks = shuffled_chunks(
            prior, self._length, plan.config.run.seed, skip=int(window.get("chunks", 0))
        )

    def step(self) -> bool:
        if self._link.stopping:
            return False
        bundles = self._link.get_variables(self._names)
        version = min(bundle.info["step"] for bundle in bundles)
        due = self._schedule.rows_due(version)
        if self._rows_sent >= due:
            return False
        weights = jax.device_put({n: b.arrays for n, b in zip(self._names, bundles, strict=True)})
        chunks: list[Chunk] = []
        while self._rows_sent < due and len(chunks) < _MAX_CHUNKS_PER_STEP:
            chunks.append(self._relabel(next(self._chunks), weights, version))
            self._rows_sent += chunks[-1].length
        self._link.put_chunks([RELABELED], chunks, self._length)
        return True

    def close(self) -> None:
        pass

    def _relabel(self, chunk: Chunk, weights: dict, version: int) -> Chunk:
        one_shape = Chunk.from_item(
            {**chunk.to_item(self._length), "length": np.array(self._length)}
        )
        labeled = self._label(weights, one_shape.transitions())
        return chunk._replace(
            reward=pad_last_step(np.asarray(labeled.reward)[: chunk.length]),
            discount=pad_last_step(np.asarray(labeled.mask)[: chunk.length]),
            version=version,
        )


def shuffled_chunks(prior: Prior, length: int, seed: int, skip: int = 0) -> Iterator[Chunk]:
    """Yields the prior's chunks without end, in shuffled passes: every row once in each.

    Each pass numbers its episodes anew, so that chunks from different passes are never joined.
    """
    places = [
        (index, offset)
        for index, episode in enumerate(prior.episodes)
        for offset in range(0, episode.transitions, length)
    ]
    first_pass, skip = divmod(skip, len(places))
    for number in itertools.count(first_pass):
        order = np.random.default_rng(derive_seed(seed, "relabel", number)).permutation(len(places))
        for place in order[skip:]:
            index, offset = places[place]
            episode = number * len(prior.episodes) + index
            yield cut_chunk(prior.episodes[index].rlds_steps(), episode, offset, length)
        skip = 0
