"""Measures the time and peak memory of importing and loading AntMaze-sized data.

Each figure is for a new process, from its start to its exit. Run this on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data.loading import load_prior
from acme_explore.envs.task import Task
from acme_explore.specs.task_spec import TaskSpec

_EPISODE_STEPS = 1000
_BLOCK_ROWS = 100_000
# D4RL's AntMaze arrays, by their width.
_WIDTHS = {"observations": 29, "actions": 8, "infos/goal": 2, "infos/qpos": 15, "infos/qvel": 14}
_ANT = Task(TaskSettings(), TaskSpec(29, None, (8,), (-1.0,) * 8, (1.0,) * 8))


def _write_source(path: Path, rows: int) -> None:
    """Writes an HDF5 file of random values, compressed as D4RL's files are."""
    rng = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        for name, width in _WIDTHS.items():
            array = file.create_dataset(
                name, (rows, width), "f4", chunks=(4096, min(width, 4)), compression="gzip"
            )
            for start in range(0, rows, _BLOCK_ROWS):
                size = min(_BLOCK_ROWS, rows - start)
                array[start : start + size] = rng.uniform(-1, 1, (size, width))
        file["rewards"], file["terminals"] = np.zeros(rows), np.zeros(rows, bool)
        file["timeouts"] = np.arange(rows) % _EPISODE_STEPS == _EPISODE_STEPS - 1


def _load_onto_device(source: str) -> None:
    """Does what a run with `labelers=learner` does before its first step."""
    from acme_explore.agents.explore.config import ExploreSettings
    from acme_explore.config.keys import make_config
    from acme_explore.runtime.buffers import PriorReplay
    from acme_explore.runtime.experiment import Experiment

    prior = load_prior(PriorSettings(prior=source), _ANT, labeled=False)
    replay = PriorReplay(Experiment(make_config({}, ExploreSettings), _ANT, Path()), prior)
    replay.prepare(0)
    replay.buffer.view.packed.block_until_ready()


def _measure(*arguments: str | Path) -> dict[str, float]:
    """Runs Python with the arguments, and returns its duration and peak memory."""
    began = time.monotonic()
    command = [sys.executable, *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    seconds = round(time.monotonic() - began, 1)
    return {"seconds": seconds, "peak_gb": round(usage.ru_maxrss * 1024 / 1e9, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--load", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.load:
        return _load_onto_device(options.load)
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["ACME_EXPLORE_CACHE"] = f"{folder}/cache"
            source, out = Path(folder, "source.hdf5"), Path(folder, "rlds")
            _write_source(source, rows)
            load = __file__, "--load"
            figures = {
                "import": _measure("-m", "acme_explore", "data", "import", source, "--out", out),
                "load_rlds": _measure(*load, out),
                "load_hdf5": _measure(*load, source),
                "load_cached": _measure(*load, source),
            }
        print(json.dumps({"rows": rows, **figures}), flush=True)


if __name__ == "__main__":
    main()
