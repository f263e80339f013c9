"""The supervisor's line to Reverb. It has its own thread, so a dead server blocks no one else."""

import contextlib
import queue
import threading
from typing import Any

import reverb

from acme_explore.runtime.bundle import UNREADABLE, Bundle
from acme_explore.runtime.transport.interface import CONTROL, MANIFEST, REPORTS, REVERB
from acme_explore.runtime.transport.link import Order, Report
from acme_explore.runtime.transport.over_reverb import ReverbTransport

_POLL_SECONDS = 0.1


class Mailroom:
    """Collects reports, and publishes `order` and `manifest` whenever they change."""

    def __init__(self, address: str, generation: str) -> None:
        self.order: Order | None = None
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
        while not self._closed.wait(_POLL_SECONDS):
            # The supervisor notices a lost server by its exit, or by the heartbeats that stop.
            with contextlib.suppress(ConnectionError, RuntimeError, *UNREADABLE):
                self._converse()

    def _converse(self) -> None:
        """gRPC backs off for up to 30 s, unless no client that has failed is still alive."""
        transport = ReverbTransport(reverb.Client(self._address), 1, self._generation)
        while not self._closed.wait(_POLL_SECONDS):
            self._exchange(transport)

    def _exchange(self, transport: ReverbTransport) -> None:
        transport.poll()
        self._reports.put({"kind": Report.READY, "node": REVERB})
        for report in transport.take(REPORTS):
            self._reports.put(report.info)
        for table, info in (MANIFEST, self.manifest), (CONTROL, {"order": self.order}):
            if info != self._published[table]:
                transport.put(table, Bundle(info), transport.poll)
                self._published[table] = info
