"""Shared by the tests: small settings, data files, and real runs of the command."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import acme_explore
from acme_explore.report.metric_reference import METRICS
from acme_explore.report.metrics import read_rows
from acme_explore.runtime.storage import checkpoints
from acme_explore.runtime.storage.chunk_log import read_chunks
from acme_explore.utils import trees

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parents[1]
# A name that breaks, or creates the file `pwned`, wherever a shell expands it.
HOSTILE = """a b'c"d $HOME $(touch pwned) `touch pwned` \\ %j;"""
HOSTILE_SCRIPT = "<script>alert(1)</script>$\\frac$"
CHAIN = SUPPORT / "chain.yaml"
IMITATE = SUPPORT / "imitate.yaml"
CORRIDOR = SUPPORT / "corridor.yaml"
ENSEMBLE = SUPPORT / "ensemble.yaml"
REACH = SUPPORT / "reach.yaml"
STUDIO = SUPPORT / "studio.yaml"
WINDOWS = SUPPORT / "windows.yaml"
ENDLESS = "max_steps=1_000_000"
ONLINE = "method=online"  # Starts the fewest nodes, for tests that need no labelers.


def skip_outside_ci(reason):
    """Skips the test, or fails it in CI, which has every program and file."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared_file(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        skip_outside_ci(f"{path} is missing. docs/contributing.md lists its source")
    return path


def require_programs(*programs):
    if not all(map(shutil.which, programs)):
        skip_outside_ci(f"needs {', '.join(programs)}")


def require_root_and(*programs):
    require_programs(*programs)
    if os.geteuid():
        skip_outside_ci("needs root")


def write_hdf5(path, **columns):
    import h5py  # Python 3.15 may lack it.

    with h5py.File(path, "w") as file:
        for name, column in columns.items():
            file[name] = column
    return path


def write_cluster(folder, hosts, **settings):
    path = folder / "cluster.yaml"
    path.write_text(json.dumps({"hosts": hosts, **settings}, default=str))
    return path


def train_alone(source, out, resume=False, **overrides):
    """Trains in this process with `launch="single"`, and returns the run folder."""
    acme_explore.train(source, overrides, out=out, launch="single", resume=resume)
    if ":" not in overrides.get("method", ""):
        assert_metrics_are_documented(out)
    return out


def assert_metrics_are_documented(run):
    documented = {key for group in METRICS.values() for keys in group for key in keys.split(", ")}
    logged = {key for row in read_rows(run / "metrics.jsonl") for key in row}
    assert {re.sub("^(skill|handover)_.*", r"\1_NAME", key) for key in logged} <= documented


def assert_resuming_changes_nothing(source, out, **overrides):
    """Takes a run of 600 steps back to its checkpoint before the last, and trains it again."""
    unbroken = newest_checkpoint(train_alone(source, out, **overrides))
    max((out / "checkpoints").iterdir()).unlink()
    (out / "summary.json").unlink()
    assert 200 < newest_checkpoint(out).env_steps < 600
    resumed = newest_checkpoint(train_alone(source, out, resume=True))
    assert same_bits([resumed.states, resumed.policy], [unbroken.states, unbroken.policy])


def exported_successes(run, env, tmp_path, version=3):
    """Returns the exported policy's success rate over 20 episodes of the unwrapped `env`."""
    path, successes = acme_explore.export(run, out=tmp_path / "p.npz"), 0
    policy = acme_explore.load_policy(path)
    assert np.load(path)["format_version"] == version
    for seed in range(20):
        observation, ended = env.reset(seed=seed)[0], False
        policy.reset()
        while not ended:
            observation, _, *ends, info = env.step(policy(observation)[()])
            ended = any(ends)
        successes += info.get("success", info.get("is_success"))
    return successes / 20


def rows(run, source):
    """Returns the rows of a run's metrics.jsonl that have this `source`."""
    return [row for row in read_rows(run / "metrics.jsonl") if row["source"] == source]


def summary(run):
    return json.loads((run / "summary.json").read_text())


def newest_checkpoint(run):
    return checkpoints.read_checkpoint(checkpoints.list_checkpoints(run)[-1])


def saved_step(run):
    return max((int(path.stem[5:]) for path in checkpoints.list_checkpoints(run)), default=0)


def assert_each_step_counts_once(run, complete=True):
    """Checks that a corridor run's counters, metrics and experience agree.

    With `complete`, no periodic row of metrics may be missing either.
    """
    saved, figures = newest_checkpoint(run), summary(run)
    steps = saved.trained_steps["policy"]
    assert (figures["env_steps"], figures["critic_updates"]) == (steps, 2 * (steps - 200))
    chunks = list(read_chunks(run, saved.log_position))
    assert sum(chunk.length for chunk in chunks) == saved.env_steps
    assert len({(chunk.episode, chunk.offset) for chunk in chunks}) == len(chunks)
    for source, period in ("learner", 100), ("evaluation", 200), ("episode", None):
        logged = [row["env_steps"] for row in rows(run, source)]
        assert logged == sorted(set(logged))
        if period and complete:  # The last rows may have been in transit at the end.
            assert set(range(period, steps - 2 * period, period)) <= set(logged)


def same_bits(first, second):
    pairs = zip(trees.flatten(first), trees.flatten(second), strict=True)
    return all(np.asarray(a).tobytes() == np.asarray(b).tobytes() for a, b in pairs)


def run_python(*arguments, **kwargs):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **kwargs)


def run_command(*arguments):
    return run_python("-m", "acme_explore", *arguments, cwd=SUPPORT)


class LiveRun:
    """`acme-explore train` on the corridor, or another `command`, in the background.

    `on` is a prefix that runs it on one of the tests' hosts.
    """

    def __init__(self, out, *arguments, command=("train", CORRIDOR), on=()):
        self.out = out
        words = [*on, sys.executable, "-m", "acme_explore", *command, *arguments, "--out", out]
        self.process = subprocess.Popen(
            list(map(str, words)),
            cwd=SUPPORT,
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

    def wait_for(self, condition, within=300):
        deadline = time.monotonic() + within
        while not condition():
            assert self.process.poll() is None, self.process.communicate()
            assert time.monotonic() < deadline, self.log("launcher")
            time.sleep(0.1)

    def wait_for_checkpoint(self, after=0, within=300):
        self.wait_for(lambda: saved_step(self.out) > after, within)
        return saved_step(self.out)

    def log(self, node):
        path = self.out / "logs" / f"{node}.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def stop(self):
        self.process.terminate()
        assert self.finish(within=60) == 143, self.stderr

    def finish(self, within=300):
        """Returns the exit code, once the command has ended and left no process."""
        self.stdout, self.stderr = self.process.communicate(timeout=within)
        assert not self.live_nodes()
        return self.process.returncode

    def pids(self):
        """Returns each node's latest process ID, as its log gives it."""
        lines = ((log.stem, line) for log in self.out.glob("logs/*.log") for line in log.open())
        return {node: int(line.split()[-1][:-1]) for node, line in lines if " Process " in line}

    def pid(self, node):
        """Waits for a node's process. A checkpoint can be saved before every node has one."""
        self.wait_for(lambda: node in self.pids())
        return self.pids()[node]

    def live_nodes(self):
        live = []
        for node, pid in self.pids().items():
            with contextlib.suppress(psutil.NoSuchProcess):
                if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    live.append(node)
        return live
