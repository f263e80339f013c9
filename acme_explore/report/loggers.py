"""The optional loggers of metrics besides metrics.jsonl: TensorBoard, and Weights & Biases."""

import importlib.util
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from acme_explore.config.settings import Config, RunSettings
from acme_explore.errors import InputError
from acme_explore.report.metrics import Row
from acme_explore.utils import privacy


class MetricsLogger(Protocol):
    """A destination for rows of metrics. `rewind` is called when a run returns to a checkpoint."""

    name: str

    def write(self, row: Mapping[str, Any]) -> None: ...

    def rewind(self, env_steps: int) -> None: ...

    def close(self) -> None: ...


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
