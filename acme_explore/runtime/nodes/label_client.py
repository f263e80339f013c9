"""The learner's side of the labeler nodes and the relabeler."""

import dataclasses
from typing import Any

import numpy as np

from acme_explore.replay.batch import concatenate
from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.acme_compat import Saveable
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.nodes.observer import RemoteObserver
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.transport.client import NodeClient
from acme_explore.runtime.transport.interface import (
    NOT_READY,
    RELABELED,
    STATE_REQUEST,
    ChunkReader,
    state_table,
)


class LabelClient:
    """Receives weights, states and relabeled transitions from the labelers in other nodes.

    If the labelers run in the learner, it receives nothing and never holds the learner back.
    """

    def __init__(self, experiment: Experiment, client: NodeClient[ChunkReader]) -> None:
        self.window = RelabeledWindow(experiment) if experiment.has_relabeler else None
        self.observer = RemoteObserver(client) if experiment.has_observer_node else None
        self._observed_at = 0  # The last step at which the observer had seen every episode.
        self._experiment = experiment
        self._client = client
        self._names = [labeler.name for labeler in experiment.labeler_nodes]
        self._online_names = [
            labeler.name
            for labeler in experiment.agent_spec.online.labelers
            if labeler.name in self._names
        ]
        self._requests = 0
        # Waits until every labeler has started, and so can send its state for a checkpoint.
        client.get_variables(self._names)

    def receive(self) -> bool:
        """Takes newly relabeled chunks. Returns whether there were any."""
        if not self.window:
            return False
        chunks = self._client.transport.take_chunks(RELABELED)
        self.window.add(chunks)
        return bool(chunks)

    def receive_early(self) -> None:
        """Receives while the device is busy. It sends no heartbeat, since a device can hang."""
        if self.window:
            self._client.transport.poll()
            self.receive()

    def online_weights(self) -> dict[str, Any]:
        """Returns the weights that label online transitions."""
        return {name: bundle.arrays for name, bundle in self._online_bundles().items()}

    def max_trainable_step(self, trained: int) -> int:
        """Returns how far the learner may train before its labels are too old."""
        run = self._experiment.config.run
        steps = [bundle.info["step"] for bundle in self._online_bundles().values()]
        if NOT_READY in steps:
            return self._experiment.agent_spec.start_training
        if self.window:
            covered = self.window.schedule.step_covered(self.window.buffer.added)
            if covered is None:
                return self._experiment.agent_spec.start_training
            steps.append(covered)
        if self.observer:
            if self.observer.is_current:
                self._observed_at = trained
            steps.append(self._observed_at)
        return min(steps, default=run.max_steps) + run.max_label_lag

    def ages(self, env_steps: int) -> dict[str, float]:
        """Returns how many steps the labelers that made the labels were behind the learner."""
        versions = [bundle.info["step"] for bundle in self._online_bundles().values()]
        ages = {"online_label_age": float(env_steps - min(versions))} if versions else {}
        if self.window:
            return {"label_age": env_steps - self.window.mean_version, **ages}
        if self._experiment.agent_spec.labelers:  # The learner labels each batch as it samples it.
            return {"label_age": ages.get("online_label_age", 0.0)}
        return {}

    def request_states(self) -> None:
        self._requests += 1
        if self._names:
            self._client.put(STATE_REQUEST, Bundle({"request": self._requests}))

    def states(self) -> dict[str, Bundle] | None:
        """Returns each labeler's answer to the last request, or None while one is missing."""
        if self.observer and not self.observer.is_current:  # A saved policy holds its results.
            return None
        answers = {}
        for name in self._names:
            answer = self._client.transport.latest(state_table(name))
            if answer is None or answer.info["request"] != self._requests:
                return None
            answers[name] = answer
        return answers

    def _online_bundles(self) -> dict[str, Bundle]:
        names = self._online_names
        return dict(zip(names, self._client.get_variables(names), strict=True))


@dataclasses.dataclass(frozen=True)
class RelabelSchedule:
    """How many prior transitions the relabeler sends.

    It fills the `window` before training starts, then sends `ratio` for each environment step.
    """

    window: int
    ratio: int
    start_training: int

    @classmethod
    def of(cls, experiment: Experiment) -> "RelabelSchedule":
        return cls(
            experiment.window_size,
            experiment.config.run.relabel_ratio,
            experiment.agent_spec.start_training,
        )

    def transitions_due(self, step: int) -> int:
        return self.window + self.ratio * max(0, step - self.start_training)

    def step_covered(self, transitions: int) -> int | None:
        """Returns the last step that so many transitions cover; None until the window is full."""
        if transitions < self.window:
            return None
        return self.start_training + (transitions - self.window) // self.ratio


class RelabeledWindow(Saveable):
    """The newest relabeled transitions, each with the version of the labelers that made it."""

    def __init__(self, experiment: Experiment) -> None:
        self.schedule = RelabelSchedule.of(experiment)
        self.buffer = experiment.layout.make_buffer(self.schedule.window)
        self._versions = np.zeros(self.schedule.window, np.int64)
        self._chunks = 0

    @property
    def mean_version(self) -> float:
        return float(self._versions.mean())

    def add(self, chunks: list[Chunk]) -> None:
        if not chunks:
            return
        counts = [chunk.num_transitions for chunk in chunks]
        versions = np.repeat([chunk.version for chunk in chunks], counts)
        slots = (self.buffer.added + np.arange(len(versions))) % self.buffer.capacity
        self._versions[slots] = versions
        # No reward shift is applied, since the reward model was trained on shifted rewards.
        self.buffer.add(concatenate([chunk.transitions() for chunk in chunks]))
        self._chunks += len(chunks)

    def save(self) -> dict[str, Any]:
        return self.buffer.save() | {"versions": self._versions, "chunks": np.int64(self._chunks)}

    def restore(self, state: dict[str, Any]) -> None:
        self.buffer.load(state)
        self._versions, self._chunks = state["versions"].copy(), int(state["chunks"])
