"""Writes a run's metrics, and keeps its summary and its display up to date."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from acme_explore.config.settings import RunSettings
from acme_explore.report.display import Display
from acme_explore.report.metrics import MetricsFile
from acme_explore.report.sinks import Sink

SUMMARY_FORMAT_VERSION = 1
SOLVED_SUCCESS = 0.8
_COUNTERS = ("env_steps", "critic_updates", "first_success_step", "coverage")


class Recorder:
    def __init__(
        self,
        path: Path,
        sinks: Sequence[Sink],
        display: Display,
        run: RunSettings,
        start_step: int,
        launched_at: float,
    ) -> None:
        self.display = display
        self._sinks, self._run, self._launched_at = sinks, run, launched_at
        self._file = MetricsFile(path, start_step)
        self._figures: dict[str, Any] = {
            "env_steps": 0,
            "critic_updates": 0,
            **dict.fromkeys(("first_success_step", "solved_step", "final_success", "final_return")),
            **dict.fromkeys(("coverage", "startup_seconds")),
        }
        self._updates_at_launch: int | None = None
        self._earlier_seconds = 0.0
        for row in self._file.earlier_rows:
            self._earlier_seconds = max(self._earlier_seconds, row["wall_seconds"])
            self._absorb(row)

    def add_row(self, row: Mapping[str, Any]) -> None:
        present = {key: value for key, value in row.items() if value is not None}
        self._file.write({**present, "wall_seconds": self._wall_seconds()})
        self._absorb(present)
        source, env_steps = present.pop("source"), present.pop("env_steps")
        for sink in self._sinks:
            sink.write(env_steps, {f"{source}/{key}": value for key, value in present.items()})

    def update_counters(self, counters: Mapping[str, Any]) -> None:
        """Takes the learner's counters. The first call of a launch comes before any update."""
        self._figures.update(counters)
        if self._updates_at_launch is None:
            self._updates_at_launch = counters["critic_updates"]
        updated = counters["critic_updates"] > self._updates_at_launch
        if updated and self._figures["startup_seconds"] is None:
            self._figures["startup_seconds"] = round(time.monotonic() - self._launched_at, 2)
        self.display.show_training(self._figures, self._run.max_steps)

    def summary(self, status: str, error: str | None) -> dict[str, Any]:
        return {
            "format_version": SUMMARY_FORMAT_VERSION,
            "status": status,
            "method": self._run.method,
            "seed": self._run.seed,
            **self._figures,
            "wall_seconds": self._wall_seconds(),
            "error": error,
        }

    def close(self) -> None:
        self._file.close()
        for sink in self._sinks:
            sink.close()

    def _absorb(self, row: Mapping[str, Any]) -> None:
        if row["source"] == "learner":
            self._figures.update({key: row.get(key) for key in _COUNTERS})
        elif row["source"] == "evaluation":
            success = row.get("success")
            self._figures.update(final_success=success, final_return=row["return"])
            if self._figures["solved_step"] is None and (success or 0.0) >= SOLVED_SUCCESS:
                self._figures["solved_step"] = row["env_steps"]

    def _wall_seconds(self) -> float:
        return round(self._earlier_seconds + time.monotonic() - self._launched_at, 2)
