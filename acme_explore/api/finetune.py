"""`finetune`: turns an earlier run and some changes into the settings of a new run."""

import dataclasses
import statistics
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acme_explore.agents.registry import find_method
from acme_explore.api.train import check_launch_type, train
from acme_explore.config import keys, sources
from acme_explore.config.settings import AUTO, Config, RunSettings, TaskSettings
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.storage.restore import Resume, open_run, resumes
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.stored_task import stored_task
from acme_explore.utils.installation import DEFAULT_LAUNCH

# With other values of these, the task is still the one that the policy has learned.
_SAME_TASK = {
    *keys.RESUMABLE_KEYS,
    *("max_episode_steps", "classifier_threshold", "reward_shift", "noise_flag"),
}
_CORRECTS = "scout"  # The method that can start from the policy of any other.
_STEPS_AFTER_CLONING = 50_000  # A clone's own `max_steps` counts updates.


def finetune(
    run: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | Path,
    launch: str = DEFAULT_LAUNCH,
    actors: int | None = None,
    resume: Resume = False,
    afresh: bool | None = None,
) -> dict[str, Any]:
    """Goes on from `run` in the folder `out`, with its settings as changed by `overrides`.

    The new run has the earlier one's networks and experience, and `max_steps` counts the steps
    that it adds. A run of `bc`, or any other with `method=scout`, becomes scout's frozen base
    policy instead. The other arguments and the result are as for `train`.

    Args:
      afresh: True starts new networks, with the earlier experience as unlabeled prior data. By
        default that happens only if the task changes, since the earlier rewards are then wrong.
    """
    check_launch_type(launch)
    earlier, folder, changes = RunFolder(run), RunFolder(out), sources.plain(overrides or {})
    if resumes(resume, folder):
        first_step = folder.read_config()["origin"].get("first_step", 0)
        changes |= _steps_after(first_step, changes["max_steps"]) if "max_steps" in changes else {}
        return train(folder.config, changes, out=out, launch=launch, actors=actors, resume=True)

    stored = earlier.read_config()
    config = resolve(stored, {})
    if afresh is None and (changed := _changes_of_task(config, stored, changes)):
        afresh = True
        print(
            f"The task has another {', '.join(changed)}, so the networks start afresh. If it "
            "pays for the same thing as before, --no-afresh keeps them.",
            file=sys.stderr,
        )
    if afresh:
        changes = _afresh(config, earlier) | changes
    else:
        changes = _going_on(config, earlier, stored, changes)
    return train(earlier.config, changes, out=out, launch=launch, actors=actors)


def _changes_of_task(
    config: Config, stored: Mapping[str, Any], changes: Mapping[str, Any]
) -> list[str]:
    (task,) = keys.make_groups(_of_task(sources.overridden(stored, changes)), [TaskSettings])
    before, after = dataclasses.asdict(config.task), dataclasses.asdict(task)
    return [key for key in after if after[key] != before[key] and key not in _SAME_TASK]


def _of_task(values: Mapping[str, Any]) -> dict[str, Any]:
    return {f.name: values[f.name] for f in dataclasses.fields(TaskSettings) if f.name in values}


def _afresh(config: Config, earlier: RunFolder) -> dict[str, Any]:
    added: dict[str, Any] = {"from_run": [*config.run.earlier_runs, earlier.path]}
    added |= {"continue_from": None, "max_steps": _own_steps(config, earlier)}
    added["task_name"] = None  # It names the earlier task.
    if config.choice:  # The earlier method is kept if it can use that run's experience.
        added["method"] = AUTO
    if weights := config.prior.prior_weights:
        added["prior_weights"] = [*weights, statistics.mean(weights)]
    return added


def _going_on(
    config: Config, earlier: RunFolder, stored: Mapping[str, Any], changes: dict[str, Any]
) -> dict[str, Any]:
    added: dict[str, Any] = {"continue_from": earlier.path}
    method, spec = config.run.method, stored_task(earlier.path, config.task).spec
    online = find_method(method).online_method
    if changes.get("method", AUTO) == AUTO:
        changes.pop("method", None)
        changes |= {"method": online} if online and not (spec.pixels or spec.choices) else {}
    if resolve(stored, changes).prior.has_labels:  # They are read in the learner alone.
        added["labelers"] = "learner"
    if changes.get("method") == _CORRECTS != method:
        added["max_steps"] = _STEPS_AFTER_CLONING if online else _own_steps(config, earlier)
        if find_method(method).keys <= find_method(_CORRECTS).keys:  # It has scout's own networks.
            return dataclasses.asdict(config.agent) | added | changes
        added |= {"continue_from": None, "base_policy": earlier.path}
        return added | changes
    steps = changes.get("max_steps", _own_steps(config, earlier))
    return added | changes | _steps_after(open_run(earlier.path, True)[1].env_steps, steps)


def _own_steps(config: Config, run: RunFolder) -> int:
    return config.run.max_steps - run.read_config()["origin"].get("first_step", 0)


def _steps_after(first_step: int, steps: Any) -> dict[str, int]:
    (run,) = keys.make_groups({"max_steps": steps}, [RunSettings])
    return {"max_steps": first_step + run.max_steps}
