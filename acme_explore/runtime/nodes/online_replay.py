"""The online rows that a training node holds."""

import collections
from collections.abc import Callable, Iterable, Iterator

from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.checkpoints import Checkpoint
from acme_explore.runtime.storage.chunk_log import read_chunks

_REMEMBERED_CHUNKS = 16_384


class OnlineReplay:
    """A ring that stops at the run's budget. This is the one place where rewards are shifted."""

    def __init__(self, plan: Plan) -> None:
        self.ring = plan.layout.make_ring(plan.replay_rows)
        self._plan = plan
        self._recent: collections.OrderedDict[tuple[int, int], None] = collections.OrderedDict()

    @property
    def env_steps(self) -> int:
        return self.ring.added

    def add(
        self, chunks: Iterable[Chunk], on_added: Callable[[Chunk], object] = lambda chunk: None
    ) -> None:
        """Adds what fits within `max_steps`, and passes on each piece that did."""
        for whole in chunks:
            chunk = whole.head(self._plan.config.run.max_steps - self.env_steps)
            if chunk.length and self._is_new(chunk):
                self.ring.add(chunk.transitions(self._plan.config.task.reward_shift))
                on_added(chunk)

    def logged(self, checkpoint: Checkpoint, keep_alive: Callable[[], None]) -> Iterator[Chunk]:
        """Yields the chunks that were in replay at a checkpoint."""
        for chunk in read_chunks(self._plan.folder, checkpoint.log_position):
            keep_alive()
            yield chunk

    def _is_new(self, chunk: Chunk) -> bool:
        """When a connection breaks, Reverb's writer sends again what was not confirmed."""
        if (chunk.episode, chunk.offset) in self._recent:
            return False
        self._recent[chunk.episode, chunk.offset] = None
        if len(self._recent) > _REMEMBERED_CHUNKS:
            self._recent.popitem(last=False)
        return True
