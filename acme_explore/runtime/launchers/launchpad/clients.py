"""The Reverb clients of the supervisor and of the other hosts.

Each talks to Reverb from a background thread, because a call to a lost server blocks.
"""

import collections
import contextlib
import queue
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import reverb

from acme_explore.runtime.launchers.launchpad.reverb_transport import ReverbTransport
from acme_explore.runtime.storage.bundle import UNREADABLE, Bundle
from acme_explore.runtime.transport.client import Command, NodeEvent
from acme_explore.runtime.transport.interface import COMMITTED, CONTROL, MANIFEST, REPORTS, REVERB

_SUPERVISOR_POLL_SECONDS = 0.1
_SUPERVISOR_TIMEOUT_SECONDS = 1
_SUPERVISOR_READ_SECONDS = 30  # Giving up on a read loses its reports.
_SUPERVISOR_CLOSE_SECONDS = 3
_HOST_POLL_SECONDS = 0.2
_HOST_TIMEOUT_SECONDS = 3

_Connection = TypeVar("_Connection")


class SupervisorClient:
    """Collects the nodes' reports, and publishes the supervisor's state whenever it changes.

    Attributes:
      command: What every node must do, or None while the run goes on.
      committed: The number of the last checkpoint whose metrics are stored.
      manifest: What the other hosts need to know about the run. Assign a new dict to change it.
    """

    def __init__(self, address: str, generation: str) -> None:
        self.command: Command | None = None
        self.committed = 0
        self.manifest: dict[str, Any] = {}
        self._published = self._state()
        self._closed = threading.Event()
        self._reports: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()

        def connect() -> ReverbTransport:
            return ReverbTransport(
                reverb.Client(address),
                _SUPERVISOR_TIMEOUT_SECONDS,
                generation,
                read_seconds=_SUPERVISOR_READ_SECONDS,
                cancelled=self._closed,
            )

        self._thread = _PollingThread(connect, self._exchange, _SUPERVISOR_POLL_SECONDS)

    def collect(self) -> list[dict[str, Any]]:
        """Returns the reports that have arrived since the last call."""
        return [self._reports.get() for _ in range(self._reports.qsize())]

    def close(self) -> None:
        """Ends any read, whose connection would pass its back-off to the next generation's."""
        self._closed.set()
        self._thread.stop(_SUPERVISOR_CLOSE_SECONDS)

    def _state(self) -> dict[str, dict[str, Any]]:
        return {
            MANIFEST: self.manifest,
            COMMITTED: {"number": self.committed},
            CONTROL: {"command": self.command},
        }

    def _exchange(self, transport: ReverbTransport) -> None:
        transport.poll()
        self._reports.put({"kind": NodeEvent.READY, "node": REVERB})  # The server's heartbeat.
        for report in transport.take(REPORTS):
            self._reports.put(report.info)
        for table, info in self._state().items():
            if info != self._published[table]:
                transport.put(table, Bundle(info), transport.poll)
                self._published[table] = info


class HostClient:
    """Reads the head's manifest for another host, and sends that host's reports to the head.

    Attributes:
      manifest: The newest manifest, which is empty until the head has answered.
      contacts: How many times the head has answered.
    """

    def __init__(self, address: str) -> None:
        self.manifest: dict[str, Any] = {}
        self.contacts = 0
        self._outbox: collections.deque[tuple[str, dict[str, Any]]] = collections.deque()
        self._thread = _PollingThread(
            lambda: reverb.Client(address), self._exchange, _HOST_POLL_SECONDS
        )

    @property
    def is_idle(self) -> bool:
        """Whether no report is waiting to be sent."""
        return not self._outbox

    def send(self, generation: str, kind: NodeEvent, node: str, **details: Any) -> None:
        """Queues a report, which is dropped if `generation` ends before it is sent."""
        self._outbox.append((generation, {"kind": kind, "node": node, **details}))

    def close(self) -> None:
        """Waits a few seconds for the queued reports to be sent, then stops polling."""
        deadline = time.monotonic() + _HOST_TIMEOUT_SECONDS
        while self._outbox and time.monotonic() < deadline:
            time.sleep(0.05)
        self._thread.stop(_HOST_TIMEOUT_SECONDS + 1)

    def _exchange(self, client: reverb.Client) -> None:
        reader = ReverbTransport(client, _HOST_TIMEOUT_SECONDS)
        reader.poll()
        if not (manifest := reader.latest(MANIFEST)):
            return
        self.manifest = manifest.info
        self.contacts += 1
        while self._outbox:
            generation, report = self._outbox[0]
            if generation == self.manifest["generation"]:
                writer = ReverbTransport(client, _HOST_TIMEOUT_SECONDS, generation)
                writer.put(REPORTS, Bundle(report), writer.poll)
            self._outbox.popleft()


class _PollingThread(Generic[_Connection]):
    """Calls `exchange` with a connection periodically, and connects anew after every failure.

    gRPC backs off for up to 30 s after a failure, and a new client shares that back-off for as long
    as the failed client is alive. So `connect` must make a new `reverb.Client` each time, and
    neither function may keep a reference to it.
    """

    def __init__(
        self,
        connect: Callable[[], _Connection],
        exchange: Callable[[_Connection], None],
        period_seconds: float,
    ) -> None:
        self._connect, self._exchange, self._period_seconds = connect, exchange, period_seconds
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="reverb-polling", daemon=True)
        self._thread.start()

    def stop(self, timeout_seconds: float) -> None:
        self._stopped.set()
        self._thread.join(timeout_seconds)

    def _run(self) -> None:
        while not self._stopped.wait(self._period_seconds):
            # The main thread detects a lost server by its silence, or by its process's exit.
            with contextlib.suppress(ConnectionError, RuntimeError, *UNREADABLE):
                self._poll_until_failure()

    def _poll_until_failure(self) -> None:
        """Holds the connection in this frame alone, so that a failure releases it."""
        connection = self._connect()
        while not self._stopped.wait(self._period_seconds):
            self._exchange(connection)
