"""The online rows that a training node holds."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from acme_explore.agents.observer import Observer
from acme_explore.replay.batch import Batch
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.notes import EpisodeJoiner, NotedLayout, NotedRows
from acme_explore.replay.ring import Ring
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.checkpoints import Checkpoint
from acme_explore.runtime.storage.chunk_log import read_chunks
from acme_explore.seeds import derive_seed

_REMEMBERED_CHUNKS = 16_384


def training_rows(plan: Plan, chunk: Chunk) -> Batch:
    """The one place where online rewards are shifted and made noisy. All nodes get the same."""
    rows = chunk.transitions(plan.config.task.reward_shift)
    if not plan.config.task.noise_flag:
        return rows
    seed = derive_seed(plan.config.run.seed, "reward noise", abs(chunk.episode))
    noise = np.random.default_rng([seed, chunk.offset]).standard_normal(chunk.rows, np.float32)
    return rows._replace(reward=rows.reward + noise)


def row_maker(plan: Plan) -> Callable[[Chunk], Batch]:
    """Returns a function to be given every chunk, in order. It may hold a few rows back."""
    if not plan.recipe.transform:
        return functools.partial(training_rows, plan)
    join = plan.recipe.transform.for_online()
    return lambda chunk: join(chunk, training_rows(plan, chunk))


class OnlineReplay:
    """A ring that stops at the run's budget. An episodic one gets each episode once it ends."""

    def __init__(self, plan: Plan, observer: Observer | None = None) -> None:
        self._layout = plan.ring_layout("online")
        self._rounds = rounds = plan.recipe.rounds
        self.marks = rounds and rounds.blank_marks()
        # No row of a round may go early, however short its episodes are.
        self.ring = self._layout.make_ring(plan.replay_rows, rounds.capacity if rounds else None)
        self.env_steps = 0
        self._plan, self._observer = plan, observer
        self._rows_of, self._episodes = row_maker(plan), EpisodeJoiner()
        self._recent: collections.OrderedDict[tuple[int, int], None] = collections.OrderedDict()

    @property
    def ready_steps(self) -> int:
        """The number of steps whose updates may be made.

        Update n trains RND on row n of the ring. A transform holds back the rows of an unfinished
        skill, so the updates wait for those rows, unless the budget is spent and none will come.
        """
        if self._plan.recipe.transform and self.env_steps < self._plan.config.run.max_steps:
            return self.ring.added
        return self.env_steps

    def add(
        self, chunks: Iterable[Chunk], on_added: Callable[[Chunk], object] = lambda chunk: None
    ) -> None:
        """Adds what fits within `max_steps` and the round, and passes on each piece that did."""
        for whole in chunks:
            chunk = whole.head(self._room_for(whole))
            if chunk.length and self._is_new(chunk):
                self._store(chunk)
                self.env_steps += chunk.length
                on_added(chunk)

    def add_rows(self, rows: Batch) -> None:
        """For a labeler, which reads neither notes nor episodes."""
        self.ring.add(rows)
        self.env_steps += len(rows.action)

    def logged(self, checkpoint: Checkpoint, keep_alive: Callable[[], None]) -> Iterator[Chunk]:
        """Yields the chunks that were in replay at a checkpoint."""
        for chunk in read_chunks(self._plan.folder, checkpoint.log_position):
            keep_alive()
            yield chunk

    def _room_for(self, chunk: Chunk) -> int:
        """A round takes only rows from its own policy."""
        stop = self._plan.config.run.max_steps
        if self._rounds:
            rows = self._rounds.around(self.env_steps)
            stop = min(stop, rows.stop) if chunk.version >= rows.start else self.env_steps
        return stop - self.env_steps

    def _store(self, chunk: Chunk) -> None:
        if self.marks:
            self.marks.add(chunk, self.env_steps)
        layout, batch = self._layout, self._rows_of(chunk)
        if not isinstance(layout, NotedLayout):
            self.ring.add(batch)
            return
        assert isinstance(self.ring, Ring)
        rows = NotedRows(
            batch, np.zeros((chunk.rows, 0)) if chunk.note is None else chunk.note[:-1]
        )
        if not layout.episodic:
            self.ring.append(layout.pack(*rows))
        elif episode := self._episodes.add(chunk, rows):
            self.ring.append(layout.pack(*episode, np.arange(len(episode.notes))[::-1]))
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
