"""The learner's rolling window of relabeled prior rows."""

import dataclasses
from typing import Any

import acme
import numpy as np

from acme_explore.replay.batch import concatenate
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.plan import Plan


@dataclasses.dataclass(frozen=True)
class RelabelSchedule:
    """A full window before training starts, then `ratio` rows for each environment step."""

    window: int
    ratio: int
    start_training: int

    @classmethod
    def of(cls, plan: Plan) -> "RelabelSchedule":
        return cls(plan.window_rows, plan.config.run.relabel_ratio, plan.recipe.start_training)

    def rows_due(self, step: int) -> int:
        return self.window + self.ratio * max(0, step - self.start_training)

    def step_covered(self, rows: int) -> int | None:
        """Returns the last step whose due `rows` have met; None until the window is full."""
        if rows < self.window:
            return None
        return self.start_training + (rows - self.window) // self.ratio


class RelabeledWindow(acme.Saveable):
    """The newest relabeled rows, each with the version of the labelers that made it."""

    def __init__(self, plan: Plan) -> None:
        self.schedule = RelabelSchedule.of(plan)
        self.ring = plan.layout.make_ring(self.schedule.window)
        self._versions = np.zeros(self.schedule.window, np.int64)
        self._chunks = 0

    @property
    def mean_version(self) -> float:
        return float(self._versions.mean())

    def add(self, chunks: list[Chunk]) -> None:
        if not chunks:
            return
        versions = np.repeat([chunk.version for chunk in chunks], [c.rows for c in chunks])
        self._versions[(self.ring.added + np.arange(len(versions))) % self.ring.capacity] = versions
        # Not shifted: the reward model's targets were.
        self.ring.add(concatenate([chunk.transitions() for chunk in chunks]))
        self._chunks += len(chunks)

    def save(self) -> dict[str, Any]:
        return self.ring.save() | {"versions": self._versions, "chunks": np.int64(self._chunks)}

    def restore(self, state: dict[str, Any]) -> None:
        self.ring.load(state)
        self._versions, self._chunks = state["versions"].copy(), int(state["chunks"])
