"""`evaluate` and `export`: uses for a run's newest policy."""

import contextlib
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from acme_explore.agents.registry import find_method
from acme_explore.config.settings import Config
from acme_explore.envs.task import Task, load_task
from acme_explore.errors import InputError
from acme_explore.exported_policy import ExportedPolicy
from acme_explore.files import write_atomically
from acme_explore.report.quiet import LibraryOutput
from acme_explore.runtime.nodes.env_loop import evaluate_policy
from acme_explore.runtime.storage.restore import open_run


def evaluate(
    run: str | Path,
    *,
    episodes: int | None = None,
    seed: int | None = None,
    video: str | Path | None = None,
    captions: bool = False,
    env: str | None = None,
    own_goals: bool = False,
    best: bool = False,
) -> dict[str, Any]:
    """Runs the policy's mean action. The defaults repeat the run's own evaluation.

    Returns `env_steps`, `episodes`, `success`, `return`, `return_std`, `episode_length` and, if the
    task has one, `score`. `video` names a new MP4 file for the episodes. `env` is another
    environment with the same spaces; if it gives no reward, the returns are None. With `own_goals`
    the agent is scored on goals that it chooses. `best` takes the policy that `keep_best` kept. A
    task with subtasks adds `skill_NAME` and `handover_NAME`.
    """
    if captions and not video:
        raise InputError("--captions go into a video. Add --video FILE.mp4.")
    given = {"eval_episodes": episodes, "seed": seed}
    config, checkpoint = open_run(run, {k: v for k, v in given.items() if v is not None}, best)
    with LibraryOutput(), contextlib.ExitStack() as cleanup:
        task = _task_in(config, env)
        pursuing = _with_own_goals(config, task) if own_goals else None
        if video:
            from acme_explore.api.video import filming

            environment, camera = cleanup.enter_context(filming(task, Path(video), captions))
        else:
            environment, camera = cleanup.enter_context(task.make_environment()), None
        if pursuing:
            environment = pursuing(environment, checkpoint.policy)
        count, seed = config.run.eval_episodes, config.run.seed
        result = evaluate_policy(
            environment, checkpoint.policy, episodes=count, seed=seed, adder=camera
        )
    return {"env_steps": checkpoint.env_steps, **result}


def _task_in(config: Config, env: str | None) -> Task:
    task = load_task(config.task)
    if not env:
        return task
    other = load_task(dataclasses.replace(config.task, env=env))
    if other.spec != task.spec:
        raise InputError(
            f"{env} has other observations or actions than {config.task.env}, which the run was "
            "trained in. Choose another --env."
        )
    return other


def _with_own_goals(config: Config, task: Task) -> Callable[[Any, Any], Any]:
    pursuing = find_method(config.run.method).build(config.agent, task).eval_wrapper
    if not pursuing:
        raise InputError(f"method={config.run.method} chooses no goals. Remove --own-goals.")
    return pursuing


def export(run: str | Path, *, out: str | Path, best: bool = False) -> Path:
    """Writes the policy to a new `.npz` file that loads with NumPy alone. Returns its path."""
    path = Path(out).expanduser().absolute()
    if path.exists():
        raise InputError(f"{path} already exists. Remove it, or choose another --out.")
    config, checkpoint = open_run(run, best=best)
    with LibraryOutput():
        policy = ExportedPolicy(checkpoint.policy, load_task(config.task).spec)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, policy.to_bytes())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from error
    return path
