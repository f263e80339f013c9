"""The relabeler: streams prior chunks through the labelers' newest weights."""

from collections.abc import Iterator

import jax
import numpy as np

from acme_explore.agents.steps import apply_labels
from acme_explore.data.episode import pad_last_step
from acme_explore.data.prior import Prior
from acme_explore.replay.batch import Batch
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.nodes.prior_chunks import PriorChunks
from acme_explore.runtime.nodes.relabeled_window import RelabelSchedule
from acme_explore.runtime.nodes.transformed_prior import transformed_prior
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.checkpoints import read_checkpoint
from acme_explore.runtime.transport.interface import NOT_READY, RELABELED, weights_table
from acme_explore.runtime.transport.link import Link

_MAX_CHUNKS_PER_STEP = 32


class RelabelerNode:
    """Keeps pace with the labelers, so a label is made just before the learner needs it."""

    def __init__(self, plan: Plan, prior: Prior | None, link: Link) -> None:
        assert prior and plan.recipe.prior
        labelers = plan.recipe.prior.labelers
        self._link = link
        self._names = [labeler.name for labeler in labelers]
        self._schedule = RelabelSchedule.of(plan)
        self._plan, self._prior = plan, prior

        @jax.jit
        def label(weights: dict, batch: Batch) -> Batch:
            with jax.default_matmul_precision(plan.config.run.matmul_precision):
                return apply_labels(labelers, weights, batch)

        self._label = label
        window = read_checkpoint(plan.checkpoint).window if plan.checkpoint else {}
        self._rows_sent = int(window.get("rows", 0))
        self._chunks_sent = int(window.get("chunks", 0))
        self._chunks: Iterator[Chunk] | None = None

    def step(self) -> bool:
        if self._link.stopping or not (self._chunks or self._open_prior()):
            return False
        assert self._chunks
        bundles = self._link.get_variables(self._names)
        version = min(bundle.info["step"] for bundle in bundles)
        due = self._schedule.rows_due(version)
        if version == NOT_READY or self._rows_sent >= due:
            return False
        weights = jax.device_put({n: b.arrays for n, b in zip(self._names, bundles, strict=True)})
        chunks: list[Chunk] = []
        while self._rows_sent < due and len(chunks) < _MAX_CHUNKS_PER_STEP:
            chunks.append(self._relabel(next(self._chunks), weights, version))
            self._rows_sent += chunks[-1].rows
        self._link.put_chunks([RELABELED], chunks, self._length)
        return True

    def close(self) -> None:
        pass

    def _open_prior(self) -> bool:
        """A transform has to wait for its stage."""
        plan, stages = self._plan, {}
        if transform := plan.recipe.transform:
            if not (result := self._link.transport.latest(weights_table(transform.stage))):
                return False
            stages[transform.stage] = result.arrays
        prior = transformed_prior(plan, self._prior, stages, self._link)
        chunks = PriorChunks(prior, plan.config.run.seed)
        self._length, self._chunks = chunks.length, chunks.after(self._chunks_sent)
        return True

    def _relabel(self, chunk: Chunk, weights: dict, version: int) -> Chunk:
        steps = np.minimum(np.arange(self._length), chunk.length - 1)  # One shape: one compile.
        observation, taken = (
            chunk.stacked_observations(),
            (chunk.action, chunk.reward, chunk.discount),
        )
        rows = [observation[steps], *(column[steps] for column in taken), observation[steps + 1]]
        labeled = self._label(weights, Batch._make(rows))
        return chunk._replace(
            action=pad_last_step(np.asarray(labeled.action)[: chunk.length]),
            reward=pad_last_step(np.asarray(labeled.reward)[: chunk.length]),
            discount=pad_last_step(np.asarray(labeled.mask)[: chunk.length]),
            version=version,
        )
