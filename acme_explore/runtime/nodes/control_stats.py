"""How punctual a robot's steps were, and how many of them its operator took."""

import collections

import numpy as np

from acme_explore.replay.chunks import Chunk

LATE_SECONDS = 0.01


class ControlStats:
    """Counts over the learner's chunks, so a resumed run rebuilds it from the chunk log."""

    def __init__(self, control_hz: float) -> None:
        self._hz = control_hz
        self._episode, self._run = collections.Counter[str](), collections.Counter[str]()
        self._max_lateness = 0.0

    def add(self, chunk: Chunk) -> dict[str, float]:
        """Returns the figures of the chunk's episode so far."""
        assert chunk.intervened is not None and chunk.lateness is not None
        lateness = chunk.lateness[:-1]
        counts = {
            "steps": chunk.length,
            "intervened": int(chunk.intervened[:-1].sum()),
            "late": int((lateness > LATE_SECONDS).sum()),
            "missed": int(np.floor(lateness * self._hz).sum()),
        }
        if not chunk.offset:
            self._episode.clear()
        self._episode.update(counts)
        self._run.update(counts)
        self._max_lateness = max(self._max_lateness, float(lateness.max()))
        return _figures(self._episode)

    def totals(self) -> dict[str, float]:
        """Returns the figures of the whole run so far."""
        return _figures(self._run) | {"max_lateness_ms": round(1000 * self._max_lateness, 2)}


def _figures(counts: collections.Counter[str]) -> dict[str, float]:
    steps = max(1, counts["steps"])
    return {
        "intervention_share": counts["intervened"] / steps,
        "late_share": counts["late"] / steps,
        "missed_periods": counts["missed"],
    }
