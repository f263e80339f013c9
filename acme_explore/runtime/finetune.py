"""`finetune`: trains on a new task, from an earlier run."""

import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acme_explore.runtime.configure import resolve
from acme_explore.runtime.storage.resumption import Resume, resumes
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.train import train


def finetune(
    run: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | Path,
    launch: str = "local_mp",
    actors: int | None = None,
    resume: Resume = False,
) -> dict[str, Any]:
    """Trains with the settings of `run`, but for `overrides`, which make the new task.

    That run's experience joins its prior data, unlabeled, and its skills are reused. All that has
    seen its rewards starts afresh. The other arguments and the result are those of `train`.
    """
    earlier, folder, overrides = RunFolder(run), RunFolder(out), dict(overrides or {})
    if resumes(resume, folder):
        folder.read_config()
        return train(folder.config, overrides, out=out, launch=launch, actors=actors, resume=True)
    config = resolve(earlier.read_config(), {})
    added: dict[str, Any] = {"from_run": [*config.run.earlier_runs, earlier.path]}
    if weights := config.prior.prior_weights:
        added["prior_weights"] = [*weights, statistics.mean(weights)]
    return train(earlier.config, added | overrides, out=out, launch=launch, actors=actors)
