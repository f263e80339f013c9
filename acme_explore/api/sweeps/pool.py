"""Runs a sweep's commands on this machine, a few at a time."""

import collections
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from acme_explore.api.sweeps.grid import Run
from acme_explore.errors import InputError, RunInterrupted
from acme_explore.report.display import Display
from acme_explore.runtime.system.interrupt import Interrupt
from acme_explore.runtime.system.processes import child_command, pausing_children, python_path

_PROGRAM = sys.executable, "-m", "acme_explore"
_TICK_SECONDS = 0.2


def run_all(
    work: Sequence[tuple[Run, list[str]]], at_once: int, gpus: Sequence[str], display: Display
) -> None:
    """Runs each run's `acme-explore` arguments in a child process, `at_once` at a time.

    Each run sees only its share of `gpus`. A run that fails does not stop the others, unless it
    may have driven a robot. On Ctrl-C, SIGTERM or SIGHUP, every running one saves.
    """
    waiting, interrupt = list(work), Interrupt()
    running: dict[subprocess.Popen, Run] = {}
    gpus_of: dict[subprocess.Popen, list[str]] = {}
    try:
        with interrupt.catching(), pausing_children():
            while running or (waiting and not interrupt.signal_number):
                if interrupt.signal_number:
                    _ask_to_save(running)
                elif waiting and len(running) < at_once:
                    run, arguments = waiting.pop(0)
                    uses = collections.Counter(gpu for each in running for gpu in gpus_of[each])
                    least_used = sorted(gpus, key=uses.__getitem__)[: run.gpus(auto=True)]
                    process = _start(run, arguments, least_used)
                    running[process], gpus_of[process] = run, least_used
                for process in [process for process in running if process.poll() is not None]:
                    display.say(_outcome(run := running.pop(process), process.returncode))
                    if process.returncode and run.config.task.control_hz and waiting:
                        display.say("The next run would move the robot, so the sweep ends here.")
                        waiting.clear()
                done = len(work) - len(waiting) - len(running)
                display.show_activity("runs", done, len(work))
                time.sleep(_TICK_SECONDS)
    finally:
        for process in running:
            process.kill()
            process.wait()
    if interrupt.signal_number:
        raise RunInterrupted(interrupt.signal_number, {})


def _ask_to_save(processes: Iterable[subprocess.Popen]) -> None:
    # On Windows `terminate` kills at once, and Ctrl-C has reached the children by itself.
    if os.name == "posix":
        for process in processes:
            process.terminate()


def _start(run: Run, arguments: list[str], gpus: Sequence[str]) -> subprocess.Popen:
    variables = {"PYTHONPATH": python_path()}
    if gpus:
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
    try:
        _log(run).parent.mkdir(parents=True, exist_ok=True)
        output = _log(run).open("ab")
    except OSError as error:
        raise InputError(f"Cannot write to {run.folder.path}: {error.strerror}.") from error
    with output:
        return subprocess.Popen(
            child_command([*_PROGRAM, *arguments]),
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )


def _outcome(run: Run, code: int) -> str:
    if code in (0, 128 + signal.SIGINT, 128 + signal.SIGTERM, -signal.SIGTERM):
        return f"{run.folder.path.name} {'has saved' if code else 'has finished'}."
    return f"{run.folder.path.name} has failed. The cause is in {_log(run)}."


def _log(run: Run) -> Path:
    return run.folder.log("sweep")
