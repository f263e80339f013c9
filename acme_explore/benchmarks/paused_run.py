"""A training run in other processes, which is suspended except in its turns of a benchmark."""

import contextlib
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from acme_explore.errors import RunFailed
from acme_explore.report.metrics import read_rows
from acme_explore.runtime.storage.run_folder import RunFolder

_ENDLESS = dict.fromkeys(("max_steps", "eval_every", "checkpoint_every"), 10**7)
_POLL_SECONDS = 0.005


class Turn(NamedTuple):
    """What a run did in one turn. `cpu_seconds` are those of the learner's process."""

    env_steps: int
    critic_updates: int
    seconds: float
    cpu_seconds: float


class PausedRun:
    """Waits for the run's first update, and then suspends all its processes."""

    def __init__(self, launcher: psutil.Popen, folder: RunFolder) -> None:
        self._launcher, self._folder = launcher, folder
        self._size, self._newest = 0, {"critic_updates": 0}
        while not self._next_row()["critic_updates"]:
            pass
        pids = re.findall(r"Process (\d+)\.", folder.log("learner").read_text("utf-8"))
        self._learner = psutil.Process(int(pids[0])) if pids else launcher
        self._processes = [launcher, *launcher.children(recursive=True)]
        self._suspend()

    def turn(self, seconds: float) -> Turn:
        """Resumes the run for a while, and measures it from one row of metrics to another."""
        for process in self._processes:
            process.resume()
        self._next_row()  # This row may have been written before the pause.
        first, cpu_seconds, began = self._next_row(), self._cpu_seconds(), time.monotonic()
        last = self._next_row()
        while time.monotonic() - began < seconds:
            last = self._next_row()
        turn = Turn(
            env_steps=last["env_steps"] - first["env_steps"],
            critic_updates=last["critic_updates"] - first["critic_updates"],
            seconds=time.monotonic() - began,
            cpu_seconds=self._cpu_seconds() - cpu_seconds,
        )
        self._suspend()
        return turn

    def _suspend(self) -> None:
        for process in self._processes:
            process.suspend()

    def _cpu_seconds(self) -> float:
        return sum(self._learner.cpu_times()[:2])

    def _next_row(self) -> dict[str, Any]:
        """Waits for the learner's next row of metrics."""
        seen, metrics = self._newest, self._folder.metrics
        while self._newest == seen:
            if self._launcher.poll() is not None:
                raise RunFailed("launcher", self._launcher.stderr.read())
            time.sleep(_POLL_SECONDS)
            if metrics.exists() and (size := metrics.stat().st_size) != self._size:
                rows = [row for row in read_rows(metrics) if row["source"] == "learner"]
                self._size, self._newest = size, rows[-1] if rows else seen
        return self._newest


@contextlib.contextmanager
def paused_run(
    settings: Mapping[str, Any], launch: str, cores: list[int] | None = None
) -> Iterator[PausedRun]:
    """Starts `train` with no evaluation or checkpoint in sight, on `cores` if they are given."""
    with tempfile.TemporaryDirectory() as folder:
        config, out = Path(folder, "config.yaml"), Path(folder, "run")
        config.write_text(json.dumps({**_ENDLESS, "threads": 1, **settings}), "utf-8")
        arguments = "-m", "acme_explore", "train", config, "--launch", launch, "--out", out
        with psutil.Popen(
            [sys.executable, *arguments],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as launcher:
            try:
                if cores:
                    launcher.cpu_affinity(cores)
                yield PausedRun(launcher, RunFolder(out))
            finally:
                with contextlib.suppress(psutil.NoSuchProcess):
                    launcher.kill()  # Its nodes die with it.
