"""Measures the learner's rates and lags between two rows of metrics."""

import collections
import time
from collections.abc import Mapping


class LearnerMeter:
    def __init__(self, step: int, critic_updates: int, start_training: int) -> None:
        self._start_training = start_training
        self._restart(step, critic_updates)

    def observe(self, values: Mapping[str, float], rows: int) -> None:
        """Records values that held for `rows` rows."""
        for name, value in values.items():
            self._sums[name] += value * rows
            self._rows[name] += rows

    def take(self, step: int, critic_updates: int) -> dict[str, float]:
        """Returns the means and rates since the last call."""
        seconds = time.monotonic() - self._began
        updates = critic_updates - self._critic_updates
        measured = {name: total / self._rows[name] for name, total in self._sums.items()}
        measured["steps_per_second"] = (step - self._step) / seconds
        measured["updates_per_second"] = updates / seconds
        past_warm_up = step - max(self._step, self._start_training)
        if past_warm_up > 0:
            measured["updates_per_step"] = updates / past_warm_up
        self._restart(step, critic_updates)
        return measured

    def _restart(self, step: int, critic_updates: int) -> None:
        self._step, self._critic_updates, self._began = step, critic_updates, time.monotonic()
        self._sums: dict[str, float] = collections.defaultdict(float)
        self._rows: dict[str, int] = collections.defaultdict(int)
