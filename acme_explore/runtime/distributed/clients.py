"""The supervisor's line to Reverb. It has its own thread, so a dead server blocks no one else.

A host's line to the head's Reverb. It has its own thread, since a lost server blocks calls.
"""

import collections
import contextlib
import queue
import threading
import time
from typing import Any

import reverb

from acme_explore.runtime.distributed.reverb_transport import ReverbTransport
from acme_explore.runtime.storage.bundle import UNREADABLE, Bundle
from acme_explore.runtime.transport.client import Command, NodeEvent
from acme_explore.runtime.transport.interface import CONTROL, MANIFEST, REPORTS, REVERB

_SUPERVISOR_POLL_SECONDS = 0.1


class SupervisorClient:
    """Collects reports, and publishes `order` and `manifest` whenever they change."""

    def __init__(self, address: str, generation: str) -> None:
        self.order: Command | None = None
        self.manifest: dict[str, Any] = {}
        self._address, self._generation = address, generation
        self._published: dict[str, dict[str, Any]] = {CONTROL: {"order": None}, MANIFEST: {}}
        self._reports: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mailroom", daemon=True)
        self._thread.start()

    def collect(self) -> list[dict[str, Any]]:
        return [self._reports.get() for _ in range(self._reports.qsize())]

    def close(self) -> None:
        self._closed.set()
        self._thread.join(timeout=3)

    def _run(self) -> None:
        while not self._closed.wait(_SUPERVISOR_POLL_SECONDS):
            # The supervisor notices a lost server by its exit, or by the heartbeats that stop.
            with contextlib.suppress(ConnectionError, RuntimeError, *UNREADABLE):
                self._converse()

    def _converse(self) -> None:
        """gRPC backs off for up to 30 s, unless no client that has failed is still alive."""
        transport = ReverbTransport(reverb.Client(self._address), 1, self._generation)
        while not self._closed.wait(_SUPERVISOR_POLL_SECONDS):
            self._exchange(transport)

    def _exchange(self, transport: ReverbTransport) -> None:
        transport.poll()
        self._reports.put({"kind": NodeEvent.READY, "node": REVERB})
        for report in transport.take(REPORTS):
            self._reports.put(report.info)
        for table, info in (MANIFEST, self.manifest), (CONTROL, {"order": self.order}):
            if info != self._published[table]:
                transport.put(table, Bundle(info), transport.poll)
                self._published[table] = info


_POLL_SECONDS = 0.2
_PATIENCE_SECONDS = 3


class HostClient:
    """Keeps the head's newest `manifest`, and sends reports. `contacts` counts its answers."""

    def __init__(self, address: str) -> None:
        self.manifest: dict[str, Any] = {}
        self.contacts = 0
        self._address = address
        self._outbox: collections.deque[tuple[str, dict[str, Any]]] = collections.deque()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="uplink", daemon=True)
        self._thread.start()

    @property
    def is_idle(self) -> bool:
        return not self._outbox

    def send(self, generation: str, kind: NodeEvent, node: str, **details: Any) -> None:
        """Queues a report. It is dropped if that generation has ended by then."""
        self._outbox.append((generation, {"kind": kind, "node": node, **details}))

    def close(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._outbox and time.monotonic() < deadline:
            time.sleep(0.05)
        self._closed.set()
        self._thread.join(timeout=_PATIENCE_SECONDS + 1)

    def _run(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            # A client that has failed backs off for seconds, where a new one dials at once.
            with contextlib.suppress(ConnectionError, RuntimeError, *UNREADABLE):
                self._exchange(reverb.Client(self._address))

    def _exchange(self, client: reverb.Client) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            reader = ReverbTransport(client, _PATIENCE_SECONDS)
            reader.poll()
            if not (manifest := reader.latest(MANIFEST)):
                continue
            self.manifest = manifest.info
            self.contacts += 1
            while self._outbox:
                generation, report = self._outbox[0]
                if generation == self.manifest["generation"]:
                    writer = ReverbTransport(client, _PATIENCE_SECONDS, generation)
                    writer.put(REPORTS, Bundle(report), writer.poll)
                self._outbox.popleft()
