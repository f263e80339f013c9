"""The online replay buffer of the learner or of a labeler node."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from acme_explore.agents.core.interfaces import EpisodeObserver
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import ReplayBuffer
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.extras import BatchWithExtras, EpisodeJoiner, ExtrasLayout, RolloutInfo
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.storage.checkpoints import Checkpoint
from acme_explore.runtime.storage.chunk_log import read_chunks
from acme_explore.utils.seeds import derive_seed

_REMEMBERED_CHUNKS = 16_384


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
