"""Shared by the tests: small settings, data files, and real runs of the command."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
import tree

from acme_explore.report.metrics import read_rows
from acme_explore.runtime.storage import checkpoints

TESTS = Path(__file__).parent
ROOT = TESTS.parent
CORRIDOR = TESTS / "corridor.yaml"


def shared_file(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{path} is missing")
    return path


def write_hdf5(path, **columns):
    with h5py.File(path, "w") as file:
        for name, column in columns.items():
            file[name] = column
    return path


def rows(run, source):
    return [row for row in read_rows(run / "metrics.jsonl") if row["source"] == source]


def summary(run):
    return json.loads((run / "summary.json").read_text())


def newest_checkpoint(run):
    return checkpoints.read_checkpoint(checkpoints.list_checkpoints(run)[-1])


def same_bits(first, second):
    pairs = zip(tree.flatten(first), tree.flatten(second), strict=True)
    return all(np.asarray(a).tobytes() == np.asarray(b).tobytes() for a, b in pairs)


def run_python(*arguments, **kwargs):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **kwargs)


def run_command(*arguments):
    return run_python("-m", "acme_explore", *arguments, cwd=TESTS)


class LiveRun:
    """`acme-explore train` on the corridor, in the background."""

    def __init__(self, out, *arguments):
        self.out = out
        command = ["-m", "acme_explore", "train", CORRIDOR, *arguments, "--out", out]
        self.process = subprocess.Popen(
            [sys.executable, *map(str, command)],
            cwd=TESTS,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.communicate()

    def wait_for(self, condition):
        while not condition():
            assert self.process.poll() is None, self.process.communicate()
            time.sleep(0.1)

    def wait_for_checkpoint(self):
        self.wait_for(lambda: checkpoints.list_checkpoints(self.out))

    def finish(self, within=300):
        """Returns the exit code, once the command has ended and left no process."""
        self.stdout, self.stderr = self.process.communicate(timeout=within)
        assert not self.live_nodes()
        return self.process.returncode

    def pids(self):
        """Returns the process of each node's latest launch, as its log names it."""
        lines = ((log.stem, line) for log in self.out.glob("logs/*.log") for line in log.open())
        return {node: int(line.split()[-1][:-1]) for node, line in lines if " Process " in line}

    def live_nodes(self):
        live = []
        for node, pid in self.pids().items():
            with contextlib.suppress(psutil.NoSuchProcess):
                if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    live.append(node)
        return live
