"""Opens a stored run, and finds the checkpoint from which it resumes."""

import contextlib
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from acme_explore.config.settings import Config
from acme_explore.errors import InputError
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.storage import chunk_log
from acme_explore.runtime.storage.best import (
    best_policy,
    describe_evaluation,
    evaluations,
    is_clearly_worse,
    stopped_policy,
)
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


class ChosenPolicy(NamedTuple):
    """One of a run's policies. `description` says which, and why."""

    step: int
    weights: dict[str, Any]
    description: str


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


def describe_lost_steps(folder: RunFolder, start: ResumePoint) -> list[str]:
    """Returns a line if a resumed run has to set some of its experience aside."""
    position = read_checkpoint(start.checkpoint).log_position if start.checkpoint else 0
    if not chunk_log.unsaved_bytes(folder.path, position):
        return []
    kept = chunk_log.next_set_aside(folder.path)
    return [
        f"No checkpoint covers the experience after step {start.step:,}, so it moves to "
        f"{kept.name}. `acme-explore data export {kept} --out DIR` makes prior data of it."
    ]


def saved_step(experiment: "Experiment") -> int | None:
    """Returns the step of the newest checkpoint on disk, or None if none can be read."""
    with contextlib.suppress(InputError, OSError):
        _, checkpoint, _ = _newest_usable(RunFolder(experiment.folder), with_experience=False)
        return checkpoint.trained_steps[experiment.agent_spec.rule.name]
    return None


def open_run(run: str | Path, with_experience: bool = False) -> tuple[Config, Checkpoint]:
    """Returns a run's config and its newest intact checkpoint. It warns of any that it skips.

    `with_experience` also skips checkpoints that the chunk log does not cover.
    """
    folder = RunFolder(run)
    return resolve(folder.read_config(), {}), _newest_checkpoint(folder, with_experience)


def open_policy(run: str | Path, best: bool | None = None) -> ChosenPolicy:
    """Returns a run's best policy or its newest, or with None the one that suits most uses.

    That is the newest, or the one that a callback stopped at, unless it is clearly worse than the
    best. A checkpoint is judged by the last evaluation before it.
    """
    folder = RunFolder(run)
    folder.read_config()  # It refuses a folder that holds no run.
    kept = None if best is False else best_policy(folder.path)

    def the_best(reason: str = "") -> ChosenPolicy:
        assert kept
        line = f"the best policy ({describe_evaluation(kept.evaluation)}){reason}"
        return ChosenPolicy(kept.step, kept.weights, line)

    if best:
        if not kept:
            raise InputError(
                f"{folder.path} has kept no evaluated policy. That takes keep_best=true, and at "
                "least one evaluation. Use its newest policy."
            )
        return the_best()
    if best is None and (seen := stopped_policy(folder.path)):
        name, step, weights = "the policy that stopped the run", seen.step, seen.weights
        rows = [seen.evaluation]
    else:
        try:
            checkpoint = _newest_checkpoint(folder, with_experience=False)
        except InputError:
            if not kept:
                raise
            return the_best(", since the run has no checkpoint that can be read")
        name, step, weights = "the newest policy", checkpoint.env_steps, checkpoint.policy
        rows = [row for row in evaluations(folder.path) if row["env_steps"] <= step] if kept else []
    if kept and rows and is_clearly_worse(rows[-1], kept.evaluation):
        return the_best(f", since {name} is clearly worse ({describe_evaluation(rows[-1])})")
    if kept and kept.step > step and not rows:
        return the_best(", which is newer than the last checkpoint")
    return ChosenPolicy(step, weights, f"{name} (step {step:,})")


def _newest_checkpoint(folder: RunFolder, with_experience: bool) -> Checkpoint:
    path, checkpoint, skipped = _newest_usable(folder, with_experience)
    for each in skipped:
        logging.getLogger(__name__).warning("warning: %s Using %s instead.", each.problem, path)
    return checkpoint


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
                folder.check_experience(checkpoint.log_position)
        except InputError as error:
            log = chunk_log.FILE_NAME
            skipped.append(Skipped(path, f"{log} is damaged or cut short before {path.name}."))
            refusals.append(error)
            continue
        return path, checkpoint, tuple(skipped)
    raise next(
        iter(refusals), InputError(f"{folder.path} has no checkpoint yet. Let it train further.")
    )
