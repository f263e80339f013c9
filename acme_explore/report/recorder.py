"""Writes a run's metrics, and keeps its summary and its display up to date."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from acme_explore.config.settings import RunSettings
from acme_explore.report.display import Display
from acme_explore.report.loggers import Loggers, MetricsLogger
from acme_explore.report.metrics import RESTART, MetricsFile
from acme_explore.report.success import success_figures

SUMMARY_FORMAT_VERSION = 1
_COUNTERS = ("env_steps", "critic_updates", "first_success_step", "coverage")


class Recorder:
    """Passes each row of metrics to metrics.jsonl, the loggers, and the run's summary."""

    def __init__(
        self,
        path: Path,
        loggers: Sequence[MetricsLogger],
        display: Display,
        run: RunSettings,
        start_step: int,
        launched_at: float,
    ) -> None:
        self.display = display
        self._path, self._run, self._launched_at = path, run, launched_at
        self._loggers = Loggers(loggers, display.say)
        self._figures: dict[str, Any] = {"startup_seconds": None}
        self._open(start_step)
        self._updates_at_launch: int | None = None
        times = (row["wall_seconds"] for row in self._file.earlier_rows)
        self._earlier_seconds = max(times, default=0.0)

    def rewind(self, step: int) -> None:
        """Drops the metrics after `step`, when the run returns to that checkpoint."""
        self._file.close()
        self._open(step)
        self._loggers.rewind(step)

    def add_restart(self, node: str) -> None:
        row = {"source": RESTART, "env_steps": self._figures["env_steps"], "node": node}
        self._file.write({**row, "wall_seconds": self._wall_seconds()})
        self._update_figures(row)

    def add_row(self, row: Mapping[str, Any]) -> None:
        if row["env_steps"] <= self._last_steps.get(row["source"], -1):
            return  # A restart, or a broken connection, can repeat rows.
        present = {key: value for key, value in row.items() if value is not None}
        self._file.write({**present, "wall_seconds": self._wall_seconds()})
        self._update_figures(present)
        self._loggers.write(row)

    def update_counters(self, counters: Mapping[str, Any]) -> None:
        """Takes the learner's counters. The first call of a launch comes before any update."""
        self._figures.update(counters)
        if self._updates_at_launch is None:
            self._updates_at_launch = counters["critic_updates"]
        updated = counters["critic_updates"] > self._updates_at_launch
        if updated and self._figures["startup_seconds"] is None:
            self._figures["startup_seconds"] = round(time.monotonic() - self._launched_at, 2)
        self.display.show_training(self._figures, self._run.max_steps)

    def commit(self) -> None:
        """Stores the metrics so far. It is called before each checkpoint is written."""
        self._file.commit()

    def summary(self, status: str, error: str | None) -> dict[str, Any]:
        return {
            "format_version": SUMMARY_FORMAT_VERSION,
            "status": status,
            "method": self._run.method,
            "seed": self._run.seed,
            **self._figures,
            **success_figures(self._evaluations)._asdict(),
            "wall_seconds": self._wall_seconds(),
            "error": error,
        }

    def close(self) -> None:
        self._loggers.close()
        self._file.close()

    def _open(self, step: int) -> None:
        self._file = MetricsFile(self._path, step)
        self._last_steps: dict[str, int] = {}
        self._evaluations: list[dict[str, Any]] = []
        self._figures = {
            **dict.fromkeys(("env_steps", "critic_updates", "restarts"), 0),
            **dict.fromkeys(("first_success_step", "final_success", "final_return")),
            **dict.fromkeys(("final_score", "coverage")),
            "startup_seconds": self._figures["startup_seconds"],
        }
        for row in self._file.earlier_rows:
            self._update_figures(row)

    def _update_figures(self, row: Mapping[str, Any]) -> None:
        self._last_steps[row["source"]] = row["env_steps"]
        if row["source"] == RESTART:
            self._figures["restarts"] += 1
        elif row["source"] == "learner":
            self._figures.update({key: row.get(key) for key in _COUNTERS})
        elif row["source"] == "evaluation":
            self._evaluations.append(dict(row))
            self._figures.update(final_success=row.get("success"), final_return=row.get("return"))
            self._figures["final_score"] = row.get("score")
            if "env_success" in row:
                self._figures["final_env_success"] = row["env_success"]

    def _wall_seconds(self) -> float:
        return round(self._earlier_seconds + time.monotonic() - self._launched_at, 2)
