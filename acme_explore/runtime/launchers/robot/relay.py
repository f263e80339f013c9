"""`Relay`: the run's tables, and the messages by which the robot and the learner copy them."""

import threading
import uuid
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from acme_explore.networks.numpy_mlp import Weights
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.launchers.robot.warm_up import CLONE
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.storage.checkpoints import env_steps_of
from acme_explore.runtime.transport import interface as tables

ROBOT, LEARNER = "robot", "learner"  # The names of the two nodes.


class Message(NamedTuple):
    """A request to the relay, or its reply. Each item is a table's name and a bundle for it."""

    info: dict[str, Any]
    items: tuple[tuple[str, Bundle], ...] = ()

    def encode(self) -> bytes:
        """Returns safetensors bytes, which hold no code."""
        headers = [[table, bundle.info] for table, bundle in self.items]
        arrays = {str(index): bundle.arrays for index, (_, bundle) in enumerate(self.items)}
        return Bundle({"info": self.info, "items": headers}, arrays).encode()

    @classmethod
    def decode(cls, content: bytes) -> "Message":
        fields, arrays = Bundle.decode(content)
        items = (
            (table, Bundle(info, arrays.get(str(index), {})))
            for index, (table, info) in enumerate(fields["items"])
        )
        return cls(fields["info"], tuple(items))


# Sends a request, and returns the reply. It raises `OSError` if the other side does not answer.
Exchange = Callable[[Message], Message]


class Relay:
    """Answers the robot and the learner, each from its own thread. It never waits for either.

    It takes the robot's chunks strictly in order, so a chunk that is sent twice counts once. Each
    reply names the step that it needs next, which goes back when the learner restarts.

    Attributes:
      status: How the run has ended, once it has.
      saved_steps: The steps that every kept checkpoint holds, so that the robot may forget them.
    """

    def __init__(self, experiment: Experiment, run_id: str, clone: Weights | None = None) -> None:
        """`clone` holds the weights from which the robot warms up."""
        self.status: str | None = None
        self.saved_steps = 0
        self._run = {"run": run_id, "max_steps": experiment.config.run.max_steps}
        weights = map(tables.weights_table, (*experiment.agent_spec.acting.weight_names, CLONE))
        self._robot_reads = tables.EVALUATIONS, *weights
        self._clone = {tables.weights_table(CLONE): (uuid.uuid4().hex, Bundle({}, clone or {}))}
        self._lock = threading.Lock()
        self._reports: list[dict[str, Any]] = []
        self._heard: set[str] = set()
        self.begin_generation(experiment)

    def begin_generation(self, experiment: Experiment) -> None:
        """Empties the tables for a learner that starts from the experiment's checkpoint."""
        with self._lock:
            self._generation = uuid.uuid4().hex
            self._next_step = env_steps_of(experiment.checkpoint) if experiment.checkpoint else 0
            self._slots: dict[str, tuple[str, Bundle]] = dict(self._clone)  # Each with its version.
            self._chunks: list[Bundle] = []

    def put(self, table: str, bundle: Bundle) -> None:
        with self._lock:
            self._put(table, bundle)

    def take_reports(self) -> list[dict[str, Any]]:
        with self._lock:
            reports, self._reports = self._reports, []
        return reports

    def take_heartbeats(self) -> set[str]:
        """Returns the nodes that have made a request since the last call."""
        with self._lock:
            heard, self._heard = self._heard, set()
        return heard

    def answer_robot(self, request: Message) -> Message:
        with self._lock:
            self._heard.add(ROBOT)
            for table, bundle in request.items:
                if table in (tables.REPORTS, tables.EVALUATED):
                    self._put(table, bundle)
                elif table == tables.INCOMING and bundle.info["step"] == self._next_step:
                    self._next_step += int(bundle.arrays["length"])
                    self._chunks.append(bundle)
            info, items = self._changed(self._robot_reads, request)
            info |= {"generation": self._generation, "next_step": self._next_step}
            info |= {"saved_steps": self.saved_steps, "status": self.status, **self._run}
        return Message(info, items)

    def answer_learner(self, request: Message) -> Message:
        with self._lock:
            self._heard.add(LEARNER)
            for table, bundle in request.items:
                self._put(table, bundle)
            info, items = self._changed(
                (tables.CONTROL, tables.COMMITTED, tables.EVALUATED), request
            )
            chunks, self._chunks = self._chunks, []
        return Message(info, (*items, *((tables.INCOMING, chunk) for chunk in chunks)))

    def _put(self, table: str, bundle: Bundle) -> None:
        if table == tables.REPORTS:
            self._reports.append(bundle.info)
        else:
            self._slots[table] = uuid.uuid4().hex, bundle

    def _changed(self, names: Collection[str], request: Message) -> Message:
        """Returns the slots' versions, with the items that the sender does not have yet."""
        slots = {name: self._slots[name] for name in names if name in self._slots}
        versions, seen = {name: slots[name][0] for name in slots}, request.info["versions"]
        items = ((name, slots[name][1]) for name in slots if seen.get(name) != versions[name])
        return Message({"versions": versions}, tuple(items))
