"""Writes a run's metrics to its file, TensorBoard and Weights & Biases, and keeps its summary."""

import importlib.util
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from acme_explore.config.settings import Config, RunSettings
from acme_explore.errors import InputError
from acme_explore.report.display import Display
from acme_explore.report.metrics import RESTART, MetricsFile, Row, success_figures
from acme_explore.utils import privacy
from acme_explore.utils.installation import require_extra

SUMMARY_FORMAT_VERSION = 1
_COUNTERS = ("env_steps", "critic_updates", "first_success_step", "coverage")


class MetricsLogger(Protocol):
    """A destination for rows of metrics. `rewind` is called when a run returns to a checkpoint."""

    name: str

    def write(self, row: Mapping[str, Any]) -> None: ...

    def rewind(self, env_steps: int) -> None: ...

    def close(self) -> None: ...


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


class Loggers:
    """Calls several loggers. One that raises is dropped with a warning, and the run goes on."""

    def __init__(self, loggers: Iterable[MetricsLogger], warn: Callable[[str], None]) -> None:
        self._loggers, self._warn = list(loggers), warn

    def write(self, row: Mapping[str, Any]) -> None:
        self._each(lambda logger: logger.write(row))

    def rewind(self, env_steps: int) -> None:
        self._each(lambda logger: logger.rewind(env_steps))

    def close(self) -> None:
        self._each(lambda logger: logger.close())

    def _each(self, call: Callable[[MetricsLogger], None]) -> None:
        for logger in list(self._loggers):
            try:
                call(logger)
            except Exception as error:
                self._loggers.remove(logger)  # It is not closed, since that may wait for ever.
                traceback.print_exc()  # Standard error is the launcher's log.
                self._warn(
                    f"Warning: {logger.name} failed, and is written to no more "
                    f"({type(error).__name__}: {error}). metrics.jsonl has every row."
                )


def measurements(row: Mapping[str, Any], prefix: str = "") -> Row:
    """Returns the values that a row has, without its source and step."""
    present = (key for key in row if row[key] is not None and key not in ("source", "env_steps"))
    return {prefix + key: row[key] for key in present}


def check_loggers(run: RunSettings) -> None:
    """Raises `InputError` if a requested logger is not installed."""
    if run.tensorboard:
        require_extra("tensorboard", "tensorboard=true")
    if run.wandb_project and not importlib.util.find_spec("wandb"):
        raise InputError("wandb_project needs Weights & Biases. Run `pip install wandb==0.25.0`.")


def open_loggers(config: Config, folder: Path, start_step: int) -> list[MetricsLogger]:
    loggers: list[MetricsLogger] = []
    if config.run.wandb_project:
        loggers.append(_WeightsAndBiases(config, folder))
    if config.run.tensorboard:
        loggers.append(_TensorBoard(folder, start_step))
    return loggers


class _TensorBoard:
    name = "TensorBoard"

    def __init__(self, folder: Path, start_step: int) -> None:
        self._folder = str(folder / "tensorboard")
        self._open(start_step)

    def rewind(self, env_steps: int) -> None:
        self.close()
        self._open(env_steps)

    def write(self, row: Mapping[str, Any]) -> None:
        for name, value in measurements(row, f"{row['source']}/").items():
            self._writer.add_scalar(name, value, row["env_steps"])

    def close(self) -> None:
        self._writer.close()

    def _open(self, step: int) -> None:
        import tensorboardX

        # Hides what was logged past the checkpoint.
        self._writer = tensorboardX.SummaryWriter(self._folder, purge_step=step + 1, flush_secs=10)


class _WeightsAndBiases:
    name = "Weights & Biases"

    def __init__(self, config: Config, folder: Path) -> None:
        import wandb

        id_file = folder / "wandb_id"  # So that a resumed run continues the same W&B run.
        run_id = id_file.read_text() if id_file.exists() else None
        arguments = privacy.without_values(config.task.env_kwargs)
        try:
            self._run: Any = wandb.init(
                project=config.run.wandb_project,
                name=folder.name,
                dir=folder,
                config=config.flat() | {"env_kwargs": arguments},
                id=run_id,
                resume="allow",
                reinit="create_new",  # Seeds may share a process.
                # Its metadata has the command line, and saved code has the changes to config files.
                settings=wandb.Settings(
                    console="off", silent=True, x_disable_meta=True, save_code=False
                ),
            )
        except wandb.Error as error:
            raise InputError(
                f"Weights & Biases did not start: {error} Run `wandb login`, or set "
                "WANDB_MODE=offline."
            ) from error
        id_file.write_text(self._run.id)
        # Nodes report out of order, and W&B's own step may only rise.
        self._run.define_metric("*", step_metric="env_steps")

    def write(self, row: Mapping[str, Any]) -> None:
        self._run.log({"env_steps": row["env_steps"], **measurements(row, f"{row['source']}/")})

    def rewind(self, env_steps: int) -> None:
        """Does nothing, so W&B keeps both passes over the repeated steps."""

    def close(self) -> None:
        self._run.finish()
