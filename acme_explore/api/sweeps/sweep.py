"""`sweep`: trains the unfinished runs of a grid, on this machine or as a SLURM array."""

import collections
import contextlib
import dataclasses
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import loky

from acme_explore.api.sweeps import earlier
from acme_explore.api.sweeps.grid import Run, expand
from acme_explore.api.sweeps.pool import run_all
from acme_explore.api.train import check_launch_type
from acme_explore.config import sources
from acme_explore.errors import InputError
from acme_explore.report.display import Display
from acme_explore.report.streams import LibraryOutput
from acme_explore.runtime.configure import settle
from acme_explore.runtime.prepare import Request, prepare
from acme_explore.runtime.storage.restore import check_leave, resumes
from acme_explore.runtime.system.checks import check_machine, visible_gpus
from acme_explore.utils import privacy
from acme_explore.utils.files import digest_of
from acme_explore.utils.installation import DEFAULT_LAUNCH


def sweep(
    source: str | Path,
    grid: Mapping[str, Sequence[Any]],
    *,
    out: str | Path,
    launch: str = DEFAULT_LAUNCH,
    parallel: int | None = None,
    sbatch: Sequence[str] | None = None,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Trains every combination of the values in `grid`, each into a folder in `out`.

    Finished runs are left alone, and unfinished ones resume. A run that has trained on other
    data, or has finished with settings that give other results, is refused. Returns `runs`, each
    folder's summary (empty if it has none), and `text`: SLURM's answer, or with `dry_run` the
    commands.

    Args:
      source: The name of a preset or a study, or a YAML file that holds either.
      grid: A list of values for each setting, such as `{"coeff": [0.1, 1], "seed": [0, 1, 2]}`.
      out: The folder for the run folders.
      launch: The launch type of each run, as for `train`.
      parallel: How many run at once. By default as many as the cores and the GPUs allow, or all
        under SLURM. With `control_hz` it is one, and a run that fails ends the sweep.
      sbatch: Submits a SLURM array with these options, which may be none, and does not wait.
      dry_run: Starts nothing.
    """
    check_launch_type(launch)
    if parallel is not None and parallel < 1:
        raise InputError("--parallel must be at least 1.")
    source, folder = str(source), Path(out).expanduser().absolute()
    runs = expand(source, sources.plain(grid), folder, launch)
    missing = [run for run in runs if not run.is_finished]
    commands = [_arguments(run, launch) for run in missing]
    text = ""
    if any(run.config.task.control_hz for run in missing):
        _check_one_driver(parallel, sbatch)
        for run in missing:
            check_leave(run.folder, "auto")
        parallel = 1
    if sbatch is not None:
        _check_devices(missing, sbatch)
    with LibraryOutput() as output, Display(output.terminal) as display:
        earlier.check_data(runs, display.show_activity)
        for warning in earlier.code_warnings(runs):
            display.say(f"warning: {warning}")
    if missing and dry_run:
        text = "".join(f"acme-explore {shlex.join(command)}\n" for command in commands)
        if sbatch is not None:
            text = _submit_array(missing, commands, launch, parallel, sbatch, dry_run=True)
    elif missing:
        with LibraryOutput() as output, Display(output.terminal) as display:
            _check(missing, launch, display, here=sbatch is None)
            if sbatch is None:
                gpus = visible_gpus() if any(run.gpus(auto=True) for run in missing) else []
                at_once = parallel or _runs_that_fit(missing, launch, len(gpus))
                display.say(f"{len(missing)} of {len(runs)} runs to do, {at_once} at a time.")
                run_all(list(zip(missing, commands, strict=True)), at_once, gpus, display)
            else:
                text = _submit_array(missing, commands, launch, parallel, sbatch, dry_run=False)
    return {"runs": {str(r.folder.path): r.folder.read_summary() for r in runs}, "text": text}


def _arguments(run: Run, launch: str) -> list[str]:
    options = [f"--out={run.folder.path}", f"--launch={launch}", "--auto-resume", "--allow-unused"]
    private = {key: value for key, value in run.overrides.items() if privacy.is_argument(key)}
    if private:  # They may hold a password, which a process list or a batch script would show.
        options.append(f"--private-settings={privacy.write_private(json.dumps(private))}")
    shown = {key: value for key, value in run.overrides.items() if key not in private}
    return ["train", run.source, *sources.to_words(shown), *options]


def _check_one_driver(parallel: int | None, sbatch: Sequence[str] | None) -> None:
    if sbatch is not None or (parallel or 1) > 1:
        raise InputError(
            "With control_hz the environment may be a robot, which one run drives at a time, and "
            "which no scheduler may start. Leave out --parallel and --slurm."
        )


def _check(runs: Sequence[Run], launch: str, display: Display, here: bool) -> None:
    """Loads each task and prior once, which also fills the cache before runs compete for it."""
    kinds, said = collections.defaultdict(list), set[str]()
    for run in runs:
        kinds[digest_of([run.config.task, run.config.prior, run.config.run.method])].append(run)
    for *others, run in kinds.values():
        request = Request(
            run.source, run.overrides, run.folder, launch, resumes("auto", run.folder)
        )
        with contextlib.ExitStack() as cleanup:
            prepared = prepare(request, display.show_activity, cleanup)
        for warning in prepared.warnings:
            if warning not in said:
                display.say(f"warning: {warning}")
        said.update(prepared.warnings)
        for other in others:  # A method's own settings may not fit the task either.
            config = settle(other.config, launch, prepared.experiment.task)
            _ = dataclasses.replace(prepared.experiment, config=config).agent_spec
    if here:
        needs = attrgetter(
            "device", "learner_devices", "labelers", "labeler_device", "private_network"
        )
        for settings in {needs(run.config.run): run.config.run for run in runs}.values():
            check_machine(settings, launch)


def _cpus(runs: Sequence[Run], launch: str) -> int:
    return 1 if launch == "single" else 2 + max(run.config.run.actors for run in runs)


def _runs_that_fit(runs: Sequence[Run], launch: str, gpus: int) -> int:
    """Returns how many runs can each have cores of their own, and GPUs if there are any."""
    count = loky.cpu_count() // _cpus(runs, launch)
    if gpus:
        count = min(count, gpus // max(run.gpus(auto=True) for run in runs))
    return max(1, count)


def _check_devices(runs: Sequence[Run], options: Sequence[str]) -> None:
    from acme_explore.runtime.launchers.launchpad.cluster import job, slurm

    has_gpus = slurm.asks_for_gpus(options) or any(run.gpus(auto=False) for run in runs)
    if not has_gpus and any(run.config.run.device == "auto" for run in runs):
        raise InputError(job.AUTO_DEVICE_REFUSAL)


def _submit_array(
    runs: Sequence[Run],
    commands: Sequence[list[str]],
    launch: str,
    parallel: int | None,
    options: Sequence[str],
    *,
    dry_run: bool,
) -> str:
    """Returns SLURM's output, or with `dry_run` the shell text that would submit the array."""
    from acme_explore.runtime.launchers.launchpad.cluster import shell, slurm

    gpus = max(run.gpus(auto=False) for run in runs)
    command = [
        *("sbatch", *slurm.REQUEUE_OPTIONS, f"--job-name={runs[0].folder.path.parent.name}"),
        f"--array=0-{len(runs) - 1}" + (f"%{parallel}" if parallel else ""),
        *(f"--chdir={os.getcwd()}", f"--cpus-per-task={_cpus(runs, launch)}"),
        *([f"--gres=gpu:{gpus}"] if gpus else []),
        *options,
    ]
    cases = (f"  {index}) set -- {shlex.join(words)} ;;" for index, words in enumerate(commands))
    lines = ["#!/bin/bash", 'case "$SLURM_ARRAY_TASK_ID" in', *cases, "esac"]
    script = "\n".join([*lines, f'{slurm.THIS_PROGRAM} "$@" &', slurm.WAIT_AND_REQUEUE])
    return shell.with_input(command, script) if dry_run else shell.submit(command, script)
