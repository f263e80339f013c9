"""The relabeler node, which labels an endless sequence of prior chunks for the learner."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from acme_explore.agents.core.steps import apply_labels
from acme_explore.data.episode import pad_last_step
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.replay.batch import Batch
from acme_explore.replay.chunks import NOT_REPORTED, Chunk
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.nodes.label_client import RelabelSchedule
from acme_explore.runtime.pretraining import transformed_prior
from acme_explore.runtime.storage.checkpoints import read_checkpoint
from acme_explore.runtime.transport.client import NodeClient
from acme_explore.runtime.transport.interface import (
    NOT_READY,
    RELABELED,
    QueueTransport,
    weights_table,
)
from acme_explore.utils.seeds import derive_seed

_MAX_CHUNKS_PER_STEP = 32
# Every item costs the learner time, so chunks grow as far as these limits allow.
_USUAL_LENGTH, _LONGEST_LENGTH = 256, 1024
_CHUNK_BYTES = 2**20
_CHUNKS_PER_WINDOW = 32  # So that the window holds many parts of the data.


class RelabelerNode:
    """Labels prior chunks with the labelers' newest weights.

    It keeps pace with the labelers, so that a label is made just before the learner needs it.
    """

    def __init__(
        self, experiment: Experiment, prior: Prior | None, client: NodeClient[QueueTransport]
    ) -> None:
        assert prior and experiment.agent_spec.prior
        labelers = experiment.agent_spec.prior.labelers
        self._client = client
        self._names = [labeler.name for labeler in labelers]
        self._schedule = RelabelSchedule.of(experiment)
        self._experiment, self._prior = experiment, experiment.learned_prior(prior)

        @jax.jit
        def label(weights: dict, batch: Batch) -> Batch:
            with jax.default_matmul_precision(experiment.config.run.matmul_precision):
                return apply_labels(labelers, weights, batch)

        self._label = label
        window = read_checkpoint(experiment.checkpoint).window if experiment.checkpoint else {}
        self._transitions_sent = int(window.get("rows", 0))
        self._chunks_sent = int(window.get("chunks", 0))
        self._chunks: Iterator[Chunk] | None = None

    def step(self) -> bool:
        if self._client.stopping or not (self._chunks or self._open_prior()):
            return False
        assert self._chunks
        bundles = self._client.get_variables(self._names)
        version = min(bundle.info["step"] for bundle in bundles)
        due = self._schedule.transitions_due(version)
        if version == NOT_READY or self._transitions_sent >= due:
            return False
        weights = jax.device_put({n: b.arrays for n, b in zip(self._names, bundles, strict=True)})
        chunks: list[Chunk] = []
        while self._transitions_sent < due and len(chunks) < _MAX_CHUNKS_PER_STEP:
            chunks.append(self._relabel(next(self._chunks), weights, version))
            self._transitions_sent += chunks[-1].num_transitions
        self._client.put_chunks([RELABELED], chunks, self._length)
        return True

    def close(self) -> None:
        pass

    def _open_prior(self) -> bool:
        """Opens the prior chunks. Returns False while a transform waits for its stage's result."""
        experiment, stages = self._experiment, {}
        if transform := experiment.agent_spec.transform:
            if not (result := self._client.transport.latest(weights_table(transform.stage))):
                return False
            stages[transform.stage] = result.arrays
        prior = transformed_prior(experiment, self._prior, stages, self._client)
        chunks = PriorChunks(prior, experiment.config.run.seed, _max_chunk_length(experiment))
        self._length, self._chunks = chunks.length, chunks.after(self._chunks_sent)
        return True

    def _relabel(self, chunk: Chunk, weights: dict, version: int) -> Chunk:
        steps = np.minimum(np.arange(self._length), chunk.length - 1)  # Padded, to compile once.
        observation = chunk.stacked_observations()
        batch = Batch(
            observation=observation[steps],
            action=chunk.action[steps],
            reward=chunk.reward[steps],
            mask=chunk.discount[steps],
            next_observation=observation[steps + 1],
        )
        labeled = self._label(weights, batch)
        return chunk._replace(
            action=pad_last_step(np.asarray(labeled.action)[: chunk.length]),
            reward=pad_last_step(np.asarray(labeled.reward)[: chunk.length]),
            discount=pad_last_step(np.asarray(labeled.mask)[: chunk.length]),
            version=version,
        )


def _max_chunk_length(experiment: Experiment) -> int:
    by_bytes = _CHUNK_BYTES // experiment.layout.transition_bytes
    by_window = experiment.window_size // _CHUNKS_PER_WINDOW
    return max(_USUAL_LENGTH, min(_LONGEST_LENGTH, by_bytes, by_window))


class _ChunkSpan(NamedTuple):
    """Where a chunk is in a shard. `start` counts steps from the beginning of the shard."""

    episode: int
    offset: int
    start: int
    length: int
    transitions: int


class PriorChunks:
    """Goes through each shard in shuffled passes, and mixes the shards by their shares.

    Each pass numbers its episodes anew, so that chunks from different passes are never joined.
    """

    def __init__(self, prior: Prior, seed: int, max_length: int = _USUAL_LENGTH) -> None:
        self._prior, self._seed = prior, seed
        self._spans = [_chunk_spans(shard, max_length) for shard in prior.shards]
        self.length = max(span.length for spans in self._spans for span in spans)

    def after(self, skipped: int) -> Iterator[Chunk]:
        """Yields the endless sequence of chunks, without its first `skipped`."""
        shards = self._prior.shards
        for index, span in itertools.islice(self._mixed(), skipped, None):
            episode, offset, start, length, _ = span
            yield Chunk(
                **shards[index].rlds_steps(start, start + length + 1),
                success=np.full(length + 1, NOT_REPORTED, np.int8),
                episode=episode * len(shards) + index,
                offset=offset,
                version=0,
                earlier=shards[index].frames_before(start),
            )

    def _mixed(self) -> Iterator[tuple[int, _ChunkSpan]]:
        shares, passes = self._prior.shares, list(map(self._passes, range(len(self._spans))))
        counts = np.zeros(len(passes))
        while True:
            index = int(np.argmin(counts / shares))
            span = next(passes[index])
            counts[index] += span.transitions
            yield index, span

    def _passes(self, index: int) -> Iterator[_ChunkSpan]:
        spans, episodes = self._spans[index], self._prior.shards[index].episodes
        for number in itertools.count():
            seed = derive_seed(self._seed, "relabel", number * len(self._spans) + index)
            for chosen in np.random.default_rng(seed).permutation(len(spans)):
                yield spans[chosen]._replace(episode=number * episodes + spans[chosen].episode)


def _chunk_spans(shard: PriorShard, max_length: int) -> list[_ChunkSpan]:
    """Divides a shard into chunks. Long episodes are split, and adjacent short ones are joined."""
    spans: list[_ChunkSpan] = []
    start, last_was_short = 0, False
    for episode, steps in enumerate(shard.lengths.tolist()):
        is_short = steps <= max_length
        if is_short and last_was_short and spans[-1].length + steps <= max_length:
            shared = spans.pop()
            length, transitions = shared.length + steps, shared.transitions + steps - 1
            spans.append(shared._replace(length=length, transitions=transitions))
        else:
            for offset in range(0, steps - 1, max_length):
                length = min(max_length, steps - 1 - offset)
                spans.append(
                    _ChunkSpan(episode, offset, start + offset, length, transitions=length)
                )
        start, last_was_short = start + steps, is_short
    return spans
