"""The supervisor's line to Reverb. It has its own thread, so a dead server blocks no one else."""

import contextlib
import queue
import threading
from typing import Any

import reverb

from acme_explore.runtime.bundle import Bundle
from acme_explore.runtime.launchers.program import REVERB
from acme_explore.runtime.transport.interface import CONTROL, REPORTS
from acme_explore.runtime.transport.link import Order, Report
from acme_explore.runtime.transport.over_reverb import ReverbTransport

_POLL_SECONDS = 0.1


class Mailroom:
    """Collects reports, and publishes `order` whenever it changes."""

    def __init__(self, address: str) -> None:
        self.order: Order | None = None
        self._transport = ReverbTransport(reverb.Client(address), patience_seconds=1)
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
        published = None
        while not self._closed.wait(_POLL_SECONDS):
            # The supervisor notices a lost server by its exit, or by the heartbeats that stop.
            with contextlib.suppress(ConnectionError, RuntimeError):
                self._transport.poll()
                self._reports.put({"kind": Report.ALIVE, "node": REVERB})
                for report in self._transport.take(REPORTS):
                    self._reports.put(report.info)
                if (order := self.order) != published:
                    self._transport.put(CONTROL, Bundle({"order": order}), self._transport.poll)
                    published = order
