"""Measures how long Reverb, each host and each node has been silent."""

import dataclasses
from collections.abc import Iterable

from acme_explore.config.settings import RunSettings
from acme_explore.runtime.silence import describe_hang
from acme_explore.runtime.transport.interface import REVERB

_UNREACHABLE_SECONDS = 3.0  # A relay that is silent for this long passes on no heartbeats.


@dataclasses.dataclass
class _Heartbeat:
    relay: str | None
    is_ready: bool = False
    silence: float = 0.0


class HeartbeatTracker:
    """Finds the nodes and hosts whose heartbeats are overdue.

    Heartbeats pass through a relay: Reverb, or the node's host. Silence counts only while that
    relay is reachable. Time is counted in ticks, so that a supervisor that was suspended does not
    find every node hung when it wakes.
    """

    def __init__(self, run: RunSettings) -> None:
        self._settings = run
        self._entries = {REVERB: _Heartbeat(None)}

    @property
    def tracked(self) -> set[str]:
        """The hosts and nodes that are expected to send heartbeats."""
        return self._entries.keys() - {REVERB}

    def expect(self, names: Iterable[str], relay: str = REVERB) -> None:
        self._entries.update({name: _Heartbeat(relay) for name in names})

    def record(self, name: str, is_ready: bool = False) -> None:
        if entry := self._entries.get(name):
            entry.silence = 0.0
            entry.is_ready |= is_ready

    def reset(self, name: str) -> None:
        """Marks a node as starting again, so that the timeout for starting applies."""
        if entry := self._entries.get(name):
            entry.silence, entry.is_ready = 0.0, False

    def forget(self, name: str) -> None:
        """Stops tracking a node, or a host and all its nodes."""
        self._entries = {
            other: entry
            for other, entry in self._entries.items()
            if name not in (other, entry.relay)
        }

    def tick(self, seconds: float) -> None:
        for entry in self._entries.values():
            if self._is_reachable(entry):
                entry.silence += seconds

    def overdue(self) -> dict[str, str]:
        """Returns a message for each node or host that has been silent for too long."""
        found = {}
        for name, entry in self._entries.items():
            if message := describe_hang(self._settings, entry.is_ready, entry.silence):
                found[name] = message
        return found

    def _is_reachable(self, entry: _Heartbeat) -> bool:
        if entry.relay is None:
            return True
        relay = self._entries[entry.relay]
        is_relaying = relay.is_ready and relay.silence < _UNREACHABLE_SECONDS
        return is_relaying and self._is_reachable(relay)
