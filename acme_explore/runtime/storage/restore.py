"""Opens a stored run, and finds the checkpoint from which it resumes."""

import contextlib
import dataclasses
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from acme_explore.config.settings import Config
from acme_explore.errors import InputError
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.storage import chunk_log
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


class Skipped(NamedTuple):
    """A checkpoint that cannot be used. `problem` is a sentence that says why."""

    path: Path
    problem: str


class ResumePoint(NamedTuple):
    """Where a run starts. `skipped` lists the newer checkpoints."""

    checkpoint: Path | None = None
    step: int = 0
    skipped: tuple[Skipped, ...] = ()


def resumes(resume: Resume, folder: RunFolder) -> bool:
    if resume == "auto":
        check_leave(folder, resume)
        return folder.config.exists()
    return bool(resume)


def check_leave(folder: RunFolder, resume: Resume) -> None:
    """Refuses to go on with a robot that was lost, unless the user has asked for just that."""
    if resume is not True and folder.robot_in_use.exists():
        raise InputError(
            f"The robot of {folder.path} is running, or failed or hung in its last launch. Going "
            "on would reset it. Check that this is safe, and then give --resume, or resume=True."
        )


def find_resume_point(experiment: "Experiment", folder: RunFolder) -> ResumePoint:
    """Returns the newest checkpoint that can be resumed, or step 0 if the run has none at all."""
    if not list_checkpoints(folder.path):
        return ResumePoint()
    path, checkpoint, skipped = _newest_usable(folder, with_experience=True)
    max_steps = experiment.config.run.max_steps
    if max_steps < checkpoint.env_steps:
        raise InputError(
            f"max_steps={max_steps} is below the {checkpoint.env_steps} steps "
            "that this run has already taken. Raise it."
        )
    return ResumePoint(path, checkpoint.trained_steps[experiment.agent_spec.rule.name], skipped)


def with_saved_horizon(experiment: "Experiment") -> "Experiment":
    """Returns the experiment with its checkpoint's `skill_horizon`, if the default differs from it.

    The default follows the time limit, and release 0.1.0 overlooked a `TimeLimit` in a factory.
    """
    config: Any = experiment.config
    if not experiment.checkpoint or getattr(config.agent, "skill_horizon", 0) is not None:
        return experiment
    saved = read_checkpoint(experiment.checkpoint).policy.get("horizon")
    if saved is None or saved == getattr(experiment.agent_spec.transform, "horizon", saved):
        return experiment
    agent = dataclasses.replace(config.agent, skill_horizon=int(saved))
    return dataclasses.replace(experiment, config=dataclasses.replace(config, agent=agent))


def saved_step(experiment: "Experiment") -> int | None:
    """Returns the step of the newest checkpoint on disk, or None if none can be read."""
    with contextlib.suppress(InputError, OSError):
        _, checkpoint, _ = _newest_usable(RunFolder(experiment.folder), with_experience=False)
        return checkpoint.trained_steps[experiment.agent_spec.rule.name]
    return None


def open_run(
    run: str | Path,
    overrides: dict[str, Any] | None = None,
    best: bool = False,
    with_experience: bool = False,
) -> tuple[Config, Checkpoint]:
    """Returns a run's config and its newest intact checkpoint. It warns of any that it skips.

    With `best`, the checkpoint's policy and step are replaced by those of the best evaluation.
    `with_experience` also skips checkpoints that the chunk log does not cover.
    """
    folder = RunFolder(run)
    config = resolve(folder.read_config(), overrides or {})
    path, checkpoint, skipped = _newest_usable(folder, with_experience)
    for each in skipped:
        logging.getLogger(__name__).warning("warning: %s Using %s instead.", each.problem, path)
    if best:
        step, policy = best_policy(folder.path)
        checkpoint = dataclasses.replace(checkpoint, env_steps=step, policy=policy)
    return config, checkpoint


def _newest_usable(
    folder: RunFolder, with_experience: bool
) -> tuple[Path, Checkpoint, tuple[Skipped, ...]]:
    """Raises if no checkpoint is usable, because starting again would discard the run's work."""
    skipped, refusals = [], list[InputError]()
    for path in reversed(list_checkpoints(folder.path)):
        try:
            checkpoint = read_checkpoint(path)
        except DamagedCheckpoint as error:
            skipped.append(Skipped(path, f"The checkpoint {path.name} is damaged."))
            refusals.append(error)
            continue
        try:
            if with_experience:
                folder.check_experience(checkpoint)
        except InputError as error:
            log = chunk_log.FILE_NAME
            skipped.append(Skipped(path, f"{log} is damaged or cut short before {path.name}."))
            refusals.append(error)
            continue
        return path, checkpoint, tuple(skipped)
    raise next(
        iter(refusals), InputError(f"{folder.path} has no checkpoint yet. Let it train further.")
    )
