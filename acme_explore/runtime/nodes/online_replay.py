"""The online rows that a training node holds."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from acme_explore.agents.interfaces import EpisodeObserver
from acme_explore.agents.schedules import OnPolicySchedule
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import ReplayBuffer
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.extras import BatchWithExtras, EpisodeJoiner, ExtrasLayout, RolloutInfo
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.storage.checkpoints import Checkpoint
from acme_explore.runtime.storage.chunk_log import read_chunks
from acme_explore.seeds import derive_seed

_REMEMBERED_CHUNKS = 16_384


def training_batch(experiment: Experiment, chunk: Chunk) -> Batch:
    """The one place where online rewards are shifted and made noisy. All nodes get the same."""
    rows = chunk.transitions(experiment.config.task.reward_shift)
    if not experiment.config.task.noise_flag:
        return rows
    seed = derive_seed(experiment.config.run.seed, "reward noise", abs(chunk.episode))
    noise = np.random.default_rng([seed, chunk.offset]).standard_normal(
        chunk.num_transitions, np.float32
    )
    return rows._replace(reward=rows.reward + noise)


def batch_maker(experiment: Experiment) -> Callable[[Chunk], Batch]:
    """Returns a function to be given every chunk, in order. It may hold a few rows back."""
    if not experiment.agent_spec.transform:
        return functools.partial(training_batch, experiment)
    join = experiment.agent_spec.transform.for_online()
    return lambda chunk: join(chunk, training_batch(experiment, chunk))


class OnlineReplay:
    """A ring that stops at the run's budget. An episodic one gets each episode once it ends."""

    def __init__(self, experiment: Experiment, observer: EpisodeObserver | None = None) -> None:
        self._layout = experiment.buffer_layout("online")
        self._schedule = schedule = experiment.agent_spec.schedule
        self.rollout_info = None
        if isinstance(schedule, OnPolicySchedule):
            self.rollout_info = RolloutInfo.zeros(schedule.capacity, schedule.extras_size)
        self.buffer = self._layout.make_buffer(experiment.buffer_size, schedule.max_episodes)
        self.env_steps = 0
        self._experiment, self._observer = experiment, observer
        self._rows_of, self._episodes = batch_maker(experiment), EpisodeJoiner()
        self._recent: collections.OrderedDict[tuple[int, int], None] = collections.OrderedDict()

    @property
    def ready_steps(self) -> int:
        """The number of steps whose updates may be made.

        Update n trains RND on row n of the ring. A transform holds back the rows of an unfinished
        skill, so the updates wait for those rows, unless the budget is spent and none will come.
        """
        if (
            self._experiment.agent_spec.transform
            and self.env_steps < self._experiment.config.run.max_steps
        ):
            return self.buffer.added
        return self.env_steps

    def add(
        self, chunks: Iterable[Chunk], on_added: Callable[[Chunk], object] = lambda chunk: None
    ) -> None:
        """Adds what fits within `max_steps` and the round, and passes on each piece that did."""
        for whole in chunks:
            room = self._schedule.room_for(whole, self.env_steps, self._experiment.config.run)
            chunk = whole.head(room)
            if chunk.length and self._is_new(chunk):
                self._store(chunk)
                self.env_steps += chunk.length
                on_added(chunk)

    def add_batch(self, rows: Batch) -> None:
        """For a labeler, which reads neither notes nor episodes."""
        self.buffer.add(rows)
        self.env_steps += len(rows.action)

    def logged(self, checkpoint: Checkpoint, keep_alive: Callable[[], None]) -> Iterator[Chunk]:
        """Yields the chunks that were in replay at a checkpoint."""
        for chunk in read_chunks(self._experiment.folder, checkpoint.log_position):
            keep_alive()
            yield chunk

    def _store(self, chunk: Chunk) -> None:
        if self.rollout_info:
            self.rollout_info.add(chunk, self.env_steps)
        layout, batch = self._layout, self._rows_of(chunk)
        if not isinstance(layout, ExtrasLayout):
            self.buffer.add(batch)
            return
        assert isinstance(self.buffer, ReplayBuffer)
        rows = BatchWithExtras(
            batch, np.zeros((chunk.num_transitions, 0)) if chunk.note is None else chunk.note[:-1]
        )
        if not layout.episodic:
            self.buffer.append(layout.pack(*rows))
        elif episode := self._episodes.add(chunk, rows):
            self.buffer.append(layout.pack(*episode, np.arange(len(episode.extras))[::-1]))
            if self._observer:
                self._observer.observe(episode)

    def _is_new(self, chunk: Chunk) -> bool:
        """When a connection breaks, Reverb's writer sends again what was not confirmed."""
        if (chunk.episode, chunk.offset) in self._recent:
            return False
        self._recent[chunk.episode, chunk.offset] = None
        if len(self._recent) > _REMEMBERED_CHUNKS:
            self._recent.popitem(last=False)
        return True
