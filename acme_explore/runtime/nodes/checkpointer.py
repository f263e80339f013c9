"""Decides when the learner takes a checkpoint, and writes it."""

import time

from acme_explore.agents.core.schedules import next_multiple
from acme_explore.config.settings import DEFAULT_TIME_LIMIT
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.storage.checkpoints import Checkpoint, encode_checkpoint, write_checkpoint
from acme_explore.runtime.transport.client import NodeClient, NodeEvent
from acme_explore.runtime.transport.interface import COMMITTED

_ASK_AGAIN_SECONDS = 5.0  # A broken connection can lose a report.


class Checkpointer:
    """Writes each checkpoint only once the supervisor has stored the metrics that precede it.

    The learner trains on meanwhile.
    """

    def __init__(self, experiment: Experiment, client: NodeClient, step: int) -> None:
        self._experiment, self._client, self._run = experiment, client, experiment.config.run
        self._due_at = next_multiple(step, self._run.checkpoint_every)
        self._pending: tuple[int, bytes] | None = None
        self._number, self._asked_at = 0, 0.0

    @property
    def is_pending(self) -> bool:
        return self._pending is not None

    def is_due(self, step: int, at_episode_end: bool) -> bool:
        """Prefers an episode's end, since only from there does a resumed run repeat exactly."""
        if step < self._due_at:
            return False
        if at_episode_end or not self._experiment.agent_spec.schedule.takes_env_steps:
            return True
        period = self._run.checkpoint_every
        ends_soon = self._experiment.task.episode_steps <= max(period, DEFAULT_TIME_LIMIT)
        return not ends_soon and step >= self._due_at + period // 10

    def submit(self, checkpoint: Checkpoint, step: int) -> None:
        self._pending = checkpoint.env_steps, encode_checkpoint(checkpoint)
        self._due_at = next_multiple(step, self._run.checkpoint_every)
        self._number += 1
        self._ask()

    def write_if_ready(self) -> bool:
        """Returns whether it wrote the pending checkpoint."""
        if not self._pending:
            return False
        answer = self._client.transport.latest(COMMITTED)
        if not (answer and answer.info["number"] == self._number):
            if time.monotonic() - self._asked_at > _ASK_AGAIN_SECONDS:
                self._ask()
            return False
        keep = self._run.keep_checkpoints
        path = write_checkpoint(self._experiment.folder, *self._pending, keep)
        self._pending = None
        self._client.log(f"Saved {path.name}.")
        return True

    def _ask(self) -> None:
        self._asked_at = time.monotonic()
        self._client.report(NodeEvent.SAVING, number=self._number)
