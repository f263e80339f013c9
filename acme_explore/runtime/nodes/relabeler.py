"""The relabeler: streams prior chunks through the labelers' newest weights.

The endless stream of prior chunks that the relabeler labels.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from acme_explore.agents.steps import apply_labels
from acme_explore.data.episode import pad_last_step
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.replay.batch import Batch
from acme_explore.replay.chunks import NOT_REPORTED, Chunk
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.nodes.label_client import RelabelSchedule
from acme_explore.runtime.nodes.pretraining import transformed_prior
from acme_explore.runtime.storage.checkpoints import read_checkpoint
from acme_explore.runtime.transport.client import NodeClient
from acme_explore.runtime.transport.interface import NOT_READY, RELABELED, weights_table
from acme_explore.seeds import derive_seed

_MAX_CHUNKS_PER_STEP = 32


class RelabelerNode:
    """Keeps pace with the labelers, so a label is made just before the learner needs it."""

    def __init__(self, experiment: Experiment, prior: Prior | None, client: NodeClient) -> None:
        assert prior and experiment.agent_spec.prior
        labelers = experiment.agent_spec.prior.labelers
        self._client = client
        self._names = [labeler.name for labeler in labelers]
        self._schedule = RelabelSchedule.of(experiment)
        self._experiment, self._prior = experiment, prior

        @jax.jit
        def label(weights: dict, batch: Batch) -> Batch:
            with jax.default_matmul_precision(experiment.config.run.matmul_precision):
                return apply_labels(labelers, weights, batch)

        self._label = label
        window = read_checkpoint(experiment.checkpoint).window if experiment.checkpoint else {}
        self._rows_sent = int(window.get("rows", 0))
        self._chunks_sent = int(window.get("chunks", 0))
        self._chunks: Iterator[Chunk] | None = None

    def step(self) -> bool:
        if self._client.stopping or not (self._chunks or self._open_prior()):
            return False
        assert self._chunks
        bundles = self._client.get_variables(self._names)
        version = min(bundle.info["step"] for bundle in bundles)
        due = self._schedule.transitions_due(version)
        if version == NOT_READY or self._rows_sent >= due:
            return False
        weights = jax.device_put({n: b.arrays for n, b in zip(self._names, bundles, strict=True)})
        chunks: list[Chunk] = []
        while self._rows_sent < due and len(chunks) < _MAX_CHUNKS_PER_STEP:
            chunks.append(self._relabel(next(self._chunks), weights, version))
            self._rows_sent += chunks[-1].num_transitions
        self._client.put_chunks([RELABELED], chunks, self._length)
        return True

    def close(self) -> None:
        pass

    def _open_prior(self) -> bool:
        """A transform has to wait for its stage."""
        experiment, stages = self._experiment, {}
        if transform := experiment.agent_spec.transform:
            if not (result := self._client.transport.latest(weights_table(transform.stage))):
                return False
            stages[transform.stage] = result.arrays
        prior = transformed_prior(experiment, self._prior, stages, self._client)
        chunks = PriorChunks(prior, experiment.config.run.seed)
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


_MAX_CHUNK_LENGTH = 256
_SHORT_EPISODE_STEPS = 32  # Filters leave many, and an item for each would starve the learner.


class _Place(NamedTuple):
    """A chunk that has not been read. `start` counts steps through the part."""

    episode: int
    offset: int
    start: int
    length: int
    rows: int


class PriorChunks:
    """Goes through each part in shuffled passes, and gives each part its share of the rows.

    Each pass numbers its episodes anew, so that chunks from different passes are never joined.
    """

    def __init__(self, prior: Prior, seed: int, max_length: int = _MAX_CHUNK_LENGTH) -> None:
        self._prior, self._seed = prior, seed
        self._places = [_places(part, max_length) for part in prior.shards]
        self.length = max(place.length for places in self._places for place in places)

    def after(self, skipped: int) -> Iterator[Chunk]:
        parts = self._prior.shards
        for index, place in itertools.islice(self._mixed(), skipped, None):
            episode, offset, start, length, _ = place
            yield Chunk(
                **parts[index].rlds_steps(start, start + length + 1),
                success=np.full(length + 1, NOT_REPORTED, np.int8),
                episode=episode * len(parts) + index,
                offset=offset,
                version=0,
                earlier=parts[index].frames_before(start),
            )

    def _mixed(self) -> Iterator[tuple[int, _Place]]:
        shares, streams = self._prior.shares, list(map(self._passes, range(len(self._places))))
        rows = np.zeros(len(streams))
        while True:
            index = int(np.argmin(rows / shares))
            place = next(streams[index])
            rows[index] += place.rows
            yield index, place

    def _passes(self, index: int) -> Iterator[_Place]:
        places, episodes = self._places[index], self._prior.shards[index].episodes
        for number in itertools.count():
            seed = derive_seed(self._seed, "relabel", number * len(self._places) + index)
            for chosen in np.random.default_rng(seed).permutation(len(places)):
                yield places[chosen]._replace(episode=number * episodes + places[chosen].episode)


def _places(part: PriorShard, max_length: int) -> list[_Place]:
    places: list[_Place] = []
    start, last_was_short = 0, False
    for episode, steps in enumerate(part.lengths.tolist()):
        is_short = steps <= min(_SHORT_EPISODE_STEPS, max_length)
        if is_short and last_was_short and places[-1].length + steps <= max_length:
            shared = places.pop()
            places.append(
                shared._replace(length=shared.length + steps, rows=shared.rows + steps - 1)
            )
        else:
            for offset in range(0, steps - 1, max_length):
                length = min(max_length, steps - 1 - offset)
                places.append(_Place(episode, offset, start + offset, length, rows=length))
        start, last_was_short = start + steps, is_short
    return places
