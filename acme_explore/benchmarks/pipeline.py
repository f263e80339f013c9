"""Benchmarks the runtime's overhead: the learner's updates per CPU-second in a run, and alone."""

import contextlib
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from acme_explore.benchmarks.learner import Setup, learner_workload
from acme_explore.benchmarks.measuring import Timing, compare
from acme_explore.errors import RunFailed
from acme_explore.report.metrics import read_rows
from acme_explore.runtime.storage.run_folder import RunFolder

_START_TRAINING = 256
_POLL_SECONDS = 0.005


def against_the_learner_alone(setup: Setup, timing: Timing) -> dict[str, Any]:
    """Measures an ExPLORe run with labeler nodes, which is suspended in the baseline's turns."""
    setup = setup.changed(offline_ratio=0.5, use_rnd_offline=True)
    alone = learner_workload(setup, with_labelers=False, clock=time.process_time)
    with tempfile.TemporaryDirectory() as folder, _running(setup, Path(folder)) as run:
        updates = setup.settings.utd_ratio
        result = compare(run.turn, lambda seconds: updates * alone(seconds), timing)
    return result | {"unit": "updates per CPU-second"}


class _Run:
    """A training run in other processes, which runs only during `turn`."""

    def __init__(self, launcher: psutil.Popen, folder: RunFolder) -> None:
        self._launcher, self._folder = launcher, folder
        while not self._next_row()["critic_updates"]:
            pass
        (pid,) = re.findall(r"Process (\d+)\.", folder.log("learner").read_text("utf-8"))
        self._learner = psutil.Process(int(pid))
        self._processes = [launcher, *launcher.children(recursive=True)]
        self._suspend()

    def turn(self, seconds: float) -> float:
        """Resumes the run for a while, and returns its learner's updates per CPU-second."""
        for process in self._processes:
            process.resume()
        self._next_row()  # This row may have been written before the pause.
        first, cpu_seconds, began = self._next_row(), self._cpu_seconds(), time.monotonic()
        last = self._next_row()
        while time.monotonic() - began < seconds:
            last = self._next_row()
        cpu_seconds = self._cpu_seconds() - cpu_seconds
        self._suspend()
        return (last["critic_updates"] - first["critic_updates"]) / cpu_seconds

    def _suspend(self) -> None:
        for process in self._processes:
            process.suspend()

    def _cpu_seconds(self) -> float:
        return sum(self._learner.cpu_times()[:2])

    def _next_row(self) -> dict[str, Any]:
        """Waits for the learner's next row of metrics."""
        seen = len(self._rows())
        while len(rows := self._rows()) == seen:
            if self._launcher.poll() is not None:
                raise RunFailed("launcher", self._launcher.stderr.read())
            time.sleep(_POLL_SECONDS)
        return rows[-1]

    def _rows(self) -> list[dict[str, Any]]:
        rows = read_rows(self._folder.metrics) if self._folder.metrics.exists() else []
        return [row for row in rows if row["source"] == "learner"]


@contextlib.contextmanager
def _running(setup: Setup, folder: Path) -> Iterator[_Run]:
    sizes = "num_qs", "hidden_dims", "utd_ratio", "batch_size"
    config = {
        "env": "acme_explore.benchmarks.null_env:NullEnv",
        "env_kwargs": setup.layout._asdict(),
        "prior": "random",
        "prior_steps": 20_000,
        **{name: getattr(setup.settings, name) for name in sizes},
        **dict.fromkeys(("start_training", "labeler_start"), _START_TRAINING),
        **dict.fromkeys(("max_steps", "eval_every", "checkpoint_every"), 10**7),
        "log_every": 2 if setup.settings.num_qs > 2 else 512,  # About once a second.
        "threads": 1,
    }
    (folder / "config.yaml").write_text(json.dumps(config), "utf-8")
    arguments = "-m", "acme_explore", "train", folder / "config.yaml", "--out", folder / "run"
    with psutil.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as launcher:
        try:
            yield _Run(launcher, RunFolder(folder / "run"))
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                launcher.kill()  # Its nodes die with it.
