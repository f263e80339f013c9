"""Opens a stored run, and finds the checkpoint from which it resumes."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from acme_explore.config.settings import Config
from acme_explore.errors import InputError
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.storage.best import best_policy
from acme_explore.runtime.storage.checkpoints import (
    Checkpoint,
    DamagedCheckpoint,
    list_checkpoints,
    read_checkpoint,
)
from acme_explore.runtime.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from acme_explore.runtime.experiment import Experiment

Resume = bool | Literal["auto"]  # `auto` resumes a run if there is one, and starts one if not.


class ResumePoint(NamedTuple):
    """Where a run starts. `damaged` lists the newer checkpoints that were skipped."""

    checkpoint: Path | None = None
    step: int = 0
    damaged: tuple[Path, ...] = ()


def resumes(resume: Resume, folder: RunFolder) -> bool:
    return folder.config.exists() if resume == "auto" else bool(resume)


def find_resume_point(experiment: "Experiment", folder: RunFolder) -> ResumePoint:
    """Returns the newest intact checkpoint, or step 0 if the run has no checkpoints.

    If every checkpoint is damaged it raises, because starting again would discard the run's work.
    """
    damaged: dict[Path, DamagedCheckpoint] = {}
    for path in reversed(list_checkpoints(folder.path)):
        try:
            checkpoint = read_checkpoint(path)
        except DamagedCheckpoint as error:
            damaged[path] = error
            continue
        folder.check_experience(checkpoint)
        max_steps = experiment.config.run.max_steps
        if max_steps < checkpoint.env_steps:
            raise InputError(
                f"max_steps={max_steps} is below the {checkpoint.env_steps} steps "
                "that this run has already taken. Raise it."
            )
        step = checkpoint.trained_steps[experiment.agent_spec.rule.name]
        return ResumePoint(path, step, tuple(damaged))
    if damaged:
        raise next(iter(damaged.values()))
    return ResumePoint()


def open_run(
    run: str | Path, overrides: dict[str, Any] | None = None, best: bool = False
) -> tuple[Config, Checkpoint]:
    """Returns a run's config and its newest checkpoint.

    With `best`, the checkpoint's policy and step are replaced by those of the best evaluation.
    """
    folder = RunFolder(run)
    config = resolve(folder.read_config(), overrides or {})
    path = folder.newest_checkpoint()
    if path is None:
        raise InputError(f"{folder.path} has no checkpoint yet. Let it train further.")
    checkpoint = read_checkpoint(path)
    if best:
        step, policy = best_policy(folder.path)
        checkpoint = dataclasses.replace(checkpoint, env_steps=step, policy=policy)
    return config, checkpoint
