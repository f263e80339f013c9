"""A host's line to the head's Reverb. It has its own thread, since a lost server blocks calls."""

import collections
import contextlib
import threading
import time
from typing import Any

import reverb

from acme_explore.runtime.bundle import UNREADABLE, Bundle
from acme_explore.runtime.transport.interface import MANIFEST, REPORTS
from acme_explore.runtime.transport.link import Report
from acme_explore.runtime.transport.over_reverb import ReverbTransport

_POLL_SECONDS = 0.2
_PATIENCE_SECONDS = 3


class Uplink:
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

    def send(self, generation: str, kind: Report, node: str, **details: Any) -> None:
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
