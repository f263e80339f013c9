"""Finds where a run goes on from."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from acme_explore.errors import InputError
from acme_explore.runtime.storage.checkpoints import (
    DamagedCheckpoint,
    list_checkpoints,
    read_checkpoint,
)
from acme_explore.runtime.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from acme_explore.runtime.plan import Plan

Resume = bool | Literal["auto"]  # `auto` resumes a run if there is one, and starts one if not.


class Resumption(NamedTuple):
    """`damaged` are the newer checkpoints that were passed over."""

    checkpoint: Path | None = None
    step: int = 0
    damaged: tuple[Path, ...] = ()


def resumes(resume: Resume, folder: RunFolder) -> bool:
    return folder.config.exists() if resume == "auto" else bool(resume)


def resumption(plan: "Plan", folder: RunFolder) -> Resumption:
    """Takes the newest checkpoint that is whole. It never gives up a run's work by itself."""
    damaged: dict[Path, DamagedCheckpoint] = {}
    for path in reversed(list_checkpoints(folder.path)):
        try:
            checkpoint = read_checkpoint(path)
        except DamagedCheckpoint as error:
            damaged[path] = error
            continue
        folder.check_experience(checkpoint)
        if plan.config.run.max_steps < checkpoint.env_steps:
            raise InputError(
                f"max_steps={plan.config.run.max_steps} is below the {checkpoint.env_steps} steps "
                "that this run has already taken. Raise it."
            )
        return Resumption(path, checkpoint.trained_steps[plan.recipe.rule.name], tuple(damaged))
    if damaged:
        raise next(iter(damaged.values()))
    return Resumption()
