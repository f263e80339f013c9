"""The commands for many hosts and many runs."""

import argparse
import os
import signal
import sys
import threading
import time
from pathlib import Path

import acme_explore
from acme_explore.cli.commands import describe_run
from acme_explore.errors import InputError, RunFailed, RunInterrupted, printable
from acme_explore.utils import privacy

_HOW_TO_RESUME = "To go on from the last checkpoint, run the same command with --resume."


def node(options: argparse.Namespace) -> int:
    from acme_explore.api.cluster import run_host
    from acme_explore.config.sources import parse_overrides
    from acme_explore.runtime.launchers.launchpad.cluster.job import Job, QueueTimeout

    if options.job:
        job = Job.decode(_read_job(options.job))
    elif options.source and options.cluster and options.out:
        overrides = parse_overrides(options.settings)
        job = Job.of(options.source, overrides, options.cluster, options.out, options.resume)
    else:
        raise InputError("`node` needs a preset or file, --cluster and --out.")
    if options.watch_input:
        threading.Thread(target=_stop_when_input_closes, daemon=True).start()
    try:
        summary = run_host(job, options.host, actors=options.actors, head=options.head)
    except RunInterrupted as interruption:
        step = interruption.summary.get("saved_step")
        print("Stopped." if step is None else f"Interrupted at step {step:,}.")
        return 128 + interruption.signal_number
    except RunFailed as failure:
        # This goes to a scheduler's log, which is outside the run folder.
        arguments = job.config(job.cluster.head).task.env_kwargs
        print(f"error: {privacy.scrubbed(str(failure), arguments)}", file=sys.stderr)
        return failure.EXIT_CODE if isinstance(failure, QueueTimeout) else 1
    if options.host == job.cluster.head:
        print(f"{describe_run(summary)}\nThe run is in {job.out}")
    else:
        print("The run has finished.")
    return 0


def launch(options: argparse.Namespace) -> int:
    from acme_explore.config.sources import parse_overrides

    settings = options.source, parse_overrides(options.settings)
    shared = {name: getattr(options, name) for name in ("cluster", "out", "resume", "dry_run")}
    try:
        print(acme_explore.launch(options.engine, *settings, **shared), end="")
    except RunInterrupted as interruption:
        print(_HOW_TO_RESUME)
        return 128 + interruption.signal_number
    except RunFailed as failure:
        print(f"error: {failure}\n{_HOW_TO_RESUME}", file=sys.stderr)
        return 1
    return 0


def firewall(options: argparse.Namespace) -> int:
    print(acme_explore.firewall(options.cluster), end="")
    return 0


def sweep(options: argparse.Namespace) -> int:
    from acme_explore.api.report import describe_outcomes
    from acme_explore.config.sources import parse_grid

    if options.sbatch and not options.slurm:
        raise InputError("--sbatch gives options to SLURM. Add --slurm.")
    grid = parse_grid(options.settings)
    if options.seeds and grid.setdefault("seed", options.seeds) is not options.seeds:
        raise InputError("Both seed= and --seeds are given. Leave out one.")
    shared = {name: getattr(options, name) for name in ("out", "launch", "parallel", "dry_run")}
    try:
        result = acme_explore.sweep(
            options.source, grid, sbatch=options.sbatch if options.slurm else None, **shared
        )
    except RunInterrupted as interruption:
        print("Interrupted. To go on, run the same command again.")
        return 128 + interruption.signal_number
    if result["text"]:
        print(result["text"], end="")
        return 0
    width = max(len(os.path.basename(folder)) for folder in result["runs"])
    for folder, summary in result["runs"].items():
        print(f"{os.path.basename(folder):<{width}}  {_brief(summary)}")
    print("", *map(printable, describe_outcomes(result["runs"])), sep="\n")
    if is_incomplete := any(each.get("status") != "finished" for each in result["runs"].values()):
        print("To resume the unfinished runs, run the same command again.")
    return int(is_incomplete)


def _brief(summary: dict) -> str:
    from acme_explore.report.metrics import describe_success

    figures = ("final success", "final_success", ".0%"), ("return", "final_return", ",.1f")
    known = (
        f"{label} {summary[k]:{form}}" for label, k, form in figures if summary.get(k) is not None
    )
    state = [summary.get("status", "failed")]
    if state != ["finished"] and summary.get("saved_step") is not None:
        state.append(f"saved at step {summary['saved_step']:,}")
    return ", ".join([*state, *describe_success(summary), *known])


def _read_job(file: str) -> bytes:
    try:
        return sys.stdin.buffer.readline() if file == "-" else Path(file).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read the file that `launch` wrote for this job: {error.strerror}. Set "
            "ACME_EXPLORE_SECRETS to a folder that all hosts share, and launch again."
        ) from error


def _stop_when_input_closes() -> None:
    """Sends this process SIGTERM once standard input closes, which is how ssh stops a host."""
    while os.read(0, 1024):
        pass
    while True:  # Repeats, since a library that is being imported may swallow the signal.
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(2)
