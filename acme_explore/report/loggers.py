"""The optional loggers of metrics besides metrics.jsonl: TensorBoard, and Weights & Biases."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from acme_explore.config.settings import Config, RunSettings
from acme_explore.errors import InputError


class MetricsLogger(Protocol):
    """A destination for scalar metrics. `rewind` is called when a run returns to a checkpoint."""

    def write(self, env_steps: int, scalars: Mapping[str, float]) -> None: ...

    def rewind(self, env_steps: int) -> None: ...

    def close(self) -> None: ...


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
    def __init__(self, folder: Path, start_step: int) -> None:
        self._folder = str(folder / "tensorboard")
        self._open(start_step)

    def rewind(self, env_steps: int) -> None:
        self.close()
        self._open(env_steps)

    def write(self, env_steps: int, scalars: Mapping[str, float]) -> None:
        for name, value in scalars.items():
            self._writer.add_scalar(name, value, env_steps)

    def close(self) -> None:
        self._writer.close()

    def _open(self, step: int) -> None:
        import tensorboardX

        # Hides what was logged past the checkpoint.
        self._writer = tensorboardX.SummaryWriter(self._folder, purge_step=step + 1, flush_secs=10)


class _WeightsAndBiases:
    def __init__(self, config: Config, folder: Path) -> None:
        import wandb

        id_file = folder / "wandb_id"  # So that a resumed run continues the same W&B run.
        run_id = id_file.read_text() if id_file.exists() else None
        try:
            self._run: Any = wandb.init(
                project=config.run.wandb_project,
                name=folder.name,
                dir=folder,
                config=config.flat(),
                id=run_id,
                resume="allow",
                reinit="create_new",  # Seeds may share a process.
                settings=wandb.Settings(console="off", silent=True),
            )
        except wandb.Error as error:
            raise InputError(
                f"Weights & Biases did not start: {error} Run `wandb login`, or set "
                "WANDB_MODE=offline."
            ) from error
        id_file.write_text(self._run.id)
        # Nodes report out of order, and W&B's own step may only rise.
        self._run.define_metric("*", step_metric="env_steps")

    def write(self, env_steps: int, scalars: Mapping[str, float]) -> None:
        self._run.log({"env_steps": env_steps, **scalars})

    def rewind(self, env_steps: int) -> None:
        """Does nothing, so W&B keeps both passes over the repeated steps."""

    def close(self) -> None:
        self._run.finish()
