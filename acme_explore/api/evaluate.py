"""`evaluate` and `export`: run a trained policy, or write it to a file."""

import contextlib
import dataclasses
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from acme_explore.agents.registry import find_method
from acme_explore.config.settings import Config, RunSettings
from acme_explore.envs.checks import check_hidden_state
from acme_explore.envs.task import Task, open_task
from acme_explore.errors import InputError, RunFailed
from acme_explore.exported_policy import ExportedPolicy
from acme_explore.report.streams import LibraryOutput
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.nodes.env_loop import evaluate_policy, evaluation_limit
from acme_explore.runtime.nodes.evaluator import evaluation_environment
from acme_explore.runtime.storage.restore import open_policy
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.stored_base import base_policy_of, stored_base
from acme_explore.runtime.storage.stored_task import as_stored, changed_spaces, stored_task
from acme_explore.runtime.stored_limits import with_current_limits
from acme_explore.utils.files import write_atomically
from acme_explore.utils.installation import require_extra
from acme_explore.utils.seeds import own_global_generators


@own_global_generators()
def evaluate(
    run: str | Path,
    *,
    episodes: int | None = None,
    seed: int | None = None,
    video: str | Path | None = None,
    captions: bool = False,
    env: str | None = None,
    own_goals: bool = False,
    best: bool | None = False,
) -> dict[str, Any]:
    """Evaluates the run's newest policy with its mean action. The defaults are the run's own.

    Returns `env_steps`, `episodes`, `success`, `return`, `return_std`, `episode_length` and, if the
    task has one, `score`. With a `reward_classifier`, `env_success` is the
    environment's own. A task with subtasks adds `skill_NAME` and `handover_NAME`.

    Args:
      run: The run folder.
      episodes: The number of episodes.
      seed: Seeds the episodes.
      video: A new MP4 file in which to record the episodes.
      captions: Shows the step, return and success in the video.
      env: Another environment with the same spaces. If it gives no reward, the returns are None.
      own_goals: Scores the agent on goals that it chooses itself.
      best: True evaluates the best policy, and None the one that `export` gives.
    """
    if captions and not video:
        raise InputError("--captions go into a video. Add --video FILE.mp4.")
    if episodes == 0:
        raise InputError("eval_episodes=0 would evaluate nothing. Give --episodes 1 or more.")
    given = {"eval_episodes": episodes, "seed": seed}
    folder = RunFolder(run)
    config = resolve(folder.read_config(), {k: v for k, v in given.items() if v is not None})
    policy = open_policy(run, best)
    with LibraryOutput() as output, contextlib.ExitStack() as cleanup:
        weights = with_current_limits(policy.weights, run, config, will_move=True)
        if config.task.control_hz:
            _check_robot_is_free(folder)
            output.release_stdout()  # A reset may ask for a person.
        task = _evaluation_task(run, config, env, cleanup)
        wrapper = _own_goals_wrapper(config, task) if own_goals else None
        if video:
            from acme_explore.api.video import record_video

            environment, adder = cleanup.enter_context(record_video(task, Path(video), captions))
        else:
            made = evaluation_environment(task, config.run.seed)
            environment, adder = cleanup.enter_context(made), None
        if wrapper:
            environment = wrapper(environment, weights)
        count, seed = config.run.eval_episodes or RunSettings.eval_episodes, config.run.seed
        limit, base = evaluation_limit(config.run, task), base_policy_of(config, run, task.spec)
        with _driving(task):
            result = evaluate_policy(
                environment,
                weights,
                episodes=count,
                seed=seed,
                adder=adder,
                max_steps=limit,
                base=base,
            )
    return {"env_steps": policy.step, **result}


def _check_robot_is_free(folder: RunFolder) -> None:
    if folder.robot_in_use.exists():
        raise InputError(
            f"The robot of {folder.path} is running, or failed in its last launch, and evaluating "
            "would move it. If it failed, check that this is safe, and then resume the run or "
            f"remove {folder.robot_in_use}."
        )


@contextlib.contextmanager
def _driving(task: Task) -> Iterator[None]:
    """Closes a robot before anything else, and reports its errors as its failure."""
    if not task.only_environment:
        yield
        return
    with task.only_environment:
        try:
            yield
        except (InputError, RunFailed):
            raise
        except Exception as error:
            raise RunFailed("robot", traceback.format_exc()) from error


def _evaluation_task(
    run: str | Path, config: Config, env: str | None, cleanup: contextlib.ExitStack
) -> Task:
    if not env:
        return as_stored(run, open_task(config.task, cleanup))
    settings = dataclasses.replace(config.task, env=env)
    other = open_task(settings, cleanup, lambda made: check_hidden_state(made.raw, env))
    stored = stored_task(run, config.task)
    if change := changed_spaces(stored, other, observation_bounds=False):
        raise InputError(
            f"{env} has other observations or actions than {config.task.env}, which the run was "
            f"trained in: {change}. Choose another --env."
        )
    return dataclasses.replace(other, reduction=stored.reduction)


def _own_goals_wrapper(config: Config, task: Task) -> Callable[[Any, Any], Any]:
    wrapper = find_method(config.run.method).build(config.agent, task).eval_wrapper
    if not wrapper:
        raise InputError(f"method={config.run.method} chooses no goals. Remove --own-goals.")
    return wrapper


def export(run: str | Path, *, out: str | Path, best: bool | None = None) -> Path:
    """Writes a policy to a new `.npz` file for `load_policy`, or `.onnx`. Returns its path.

    It is the newest policy, unless that is clearly worse than the best. `best=True` asks for the
    best, and `best=False` for the newest. A line on standard error says which it is.
    """
    path = Path(out).expanduser().absolute()
    encode = _encoder_for(path)
    if os.path.lexists(path):
        raise InputError(f"{path} already exists. Choose another --out.")
    policy = policy_of(run, best, imports=False)
    if policy.lacks_base:
        print(
            "The base policy is a function, so the file holds only the correction. Give "
            "load_policy the function as `base_policy`, or an ONNX model its action as "
            "`base_action`.",
            file=sys.stderr,
        )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, encode(policy))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from error
    return path


def policy_of(run: str | Path, best: bool | None, imports: bool = True) -> ExportedPolicy:
    """Returns the policy that `export` writes, and says which it is.

    Without `imports`, it lacks a base policy that is a function.
    """
    config, chosen = resolve(RunFolder(run).read_config(), {}), open_policy(run, best)
    with LibraryOutput():
        weights = with_current_limits(chosen.weights, run, config, will_move=False)
        task = stored_task(run, config.task)
        policy = task.policy(weights, stored_base(config, run, imports=imports))
    print(f"Using {chosen.description}.", file=sys.stderr)
    return policy


def _encoder_for(path: Path) -> Callable[[ExportedPolicy], bytes]:
    """Returns the function that gives a policy's bytes in the format that `path` names."""
    suffix = path.suffix.lower()
    if suffix in (".npz", ""):  # A name with no suffix promises no other format.
        return ExportedPolicy.to_bytes
    if suffix == ".onnx":
        require_extra("onnx", "Writing an .onnx file")
        from acme_explore.onnx_export.model import onnx_bytes

        return onnx_bytes
    raise InputError(
        f"A policy cannot be written as '{path.suffix}'. End --out in .npz for NumPy, or in "
        ".onnx for ONNX."
    )
