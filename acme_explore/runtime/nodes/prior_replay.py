"""Prior rows on the learner's device, where no relabeler supplies them."""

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


class PriorReplay:
    """All of the prior if it fits the budget and has no weights. Otherwise a window of drawn rows.

    The window is renewed a page at a time. What it holds depends only on the seed and the step, so
    a checkpoint need not save it.
    """

    def __init__(self, experiment: Experiment, prior: Prior, layout: Layout | None = None) -> None:
        self._experiment, self._prior, layout = experiment, prior, layout or experiment.layout
        self._is_whole = prior.transitions <= experiment.prior_capacity and not prior.weights
        if self._is_whole:
            episodes = sum(part.episodes for part in prior.shards)
            self.buffer = layout.make_buffer(prior.transitions, episodes)
            for part in prior.shards:
                for block in _blocks(experiment, part, np.arange(part.transitions)):
                    self.buffer.add(block)
        else:
            budget = (
                experiment.prior_capacity
                * layout.transition_bytes
                // layout.scattered_transition_bytes
            )
            rows = min(budget, max(prior.transitions, experiment.config.run.prior_window))
            self._page_rows = min(rows, _STEPS_PER_PAGE * experiment.config.run.relabel_ratio)
            rows -= rows % self._page_rows
            self.buffer = layout.make_buffer(rows, episodes=rows)

    @property
    def view(self) -> BufferView:
        return self.buffer.view

    def prepare(self, step: int) -> int:
        """Brings the ring to its state at `step`. Returns the step at which that next changes."""
        if self._is_whole:
            return MAX_COUNT
        oldest_page = step // _STEPS_PER_PAGE
        self.buffer.added = max(self.buffer.added, oldest_page * self._page_rows)
        while self.buffer.added < oldest_page * self._page_rows + self.buffer.capacity:
            page = self.buffer.added // self._page_rows
            rng = np.random.default_rng(
                derive_seed(self._experiment.config.run.seed, "prior page", page)
            )
            self.buffer.add(_shifted(self._prior.sample(self._page_rows, rng), self._experiment))
        return (oldest_page + 1) * _STEPS_PER_PAGE


class PriorEpisodes:
    """Whole episodes in order: all of the prior, or as many drawn at random as fit the budget."""

    def __init__(
        self, experiment: Experiment, prior: Prior, layout: Layout | ExtrasLayout | None = None
    ) -> None:
        lengths = np.concatenate([part.lengths - 1 for part in prior.shards])
        rng = np.random.default_rng(derive_seed(experiment.config.run.seed, "prior episodes"))
        order = rng.permutation(len(lengths))
        kept = np.zeros_like(lengths)  # The last that is drawn may be cut short.
        kept[order] = np.diff(
            np.minimum(np.cumsum(lengths[order]), experiment.prior_capacity), prepend=0
        )

        self.buffer = buffer = (layout or experiment.layout).make_buffer(
            int(kept.sum()), np.count_nonzero(kept)
        )
        remaining = np.repeat(kept - 1, kept) - _places(kept)
        bounds = np.cumsum([part.episodes for part in prior.shards])
        for part, counts in zip(prior.shards, np.split(kept, bounds), strict=False):
            firsts = np.cumsum(part.lengths - 1) - (part.lengths - 1)
            for rows in _blocks(experiment, part, np.repeat(firsts, counts) + _places(counts)):
                if isinstance(layout, ExtrasLayout) and isinstance(buffer, ReplayBuffer):
                    left = remaining[buffer.added : buffer.added + len(rows.action)]
                    buffer.append(layout.pack(rows, steps_left=left))
                else:
                    buffer.add(rows)
        self.view = buffer.view._replace(remaining=jax.device_put(remaining.astype(np.int32)))

    def prepare(self, step: int) -> int:
        return MAX_COUNT


def make_prior_replay(experiment: Experiment, prior: Prior) -> PriorReplay | PriorEpisodes:
    """Returns the rows as the recipe wants them."""
    if experiment.agent_spec.holds_prior_episodes:
        return PriorEpisodes(experiment, prior, experiment.buffer_layout("prior"))
    return PriorReplay(experiment, prior)


def _places(counts: np.ndarray) -> np.ndarray:
    """Returns 0, 1, 2, 0, 1 for counts 3 and 2."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _blocks(experiment: Experiment, part: PriorShard, numbers: np.ndarray) -> Iterator[Batch]:
    block = max(1, _LOADING_BYTES // experiment.layout.scattered_transition_bytes)
    for start in range(0, len(numbers), block):
        yield _shifted(part.transitions_at(numbers[start : start + block]), experiment)


def _shifted(rows: Batch, experiment: Experiment) -> Batch:
    return rows._replace(reward=rows.reward + np.float32(experiment.config.task.reward_shift))
