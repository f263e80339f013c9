"""`generate_data` and `export_data`: datasets recorded from a policy, or from a run."""

import dataclasses
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import loky

from acme_explore.api.data.request import (
    data_settings,
    is_prior_key,
    is_run,
    recording_warnings,
    showing_progress,
)
from acme_explore.config.settings import MAX_COUNT
from acme_explore.data.episode import Episode
from acme_explore.data.generate import generation
from acme_explore.data.saving import DatasetWriter
from acme_explore.data.source import ONLY_SPLIT
from acme_explore.envs.task import Task
from acme_explore.errors import InputError, suggest
from acme_explore.exported_policy import ExportedPolicy, load_policy
from acme_explore.runtime.storage.restore import open_run
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.stored_base import stored_base
from acme_explore.runtime.storage.stored_task import stored_task
from acme_explore.runtime.warm_start import run_experience

_MAX_WORKERS = 256
_MAX_FPS = 10_000


def generate_data(
    env: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | Path,
    policy: str | Path | None = None,
    steps: int = 100_000,
    seed: int = 0,
    noise: float = 0.0,
    workers: int | None = None,
) -> dict[str, Any]:
    """Records a policy as an RLDS dataset. Returns its `path`, and counts under `splits`.

    Args:
      env: An environment, or a preset, YAML file or run whose task is meant.
      overrides: Settings for the task, such as `{"max_episode_steps": 100}`.
      out: The new dataset's folder.
      policy: `random`, `waypoints`, `scripted`, `mixed`, a run, an exported policy, or
        `module:function`. By default `env`'s own if that is a run, and otherwise `random`.
      steps: The number of transitions.
      seed: Determines the data, whatever the number of workers.
      noise: The standard deviation of noise on actions, where their range is [-1, 1].
      workers: The number of processes. By default one for each core.
    """
    workers = min(_MAX_WORKERS, loky.cpu_count()) if workers is None else workers
    _check_range("steps", steps, 1, MAX_COUNT)
    _check_range("seed", seed, 0, MAX_COUNT)
    _check_range("noise", noise, 0, 100)
    _check_range("workers", workers, 1, _MAX_WORKERS)
    for key in overrides or {}:
        if is_prior_key(key):
            raise InputError(f"{key}= does not apply here. See --steps and --seed.")
    name = str(policy or (env if is_run(env) else "random"))
    if name in ("waypoints", "mixed") and generation.is_built_in(name) and noise:
        raise InputError(f"The {name} controller has its own noise. Remove --noise.")

    writer = DatasetWriter(out)
    with showing_progress() as on_progress:
        task = data_settings(env, overrides)[1]
        if task is None:
            raise InputError("No environment is set. Name one, such as Pendulum-v1.")
        if task.settings.control_hz:
            raise InputError(
                "`data generate` runs several copies of the environment, which control_hz forbids. "
                "If it is a simulator, add control_hz=null."
            )
        generation.check_recordable(task)
        job = generation.Job(task.settings, _find_policy(name, task), int(steps), seed, noise)
        episodes = generation.generate(job, workers=workers, on_progress=on_progress)
        origin = {"env": task.settings.env, "policy": name, "seed": seed, "noise": noise}
        warnings = recording_warnings(task, overrides)
        try:
            return writer.write(lambda: {ONLY_SPLIT: episodes}, origin) | {"warnings": warnings}
        finally:
            episodes.close()  # Ends the workers now, also after Ctrl-C.


def export_data(
    run: str | Path, *, out: str | Path, format: str = "rlds", fps: float | None = None
) -> dict[str, Any]:
    """Writes a run's experience, up to its newest checkpoint, as a dataset.

    Returns its `path`, and counts under `splits`.

    Args:
      run: A run folder, or one of its `.chunks` files, of which every readable step is written.
      out: The new dataset's folder.
      format: `rlds`, or `lerobot` for LeRobot's version 3.
      fps: The steps in a second, for LeRobot's timestamps. By default the robot's, or else 30.
    """
    if format not in ("rlds", "lerobot"):
        raise InputError(f"--format {format} is not valid: it must be rlds or lerobot.")
    if fps is not None and format != "lerobot":
        raise InputError("RLDS has no timestamps. Remove --fps, or add --format lerobot.")
    if fps is not None:
        _check_range("fps", fps, 1, _MAX_FPS)
    write_files = _write_lerobot if format == "lerobot" else None
    writer = DatasetWriter(out, write_files=write_files)
    with showing_progress() as on_progress:
        config, source = run_experience(run)
        episodes = source.episodes(on_progress=on_progress, activity="exporting")
        hz = config.task.control_hz
        source = dataclasses.replace(source, rate_hz=fps or (hz and hz / config.task.action_repeat))
        origin = {"run": str(RunFolder(run).path), **source.stated()}
        return writer.write(lambda: {ONLY_SPLIT: episodes}, origin)


def _write_lerobot(
    folder: Path, name: str, splits: Mapping[str, Iterable[Episode]], origin: Mapping[str, Any]
) -> None:
    from acme_explore.data.formats.lerobot.writing import write_lerobot

    fps = origin.get("rate_hz")
    if fps and fps == int(fps):
        fps = int(fps)  # LeRobot declares a whole number.
    write_lerobot(folder, splits[ONLY_SPLIT], fps=fps)


def _find_policy(name: str, task: Task) -> str | ExportedPolicy:
    if generation.is_built_in(name):
        if is_run(name) or os.path.isfile(name):
            raise InputError(
                f"'{name}' is both a built-in policy and ./{name}. Write ./{name} for that, or "
                "rename it."
            )
        return name
    if is_run(name):
        config, checkpoint = open_run(name)
        policy = stored_task(name, config.task).policy(checkpoint.policy, stored_base(config, name))
    elif os.path.isfile(os.path.expanduser(name)):
        policy = load_policy(os.path.expanduser(name))
    elif ":" in name:
        return name
    else:
        raise InputError(
            f"--policy {name} is not random, waypoints, scripted, mixed, a run, an exported policy "
            f"or module:function. {suggest(name, generation.BUILT_IN)}"
        )
    sizes = policy.spec.observation_size, policy.spec.action_size
    if sizes != (task.spec.observation_size, task.spec.action_size):
        raise InputError(
            f"The policy {name} maps {policy.spec.observation_size} values to "
            f"{policy.spec.action_size}, and {task.settings.env} needs "
            f"{task.spec.observation_size} to {task.spec.action_size}. Name its run as ENV."
        )
    return policy


def _check_range(name: str, value: float, low: int, high: int) -> None:
    if not (math.isfinite(value) and low <= value <= high):
        raise InputError(f"--{name} {value} is not valid: it must be from {low} to {high:,}.")
