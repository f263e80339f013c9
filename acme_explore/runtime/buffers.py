"""Fills the replay buffers: the online one from chunks, and the others from the prior data."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator

import jax
import numpy as np

from acme_explore.agents.core.spec import EpisodeObserver
from acme_explore.config.settings import MAX_COUNT
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.replay.batch import Batch, concatenate
from acme_explore.replay.buffer import BufferView, ReplayBuffer
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.extras import BatchWithExtras, EpisodeJoiner, ExtrasLayout, RolloutInfo
from acme_explore.replay.layouts import AnyBuffer, Layout
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.storage.checkpoints import Checkpoint
from acme_explore.runtime.storage.chunk_log import read_chunks
from acme_explore.utils.seeds import derive_seed

_REMEMBERED_CHUNKS = 16_384
_STEPS_PER_PAGE = 32
_LOADING_BYTES = 16 * 2**20
_LABELED_SHARE = 0.25  # Of `prior_memory_mb`.


class OnlineReplay:
    """Fills a replay buffer from the actors' chunks, up to the run's `max_steps`.

    With an episodic layout, each episode is added when it ends.
    """

    def __init__(self, experiment: Experiment, observer: EpisodeObserver | None = None) -> None:
        self._layout = experiment.buffer_layout("online")
        self._schedule = schedule = experiment.agent_spec.schedule
        self.rollout_info = None
        if schedule.collects_rollouts:
            self.rollout_info = RolloutInfo.zeros(experiment.buffer_size, schedule.extras_size)
        self.buffer = self._layout.make_buffer(experiment.buffer_size, schedule.max_episodes)
        self.env_steps = 0
        self._experiment, self._observer = experiment, observer
        self._make_batch, self._episodes = batch_maker(experiment), EpisodeJoiner()
        self._recent: collections.OrderedDict[tuple[int, int], None] = collections.OrderedDict()

    @property
    def ready_steps(self) -> int:
        """The number of steps whose updates may be made.

        Update n trains RND on transition n. A transform holds back the transitions of an unfinished
        skill, so the updates wait for them, unless `max_steps` is reached and no more will come.
        """
        experiment = self._experiment
        if experiment.agent_spec.transform and self.env_steps < experiment.config.run.max_steps:
            return self.buffer.added
        return self.env_steps

    def add(
        self, chunks: Iterable[Chunk], on_added: Callable[[Chunk], object] = lambda chunk: None
    ) -> None:
        """Adds the steps of each chunk that the schedule has room for, and calls `on_added`."""
        for whole in chunks:
            room = self._schedule.room_for(whole, self.env_steps, self._experiment.config.run)
            chunk = whole.head(room)
            if chunk.length and self._is_new(chunk):
                self._store(chunk)
                self.env_steps += chunk.length
                on_added(chunk)

    def add_batch(self, batch: Batch) -> None:
        """Adds bare transitions. This suits a labeler, which reads no extras or episodes."""
        self.buffer.add(batch)
        self.env_steps += len(batch.action)

    def logged(self, checkpoint: Checkpoint, keep_alive: Callable[[], None]) -> Iterator[Chunk]:
        """Yields the chunks that were in replay at a checkpoint."""
        for chunk in read_chunks(self._experiment.folder, checkpoint.log_position):
            keep_alive()
            yield chunk

    def _store(self, chunk: Chunk) -> None:
        if self.rollout_info:
            self.rollout_info.add(chunk, self.env_steps)
        layout, batch = self._layout, self._make_batch(chunk)
        if not isinstance(layout, ExtrasLayout):
            self.buffer.add(batch)
            return
        assert isinstance(self.buffer, ReplayBuffer)
        extras = np.zeros((chunk.num_transitions, 0)) if chunk.note is None else chunk.note[:-1]
        if not layout.episodic:
            self.buffer.append(layout.pack(batch, extras))
        elif episode := self._episodes.add(chunk, BatchWithExtras(batch, extras)):
            self.buffer.append(layout.pack(*episode, np.arange(len(episode.extras))[::-1]))
            if self._observer:
                self._observer.observe(episode)

    def _is_new(self, chunk: Chunk) -> bool:
        """Detects duplicates: after a broken connection, Reverb resends unconfirmed chunks."""
        if (chunk.episode, chunk.offset) in self._recent:
            return False
        self._recent[chunk.episode, chunk.offset] = None
        if len(self._recent) > _REMEMBERED_CHUNKS:
            self._recent.popitem(last=False)
        return True


def training_batch(experiment: Experiment, chunk: Chunk) -> Batch:
    """Returns a chunk's transitions, with the run's reward shift and reward noise.

    The noise is seeded by the chunk, so every node gets the same rewards.
    """
    batch = chunk.transitions(experiment.config.task.reward_shift)
    batch = batch._replace(action=experiment.learned_actions(batch.action, batch.observation))
    if not experiment.config.task.noise_flag:
        return batch
    seed = derive_seed(experiment.config.run.seed, "reward noise", abs(chunk.episode))
    rng = np.random.default_rng([seed, chunk.offset])
    noise = rng.standard_normal(chunk.num_transitions, np.float32)
    return batch._replace(reward=batch.reward + noise)


def batch_maker(experiment: Experiment) -> Callable[[Chunk], Batch]:
    """Returns a function that turns chunks into the transitions that replay stores.

    It must get every chunk in order, because a transform may hold a few transitions back.
    """
    if not experiment.agent_spec.transform:
        return functools.partial(training_batch, experiment)
    join = experiment.agent_spec.transform.for_online()
    return lambda chunk: join(chunk, training_batch(experiment, chunk))


def make_prior_replay(experiment: Experiment, prior: Prior) -> "PriorReplay | PriorEpisodes":
    """Returns the prior data as whole episodes or as transitions, as the algorithm needs."""
    if experiment.agent_spec.holds_prior_episodes:
        return PriorEpisodes(experiment, prior, experiment.buffer_layout("prior"))
    return PriorReplay(experiment, prior)


def labeled_buffer(experiment: Experiment, prior: Prior) -> AnyBuffer:
    """Returns a buffer of the prior transitions whose labels are known.

    If they are too many, it holds a sample. Half of that has the highest rewards, which are rare.
    """
    layout, rewards = experiment.layout, np.concatenate([each.rewards for each in prior.shards])
    budget_bytes = _LABELED_SHARE * experiment.prior_capacity * layout.transition_bytes
    capacity = max(2, int(budget_bytes // layout.scattered_transition_bytes))
    rng = np.random.default_rng(derive_seed(experiment.config.run.seed, "labeled prior"))
    known = rng.permutation(np.flatnonzero(~np.isnan(rewards)))
    best, rest = np.split(known[np.argsort(-rewards[known], kind="stable")], [capacity // 2])
    kept = np.sort(np.concatenate([best, rng.permutation(rest)[: capacity - len(best)]]))

    buffer, first = layout.make_buffer(len(kept), episodes=len(kept)), 0
    for shard in prior.shards:
        own = kept[(kept >= first) & (kept < first + shard.transitions)] - first
        for block in _blocks(experiment, shard, own):
            buffer.add(block)
        first += shard.transitions
    return buffer


class PriorReplay:
    """Holds all the prior data if it fits the budget and is unweighted, or else a sampled window.

    The window is renewed a page at a time. What it holds depends only on the seed and the step, so
    a checkpoint need not save it. On a robot there is room for an operator's interventions.
    """

    def __init__(self, experiment: Experiment, prior: Prior, layout: Layout | None = None) -> None:
        self._experiment, self._prior, layout = experiment, prior, layout or experiment.layout
        self._is_whole = prior.transitions <= experiment.prior_capacity and not prior.weights
        self._added: list[Batch] = []
        if self._is_whole:
            episodes, room = sum(shard.episodes for shard in prior.shards), 0
            if experiment.agent_spec.schedule.is_real_time and not experiment.agent_spec.transform:
                room = min(experiment.buffer_size, experiment.prior_capacity - prior.transitions)
            self.buffer = layout.make_buffer(prior.transitions + room, episodes + room // 2)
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

    def add(self, batch: Batch) -> None:
        """Adds transitions to the prior data. Once the room is used up, they replace the oldest."""
        (self.buffer.add if self._is_whole else self._added.append)(batch)

    def prepare(self, step: int) -> int:
        """Brings the buffer to its state at `step`. Returns the step at which it next changes."""
        if self._is_whole:
            return MAX_COUNT
        oldest_page = step // _STEPS_PER_PAGE
        self.buffer.added = max(self.buffer.added, oldest_page * self._page_size)
        while self.buffer.added < oldest_page * self._page_size + self.buffer.capacity:
            page = self.buffer.added // self._page_size
            seed = derive_seed(self._experiment.config.run.seed, "prior page", page)
            self.buffer.add(self._page(np.random.default_rng(seed)))
        return (oldest_page + 1) * _STEPS_PER_PAGE

    def _page(self, rng: np.random.Generator) -> Batch:
        page = _shifted(self._prior.sample(self._page_size, rng), self._experiment)
        if not self._added:
            return page
        if len(self._added) > 1:
            self._added = [concatenate(self._added)]
        (added,) = self._added
        numbers = rng.integers(len(added.action) + self._prior.transitions, size=self._page_size)
        is_added = numbers < len(added.action)
        for column, own in zip(page, added, strict=True):
            column[is_added] = own[numbers[is_added]]
        return page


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
