"""Who has been heard from, and who has been silent for too long."""

import dataclasses
from collections.abc import Iterable

from acme_explore.config.settings import RunSettings
from acme_explore.runtime.transport.interface import REVERB

_OUT_OF_TOUCH_SECONDS = 3.0


@dataclasses.dataclass
class _Entry:
    heard_through: str | None
    is_ready: bool = False
    silence: float = 0.0


def silence_limit(run: RunSettings, has_started: bool) -> tuple[str, float]:
    """Returns the setting that applies, and its seconds."""
    if has_started and run.stall_timeout < run.node_timeout:
        return "stall_timeout", run.stall_timeout
    return "node_timeout", run.node_timeout


class Attendance:
    """Follows Reverb, hosts and nodes. One that cannot be heard is not blamed for its silence.

    Time is counted in ticks, so that a suspended supervisor does not wake to call everyone hung.
    """

    def __init__(self, run: RunSettings) -> None:
        self._run = run
        self._entries = {REVERB: _Entry(None)}

    @property
    def others(self) -> set[str]:
        return self._entries.keys() - {REVERB}

    def expect(self, names: Iterable[str], through: str = REVERB) -> None:
        self._entries.update({name: _Entry(through) for name in names})

    def hear(self, name: str, is_ready: bool = False) -> None:
        if entry := self._entries.get(name):
            entry.silence = 0.0
            entry.is_ready |= is_ready

    def reset(self, name: str) -> None:
        """Gives a node the time to start again."""
        if entry := self._entries.get(name):
            entry.silence, entry.is_ready = 0.0, False

    def forget(self, name: str) -> None:
        """Drops it, and all who are heard through it."""
        self._entries = {
            other: entry
            for other, entry in self._entries.items()
            if name not in (other, entry.heard_through)
        }

    def tick(self, seconds: float) -> None:
        for entry in self._entries.values():
            if self._is_audible(entry):
                entry.silence += seconds

    def overdue(self) -> dict[str, str]:
        """Returns a reason for each that counts as hung."""
        found = {}
        for name, entry in self._entries.items():
            key, limit = silence_limit(self._run, entry.is_ready)
            if entry.silence > limit:
                found[name] = (
                    f"It has been silent for {limit:.0f} s, so it counts as hung. If it is "
                    f"only slow, raise {key}."
                )
        return found

    def _is_audible(self, entry: _Entry) -> bool:
        if entry.heard_through is None:
            return True
        carrier = self._entries[entry.heard_through]
        is_in_touch = carrier.is_ready and carrier.silence < _OUT_OF_TOUCH_SECONDS
        return is_in_touch and self._is_audible(carrier)
