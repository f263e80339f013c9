"""`keep_best`: stores each policy that is sent for evaluation, until a better one is known."""

from pathlib import Path
from typing import Any

from acme_explore.errors import InputError
from acme_explore.report.metrics import read_rows
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.samples import read_samples, sample_path, write_sample

_KIND = "policies"


def keep_candidate(run_folder: Path, step: int, policy: dict[str, Any]) -> None:
    """Stores a policy that is about to be evaluated, and deletes all but the best evaluated."""
    write_sample(run_folder, _KIND, step, policy)
    for beaten in _ranking(run_folder)[:-1]:
        sample_path(run_folder, _KIND, beaten).unlink()


def best_policy(run_folder: Path) -> tuple[int, dict[str, Any]]:
    """Returns the step and the weights of the best policy that has been evaluated."""
    kept = read_samples(run_folder, _KIND)
    if not (ranking := [step for step in _ranking(run_folder) if step in kept]):
        raise InputError(
            f"{run_folder} has kept no evaluated policy. That takes keep_best=true, and at least "
            "one evaluation. Use its newest policy."
        )
    return ranking[-1], kept[ranking[-1]]


def _ranking(run_folder: Path) -> list[int]:
    """Returns the kept steps from worst to best: by success or else return, then by step."""
    scores = sorted(
        (row.get("success", row.get("return", 0.0)), row["env_steps"])
        for row in read_rows(RunFolder(run_folder).metrics)
        if row["source"] == "evaluation"
    )
    return [step for _, step in scores if sample_path(run_folder, _KIND, step).exists()]
