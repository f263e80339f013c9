"""A node's connection to the rest of the program."""

import enum
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

from acme_explore.replay.chunks import Chunk
from acme_explore.runtime.acme_compat import Logger, VariableSource
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.transport.interface import (
    CONTROL,
    REPORTS,
    QueueTransport,
    Transport,
    weights_table,
)

_POLL_SECONDS = 0.5
_HEARTBEAT_SECONDS = 2.0

_Transport = TypeVar("_Transport", bound=Transport, covariant=True)


class Command(str, enum.Enum):
    """A message from the supervisor to every node."""

    SAVE = "save"  # Stop work; the learner takes a last checkpoint.
    EXIT = "exit"


class NodeEvent(str, enum.Enum):
    """The kind of a node's report to the supervisor. Any report counts as a heartbeat."""

    ALIVE = "alive"
    READY = "ready"  # The node is built, so a long silence from here on is a fault.
    LOG = "log"  # A line for the node's log.
    WARNING = "warning"  # A line for the node's log and the terminal.
    ACTIVITY = "activity"  # What a slow start is busy with.
    METRICS = "metrics"
    STARTED = "started"  # The learner is taking chunks, so there is something to save.
    PROGRESS = "progress"
    SAVING = "saving"  # A checkpoint waits for the metrics before it to be stored.
    SAVED = "saved"  # The learner's last checkpoint is on disk.
    EVALUATED = "evaluated"  # The final policy has been evaluated, or needs no evaluation.
    FAILED = "failed"
    CRASHED = "crashed"  # The node raised an exception, and a restart may help.
    CLOSING = "closing"
    EXITED = "exited"
    # From other hosts:
    HOST = "host"  # The host's heartbeat, with the nodes that it runs.
    REFUSED = "refused"  # The host has another run or release.
    DIED = "died"  # One of the host's processes has ended.
    OUTPUT = "output"  # More of a node's log.
    LEFT = "left"


def host_node(host: str) -> str:
    """Returns the name under which a host itself reports."""
    return f"host_{host}"


class Exit(BaseException):
    """Unwinds a node on `Command.EXIT`. A user's `except Exception` does not catch it."""


def _backoff() -> Iterator[float]:
    """Yields growing sleep times, so that an idle node uses little CPU and a busy one is quick."""
    yield from (0.01, 0.02, 0.04)
    while True:
        yield 0.08


class NodeClient(VariableSource, Logger, Generic[_Transport]):
    """Wraps a transport so that every wait sends heartbeats and obeys the supervisor.

    Heartbeats come from the node's own thread: when it hangs, they stop.
    """

    def __init__(self, node: str, transport: _Transport) -> None:
        self.node = node
        self.transport = transport
        self._polled_at = self._reported_at = -float("inf")

    @property
    def stopping(self) -> bool:
        """Whether the supervisor has sent a command, either of which ends the node's work."""
        return self.transport.latest(CONTROL) is not None

    def poll(self) -> None:
        """Refreshes the tables and sends a heartbeat if due. Raises `Exit` on that command."""
        self.transport.poll()
        self._polled_at = time.monotonic()
        control = self.transport.latest(CONTROL)
        if control and control.info["command"] == Command.EXIT:
            raise Exit
        if self._polled_at - self._reported_at > _HEARTBEAT_SECONDS:
            self.report(NodeEvent.ALIVE)

    def keep_alive(self) -> None:
        """Polls if the last poll is old. This is cheap enough to call on every environment step."""
        if time.monotonic() - self._polled_at > _POLL_SECONDS:
            self.poll()

    def wait_until(self, condition: Callable[[], Any]) -> None:
        for pause in _backoff():
            self.poll()
            if condition():
                return
            time.sleep(pause)

    def put(self, table: str, bundle: Bundle) -> None:
        self.transport.put(table, bundle, self.keep_alive)

    def put_chunks(
        self: "NodeClient[QueueTransport]",
        tables: Sequence[str],
        chunks: Sequence[Chunk],
        max_length: int,
    ) -> None:
        self.transport.put_chunks(tables, chunks, max_length, self.keep_alive)

    def publish_weights(self, model: str, weights: Any, step: int) -> None:
        self.put(weights_table(model), Bundle({"step": step}, weights))

    def get_variables(self, names: Sequence[str]) -> list[Bundle]:
        """Returns the models' newest weights with their `step`, once each model has published."""

        def newest() -> list[Any]:
            return [self.transport.latest(weights_table(name)) for name in names]

        if not all(newest()):
            self.log(f"Waiting for the weights of {', '.join(names)}.")
            self.wait_until(lambda: all(newest()))
        return newest()

    def report(self, kind: NodeEvent, **details: Any) -> None:
        self._reported_at = time.monotonic()
        info = {"kind": kind, "node": self.node, **details}
        self.transport.put(REPORTS, Bundle(info), self.transport.poll)

    def show_activity(self, text: str, done: int, total: int | None) -> None:
        self.report(NodeEvent.ACTIVITY, text=text, done=done, total=total)

    def log(self, text: str) -> None:
        self.report(NodeEvent.LOG, text=text)

    def warn(self, text: str) -> None:
        self.report(NodeEvent.WARNING, text=text)

    def write(self, data: Mapping[str, Any]) -> None:
        """Adds a row to the run's metrics. `data` must include `source` and `env_steps`."""
        self.report(NodeEvent.METRICS, row=data)

    def close(self) -> None:
        self.report(NodeEvent.EXITED)
