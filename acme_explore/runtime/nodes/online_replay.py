"""The online rows that a training node holds."""

from collections.abc import Callable, Iterable, Iterator

from acme_explore.replay.chunks import Chunk
from acme_explore.replay.ring import Ring
from acme_explore.runtime.plan import Plan
from acme_explore.runtime.storage.checkpoints import Checkpoint
from acme_explore.runtime.storage.chunk_log import read_chunks


class OnlineReplay:
    """A ring that stops at the run's budget. This is the one place where rewards are shifted."""

    def __init__(self, plan: Plan) -> None:
        self.ring = Ring(plan.layout, plan.replay_rows)
        self._plan = plan

    @property
    def env_steps(self) -> int:
        return self.ring.added

    def add(
        self, chunks: Iterable[Chunk], on_added: Callable[[Chunk], object] = lambda chunk: None
    ) -> None:
        """Adds what fits within `max_steps`, and passes on each piece that did."""
        for whole in chunks:
            chunk = whole.head(self._plan.config.run.max_steps - self.env_steps)
            if chunk.length:
                self.ring.add(chunk.transitions(self._plan.config.task.reward_shift))
                on_added(chunk)

    def logged(self, checkpoint: Checkpoint, keep_alive: Callable[[], None]) -> Iterator[Chunk]:
        """Yields the chunks that were in replay at a checkpoint."""
        for chunk in read_chunks(self._plan.folder, checkpoint.log_position):
            keep_alive()
            yield chunk
