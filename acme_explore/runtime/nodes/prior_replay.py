"""The prior replay buffer on the learner's device, for when no relabeler fills it."""

from collections.abc import Iterator

import jax
import numpy as np

from acme_explore.config.settings import MAX_COUNT
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView, ReplayBuffer
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.replay.layouts import Layout
from acme_explore.runtime.experiment import Experiment
from acme_explore.seeds import derive_seed

_STEPS_PER_PAGE = 32
_LOADING_BYTES = 16 * 2**20


def make_prior_replay(experiment: Experiment, prior: Prior) -> "PriorReplay | PriorEpisodes":
    """Returns the prior data as whole episodes or as transitions, as the algorithm needs."""
    if experiment.agent_spec.holds_prior_episodes:
        return PriorEpisodes(experiment, prior, experiment.buffer_layout("prior"))
    return PriorReplay(experiment, prior)


class PriorReplay:
    """Holds all the prior data if it fits the budget and is unweighted, or else a sampled window.

    The window is renewed a page at a time. What it holds depends only on the seed and the step, so
    a checkpoint need not save it.
    """

    def __init__(self, experiment: Experiment, prior: Prior, layout: Layout | None = None) -> None:
        self._experiment, self._prior, layout = experiment, prior, layout or experiment.layout
        self._is_whole = prior.transitions <= experiment.prior_capacity and not prior.weights
        if self._is_whole:
            episodes = sum(shard.episodes for shard in prior.shards)
            self.buffer = layout.make_buffer(prior.transitions, episodes)
            for shard in prior.shards:
                for block in _blocks(experiment, shard, np.arange(shard.transitions)):
                    self.buffer.add(block)
        else:
            budget_bytes = experiment.prior_capacity * layout.transition_bytes
            budget = budget_bytes // layout.scattered_transition_bytes
            capacity = min(budget, max(prior.transitions, experiment.config.run.prior_window))
            self._page_size = min(capacity, _STEPS_PER_PAGE * experiment.config.run.relabel_ratio)
            capacity -= capacity % self._page_size
            self.buffer = layout.make_buffer(capacity, episodes=capacity)

    @property
    def view(self) -> BufferView:
        return self.buffer.view

    def prepare(self, step: int) -> int:
        """Brings the buffer to its state at `step`. Returns the step at which it next changes."""
        if self._is_whole:
            return MAX_COUNT
        oldest_page = step // _STEPS_PER_PAGE
        self.buffer.added = max(self.buffer.added, oldest_page * self._page_size)
        while self.buffer.added < oldest_page * self._page_size + self.buffer.capacity:
            page = self.buffer.added // self._page_size
            seed = derive_seed(self._experiment.config.run.seed, "prior page", page)
            rng = np.random.default_rng(seed)
            self.buffer.add(_shifted(self._prior.sample(self._page_size, rng), self._experiment))
        return (oldest_page + 1) * _STEPS_PER_PAGE


class PriorEpisodes:
    """Holds whole prior episodes in order: all of them, or a random subset that fits the budget."""

    def __init__(
        self, experiment: Experiment, prior: Prior, layout: Layout | ExtrasLayout | None = None
    ) -> None:
        lengths = np.concatenate([shard.lengths - 1 for shard in prior.shards])
        rng = np.random.default_rng(derive_seed(experiment.config.run.seed, "prior episodes"))
        order = rng.permutation(len(lengths))
        ends = np.minimum(np.cumsum(lengths[order]), experiment.prior_capacity)
        kept = np.zeros_like(lengths)  # The last episode that is chosen may be cut short.
        kept[order] = np.diff(ends, prepend=0)

        layout = layout or experiment.layout
        self.buffer = buffer = layout.make_buffer(int(kept.sum()), np.count_nonzero(kept))
        remaining = np.repeat(kept - 1, kept) - _indices_within(kept)
        bounds = np.cumsum([shard.episodes for shard in prior.shards])
        for shard, counts in zip(prior.shards, np.split(kept, bounds), strict=False):
            firsts = np.cumsum(shard.lengths - 1) - (shard.lengths - 1)
            numbers = np.repeat(firsts, counts) + _indices_within(counts)
            for batch in _blocks(experiment, shard, numbers):
                if isinstance(layout, ExtrasLayout) and isinstance(buffer, ReplayBuffer):
                    left = remaining[buffer.added : buffer.added + len(batch.action)]
                    buffer.append(layout.pack(batch, steps_left=left))
                else:
                    buffer.add(batch)
        self.view = buffer.view._replace(remaining=jax.device_put(remaining.astype(np.int32)))

    def prepare(self, step: int) -> int:
        return MAX_COUNT


def _indices_within(counts: np.ndarray) -> np.ndarray:
    """Returns 0, 1, 2, 0, 1 for counts 3 and 2."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _blocks(experiment: Experiment, shard: PriorShard, numbers: np.ndarray) -> Iterator[Batch]:
    block = max(1, _LOADING_BYTES // experiment.layout.scattered_transition_bytes)
    for start in range(0, len(numbers), block):
        yield _shifted(shard.transitions_at(numbers[start : start + block]), experiment)


def _shifted(batch: Batch, experiment: Experiment) -> Batch:
    return batch._replace(reward=batch.reward + np.float32(experiment.config.task.reward_shift))
